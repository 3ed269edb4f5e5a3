"""How good the contours and their probabilities are."""

import math
from collections.abc import Iterator

import numpy as np

from uqviewer.commissioning.charts import Chart, ChartSeries
from uqviewer.commissioning.intervals import mean_by_patient
from uqviewer.commissioning.report.table import Cell, Table
from uqviewer.commissioning.summaries import (
    BOX_MARGIN_MM,
    NEAR_CONTOUR_MM,
    Evaluation,
    ScanSummary,
    patients_of,
)
from uqviewer.imaging.agreement import SURFACE_TOLERANCE_MM
from uqviewer.imaging.arrays import Array
from uqviewer.triage.profile import Profile

SHARE, LENGTH = (0.0, 1.0), (0.0, math.inf)
METRICS = {
    "dice": ("Dice", SHARE),
    "hd95_mm": ("HD95, mm", LENGTH),
    "mean_distance_mm": ("Mean surface distance, mm", LENGTH),
    "surface_dice": ("Surface Dice", SHARE),
    "added_path_mm": ("Added path length, mm", LENGTH),
    "accuracy": ("Accuracy", SHARE),
    "precision": ("Precision", SHARE),
    "volume_ml": ("Volume, ml", LENGTH),
    "reference_volume_ml": ("Reference volume, ml", LENGTH),
    "volume_error_ml": ("Volume error, ml", None),
}


def accuracy(evaluation: Evaluation, profile: Profile) -> Table:
    scans, names = evaluation.usual, evaluation.labelled
    patients = patients_of(scans)

    def row(
        title: str, values: dict[str, list[float]], bounds: tuple[float, float] | None
    ) -> dict[str, Cell]:
        return {
            "Measure": title,
            **{n: mean_by_patient(values[n], patients, bounds) for n in names},
        }

    rows = [
        row(title, {name: [scan.metric(name, key) for scan in scans] for name in names}, bounds)
        for key, (title, bounds) in METRICS.items()
    ]
    expected = {name: [_expected_dice(scan, name, profile) for scan in scans] for name in names}
    lowest = {n: float(np.nanmin([scan.metric(n, "dice") for scan in scans])) for n in names}
    rows[1:1] = [{"Measure": "Lowest Dice", **lowest}, row("Expected Dice", expected, SHARE)]
    rows += [
        {"Measure": "Calibration error", **{n: calibration_error(evaluation, n) for n in names}},
        {"Measure": "Scans labelled", **{n: len(evaluation.details(n)) for n in names}},
    ]
    note = (
        f"Means over patients. Surface Dice and added path length allow {SURFACE_TOLERANCE_MM:g} "
        f"mm. Accuracy and precision are within {BOX_MARGIN_MM:g} mm of the reference's bounding "
        "box. A structure that the model missed is infinitely far off. Calibration error is over "
        f"all pixels within {NEAR_CONTOUR_MM:g} mm of the model's contour, in ten bins."
    )
    return Table("accuracy", "Accuracy", rows, note)


def accuracy_by_scan(evaluation: Evaluation, profile: Profile) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Case": scan.name,
            "Patient": scan.patient,
            "Structure": name,
            "Expected Dice": _expected_dice(scan, name, profile),
            **{title: scan.metric(name, key) for key, (title, _) in METRICS.items()},
        }
        for scan in evaluation.usual
        for name in scan.measured.structures
    ]
    return Table("accuracy_by_scan", "Accuracy of each scan", rows)


def _expected_dice(scan: ScanSummary, name: str, profile: Profile) -> float:
    own = scan.measured.evidence.structures[name].own_dice
    return (
        profile.structures[name].expected_dice(own) if name in scan.measured.structures else np.nan
    )


def reliability(evaluation: Evaluation, structure: str) -> Array:
    """StructureDetail's, added up over the scans."""
    return np.asarray(np.sum([each.reliability for _, each in evaluation.details(structure)], 0))


def calibration_error(evaluation: Evaluation, structure: str) -> float:
    """The mean gap between probability and frequency, near the contour."""
    pixels, expected, found = reliability(evaluation, structure)
    return float(np.abs(expected - found).sum() / pixels.sum()) if pixels.any() else math.nan


def charts(evaluation: Evaluation) -> Iterator[Chart]:
    diagonal = np.array([0, 1])
    for name in evaluation.labelled:
        counts = reliability(evaluation, name)
        pixels, expected, found = counts[:, counts[0] > 0]
        yield Chart(
            f"{name}: calibration near the contour",
            "Probability",
            "Share inside the reference",
            [
                ChartSeries("Model", expected / pixels, found / pixels),
                ChartSeries("Ideal", diagonal, diagonal),
            ],
        )
