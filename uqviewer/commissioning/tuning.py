"""Errors caught against workload, at any threshold, from a cohort's summaries alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from uqviewer.commissioning.charts import Place
from uqviewer.commissioning.intervals import (
    Estimate,
    auroc_by_patient,
    share_by_patient,
    sum_by_patient,
)
from uqviewer.commissioning.summaries import (
    Evaluation,
    ScanSummary,
    patients_of,
    score_bins,
)
from uqviewer.criteria import BadSlice
from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import ROUNDING_MM
from uqviewer.imaging.arrays import Array

BAD_SLICE_DICE = 0.8
BAD_SLICE_MM = 4.0
#: A shift that costs more Dice than this should draw a warning.
HARMFUL_DICE_COST = 0.10
#: Under this Dice, a contour is of no use.
FAILED_DICE = 0.5
#: What makes a slice bad where the site does not say, and a second rule to set beside it.
BY_DICE, BY_DISTANCE = BadSlice(dice_under=BAD_SLICE_DICE), BadSlice(off_by_over_mm=BAD_SLICE_MM)


class ThresholdOutcome(NamedTuple):
    caught: Estimate
    #: The share of good items that is flagged too.
    workload: Estimate
    bad_flagged: int
    bad: int
    good_flagged: int
    good: int

    def text(self, bad: str, good: str) -> str:
        return (
            f"{self.bad_flagged:,} of {self.bad:,} {bad} are flagged, {self.caught.text('.0%')}, "
            f"and {self.good_flagged:,} of {self.good:,} {good}, {self.workload.text('.0%')}"
        )


class Choice(NamedTuple):
    threshold: float
    #: Each patient judged by a threshold that the other patients set.
    held_out: ThresholdOutcome
    patients: int


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """(patient, bin) counts of bad and good items. A bin holds the scores above its threshold."""

    thresholds: Array
    bad: Array
    good: Array

    @classmethod
    def of_items(cls, scores: Array, bad: Array, patients: Sequence[str], digits: int = 3) -> Self:
        """Thresholds have `digits` decimals, so that a profile holds exactly the one chosen."""
        scale = 10**digits
        steps = np.ceil(np.round(scores * scale, 6)) - 1
        levels, bins = np.unique(np.r_[steps, -1, 0], return_inverse=True)
        names, rows = np.unique(patients, return_inverse=True)
        counts = np.zeros((2, max(len(names), 1), len(levels)))
        np.add.at(counts, (bad.astype(int), rows, bins[:-2]), 1)
        return cls(levels / scale, counts[1], counts[0])

    @cached_property
    def _flagged(self) -> Array:
        """(bad or good, patient, threshold), and a last column for flagging nothing."""
        counts = np.pad(np.stack([self.bad, self.good]), ((0, 0), (0, 0), (0, 1)))
        return np.asarray(np.cumsum(counts[..., ::-1], axis=-1)[..., ::-1])

    @property
    def curve(self) -> tuple[Array, Array]:
        """The workload and the share caught at each threshold."""
        caught, workload = self._flagged.sum(axis=1)
        return workload / max(workload[0], 1), caught / max(caught[0], 1)

    def auroc(self, less: "Tradeoff | None" = None) -> Estimate:
        return auroc_by_patient((self.bad, self.good), (less.bad, less.good) if less else None)

    def at(self, threshold: float) -> ThresholdOutcome:
        column = int(np.searchsorted(self.thresholds, threshold - 1e-9))
        return self._outcome([column] * len(self.bad))

    def to_catch(self, share: float) -> Choice:
        """The highest threshold that catches this share, and how that rule does on new patients."""
        if not 0 < share <= 1:
            raise UQViewerError(f"The share to catch is {share:.0%}; choose 1% to 100%.")
        caught = self._flagged[0]
        if (patients := int(np.count_nonzero(caught[:, 0]))) < 2:
            raise UQViewerError(
                f"Only {patients} of these patients have anything to catch, and a threshold needs "
                "2; add more cases."
            )
        everyone = caught.sum(axis=0)
        columns = [self._column_catching(everyone - own, share) for own in caught]
        threshold = float(self.thresholds[self._column_catching(everyone, share)])
        return Choice(threshold, self._outcome(columns), patients)

    def to_spare(self, share: float) -> float:
        """The lowest threshold that leaves this share of the good items unflagged."""
        over = np.flatnonzero(self.curve[0] > 1 - share + 1e-9)
        # One step past the last threshold that flags too many.
        step = np.diff(self.thresholds[:2])[0]
        return max(0.0, float(self.thresholds[over[-1]] + step)) if len(over) else 0.0

    def _column_catching(self, caught: Array, share: float) -> int:
        """No threshold is negative, so an item that scores zero is never caught."""
        enough = np.flatnonzero(caught >= share * caught[0] - 1e-9)
        return int(max(enough[-1], np.searchsorted(self.thresholds, 0)))

    def _outcome(self, columns: Sequence[int]) -> ThresholdOutcome:
        bad, good = self._flagged[:, :, 0]
        caught, extra = self._flagged[:, np.arange(len(columns)), columns]
        totals = (int(each.sum()) for each in (caught, bad, extra, good))
        return ThresholdOutcome(
            share_by_patient(caught, bad), share_by_patient(extra, good), *totals
        )


@dataclass(frozen=True, eq=False)
class Slices:
    """The slices on which the model or the reference has a structure."""

    scans: list[ScanSummary]
    indices: Array
    columns: dict[str, Array]
    #: Of the other slices, which are rightly empty. Flags on them are work too.
    empty_scores: Array
    rule: BadSlice

    @classmethod
    def of(cls, evaluation: Evaluation, structure: str, rule: BadSlice | None = None) -> Self:
        details = evaluation.details(structure)
        places = [
            (scan, detail, index)
            for scan, detail in details
            for index, dice in enumerate(detail.slices["dice"])
            if not math.isnan(dice)
        ]
        if not places:
            raise UQViewerError(f"No scan has {structure} labelled; add some that do.")
        columns = {
            name: np.array([detail.slices[name][index] for _, detail, index in places])
            for name in details[0][1].slices
        }
        empty = [
            np.array(detail.slices["score"][scored])[np.isnan(detail.slices["dice"][scored])]
            for _, detail in details
            for scored in [slice(*detail.scored_slices or [None])]
        ]
        scans, _, indices = zip(*places, strict=True)
        rule = rule or bad_slice_rules(evaluation)[0]
        return cls(list(scans), np.array(indices), columns, np.concatenate(empty), rule)

    def empty_flagged(self, threshold: float) -> str:
        return f"{np.count_nonzero(self.empty_scores > threshold)} of {len(self.empty_scores)}"

    def places(self, label: int, chosen: Array) -> list[Place]:
        return [Place(self.scans[n], label, int(self.indices[n])) for n in np.flatnonzero(chosen)]

    def bad(self) -> Array:
        low = self.columns["dice"] < (self.rule.dice_under or 0)
        far = self.columns["hausdorff_mm"] > (self.rule.off_by_over_mm or np.inf) + ROUNDING_MM
        return np.asarray(low | far)

    def tradeoff(self, score: str = "score", digits: int = 3) -> Tradeoff:
        patients = patients_of(self.scans)
        return Tradeoff.of_items(self.columns[score], self.bad(), patients, digits)


def bad_slice_rules(evaluation: Evaluation) -> list[BadSlice]:
    """The one that decides comes first."""
    rule = evaluation.acceptance.bad_slice
    return [rule] if rule else [BY_DICE, BY_DISTANCE]


def pixel_tradeoff(evaluation: Evaluation, structures: Sequence[str], score: str) -> Tradeoff:
    """Wrong against right pixels near the model's contours."""
    details = [each for structure in structures for each in evaluation.details(structure)]
    counts = np.array([detail.near_contour[score] for _, detail in details])
    by_patient = sum_by_patient(counts, patients_of([scan for scan, _ in details]))
    return Tradeoff(score_bins(score), by_patient[:, 1], by_patient[:, 0])


def unusual_scans(evaluation: Evaluation) -> list[ScanSummary]:
    """The foreign scans, and the shifted ones on which the target suffered."""
    return evaluation.of("foreign") + evaluation.harmed(evaluation.target, HARMFUL_DICE_COST)


def undecided_mi(scan: ScanSummary) -> float:
    return scan.measured.evidence.undecided_mi or 0.0


def scan_tradeoff(
    evaluation: Evaluation, score: Callable[[ScanSummary], float] = undecided_mi, digits: int = 4
) -> Tradeoff:
    """Unusual against usual scans."""
    unusual = unusual_scans(evaluation)
    scans = unusual + evaluation.usual
    bad = np.arange(len(scans)) < len(unusual)
    return Tradeoff.of_items(np.array(list(map(score, scans))), bad, patients_of(scans), digits)
