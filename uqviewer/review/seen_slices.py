"""Which transverse slices the user has looked at."""

import math
from collections.abc import Iterable

import numpy as np

from uqviewer.imaging.boxes import joined
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.review.review import Review

# Looking at a slice also covers those this near, so that thin slices need not each be paused on.
COVERED_MM = 1.5
# A slice must be seen again once a contour on it has moved this far on average.
NOTICEABLE_MM = 1.0


class SeenSlices:
    def __init__(self, review: Review, indices: Iterable[int] = ()) -> None:
        self._review = review
        self._masks = self._present_masks()
        #: By slice, the contours as they were seen. Small changes add up against these.
        self._seen_with = dict.fromkeys(indices, self._masks)

    @property
    def indices(self) -> frozenset[int]:
        masks = self._present_masks()
        for id, mask in masks.items():
            if mask is not (last := self._masks.get(id, EMPTY)):
                for index in self._seen_with.keys() & (last ^ mask).indices_along(0):
                    if self._has_moved(self._seen_with[index].get(id, EMPTY), mask, index):
                        del self._seen_with[index]
        self._masks = masks
        return frozenset(self._seen_with)

    def mark(self, index: int) -> bool:
        """The slice has been on screen with its contours. Returns whether that is news."""
        grid, before = self._review.grid, self.indices
        reach = int(COVERED_MM / grid.spacing_mm[0])
        covered = range(max(index - reach, 0), min(index + reach + 1, grid.shape[0]))
        self._seen_with |= dict.fromkeys(covered, self._masks)
        return not before.issuperset(covered)

    def _present_masks(self) -> dict[int, BoxedMask]:
        structures = self._review.structures.values()
        return {each.id: each.mask for each in structures if each.is_of_model}

    def _has_moved(self, seen: BoxedMask, present: BoxedMask, index: int) -> bool:
        box = (slice(index, index + 1), *joined(seen.box, present.box)[1:])
        before, after = seen.within(box), present.within(box)
        pixel_mm2 = math.prod(self._review.grid.spacing_mm[1:])
        outline_mm = 2 * math.sqrt(math.pi * np.count_nonzero(after) * pixel_mm2)
        return bool(np.count_nonzero(before != after) * pixel_mm2 > NOTICEABLE_MM * outline_mm)
