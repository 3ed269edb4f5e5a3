"""Ranking slices by the Dice that the contour is expected to lose."""

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.inference.prediction import Prediction, SliceSummaries

# The network is overconfident about where a structure ends. On validation scans, about this share
# of the empty slices next to a contour held the structure.
NEXT_SLICE_CHANCE = 0.4
# At each further slice it falls by these factors: for the target, whose ends are vague, and others.
FADING = (0.5, 0.2)
# Where a structure tapers, a small error along the slices is a large one within them.
TAPER_LOSS = 0.1


def slice_scores(prediction: Prediction) -> Array:
    """(structure, slice): 1 - Dice of the mask against the probabilities, and more where it tapers.

    An empty mask loses everything if the structure is there and nothing if it is not, so its
    expected loss is the chance that it is there: its highest probability, or more near an end.
    """
    slices = prediction.slices
    areas, index = slices.contoured_mm2, np.arange(prediction.grid.shape[0])
    step = slice_step(prediction)
    loss = 1 - _dice(slices.expected_overlap_mm2, slices.expected_mm2 + areas)
    for offset in (-round(step), round(step)):
        beside = areas.take(index + offset, axis=1, mode="clip")
        loss += TAPER_LOSS / 2 * (1 - _dice(np.minimum(areas, beside), areas + beside))
    below = np.maximum.accumulate(np.where(areas > 0, index, -np.inf), axis=1)
    above = np.minimum.accumulate(np.where(areas > 0, index, np.inf)[:, ::-1], axis=1)[:, ::-1]
    steps = np.maximum(np.minimum(index - below, above - index) / step, 1)
    fading = np.where(np.arange(len(areas))[:, None] == 0, *FADING)
    chance = np.maximum(slices.peak_probability, NEXT_SLICE_CHANCE * fading ** (steps - 1))
    return np.where(areas > 0, loss, chance).clip(0, 1)


def slice_step(prediction: Prediction) -> float:
    """How many of the scan's slices make one of the network's."""
    return max(1, prediction.maps.working_grid.spacing_mm[0] / prediction.grid.spacing_mm[0])


def own_dice(slices: SliceSummaries) -> Array:
    """Of each whole mask against its probabilities; 0 for one that was not found."""
    total_mm2 = slices.expected_mm2 + slices.contoured_mm2
    return _dice(slices.expected_overlap_mm2.sum(axis=1), total_mm2.sum(axis=1))


def _dice(overlap: Array, total: Array) -> Array:
    return np.asarray(2 * overlap / np.maximum(total, 1e-9))
