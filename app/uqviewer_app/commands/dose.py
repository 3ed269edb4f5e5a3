"""Dose-volume figures and goals for a file of contours."""

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer_app.commands.contouring import add_site
from uqviewer_app.commands.options import AddCommand, add_series

if TYPE_CHECKING:
    from uqviewer.dose.report import DoseReport

COLUMNS = {"mean": "Mean", "min": "Min", "d95": "D95%", "d5": "D5%", "max": "Max"}


def declare(add: AddCommand) -> None:
    command = add("dvh", help="dose-volume figures and the site's goals for a file of contours")
    command.add_argument(
        "contours", type=Path, metavar="CONTOURS", help="an RTSTRUCT, a SEG or a label map"
    )
    command.add_argument(
        "--dose", type=Path, required=True, metavar="FILE", help="an RTDOSE, NIfTI or NRRD file"
    )
    command.add_argument(
        "--image", type=Path, metavar="PATH", help="count this scan's voxels, as the window does"
    )
    add_series(command)
    command.add_argument(
        "--by-position",
        action="store_true",
        help="take contours that only their coordinates tie to the scan",
    )
    command.add_argument("--json", action="store_true", help="print every figure, and the curves")
    add_site(command)
    command.set_defaults(run=show_dvh)


def show_dvh(options: Namespace) -> None:
    from uqviewer.settings import open_site
    from uqviewer.workflows.dvh import dvh

    report = dvh(
        options.contours,
        options.dose,
        options.image,
        series=options.series,
        site=open_site(options.site),
        by_position=options.by_position,
    )
    if options.json:
        print(json.dumps(report.summary(), indent=2, allow_nan=False))
    else:
        goals = [f"{r.structure} {r.goal}: {r.outcome}; {r.figure}" for r in report.goals]
        parts = (_table(report), goals, report.notes)
        print("\n\n".join("\n".join(lines) for lines in parts if lines))


def _table(report: "DoseReport") -> list[str]:
    unit = report.dose.unit
    rows = [["Structure", "Volume, ml", *(f"{title}, {unit}" for title in COLUMNS.values())]]
    for name, figures in report.summary()["structures"].items():
        values = [figures["volume_ml"], *(figures[f"{key}_{unit.lower()}"] for key in COLUMNS)]
        rows.append([name, *("-" if value is None else f"{value:.2f}" for value in values)])
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows]
