"""Ranking slices by the Dice that the contour is expected to lose."""

from collections.abc import Sequence

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.inference.prediction import SliceAreas

# Keeps a few faint pixels on an empty slice from scoring as a total loss.
SMOOTHING_MM2 = 10.0


def slice_scores(areas: SliceAreas) -> Array:
    """(structure, slice): 1 - Dice of the mask against the probabilities. Higher is worse."""
    total = areas.expected_mm2 + areas.contoured_mm2
    lost = np.maximum(total - 2 * areas.expected_overlap_mm2, 0)
    return np.asarray(lost / (total + SMOOTHING_MM2))


def expected_dice(areas: SliceAreas) -> Array:
    """For each whole structure; 0 for one that was not found."""
    total = (areas.expected_mm2 + areas.contoured_mm2).sum(axis=1)
    return np.asarray(2 * areas.expected_overlap_mm2.sum(axis=1) / (total + SMOOTHING_MM2))


def next_flagged(flagged: Sequence[int], index: int, step: int) -> int | None:
    """The nearest flagged slice after (step 1) or before (step -1) this one, wrapping round."""
    return min(flagged, key=lambda n: ((n - index) * step <= 0, n * step), default=None)
