"""Histograms of a structure's pixels, by uncertainty and by whether the model was right."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from uqviewer.commissioning.metrics import box_with_margin
from uqviewer.commissioning.summaries import (
    BIN_NATS,
    NATS_BINS,
    NEAR_CONTOUR_MM,
    OUTCOMES,
    PROBABILITY_BINS,
    score_bins,
)
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.inference.prediction import Prediction
from uqviewer.triage.pixels import MEASURES, pixel_uncertainty

ALL = slice(None)


def distance_to_contour_mm(mask: Mask, spacing_mm: Sequence[float]) -> Array:
    """From each voxel to the nearest one on the other side of the contour."""
    if mask.all() or not mask.any():
        return np.full(mask.shape, np.inf)
    inside, outside = (ndimage.distance_transform_edt(each, spacing_mm) for each in (mask, ~mask))
    return np.asarray(inside + outside)


def count_outcomes(
    prediction: Prediction, label: int, reference: Mask, scored: slice = ALL
) -> dict[str, Array]:
    """van Lente's histograms: for each measure, (outcome, bin) over the whole image."""
    shape = (len(OUTCOMES), len(NATS_BINS))
    counts = {name: np.zeros(shape, np.int64) for name in MEASURES}
    for index in range(len(reference))[scored]:
        outcomes = ((prediction.labels[index] == label) + 2 * reference[index]).ravel()
        for name in MEASURES:
            nats = pixel_uncertainty(prediction, name, index, label).ravel()
            places = outcomes * shape[1] + (nats / BIN_NATS).astype(int)
            counts[name] += np.bincount(places, minlength=counts[name].size).reshape(shape)
    return counts


def count_near_contour(
    prediction: Prediction, label: int, reference: Mask, scored: slice = ALL
) -> tuple[dict[str, Array], Array]:
    """StructureDetail's `near_contour` and `reliability`. The far background would flatter both."""
    reliability = np.zeros((3, PROBABILITY_BINS))
    nats = (*MEASURES, "mutual_information")
    bins = {name: score_bins(name) for name in (*nats, "distance", "in_plane_distance")}
    counts = {name: np.zeros((2, len(edges)), np.int64) for name, edges in bins.items()}
    drawn, spacing_mm = prediction.labels == label, prediction.grid.spacing_mm
    if not drawn.any():
        return counts, reliability
    box = box_with_margin(drawn, spacing_mm, NEAR_CONTOUR_MM)
    for index, distance_mm in enumerate(
        distance_to_contour_mm(drawn[box], spacing_mm), box[0].start
    ):
        if index not in range(len(drawn))[scored]:
            continue
        near, own = distance_mm <= NEAR_CONTOUR_MM, drawn[index][box[1:]]
        probability = prediction.maps.probability(index, label)[box[1:]][near]
        scores = {
            name: pixel_uncertainty(prediction, name, index, label)[box[1:]][near]
            for name in MEASURES
        } | {
            "mutual_information": prediction.maps.mutual_information(index, label)[box[1:]][near],
            "distance": -distance_mm[near],
            "in_plane_distance": -distance_to_contour_mm(own, spacing_mm[1:])[near],
        }
        truth = reference[index][box[1:]][near]
        wrong = own[near] != truth
        levels = (probability * PROBABILITY_BINS).astype(int).clip(0, PROBABILITY_BINS - 1)
        reliability += [
            np.bincount(levels, w, PROBABILITY_BINS) for w in (None, probability, truth)
        ]
        for name, score in scores.items():
            size = len(bins[name])
            places = wrong * size + np.searchsorted(bins[name][1:], score)
            counts[name] += np.bincount(places, minlength=2 * size).reshape(2, size)
    return counts, reliability
