"""van Lente's four classes of pixel."""

import math
from enum import IntEnum

import numpy as np

from uqviewer.imaging.arrays import Floats, Labels
from uqviewer.inference.measures import binary_entropy, class_entropy
from uqviewer.inference.prediction import Prediction
from uqviewer.triage.profile import PixelMeasure, Profile
from uqviewer.triage.slices import slice_step

MEASURES = {
    "binary_entropy": binary_entropy,
    "blended_entropy": binary_entropy,
    "van_lente_entropy": class_entropy,
}
PEAK_NATS = dict.fromkeys(MEASURES, math.log(2)) | {"van_lente_entropy": 1 / math.e}
MEASURE_TITLES: dict[PixelMeasure, str] = {
    "binary_entropy": "Binary entropy",
    "blended_entropy": "Entropy across slices",
    "van_lente_entropy": "van Lente's \u2212p ln p",
}
# Many errors are a contour drawn one slice too early or late, which its neighbours reveal.
NEIGHBOUR_SHARE = 0.2


class PixelFlag(IntEnum):
    """Positive means inside the model's contour."""

    CERTAIN_NEGATIVE = 0
    CERTAIN_POSITIVE = 1
    UNCERTAIN_NEGATIVE = 2
    UNCERTAIN_POSITIVE = 3


def pixel_uncertainty(prediction: Prediction, measure: str, index: int, label: int) -> Floats:
    """In nats, for one structure on one slice."""
    maps = prediction.maps
    probability = maps.probability(index, label)
    if measure == "blended_entropy":
        step, last = round(slice_step(prediction)), maps.grid.shape[0] - 1
        beside = sum(
            maps.probability(n, label) for n in (max(index - step, 0), min(index + step, last))
        )
        probability = probability + np.float32(NEIGHBOUR_SHARE) * (beside - 2 * probability)
    return MEASURES[measure](probability)


def pixel_flags(
    prediction: Prediction, profile: Profile, index: int, label: int | None = None
) -> Labels:
    """A PixelFlag for each pixel of one slice, for one structure or, with None, for any."""
    labels = prediction.labels[index]
    uncertain = np.zeros(labels.shape, bool)
    for each in range(1, len(prediction.model.structures) + 1) if label is None else [label]:
        nats = pixel_uncertainty(prediction, profile.pixel_measure, index, each)
        uncertain |= nats > profile.pixel_threshold
    positive = labels > 0 if label is None else labels == label
    return np.asarray(positive + np.uint8(2) * uncertain, dtype=np.uint8)
