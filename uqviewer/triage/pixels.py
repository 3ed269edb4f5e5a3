"""van Lente's four classes of pixel."""

import math
from enum import IntEnum

import numpy as np

from uqviewer.imaging.arrays import Labels
from uqviewer.inference.measures import binary_entropy, class_entropy
from uqviewer.inference.prediction import Prediction
from uqviewer.triage.profile import Profile

MEASURES = {"binary_entropy": binary_entropy, "van_lente_entropy": class_entropy}
PEAK_NATS = {"binary_entropy": math.log(2), "van_lente_entropy": 1 / math.e}


class PixelFlag(IntEnum):
    """Positive means inside the model's contour."""

    CERTAIN_NEGATIVE = 0
    CERTAIN_POSITIVE = 1
    UNCERTAIN_NEGATIVE = 2
    UNCERTAIN_POSITIVE = 3


def pixel_flags(
    prediction: Prediction, profile: Profile, index: int, label: int | None = None
) -> Labels:
    """A PixelFlag for each pixel of one slice, for one structure or, with None, for any."""
    labels = prediction.labels[index]
    measure = MEASURES[profile.pixel_measure]
    uncertain = np.zeros(labels.shape, bool)
    for each in range(1, len(prediction.model.structures) + 1) if label is None else [label]:
        uncertain |= measure(prediction.maps.probability(index, each)) > profile.pixel_threshold
    positive = labels > 0 if label is None else labels == label
    return np.asarray(positive + np.uint8(2) * uncertain, dtype=np.uint8)
