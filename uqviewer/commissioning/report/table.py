"""A table that reads the same in the report, the workbench, a terminal and a spreadsheet."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uqviewer.commissioning.charts import Chart, Place
from uqviewer.commissioning.intervals import Estimate

Cell = str | int | float | Estimate
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Table:
    #: Also its CSV file's stem.
    name: str
    title: str
    #: All with the same columns, in the same order.
    rows: Sequence[Mapping[str, Cell]]
    note: str = ""

    @property
    def file_name(self) -> str:
        return f"{self.name}.csv"

    @property
    def columns(self) -> list[str]:
        return list(self.rows[0]) if self.rows else []

    @property
    def texts(self) -> list[list[str]]:
        return [[cell_text(cell) for cell in row.values()] for row in self.rows]

    def markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.texts]
        escaped = (map(markdown_text, line) for line in lines)
        return "\n".join(f"| {' | '.join(line)} |" for line in escaped)

    def write_csv(self, folder: Path) -> None:
        rows = [_flattened(row) for row in self.rows]
        # The byte order mark tells spreadsheets that this is UTF-8.
        with (folder / self.file_name).open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list({column: 0 for row in rows for column in row}))
            writer.writerow({column: _csv_text(column) for column in writer.fieldnames})
            writer.writerows(rows)


@dataclass(frozen=True, eq=False)
class Picture:
    title: str
    jpeg_base64: str
    place: Place


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    items: Sequence[Table | Chart | Picture]
    #: Too long to read, and written as CSV only.
    csv_only: Sequence[Table] = ()

    @property
    def shown(self) -> list[Table | Chart | Picture]:
        return [item for item in self.items if not isinstance(item, Table) or item.rows]

    @property
    def tables(self) -> list[Table]:
        return [item for item in (*self.items, *self.csv_only) if isinstance(item, Table)]


def markdown_text(text: str) -> str:
    """On one line, with no character that a terminal or a Markdown reader would act on."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    return re.sub(r"[\\|<>\[\]*`]", r"\\\g<0>", printable)


def cell_text(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        return cell.text(_form(max(map(abs, cell))))
    if isinstance(cell, float):
        return "none" if math.isnan(cell) else f"{cell:{_form(cell)}}"
    return str(cell)


def _form(value: float) -> str:
    """About three digits."""
    size = abs(value)
    if 0 < size < 0.01:
        return ".4f"
    return ".0f" if size >= 100 else ".1f" if size >= 10 else ".2f" if size > 1 else ".3f"


def _flattened(row: Mapping[str, Cell]) -> dict[str, str]:
    flat: dict[str, str] = {}
    for column, cell in row.items():
        if isinstance(cell, Estimate):
            names = (column, f"{column}, low", f"{column}, high")
            flat |= dict(zip(names, map(_csv_text, cell), strict=True))
        else:
            flat[column] = _csv_text(cell)
    return flat


def _csv_text(cell: str | float) -> str:
    if isinstance(cell, str):
        # A spreadsheet would run it as a formula.
        return f"'{cell}" if cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
    if isinstance(cell, int):
        return str(cell)
    # Spreadsheets read -inf as a formula too, but no figure here is minus infinity.
    return "" if math.isnan(cell) else f"{cell:.6g}"
