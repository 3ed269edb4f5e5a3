"""van Lente's analyses, with her per-class entropy and with our binary one."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from uqviewer.commissioning.charts import Chart, ChartSeries, Place
from uqviewer.commissioning.intervals import Estimate, auroc, mean_by_patient
from uqviewer.commissioning.report.table import Cell, Table
from uqviewer.commissioning.summaries import (
    BIN_NATS,
    NATS_BINS,
    OUTCOMES,
    Evaluation,
    ScanSummary,
    patients_of,
)
from uqviewer.commissioning.tuning import undecided_mi, unusual_scans
from uqviewer.imaging.arrays import Array
from uqviewer.triage.pixels import MEASURE_TITLES, PEAK_NATS
from uqviewer.triage.profile import PixelMeasure

HER_MEASURE: PixelMeasure = "van_lente_entropy"
#: Hers run from 0.30 to 0.36.
THRESHOLDS: dict[PixelMeasure, tuple[float, ...]] = {
    HER_MEASURE: (0.05, 0.1, 0.15, 0.2, 0.25, 0.30, 0.31, 0.32, 0.33, 0.34, 0.35, 0.36),
    "binary_entropy": (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.65, 0.68),
}
SCAN_SCORES: dict[str, Callable[[ScanSummary], float]] = {
    "Mean MI": lambda scan: scan.measured.mean_mi,
    "Mean PE": lambda scan: scan.measured.mean_entropy,
    "Undecided MI": undecided_mi,
}


def histograms(evaluation: Evaluation, structure: str, measure: str) -> Array:
    """(scan, outcome, bin)"""
    return np.array([detail.pixels[measure] for _, detail in evaluation.details(structure)])


def group_dice(
    evaluation: Evaluation, structure: str, measure: str, threshold: float
) -> tuple[Estimate, Estimate]:
    """Of the certain and of the uncertain pixels."""
    patients = patients_of([scan for scan, _ in evaluation.details(structure)])
    groups = np.split(histograms(evaluation, structure, measure), [round(threshold / BIN_NATS)], 2)
    estimates = []
    for group in groups:
        _, false_positive, false_negative, true_positive = group.sum(axis=2).T
        with np.errstate(invalid="ignore"):
            dice = 2 * true_positive / (2 * true_positive + false_positive + false_negative)
        estimates.append(mean_by_patient(dice, patients, (0, 1)))
    return estimates[0], estimates[1]


def groups(evaluation: Evaluation) -> Table:
    rows = []
    for measure, thresholds in THRESHOLDS.items():
        for threshold in thresholds:
            row: dict[str, Cell] = {
                "Measure": MEASURE_TITLES[measure],
                "Threshold, nats": threshold,
            }
            for name in evaluation.labelled:
                both = group_dice(evaluation, name, measure, threshold)
                row[f"{name}, certain"], row[f"{name}, uncertain"] = both
            rows.append(row)
    return Table("certain_and_uncertain", "Dice of the certain and the uncertain pixels", rows)


def separation(evaluation: Evaluation) -> Table:
    """The shares that her results quote."""
    rows = []
    for name in evaluation.labelled:
        counts = histograms(evaluation, name, HER_MEASURE).sum(axis=0)
        row: dict[str, Cell] = {"Structure": name}
        for outcome, own in zip(OUTCOMES, counts, strict=True):
            right = outcome.startswith("T")
            chosen = NATS_BINS < 0.05 if right else NATS_BINS >= 0.10
            title = f"{outcome} {'under 0.05' if right else 'over 0.10'}"
            row[title] = float(own[chosen].sum() / own.sum()) if own.any() else math.nan
        rows.append(row)
    note = "Shares of each outcome's pixels, by per-class entropy in nats, over the whole image."
    return Table("entropy_by_outcome", "Entropy of right and wrong pixels", rows, note)


def histogram_rows(evaluation: Evaluation) -> Table:
    rows: list[dict[str, Cell]] = [
        {"structure": name, "measure": measure, "from_nats": edge}
        | dict(zip(OUTCOMES, counts, strict=True))
        for name in evaluation.labelled
        for measure in THRESHOLDS
        for edge, counts in zip(
            NATS_BINS.tolist(),
            histograms(evaluation, name, measure).sum(axis=0).T.tolist(),
            strict=True,
        )
    ]
    return Table("entropy_histograms", "Entropy histograms", rows)


def charts(evaluation: Evaluation) -> Iterator[Chart]:
    x_name, shown = f"{MEASURE_TITLES[HER_MEASURE]}, nats", PEAK_NATS[HER_MEASURE] > NATS_BINS
    for name in evaluation.labelled:
        counts = histograms(evaluation, name, HER_MEASURE).sum(axis=0)[:, shown]
        series = [
            ChartSeries(outcome, NATS_BINS[shown], own / max(own.sum(), 1))
            for outcome, own in zip(OUTCOMES, counts, strict=True)
        ]
        yield Chart(f"{name}: entropy by outcome", x_name, "Share of pixels", series, log_y=True)
    thresholds = np.array(THRESHOLDS[HER_MEASURE])
    for name in evaluation.labelled:
        dice = np.array([group_dice(evaluation, name, HER_MEASURE, each) for each in thresholds])
        series = [
            ChartSeries(group, thresholds, dice[:, n, 0])
            for n, group in enumerate(("Certain", "Uncertain"))
        ]
        yield Chart(
            f"{name}: certain and uncertain pixels", f"Threshold on {x_name}", "Dice", series
        )


def scan_charts(evaluation: Evaluation) -> Iterator[Chart]:
    for name in ("Mean MI", "Undecided MI"):
        series = [
            ChartSeries(
                title,
                np.array(list(map(SCAN_SCORES[name], scans))),
                np.array([scan.measured.mean_entropy for scan in scans]),
                "points",
                list(map(Place, scans)),
            )
            for title, scans in scan_groups(evaluation).items()
        ]
        yield Chart(f"{name} and mean PE of each scan", f"{name}, nats", "Mean PE, nats", series)


def scan_groups(evaluation: Evaluation) -> dict[str, list[ScanSummary]]:
    shifted = [scan for scan in unusual_scans(evaluation) if scan.shift]
    found = {
        "Usual": evaluation.usual,
        "Foreign": evaluation.of("foreign"),
        "Harmful shifts": shifted,
    }
    return {title: scans for title, scans in found.items() if scans}


def scan_means(evaluation: Evaluation) -> Table:
    rows = []
    for title, scans in scan_groups(evaluation).items():
        row: dict[str, Cell] = {"Scans": title, "Count": len(scans)}
        for name, score in SCAN_SCORES.items():
            values, usual = (np.array(list(map(score, own))) for own in (scans, evaluation.usual))
            levels = np.unique(np.r_[values, usual])[:, None]
            area = float(auroc((values == levels).sum(axis=1), (usual == levels).sum(axis=1)))
            row[name] = float(np.median(values))
            row[f"{name}, AUROC"] = math.nan if title == "Usual" else area
        rows.append(row)
    note = "Medians in nats. An AUROC of 1 against the usual scans is complete separation."
    if evaluation.format_version == 1:
        note += " In these older results, mean PE is over a box round the anatomy."
    return Table("scan_uncertainty", "Uncertainty of whole scans", rows, note)
