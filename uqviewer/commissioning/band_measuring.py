"""Counting one contour's errors inside its band."""

import numpy as np

from uqviewer.commissioning.band_counts import REACHES, BandCounts
from uqviewer.commissioning.pixel_counts import distance_to_contour_mm
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.inference.prediction import Prediction
from uqviewer.triage.band import margins


def count_band(prediction: Prediction, label: int, reference: Mask, scored: slice) -> BandCounts:
    """On the `scored` slices."""
    box, contour, reach = margins(prediction, label)
    distance_mm = distance_to_contour_mm(contour, prediction.grid.spacing_mm)
    kept = np.isin(np.arange(len(reference))[box[0]], np.arange(len(reference))[scored])
    wrong, reach = (contour != reference[box])[kept], reach[kept]
    size = np.searchsorted(np.sort(reach, axis=None), REACHES)
    even = _held_by_nearest(distance_mm[kept], wrong, size)
    return BandCounts(
        reference=int(np.count_nonzero(reference[scored])),
        wrong=int(np.count_nonzero((prediction.labels[scored] == label) != reference[scored])),
        size=size.tolist(),
        wrong_inside=np.searchsorted(np.sort(reach[wrong]), REACHES).tolist(),
        wrong_inside_even=np.rint(even).astype(int).tolist(),
    )


def _held_by_nearest(distance_mm: Array, wrong: Mask, sizes: Array) -> Array:
    """Of voxels at one distance, a band that takes a share takes that share of the wrong ones."""
    distances, counts = np.unique(distance_mm, return_counts=True)
    held = np.searchsorted(np.sort(distance_mm[wrong]), distances, side="right")
    return np.asarray(np.interp(sizes, np.r_[0, counts.cumsum()], np.r_[0, held]))
