"""The calibrated band round a contour, and the calibrated range of its volume.

Each voxel gets a score: the log odds that it belongs to the structure. The band is where the score
is within a reach of zero, and calibration chooses that reach so that the band holds 90% of the
voxels on which the contour of a new patient is wrong.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage, special

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Floats, Mask
from uqviewer.imaging.boxes import (
    Box,
    bounding_box,
    box_grid,
    copy_into,
    covered_box,
    grown,
    whole_box,
)
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.imaging.planes import Plane
from uqviewer.imaging.resampling import Resampler
from uqviewer.inference.prediction import Maps, Prediction
from uqviewer.triage.profile import Calibration, Profile
from uqviewer.triage.slices import own_dice

#: The share of wrong voxels that the band holds, and of volumes that the range holds.
COVERAGE = 0.9
#: The band goes no further than this from where the structure has any chance.
FURTHEST_MM = 12.0
LEAST_PROBABILITY = 0.02
# The score is a weighted sum of the log odds of the probabilities, blurred by each of these
# (slice, row, column) sigmas in mm. The blur along the slices widens the band where a structure
# tapers or ends. The weights come from a logistic regression on out-of-fold predictions.
BLURS = (((0, 0, 0), 0.35), ((4, 1, 1), 1.0))
SUREST = 1e-4


class NotCalibrated(UQViewerError):
    def __init__(self, profile: Profile, name: str) -> None:
        super().__init__(
            f"The profile {profile.name!r} has no calibrated band or volume range for {name}; "
            "make a profile that has them with `uqviewer calibrate`, on 10 or more patients."
        )


class BandPlane(NamedTuple):
    """A band on the part `box` of one plane, beyond which there is none."""

    box: Box
    inner: Mask
    outer: Mask
    #: From the inner edge to the outer, through each pixel of the band, and NaN at other pixels.
    #: It is infinite where the plane has no inner part, so that all of the contour is in doubt.
    width_mm: Floats

    def width_at(self, point: tuple[float, float]) -> float | None:
        """The width at a point of the whole plane, or None outside the band."""
        pixel = tuple(round(at) - side.start for at, side in zip(point, self.box, strict=True))
        if not all(0 <= at < size for at, size in zip(pixel, self.outer.shape, strict=True)):
            return None
        return None if np.isnan(width := float(self.width_mm[pixel])) else width


@dataclass(frozen=True)
class Band:
    """The true edge is expected between the two masks. The model's contour lies between them."""

    grid: Grid
    inner: BoxedMask
    outer: BoxedMask

    def on(self, plane: Plane) -> BandPlane:
        box = plane.pair(grown(self.outer.box, (1, 1, 1), self.grid.shape))
        inner, outer = (plane.flat(m.within(plane.box(box))) for m in (self.inner, self.outer))
        width_mm = np.where(outer & ~inner, np.inf, np.nan).astype(np.float32)
        if inner.any() and not outer.all():
            spacing_mm = plane.spacing_mm(self.grid)
            inward = ndimage.distance_transform_edt(~inner, spacing_mm)
            outward = ndimage.distance_transform_edt(outer, spacing_mm)
            # Each distance runs to a pixel's centre, which is half a pixel past the band's edge.
            np.minimum(width_mm, inward + outward - min(spacing_mm), out=width_mm)
        return BandPlane(box, inner, outer, width_mm)


class Margins(NamedTuple):
    """For each voxel of a box of the scan's grid: the reach at which the band takes it in."""

    box: Box
    contour: Mask
    reach: Floats


# The window asks for the same band at each redraw.
_bands: WeakKeyDictionary[Prediction, dict[tuple[int, float], Band]] = WeakKeyDictionary()


def has_band(profile: Profile, name: str) -> bool:
    return profile.structures[name].calibration is not None


def band_of(prediction: Prediction, profile: Profile, label: int, scale: float = 1.0) -> Band:
    """`scale` multiplies the calibrated reach. At 0, both masks are the model's contour."""
    name = prediction.model.structures[label - 1].name
    if (calibration := _calibration(prediction, profile, label)) is None:
        raise NotCalibrated(profile, name)
    reach, known = scale * calibration.band_reach, _bands.setdefault(prediction, {})
    if (label, reach) not in known:
        box, contour, reaches = margins(prediction, label)
        doubtful = reaches < reach
        inner, outer = (BoxedMask.of(m, box) for m in (contour & ~doubtful, contour | doubtful))
        known[label, reach] = Band(prediction.grid, inner, outer)
    return known[label, reach]


def volume_range_ml(
    prediction: Prediction, profile: Profile, label: int
) -> tuple[float, float] | None:
    """None without a calibration, or if the model found nothing."""
    calibration, volume_ml = (
        _calibration(prediction, profile, label),
        prediction.volumes_ml[label - 1],
    )
    if calibration is None or not volume_ml:
        return None
    spread = volume_spread(float(own_dice(prediction.slices)[label - 1]))
    factor = math.exp(calibration.volume_reach * spread)
    return volume_ml / factor, volume_ml * factor


def volume_spread(own_dice: float) -> float:
    """How the error in the logarithm of the volume grows with the model's own doubt."""
    return math.sqrt(max(1 - own_dice, 0.01))


def margins(prediction: Prediction, label: int) -> Margins:
    """Beyond the box, no reach takes a voxel in."""
    if not (prediction.maps.working_probabilities[label] > LEAST_PROBABILITY).any():
        return Margins(EMPTY.box, EMPTY.voxels, np.zeros((0, 0, 0), np.float32))
    probabilities, working_grid = _surroundings(prediction.maps, label)
    box = covered_box(prediction.grid, working_grid)
    scores = Resampler(working_grid, box_grid(prediction.grid, box)).volume(
        _scores(probabilities, working_grid)
    )
    contour = prediction.labels[box] == label
    return Margins(box, contour, np.where(contour, scores, -scores).clip(0))


def _calibration(prediction: Prediction, profile: Profile, label: int) -> Calibration | None:
    profile.require_model(prediction.model)
    return profile.structures[prediction.model.structures[label - 1].name].calibration


def _scores(probabilities: Floats, grid: Grid) -> Floats:
    scores = np.zeros(probabilities.shape, np.float32)
    for sigmas_mm, weight in BLURS:
        sigmas = np.divide(sigmas_mm, grid.spacing_mm)
        blurred = ndimage.gaussian_filter(probabilities, sigmas, mode="nearest")
        scores += weight * special.logit(blurred.clip(SUREST, 1 - SUREST))
    return scores


def _surroundings(maps: Maps, label: int) -> tuple[Floats, Grid]:
    """The structure's probabilities with a margin, which ends where the scan does."""
    probabilities, grid = maps.working_probabilities[label], maps.working_grid
    possible = bounding_box(probabilities > LEAST_PROBABILITY)
    # The stored maps are cut close to the anatomy, so the margin may lie beyond them.
    to_working = np.linalg.solve(grid.affine, maps.grid.affine)[:3]
    first, last = (to_working @ [*end, 1] for end in ((0, 0, 0), np.subtract(maps.grid.shape, 1)))
    margin = np.ceil(FURTHEST_MM / np.array(grid.spacing_mm))
    starts = np.maximum([side.start for side in possible] - margin, np.rint(first))
    stops = np.minimum([side.stop for side in possible] + margin, np.rint(last) + 1)
    box = tuple(map(slice, starts.astype(int).tolist(), stops.astype(int).tolist()))
    return copy_into(box, probabilities, whole_box(grid.shape)), box_grid(grid, box)
