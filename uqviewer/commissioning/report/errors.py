"""Where the errors are: by level, by side, in pictures, and by any column of the case list."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from uqviewer.commissioning.charts import Place
from uqviewer.commissioning.intervals import Estimate, mean_by_patient
from uqviewer.commissioning.regional import SIDES, THIRDS
from uqviewer.commissioning.report.accuracy import METRICS, SHARE
from uqviewer.commissioning.report.table import Cell, Picture, Table
from uqviewer.commissioning.summaries import Evaluation, ScanSummary, patients_of

THIRD_TITLES = ("Lower third (apex)", "Middle third", "Upper third (base)")
WORST_CASES = 3
GROUP_METRICS = ("dice", "hd95_mm", "surface_dice", "volume_error_ml")
#: A column with more different numbers than this is cut into three ranges.
MOST_NUMERIC_GROUPS = 6


def by_third(evaluation: Evaluation) -> Table:
    rows: list[dict[str, Cell]] = [
        {"Structure": name}
        | {
            title: _mean(evaluation.usual, name, f"dice_{third}", SHARE)
            for third, title in zip(THIRDS, THIRD_TITLES, strict=True)
        }
        for name in evaluation.labelled
    ]
    note = (
        "Thirds of the reference's length from the feet up; apex and base are a prostate's. What "
        "the model drew beyond the reference's ends counts against the nearest third."
    )
    return Table("dice_by_third", "Dice at the apex, middle and base", rows, note)


def by_side(evaluation: Evaluation) -> Table:
    rows: list[dict[str, Cell]] = [
        {"Side": side.capitalize()}
        | {name: _mean(evaluation.usual, name, f"bias_{side}_mm") for name in evaluation.labelled}
        for sides in SIDES
        for side in sides
    ]
    note = (
        "Positive means that the model's edge lies outside the reference's on that side. A side "
        "on which the image or the scored extent cuts the reference off is left out."
    )
    return Table("bias_by_side", "Signed bias by direction, mm", rows, note)


def worst_cases(evaluation: Evaluation) -> Iterator[Picture]:
    for name in evaluation.labelled:
        ranked = sorted(evaluation.details(name), key=lambda each: each[0].metric(name, "dice"))
        for scan, detail in ranked[:WORST_CASES]:
            if picture := detail.worst_slice:
                yield Picture(
                    f"{name}, {scan.name}: Dice {scan.metric(name, 'dice'):.2f}; slice "
                    f"{picture.index + 1} of {len(detail.slices['dice'])} from the feet",
                    picture.jpeg_base64,
                    Place(scan, evaluation.names.index(name) + 1, picture.index),
                )


def by_column(evaluation: Evaluation) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Column": column,
            "Value": value,
            "Structure": name,
            "Patients": len(set(patients_of(labelled))),
            **{
                METRICS[key][0]: _mean(labelled, name, key, METRICS[key][1])
                for key in GROUP_METRICS
            },
        }
        for column in evaluation.grouped_by
        for name in evaluation.labelled
        for value, scans in _groups(evaluation.usual, column).items()
        if (labelled := [scan for scan in scans if name in scan.measured.structures])
    ]
    return Table("accuracy_by_column", "Accuracy by the case list's columns", rows)


def _mean(
    scans: Sequence[ScanSummary], name: str, metric: str, bounds: tuple[float, float] | None = None
) -> Estimate:
    return mean_by_patient([s.metric(name, metric) for s in scans], patients_of(scans), bounds)


def _groups(scans: Sequence[ScanSummary], column: str) -> dict[str, list[ScanSummary]]:
    cells = [scan.columns.get(column, "") for scan in scans]
    numbers = np.array(list(map(_number, cells)))
    known = numbers[np.isfinite(numbers)]
    if len(known) == sum(map(bool, cells)) and len(set(known)) > MOST_NUMERIC_GROUPS:
        thirds = np.searchsorted(np.quantile(known, (1 / 3, 2 / 3)), numbers)
        for third in range(3):
            own = np.flatnonzero((thirds == third) & np.isfinite(numbers))
            for n in own:
                cells[n] = f"{numbers[own].min():g} to {numbers[own].max():g}"
    titles: dict[str, str] = {}
    groups: dict[str, list[ScanSummary]] = {}
    for n in np.lexsort((np.array(cells), numbers)):
        # North and north are one group.
        title = titles.setdefault(cells[n].casefold(), cells[n] or "(blank)")
        groups.setdefault(title, []).append(scans[n])
    return groups


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
