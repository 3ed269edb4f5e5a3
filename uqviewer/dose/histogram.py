"""Dose-volume histograms, and the figures that are read from them."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from uqviewer.formats.goals import Metric
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.dose import Dose

# A bin's number fits 16 bits, with room for the marks that sampling needs.
MOST_BINS = 60_000
# Less than any voxel, and more than the rounding of a sum.
TRACE = 1e-9


@dataclass(frozen=True)
class Bins:
    """Bin n holds the doses that round to n steps. The last holds what lies beyond the grid."""

    step: float
    outside: int

    @classmethod
    def of(cls, dose: Dose) -> Self:
        step = 10.0 ** math.ceil(math.log10(dose.highest / MOST_BINS))
        return cls(step, round(dose.highest / step) + 2)

    def numbers(self, doses: Array) -> Array:
        return np.asarray(np.nan_to_num(np.rint(doses / self.step), nan=self.outside), np.uint16)

    def empty(self) -> Array:
        return np.zeros(self.outside + 1)

    def counts(self, numbers: Array) -> Array:
        return np.bincount(numbers.ravel(), minlength=self.outside + 1)

    def volumes_ml(self, histogram: Array, outside_dose: float = 0) -> Array:
        """Without the last bin, whose volume is given `outside_dose`."""
        volumes = histogram[:-1].astype(float)
        volumes[round(outside_dose / self.step)] += histogram[-1]
        return volumes


@dataclass(frozen=True, eq=False)
class Dvh:
    """A cumulative curve: item n is the volume that receives n × `step` or more."""

    step: float
    ml: Array = field(repr=False)
    percent: Array = field(repr=False)
    mean: float

    @classmethod
    def of(cls, volumes_ml: Array, step: float) -> Self:
        """From the volume in each bin."""
        ml, total = _from_the_top(volumes_ml), max(volumes_ml.sum(), TRACE)
        mean = float(volumes_ml @ np.arange(len(ml)) * step / total)
        return cls(step, ml, 100 * ml / total, mean)

    @property
    def doses(self) -> Array:
        return np.arange(len(self.ml)) * self.step

    @property
    def volume_ml(self) -> float:
        return float(self.ml[0])

    def value(self, metric: Metric) -> float:
        if metric.kind == "mean":
            return self.mean
        curve = self.ml if metric.volume_unit == "ml" else self.percent
        if metric.kind == "V":
            first = math.ceil(metric.at / self.step - 1e-6)
            return float(curve[first]) if first < len(curve) else 0.0
        volume = {"min": 100, "max": 0}.get(metric.kind, metric.at)
        reached = int(np.count_nonzero(curve >= max(volume - TRACE, TRACE)))
        return round(max(reached - 1, 0) * self.step, 9)


def extremes(certain_ml: Array, optional_ml: Array, step: float) -> tuple[Dvh, Dvh]:
    """The lowest and highest curves of any structure that holds all of `certain_ml` and any part
    of `optional_ml`.

    A share of the volume is highest when just the optional voxels above that dose are taken, so no
    single contour gives a whole curve.
    """
    certain, above = _from_the_top(certain_ml), _from_the_top(optional_ml)
    doses = np.arange(len(certain)) * step
    certain_sum, above_sum = certain_ml @ doses, _from_the_top(optional_ml * doses)
    with_hot, with_cold = certain[0] + above, certain[0] + above[0] - above
    sums = np.r_[certain_sum + above_sum, certain_sum + above_sum[0] - above_sum]
    sizes = np.r_[with_hot, with_cold]
    means = sums[sizes > TRACE] / sizes[sizes > TRACE] if with_hot[0] > TRACE else np.zeros(1)
    least = np.divide(certain, with_cold, out=np.ones_like(certain), where=with_cold > TRACE)
    most = (certain + above) / with_hot.clip(min=TRACE)
    return (
        Dvh(step, certain, 100 * np.minimum(least, most), float(means.min())),
        Dvh(step, certain + above, 100 * most, float(means.max())),
    )


def _from_the_top(values: Array) -> Array:
    return np.cumsum(values[::-1])[::-1]
