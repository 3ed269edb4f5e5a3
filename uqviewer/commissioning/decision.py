"""Judging an evaluation by the site's acceptance criteria."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from uqviewer.commissioning.intervals import (
    Estimate,
    mean_by_patient,
    share_by_patient,
    sum_by_patient,
)
from uqviewer.commissioning.summaries import Evaluation, ScanSummary, patients_of
from uqviewer.commissioning.tuning import Slices, unusual_scans
from uqviewer.imaging.counting import counted
from uqviewer.triage.profile import Profile
from uqviewer.triage.verdict import Level, weigh

AT_LEAST: Literal["at least"] = "at least"
AT_MOST: Literal["at most"] = "at most"


@dataclass(frozen=True)
class Criterion:
    title: str
    bound: Literal["at least", "at most"]
    limit: float
    #: NaN if these scans cannot measure it. A count or a single value has no interval.
    measured: Estimate | float
    #: Whether the worse end of the interval has to meet the limit.
    by_interval: bool = False

    @property
    def judged(self) -> float:
        if not isinstance(self.measured, Estimate):
            return self.measured
        value, low, high = self.measured
        if not self.by_interval or math.isinf(value):
            return value
        return low if self.bound == AT_LEAST else high

    @property
    def passed(self) -> bool:
        # 9 of 10 must meet a limit of 90%, whatever the rounding.
        judged = round(self.judged, 9)
        return judged >= self.limit if self.bound == AT_LEAST else judged <= self.limit

    @property
    def outcome(self) -> str:
        return "Pass" if self.passed else "Not measured" if math.isnan(self.judged) else "Fail"


@dataclass(frozen=True)
class AcceptanceDecision:
    criteria: Sequence[Criterion]
    #: Why the figures are better than new patients will see.
    warnings: Sequence[str]
    #: What the figures do not cover.
    omissions: Sequence[str]

    @property
    def accepted(self) -> bool | None:
        """None if the site has set no criteria. One that was not measured is not met."""
        return all(each.passed for each in self.criteria) if self.criteria else None

    @property
    def conclusion(self) -> str:
        if not self.criteria:
            return "No decision: the site settings have no acceptance criteria."
        if self.accepted:
            return f"Accepted: all {len(self.criteria)} criteria are met."
        unmet = [each.title for each in self.criteria if not each.passed]
        return (
            f"Not accepted: {len(unmet)} of {len(self.criteria)} criteria "
            f"{'is' if len(unmet) == 1 else 'are'} not met ({'; '.join(unmet)})."
        )


def decide(evaluation: Evaluation, profile: Profile) -> AcceptanceDecision:
    profile.require_model(evaluation.model)
    by_interval = evaluation.acceptance.judge_by == "interval"
    criteria = [
        Criterion(title, bound, limit, measured, by_interval)
        for title, bound, limit, measured in _candidates(evaluation, profile)
        if limit is not None
    ]
    if criteria:
        # No site would accept a model on the scans that it was fitted to.
        seen = sum(scan.made_the_model or _set(profile, scan) for scan in evaluation.usual)
        criteria.insert(0, Criterion("Scans that made the model or the profile", AT_MOST, 0, seen))
    return AcceptanceDecision(
        criteria, list(_warnings(evaluation, profile)), list(_omissions(evaluation))
    )


def is_warned(scan: ScanSummary, profile: Profile) -> bool:
    return weigh(scan.measured.evidence, profile).level != Level.IN_DISTRIBUTION


def share_warned(scans: Sequence[ScanSummary], profile: Profile) -> Estimate:
    if not scans:
        return Estimate()
    counts = np.array([(is_warned(scan, profile), 1) for scan in scans], float)
    return share_by_patient(*sum_by_patient(counts, patients_of(scans)).T)


Candidate = tuple[str, Literal["at least", "at most"], float | None, Estimate | float]


def _candidates(evaluation: Evaluation, profile: Profile) -> Iterator[Candidate]:
    """Everything that a site can set a limit on, with that limit if it has."""
    site, usual = evaluation.acceptance, evaluation.usual
    yield "Patients", AT_LEAST, site.min_patients, len(set(patients_of(usual)))
    yield "Cases left out", AT_MOST, site.max_cases_left_out, len(evaluation.failures)
    for name in site.structures:
        yield from _of_structure(evaluation, profile, name)
    warned = _percent(share_warned(usual, profile))
    yield "Usual scans warned, %", AT_MOST, site.max_usual_scans_warned_percent, warned
    warned = _percent(share_warned(unusual_scans(evaluation), profile))
    yield "Unusual scans warned, %", AT_LEAST, site.min_unusual_scans_warned_percent, warned


def _of_structure(evaluation: Evaluation, profile: Profile, name: str) -> Iterator[Candidate]:
    limits, patients = evaluation.acceptance.of(name), patients_of(evaluation.usual)

    def values(metric: str) -> np.ndarray:
        return np.array([scan.metric(name, metric) for scan in evaluation.usual])

    def mean(metric: str, highest: float = math.inf) -> Estimate:
        return mean_by_patient(values(metric).tolist(), patients, (0, highest))

    lowest, caught, workload = math.nan, Estimate(), Estimate()
    if name in evaluation.labelled:
        lowest = float(np.nanmin(values("dice")))
        tradeoff = Slices.of(evaluation, name).tradeoff(digits=6)
        caught, workload, *_ = tradeoff.at(profile.structures[name].slice_threshold)
    errors = 100 * np.abs(values("volume_error_ml")) / values("reference_volume_ml")
    error = mean_by_patient(errors.tolist(), patients, (0, math.inf))
    found: list[Candidate] = [
        ("Dice", AT_LEAST, limits.min_dice, mean("dice", 1)),
        ("lowest Dice", AT_LEAST, limits.min_lowest_dice, lowest),
        ("surface Dice", AT_LEAST, limits.min_surface_dice, mean("surface_dice", 1)),
        ("HD95, mm", AT_MOST, limits.max_hd95_mm, mean("hd95_mm")),
        ("mean distance, mm", AT_MOST, limits.max_mean_distance_mm, mean("mean_distance_mm")),
        ("volume error, %", AT_MOST, limits.max_volume_error_percent, error),
        (
            "bad slices flagged, %",
            AT_LEAST,
            limits.min_bad_slices_flagged_percent,
            _percent(caught),
        ),
        (
            "good slices flagged, %",
            AT_MOST,
            limits.max_good_slices_flagged_percent,
            _percent(workload),
        ),
    ]
    for title, bound, limit, measured in found:
        yield f"{name} {title}", bound, limit, measured


def _percent(share: Estimate) -> Estimate:
    return Estimate(*(100 * each for each in share))


def _set(profile: Profile, scan: ScanSummary) -> bool:
    return scan.measured.fingerprint.startswith(profile.set_on)


def _warnings(evaluation: Evaluation, profile: Profile) -> Iterator[str]:
    usual = evaluation.usual
    if seen := sum(scan.made_the_model for scan in usual):
        yield (
            f"{seen} of these {len(usual)} scans were used to train or validate this model, so "
            "its accuracy is flattered. Measure it on other patients."
        )
    if seen := sum(scan.given_split == "train" and not scan.made_the_model for scan in usual):
        yield (
            f"{seen} of these {len(usual)} scans are in the train split. If the model was trained "
            "on these patients, its accuracy is flattered."
        )
    if any(scan.from_review for scan in usual):
        yield "The reference contours began as a model's own, so its accuracy is flattered."
    if seen := sum(_set(profile, scan) for scan in usual):
        yield (
            f"{seen} of these scans set the profile's limits, so the flag and verdict figures "
            "flatter it."
        )


def _omissions(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.failures:
        names = ", ".join(each.name for each in evaluation.failures)
        yield f"{counted(len(evaluation.failures), 'case')} could not be used: {names}."
    total = len(evaluation.usual)
    for name in evaluation.names:
        if (labelled := len(evaluation.details(name))) < total:
            yield f"{name} is labelled on {labelled or 'none'} of the {total} scans."
    for name, extent in evaluation.acceptance.extents.items():
        yield f"{name} is scored only {extent}."
    if not (evaluation.of("stress") or evaluation.of("foreign")):
        yield "The verdict was not tried on unusual scans: that takes --stress or foreign cases."
