"""Leousi's analyses: uncertainty as a stand-in for accuracy, and under perturbation."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import stats

from uqviewer.commissioning.charts import Chart, ChartSeries
from uqviewer.commissioning.decision import is_warned
from uqviewer.commissioning.intervals import Estimate, mean_by_patient
from uqviewer.commissioning.report.detection import count_text, mean_of
from uqviewer.commissioning.report.table import Cell, Table
from uqviewer.commissioning.summaries import Evaluation, ScanSummary, patients_of
from uqviewer.commissioning.tuning import Slices, undecided_mi
from uqviewer.imaging.arrays import Array
from uqviewer.triage.profile import Profile

SLICE_METRICS = {
    "box_accuracy": "Accuracy",
    "box_precision": "Precision",
    "box_dice": "Dice",
    "box_hd95_mm": "HD95",
    "box_mean_distance_mm": "Mean surface distance",
}
SWEEP_METRICS = {
    "dice": "Dice",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "total_uncertainty": "Total uncertainty",
}
FEWEST_SLICES = 4
#: The pair that she found most alike.
SCATTERED = ("entropy_mean", "box_accuracy")


def uncertainty_columns(slices: Slices) -> dict[str, str]:
    """Titles by column, ours first."""
    hers = [name for name in slices.columns if name.endswith(("_mean", "_doubt"))]
    return {"score": "Expected Dice loss", **{n: n.replace("_", " ").capitalize() for n in hers}}


def spearman(one: Array, other: Array) -> float:
    """Over the pairs that have both values. An infinite distance ranks last."""
    known = ~(np.isnan(one) | np.isnan(other))
    one, other = one[known], other[known]
    if len(one) < FEWEST_SLICES or len(set(one)) < 2 or len(set(other)) < 2:
        return math.nan
    return float(np.corrcoef(stats.rankdata(one), stats.rankdata(other))[0, 1])


def correlation(
    evaluation: Evaluation, structure: str, uncertainty: str, metric: str, empty_too: bool = False
) -> Estimate:
    details, values = evaluation.details(structure), []
    for _, detail in details:
        counted = ~np.isnan(detail.slices["dice"]) | empty_too
        values.append(
            spearman(*(np.array(detail.slices[n])[counted] for n in (uncertainty, metric)))
        )
    return mean_by_patient(values, patients_of([scan for scan, _ in details]), (-1, 1))


def correlations(evaluation: Evaluation) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Structure": name,
            "Uncertainty": title,
            "Accuracy, all slices": correlation(evaluation, name, column, "box_accuracy", True),
            **{t: correlation(evaluation, name, column, key) for key, t in SLICE_METRICS.items()},
        }
        for name in evaluation.labelled
        for column, title in uncertainty_columns(Slices.of(evaluation, name)).items()
    ]
    note = (
        "Spearman's coefficient over each scan's slices, in a box round the reference, averaged "
        "over patients. Only the first counts the slices that are rightly empty."
    )
    return Table("correlations", "Uncertainty against accuracy, slice by slice", rows, note)


def _picked(slices: Slices) -> Array:
    """Her rule: more uncertain and less accurate than the mean slice of the same scan."""
    uncertainty, accuracy = (slices.columns[name] for name in SCATTERED)
    scans = np.array(list(map(id, slices.scans)))
    picked = np.zeros(len(scans), bool)
    for own in scans == np.unique(scans)[:, None]:
        picked |= own & (uncertainty > uncertainty[own].mean()) & (accuracy < accuracy[own].mean())
    return picked


def scatter(evaluation: Evaluation, structure: str) -> Chart:
    slices, label = Slices.of(evaluation, structure), evaluation.names.index(structure) + 1
    x, y = (slices.columns[name] for name in SCATTERED)
    picked = _picked(slices)
    series = [
        ChartSeries(name, x[own], y[own], "points", slices.places(label, own))
        for name, own in (("Others", ~picked), ("Past both means of its scan", picked))
    ]
    title = f"{structure} slices, with the cohort's means"
    return Chart(
        title, "Mean entropy round the reference, nats", "Accuracy", series, [x.mean()], [y.mean()]
    )


def picked_slices(evaluation: Evaluation) -> Table:
    rows: list[dict[str, Cell]] = []
    for name in evaluation.labelled:
        slices = Slices.of(evaluation, name)
        picked, bad = _picked(slices), slices.bad()
        rows.append(
            {
                "Structure": name,
                "Bad slices picked": f"{picked[bad].sum()} of {bad.sum()}",
                "Good slices picked": f"{picked[~bad].sum()} of {(~bad).sum()}",
                "AUROC of mean entropy": slices.tradeoff(score=SCATTERED[0], digits=6).auroc(),
            }
        )
    note = "One of the thresholds is on accuracy, so the rule needs the reference labels."
    return Table(
        "two_thresholds",
        "Slices that are both more uncertain and less accurate than their scan's mean",
        rows,
        note,
    )


def sweep_charts(evaluation: Evaluation) -> Iterator[Chart]:
    target = evaluation.target
    for kind, levels in sweep_levels(evaluation).items():
        series = [
            ChartSeries(
                title.removeprefix("Total ").capitalize(),
                np.array(list(levels)),
                np.array(
                    [mean_of([s.metric(target, key) for s in own]) for own in levels.values()]
                ),
            )
            for key, title in SWEEP_METRICS.items()
        ]
        yield Chart(f"{target} under {kind}", "Level", "", series)


def sweep_levels(evaluation: Evaluation) -> dict[str, dict[float, list[ScanSummary]]]:
    """The swept scans by kind and level."""
    swept: dict[str, dict[float, list[ScanSummary]]] = {}
    for scan in evaluation.of("sweep"):
        if scan.shift:
            swept.setdefault(scan.shift.kind, {}).setdefault(scan.shift.level, []).append(scan)
    return {kind: dict(sorted(levels.items())) for kind, levels in swept.items()}


def sweep(evaluation: Evaluation, profile: Profile) -> Table:
    target = evaluation.target
    rows: list[dict[str, Cell]] = [
        {
            "Shift": kind,
            "Level": level,
            **{
                t: mean_of([scan.metric(target, k) for scan in scans])
                for k, t in SWEEP_METRICS.items()
            },
            "Undecided MI": mean_of(list(map(undecided_mi, scans))),
            "Warned": count_text(scans, lambda scan: is_warned(scan, profile)),
        }
        for kind, levels in sweep_levels(evaluation).items()
        for level, scans in levels.items()
    ]
    note = (
        f"Means for {target}. Total uncertainty is its mean round the reference, and is entropy "
        "alone for a model with no variance channel. Blur and shift are in mm."
    )
    return Table(
        "sweep", "Accuracy and uncertainty under noise, blur, scale, shear and shift", rows, note
    )
