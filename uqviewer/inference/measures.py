"""Entropies of probabilities, in nats."""

import numpy as np

from uqviewer.imaging.arrays import Floats


def class_entropy(probability: Floats) -> Floats:
    """van Lente's per-class entropy, -p ln p. It peaks at p = 0.37, not at 0.5."""
    return np.asarray(np.abs(probability * np.log(probability.clip(1e-30, 1))))


def binary_entropy(probability: Floats) -> Floats:
    """The entropy of "this structure or not". It peaks at p = 0.5."""
    return class_entropy(probability) + class_entropy(1 - probability)


def predictive_entropy(probabilities: Floats) -> Floats:
    """The entropy over all classes, which lie along the first axis."""
    return np.asarray(class_entropy(probabilities).sum(axis=0))
