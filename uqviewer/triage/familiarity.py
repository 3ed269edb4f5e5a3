"""How far a scan's encoder features lie from those of the scans that the model knows."""

import base64
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array

#: Known scans differ mostly along this many directions, which therefore do not count.
DIRECTIONS = 8
# Added to each feature's spread, as a share of the mean spread, so that a quiet one cannot rule.
SHRINKAGE = 0.3
STORED = np.dtype("<f2")


class KnownFeatures(Document):
    """The principal components of the known scans. No single scan can be read back from them."""

    size: int = Field(ge=1)
    #: Base64 of rows of `size` half floats: the mean, the spread, and each direction.
    rows: str = Field(repr=False)

    @classmethod
    def of(cls, features: Array) -> Self:
        """From (scan, feature) values."""
        values = evened(features)
        mean, spread = values.mean(axis=0), spreads(values)
        directions = np.linalg.svd((values - mean) / spread, full_matrices=False)[2]
        rows = np.vstack([mean, spread, directions[: min(DIRECTIONS, len(values) // 4)]])
        return cls(size=len(mean), rows=base64.b64encode(rows.astype(STORED).data).decode())

    def distance(self, features: Sequence[float] | Array) -> float:
        """What the directions leave unexplained, in spreads."""
        if len(features) != self.size:
            raise UQViewerError(
                "The profile's known features are not this model's; use the model's own profile."
            )
        mean, spread, directions = self._unpacked()
        offset = (evened(np.array(features)) - mean) / spread
        return float(np.sqrt(np.mean((offset - directions @ offset @ directions) ** 2)))

    def _unpacked(self) -> tuple[Array, Array, Array]:
        content = base64.b64decode(self.rows, validate=True)
        rows = np.frombuffer(content, STORED).reshape(-1, self.size).astype(float)
        if len(rows) < 2 or not np.isfinite(rows).all() or rows[1].min() <= 0:
            raise ValueError
        return rows[0], rows[1], rows[2:]

    @model_validator(mode="after")
    def _whole(self) -> Self:
        try:
            self._unpacked()
        except ValueError as error:
            raise ValueError("damaged: take it from the profile that this one came from") from error
        return self


def spreads(values: Array) -> Array:
    """Of each feature, from (scan, feature) values."""
    spread = values.std(axis=0)
    return np.asarray(spread + SHRINKAGE * spread.mean() + 1e-3)


def evened(features: Array) -> Array:
    """Activations are skewed, and their roots much less so."""
    return np.asarray(np.sign(features) * np.sqrt(np.abs(features)))
