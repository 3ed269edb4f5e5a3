"""Bringing masks and images from the prior to today's scan."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import SimpleITK
from scipy import ndimage

from uqviewer.adaptation.regions import Placed, box_on, voxel_positions_mm
from uqviewer.adaptation.registration import Registration
from uqviewer.adaptation.texture import coarse_grid, local_mean
from uqviewer.imaging.arrays import Array, Floats, Mask
from uqviewer.imaging.boxes import Box, bounding_box, box_grid, is_empty, joined
from uqviewer.imaging.grid import Grid, Vector
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.imaging.resampling import Resampler
from uqviewer.imaging.reslicing import itk_image, itk_transform

# No tissue is expected to end further than this from where the rigid move puts it.
LARGEST_DEFORMATION_MM = 50.0
SURVEY_SPACING_MM, MOST_SURVEY_VOXELS = 4.0, 150_000
# A body outline on a planning scan is carried on coarser voxels, or it would take many seconds.
MOST_CARRIED_VOXELS = 6_000_000
# A contour that the prior's edge cut off is continued this far, if the model cannot complete it.
CONTINUED_MM = 6.0
# Two outlines differ clearly where their blurred masks do: that is, by about 3 mm or more.
CHANGE_SPACING_MM, CHANGE_BLUR_MM, CLEAR_CHANGE = 2.0, 3.0, 0.4


@dataclass(frozen=True, eq=False)
class Carrier:
    """One way from today's scan to the prior."""

    prior_grid: Grid
    grid: Grid
    #: The rigid part, 4 x 4, from the prior to today.
    to_today: Array = field(repr=False)
    to_prior: SimpleITK.Transform = field(repr=False)

    @classmethod
    def of(
        cls,
        registration: Registration,
        prior_grid: Grid,
        grid: Grid,
        deformable: bool,
        nudge_mm: Vector,
    ) -> "Carrier":
        """A nudge moves everything that is carried by that much."""
        nudge = np.eye(4)
        nudge[:3, 3] = nudge_mm
        to_today = nudge @ registration.to_today
        to_prior = itk_transform(np.linalg.inv(to_today))
        if deformable:
            to_prior = registration.deformation.transform
            if any(nudge_mm):
                back = itk_transform(np.linalg.inv(nudge))
                to_prior = SimpleITK.CompositeTransform([to_prior, back])
        return cls(prior_grid, grid, to_today, to_prior)

    def move(self, mask: BoxedMask) -> BoxedMask:
        """Only what the prior showed of it."""
        box, voxels, depth_mm = self._continued(mask)
        return BoxedMask.of(voxels & (depth_mm >= 0), box)

    def carry(self, mask: BoxedMask, model_today: BoxedMask = EMPTY) -> BoxedMask:
        """Where the prior's edge cut the mask off, `model_today` completes it if it has any."""
        box, voxels, depth_mm = self._continued(mask)
        cut_off = voxels & (depth_mm < 0)
        if not cut_off.any():
            return BoxedMask.of(voxels, box)
        if not model_today:
            return BoxedMask.of(voxels & (depth_mm > -CONTINUED_MM), box)
        unseen = model_today.voxels & (self.depth_in_prior_mm(model_today.box) < 0)
        parts, _ = ndimage.label(unseen)
        adjoining = np.unique(parts[unseen & BoxedMask.of(cut_off, box).within(model_today.box)])
        completion = BoxedMask.of(np.isin(parts, adjoining), model_today.box)
        return BoxedMask.of(voxels & ~cut_off, box) | completion

    def box_of(self, mask: BoxedMask) -> Box:
        """A part of today's grid that holds all of the carried mask."""
        survey, indices = self._survey
        slack = 1 + np.divide(max(survey.spacing_mm) / 2, self.prior_grid.spacing_mm)
        low, high = np.array([(side.start, side.stop - 1) for side in mask.box]).T
        reached = bounding_box(((indices >= low - slack) & (indices <= high + slack)).all(axis=-1))
        if not mask or is_empty(reached):
            return EMPTY.box
        return box_on(self.grid, box_grid(survey, reached), max(survey.spacing_mm) / 2)

    def depth_in_prior_mm(self, box: Box) -> Floats:
        """How far inside the prior scan each voxel of the box lies. Negative outside it."""
        return Resampler(self._survey[0], box_grid(self.grid, box)).volume(self._survey_depth_mm)

    def places_in_prior_mm(self, grid: Grid) -> Array:
        """(slice, row, column, LPS) for a grid in today's space."""
        like = itk_image(np.zeros(grid.shape), grid)
        field_mm = SimpleITK.TransformToDisplacementField(
            self.to_prior,
            SimpleITK.sitkVectorFloat64,
            *(like.GetSize(), like.GetOrigin(), like.GetSpacing(), like.GetDirection()),
        )
        return np.asarray(voxel_positions_mm(grid) + SimpleITK.GetArrayViewFromImage(field_mm))

    def _continued(self, mask: BoxedMask) -> tuple[Box, Mask, Array]:
        """A box of today's grid, the mask as if the prior's edge went on, and the depth there."""
        box = self.box_of(mask)
        if is_empty(box):
            return box, EMPTY.voxels, EMPTY.voxels
        placed, grid = Placed(mask, self.prior_grid), box_grid(self.grid, box)
        if math.prod(grid.shape) <= MOST_CARRIED_VOXELS:
            shares = placed.shares_on(grid, self.to_prior)
        else:
            coarse = coarse_grid(self.grid, box, min(grid.spacing_mm), MOST_CARRIED_VOXELS)
            shares = Resampler(coarse, grid).volume(placed.shares_on(coarse, self.to_prior))
        return box, shares >= 0.5, self.depth_in_prior_mm(box)

    @cached_property
    def _survey(self) -> tuple[Grid, Array]:
        """A coarse grid over today's scan, and the prior's indices at its voxels."""
        box = box_on(self.grid, self.prior_grid, LARGEST_DEFORMATION_MM, self.to_today)
        box = box if not is_empty(box) else (slice(0, 1),) * 3
        inner = coarse_grid(self.grid, box, SURVEY_SPACING_MM, MOST_SURVEY_VOXELS)
        # With a voxel to spare on each side, the outermost voxels of the scan are interpolated too.
        survey = inner.part([-1] * 3, np.add(inner.shape, 2))
        return survey, self.prior_grid.to_indices(self.places_in_prior_mm(survey))

    @cached_property
    def _survey_depth_mm(self) -> Array:
        indices, grid = self._survey[1], self.prior_grid
        inwards = np.minimum(indices + 0.5, np.subtract(grid.shape, 0.5) - indices)
        return np.asarray((inwards * grid.spacing_mm).min(axis=-1), np.float32)


def clear_change(carrier: Carrier, model_before: BoxedMask, model_today: BoxedMask) -> BoxedMask:
    """Where the model's outline has moved further than the registration explains.

    The model's habits cancel, because it is compared with itself. So do the physician's changes.
    """
    box = joined(carrier.box_of(model_before), model_today.box)
    if is_empty(box):
        return EMPTY
    fine, grid = box_grid(carrier.grid, box), coarse_grid(carrier.grid, box, CHANGE_SPACING_MM)
    difference = Resampler(fine, grid).volume(model_today.within(box).astype(np.float32))
    if model_before:
        difference -= Placed(model_before, carrier.prior_grid).shares_on(grid, carrier.to_prior)
    clear = np.abs(local_mean(difference, grid, CHANGE_BLUR_MM)) > CLEAR_CHANGE
    if not clear.any():
        return EMPTY
    # Widened, so that it takes in the whole of each difference and not only its core.
    wider = ndimage.distance_transform_edt(~clear, grid.spacing_mm) <= CHANGE_BLUR_MM
    voxels: Mask = Resampler(grid, fine).volume(wider.astype(np.float32)) >= 0.5
    return BoxedMask.of(voxels & (carrier.depth_in_prior_mm(box) >= 0), box)
