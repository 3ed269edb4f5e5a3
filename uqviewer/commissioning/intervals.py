"""Estimates with 95% intervals by patient, since one patient's slices and scans are alike."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from uqviewer.imaging.arrays import Array

TAIL = 0.025
BOOTSTRAP_DRAWS = 1000


class Estimate(NamedTuple):
    """NaN stands for what the data cannot say."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def text(self, form: str = ".3f") -> str:
        if math.isnan(self.value):
            return "none"
        if math.isnan(self.low):
            return f"{self.value:{form}}"
        return f"{self.value:{form}} ({self.low:{form}} to {self.high:{form}})"


def sum_by_patient(values: Array, patients: Sequence[str]) -> Array:
    """Rows of one patient added up, in the order of the patients' names."""
    names, rows = np.unique(patients, return_inverse=True)
    sums = np.zeros((len(names), *values.shape[1:]))
    np.add.at(sums, rows, values)
    return sums


def mean_by_patient(
    values: Sequence[float], patients: Sequence[str], bounds: tuple[float, float] | None = None
) -> Estimate:
    """Each patient counts once. NaN is left out; infinity, a missed structure, is not."""
    known = ~np.isnan(values)
    sums, counts = sum_by_patient(np.c_[np.where(known, values, 0), known], patients).T
    means = sums[counts > 0] / counts[counts > 0]
    if len(means) < 2 or np.isinf(means).any():
        return Estimate(float(means.mean())) if len(means) else Estimate()
    half = special.stdtrit(len(means) - 1, 1 - TAIL) * means.std(ddof=1) / math.sqrt(len(means))
    low, high = np.clip([means.mean() - half, means.mean() + half], *(bounds or (-np.inf, np.inf)))
    return Estimate(float(means.mean()), float(low), float(high))


def share_by_patient(hits: Array, totals: Array) -> Estimate:
    """The pooled share, from one count per patient, with Korn and Graubard's interval.

    That is Clopper and Pearson's on as many independent items as the spread between patients is
    worth. Unlike a bootstrap, it does not shrink to nothing when every item was a hit.
    """
    hits, totals = hits[totals > 0], totals[totals > 0]
    count, items = len(totals), float(totals.sum())
    if not count:
        return Estimate()
    share = float(hits.sum() / items)
    # With no spread to go by, a patient's items may all stand or fall together.
    worth = float(count)
    variance = count / max(count - 1, 1) * float(((hits - share * totals) ** 2).sum()) / items**2
    if variance > 1e-15:
        few_patients = (special.ndtri(TAIL) / special.stdtrit(count - 1, TAIL)) ** 2
        worth = float(np.clip(share * (1 - share) / variance * few_patients, count, items))
    seen, unseen = share * worth, (1 - share) * worth
    return Estimate(
        share,
        float(special.betaincinv(seen, unseen + 1, TAIL)) if seen else 0.0,
        float(special.betaincinv(seen + 1, unseen, 1 - TAIL)) if unseen else 1.0,
    )


def auroc(bad: Array, good: Array) -> Array:
    """From (..., bin) counts in order of rising score. Ties count half."""
    below = np.cumsum(good, axis=-1) - good / 2
    with np.errstate(invalid="ignore"):
        return np.asarray((bad * below).sum(axis=-1) / (bad.sum(axis=-1) * good.sum(axis=-1)))


def auroc_by_patient(
    counts: tuple[Array, Array], less: tuple[Array, Array] | None = None
) -> Estimate:
    """From (patient, bin) counts of bad and good items; with `less`, the lead over that score."""
    patients = len(counts[0])
    draws = np.random.default_rng(0).multinomial(
        patients, [1 / patients] * patients, BOOTSTRAP_DRAWS
    )
    weights = np.vstack([np.ones(patients), draws])
    areas = auroc(weights @ counts[0], weights @ counts[1])
    if less is not None:
        areas = areas - auroc(weights @ less[0], weights @ less[1])
    if patients < 2 or np.isnan(areas[0]):
        return Estimate(float(areas[0]))
    return Estimate(float(areas[0]), *np.nanquantile(areas[1:], [TAIL, 1 - TAIL]).tolist())


def prediction_reach(coverage: float, patients: int) -> float:
    """In sample standard deviations, how far above the mean this share of new patients stays.

    It widens when there are few patients to go by.
    """
    return float(special.stdtrit(patients - 1, coverage)) * math.sqrt(1 + 1 / patients)


def upper_limit(values: Array, coverage: float, patients: int) -> float:
    """The value that a new scan stays under with this probability, if values are log-normal."""
    logs = np.log(values)
    with np.errstate(over="ignore"):
        return float(np.exp(logs.mean() + prediction_reach(coverage, patients) * logs.std(ddof=1)))
