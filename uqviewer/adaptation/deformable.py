"""Demons registration: a wide, coarse field for the organs' filling, and then a finer one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import SimpleITK

from uqviewer.adaptation.regions import Placed, box_on
from uqviewer.adaptation.texture import Texture, coarse_grid, correlation, local_mean, texture_of
from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.boxes import Box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.reslicing import itk_image, itk_transform, reslice
from uqviewer.imaging.scan import Scan


@dataclass(frozen=True)
class Level:
    spacing_mm: float
    neighbourhood_mm: float
    iterations: int
    #: The width of the Gaussian that smooths the field after each iteration.
    stiffness_mm: float
    #: A larger region gets coarser voxels, which bounds the time.
    most_voxels: int


WIDE, FINE = Level(4, 12, 25, 5, 60_000), Level(2, 6, 12, 3.2, 250_000)
# How strongly the model's outlines of the organs count beside the texture, whose deviation is 1.
GUIDE_WEIGHT, GUIDE_BLUR_MM = 4.0, 3.0
# The images' say over the outlines: they are followed unless that costs this much correlation.
GUIDE_TOLERANCE = 0.02
# Beyond its grid a field fades to nothing over this distance, so that no contour has a step.
FADE_MM = 20


@dataclass(frozen=True, eq=False)
class Deformation:
    """From today's positions to the prior's."""

    transform: SimpleITK.Transform = field(repr=False)
    #: Where the images were compared. Further away the move is the rigid one.
    wide_grid: Grid


def match_deformably(
    prior: Scan,
    today: Scan,
    to_today: Array,
    boxes: tuple[Box, Box],
    guides: Sequence[tuple[Placed, Placed]],
) -> Deformation:
    """`boxes` are the parts of today's scan for the wide field and for the fine one.

    `guides` are organs as the model drew them on the prior and today. They lead the wide field
    across gaps that texture cannot bridge, such as a bladder that has doubled.
    """
    rigid = itk_transform(np.linalg.inv(to_today))
    earlier, later = _textures(prior, today, to_today, boxes[0], WIDE)
    wide_grid, transform = later.grid, _demons(earlier, later, rigid, WIDE)
    if guides:
        guided = _demons(*_with_guides(earlier, later, guides), rigid, WIDE)
        plain_match, guided_match = (
            correlation(later.values, _warped(earlier, later, each)) for each in (transform, guided)
        )
        transform = guided if guided_match >= plain_match - GUIDE_TOLERANCE else transform
    earlier, later = _textures(prior, today, to_today, boxes[1], FINE)
    return Deformation(_demons(earlier, later, transform, FINE), wide_grid)


def _textures(
    prior: Scan, today: Scan, to_today: Array, box: Box, level: Level
) -> tuple[Texture, Texture]:
    grid = coarse_grid(today.grid, box, level.spacing_mm, level.most_voxels)
    prior_box = box_on(prior.grid, grid, 8, np.linalg.inv(to_today))
    prior_grid = coarse_grid(prior.grid, prior_box, min(grid.spacing_mm))
    return (
        texture_of(prior, prior_grid, level.neighbourhood_mm),
        texture_of(today, grid, level.neighbourhood_mm),
    )


def _with_guides(
    earlier: Texture, later: Texture, guides: Sequence[tuple[Placed, Placed]]
) -> tuple[Texture, Texture]:
    textures, painted = (earlier, later), [earlier.values.copy(), later.values.copy()]
    for pair in guides:
        shares = [
            local_mean(organ.shares_on(texture.grid), texture.grid, GUIDE_BLUR_MM)
            for organ, texture in zip(pair, textures, strict=True)
        ]
        # A bright organ is made brighter and a dark one darker, so that its own edge agrees.
        sign = 1 if (shares[0] * earlier.values).sum() > 0 else -1
        for values, share in zip(painted, shares, strict=True):
            values += sign * GUIDE_WEIGHT * share
    return Texture(painted[0], earlier.grid), Texture(painted[1], later.grid)


def _warped(earlier: Texture, later: Texture, to_prior: SimpleITK.Transform) -> Floats:
    return reslice(earlier.values, earlier.grid, later.grid, to_prior, outside=None)


def _demons(
    earlier: Texture, later: Texture, start: SimpleITK.Transform, level: Level
) -> SimpleITK.Transform:
    """`start`, after a field that takes up what it left unmatched."""
    grid = later.grid
    demons = SimpleITK.FastSymmetricForcesDemonsRegistrationFilter()
    demons.SetNumberOfIterations(level.iterations)
    demons.SetMaximumRMSError(0)
    demons.SetStandardDeviations([level.stiffness_mm / mm for mm in grid.spacing_mm[::-1]])
    found = demons.Execute(later.image, itk_image(_warped(earlier, later, start), grid))

    field_mm = SimpleITK.GetArrayFromImage(found)
    fade = np.ceil(FADE_MM / np.array(grid.spacing_mm)).astype(int)
    field_mm = np.pad(field_mm, [*zip(fade, fade, strict=True), (0, 0)], "linear_ramp")
    image = itk_image(field_mm, grid.part(-fade, field_mm.shape[:3]))
    return SimpleITK.CompositeTransform([start, SimpleITK.DisplacementFieldTransform(image)])
