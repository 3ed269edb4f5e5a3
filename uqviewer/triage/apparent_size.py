"""Whether the anatomy has the size that the header claims, judged from the encoder's features.

A prostate may be twice the size of another, but the bones and muscles round it may not.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import PositiveFloat

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array
from uqviewer.triage.familiarity import evened, spreads

# The ridge penalty, for each feature.
PENALTY = 0.1


class SizeEstimator(Document):
    """A linear regression of the logarithm of an image's magnification on its features."""

    weights: tuple[float, ...]
    offset: float
    #: Anatomy that looks this many times too large or too small draws a caution.
    caution_factor: PositiveFloat = 1.25

    @classmethod
    def fitted(cls, features: Array, magnifications: Array) -> Self:
        """From (scan, feature) values of scans that were magnified by known factors."""
        values, wanted = evened(features), np.log(magnifications)
        mean, spread = values.mean(axis=0), spreads(values)
        standard = (values - mean) / spread
        # There are fewer scans than features, so the system is solved among the scans.
        products = standard @ standard.T + PENALTY * len(mean) * np.eye(len(standard))
        weights = (standard.T @ np.linalg.solve(products, wanted - wanted.mean()) / spread).round(5)
        offset = round(float(wanted.mean() - mean @ weights), 5)
        return cls(weights=tuple(weights.tolist()), offset=offset)

    def magnification(self, features: Sequence[float] | Array) -> float:
        if len(features) != len(self.weights):
            raise UQViewerError(
                "The profile's size estimator is not this model's; use the model's own profile."
            )
        return float(
            np.exp(np.clip(evened(np.array(features)) @ self.weights + self.offset, -3, 3))
        )
