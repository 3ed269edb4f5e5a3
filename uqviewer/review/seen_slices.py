"""Which transverse slices the user has looked at."""

import math
from collections.abc import Iterable

import numpy as np

from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.review.review import Review

# Looking at a slice also covers those this near, so that thin slices need not each be paused on.
COVERED_MM = 1.5
# A slice must be seen again once a contour on it has moved this far on average.
NOTICEABLE_MM = 1.0


class SeenSlices:
    def __init__(self, review: Review, indices: Iterable[int] = ()) -> None:
        self._review = review
        self._indices = frozenset(indices)
        self._masks = self._present_masks()

    @property
    def indices(self) -> frozenset[int]:
        masks = self._present_masks()
        for id, mask in masks.items():
            if self._indices and mask is not (earlier := self._masks.get(id, EMPTY)):
                self._indices -= self._changed_slices(earlier, mask)
        self._masks = masks
        return self._indices

    def mark(self, index: int) -> bool:
        """The slice has been on screen with its contours. Returns whether that is news."""
        grid, before = self._review.grid, self.indices
        reach = int(COVERED_MM / grid.spacing_mm[0])
        self._indices |= set(range(max(index - reach, 0), min(index + reach + 1, grid.shape[0])))
        return self._indices != before

    def _present_masks(self) -> dict[int, BoxedMask]:
        structures = self._review.structures.values()
        return {each.id: each.mask for each in structures if each.is_of_model}

    def _changed_slices(self, before: BoxedMask, after: BoxedMask) -> set[int]:
        changed = before ^ after
        pixel_mm2 = math.prod(self._review.grid.spacing_mm[1:])
        slices = (changed.box[0], *after.box[1:])
        areas_mm2 = np.count_nonzero(after.within(slices), axis=(1, 2)) * pixel_mm2
        outlines_mm = 2 * np.sqrt(np.pi * areas_mm2)
        moved = (
            np.count_nonzero(changed.voxels, axis=(1, 2)) * pixel_mm2 > NOTICEABLE_MM * outlines_mm
        )
        return set((np.flatnonzero(moved) + changed.box[0].start).tolist())
