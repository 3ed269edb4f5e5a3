"""Two models or profiles side by side, on the scans that both could use, paired by patient."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uqviewer.commissioning.decision import is_warned
from uqviewer.commissioning.intervals import mean_by_patient
from uqviewer.commissioning.report.accuracy import METRICS
from uqviewer.commissioning.report.table import Cell, Section, Table
from uqviewer.commissioning.summaries import Evaluation, ScanSummary, patients_of
from uqviewer.commissioning.tuning import Slices
from uqviewer.triage.profile import Profile
from uqviewer.triage.provenance import Provenance

#: For each metric, 1 if more is better and -1 if less is.
BETTER = {"dice": 1, "hd95_mm": -1, "surface_dice": 1, "added_path_mm": -1}
ACCURACY_TABLE, FLAGS_TABLE = "paired_accuracy", "paired_flags"
NOTE = (
    "Means over patients. The difference is this one less the other, patient by patient. One of "
    "them is called better only if the difference's 95% interval excludes zero."
)


class Contender(NamedTuple):
    evaluation: Evaluation
    profile: Profile


def comparison(this: Contender, other: Contender) -> Section:
    theirs = Provenance.of(other.evaluation.model, other.profile)
    accuracy = paired_accuracy(this.evaluation, other.evaluation)
    if this.evaluation.model == other.evaluation.model:
        # A profile moves no contour.
        accuracy = replace(accuracy, rows=[])
    return Section(
        "Comparison",
        f"The other: {theirs.text}. It was run on the same scans.",
        [accuracy, paired_flags(this, other)],
    )


def paired_accuracy(this: Evaluation, other: Evaluation) -> Table:
    pairs = _pairs(this, other)
    rows = [
        _row(
            f"{name} {METRICS[key][0]}",
            np.array([[scan.metric(name, key) for scan in pair] for pair in pairs]),
            pairs,
            sign,
        )
        for name in _shared(this, other)
        for key, sign in BETTER.items()
    ]
    return Table(ACCURACY_TABLE, "Accuracy, side by side", rows, NOTE)


def paired_flags(this: Contender, other: Contender) -> Table:
    pairs = _pairs(this.evaluation, other.evaluation)

    def values(read: Callable[[Contender, ScanSummary], float]) -> np.ndarray:
        return np.array([list(map(read, (this, other), pair)) for pair in pairs], float)

    rows = []
    for name in _shared(this.evaluation, other.evaluation):
        # A bad slice that is not flagged goes unseen, and a good one that is flagged is work.
        for title, bad in (("bad slices not flagged", True), ("good slices flagged", False)):
            counts = values(lambda own, scan: _misjudged(own, scan, name, bad))  # noqa: B023
            rows.append(_row(f"{name} {title}, per scan", counts, pairs, -1))
    warned = values(lambda own, scan: is_warned(scan, own.profile))
    rows.append(_row("Share of usual scans warned", warned, pairs, -1))
    return Table(FLAGS_TABLE, "Flags and the verdict, side by side", rows, NOTE)


def _misjudged(own: Contender, scan: ScanSummary, name: str, bad: bool) -> float:
    if name not in scan.measured.structures:
        return np.nan
    slices = Slices.of(own.evaluation.changed(scans=[scan]), name)
    flagged = slices.columns["score"] > own.profile.structures[name].slice_threshold
    return float(np.count_nonzero((slices.bad() == bad) & (flagged != bad)))


def _shared(this: Evaluation, other: Evaluation) -> list[str]:
    return [name for name in this.labelled if name in other.labelled]


def _pairs(this: Evaluation, other: Evaluation) -> list[tuple[ScanSummary, ScanSummary]]:
    theirs = {scan.number: scan for scan in other.usual}
    return [(scan, theirs[scan.number]) for scan in this.usual if scan.number in theirs]


def _row(
    title: str, values: np.ndarray, pairs: Sequence[tuple[ScanSummary, ...]], sign: int
) -> dict[str, Cell]:
    """`values` is (pair, this or other)."""
    values = values.reshape(-1, 2)
    values = np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, values)
    patients = patients_of([pair[0] for pair in pairs])
    # Where both missed the structure, infinity less infinity is no difference.
    with np.errstate(invalid="ignore"):
        gaps = np.where(values[:, 0] == values[:, 1], 0, values[:, 0] - values[:, 1])
        difference = mean_by_patient(gaps.tolist(), patients)
    ends = sign * np.array([difference.low, difference.high])
    return {
        "Measure": title,
        "This": mean_by_patient(values[:, 0].tolist(), patients).value,
        "Other": mean_by_patient(values[:, 1].tolist(), patients).value,
        "Difference": difference,
        "Patients": len({each for each, gap in zip(patients, gaps, strict=True) if gap == gap}),
        "Better": "this" if (ends > 0).all() else "other" if (ends < 0).all() else "not shown",
    }
