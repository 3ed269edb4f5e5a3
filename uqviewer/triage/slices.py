"""Ranking slices by the Dice that the contour is expected to lose."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array
from uqviewer.inference.prediction import Prediction, SliceSummaries

# The network is overconfident about where a structure ends: on validation scans about a third of
# the empty slices next to a contour held the structure, however faint their probabilities.
NEXT_SLICE_CHANCE = 1 / 3


def slice_scores(prediction: Prediction) -> Array:
    """(structure, slice): 1 - Dice of the mask against the probabilities. Higher is worse.

    An empty mask loses everything if the structure is there and nothing if it is not, so its
    expected loss is the chance that it is there. The slice's highest probability stands for that.
    """
    slices = prediction.slices
    contoured = slices.contoured_mm2 > 0
    reach = max(
        1, round(prediction.maps.working_grid.spacing_mm[0] / prediction.grid.spacing_mm[0])
    )
    near_contour = ndimage.maximum_filter1d(contoured, 2 * reach + 1, axis=1)
    chance = np.maximum(slices.peak_probability, NEXT_SLICE_CHANCE * near_contour)
    dice = _dice(slices.expected_overlap_mm2, slices.expected_mm2 + slices.contoured_mm2)
    return np.where(contoured, 1 - dice, chance).clip(0, 1)


def expected_dice(slices: SliceSummaries) -> Array:
    """For each whole structure; 0 for one that was not found."""
    total_mm2 = slices.expected_mm2 + slices.contoured_mm2
    return _dice(slices.expected_overlap_mm2.sum(axis=1), total_mm2.sum(axis=1))


def next_flagged(flagged: Sequence[int], index: int, step: int) -> int | None:
    """The nearest flagged slice after (step 1) or before (step -1) this one, wrapping round."""
    return min(flagged, key=lambda n: ((n - index) * step <= 0, n * step), default=None)


def _dice(overlap: Array, total: Array) -> Array:
    return np.asarray(2 * overlap / np.maximum(total, 1e-9))
