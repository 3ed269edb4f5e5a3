"""A list of cases in a CSV file, as a spreadsheet saves it."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from uqviewer.cases.case import FOREIGN, TEST, TRAIN, VALIDATION, Case, Channel
from uqviewer.documents import read_text
from uqviewer.errors import UQViewerError

MAX_BYTES = 16 * 2**20
#: Other headings that mean the same.
HEADINGS = {
    "patientid": "patient",
    "caseid": "case",
    "images": "image",
    "imagepath": "image",
    "labels": "label",
    "labelpath": "label",
    "mask": "label",
}
#: These stand in only for a column that the list lacks, and are otherwise the user's own.
STAND_INS = {
    "label": (
        *("contour", "contours", "segmentation", "segmentations", "seg", "masks", "rtstruct"),
        *("structureset", "groundtruth", "labelfile", "labelmap", "maskpath"),
    ),
    "split": ("set", "subset", "partition", "splits", "datasplit"),
}
SPLITS = {
    TRAIN: TRAIN,
    "training": TRAIN,
    VALIDATION: VALIDATION,
    "val": VALIDATION,
    "valid": VALIDATION,
    TEST: TEST,
    "testing": TEST,
    FOREIGN: FOREIGN,
}


def read_table(path: Path) -> list[Case]:
    """Paths in the file are relative to it."""
    rows = list(_rows(path))
    headings = list(dict.fromkeys(each for _, row in rows for each in row))
    for name in STAND_INS:
        if column := _stand_in(path, name, headings, [row for _, row in rows]):
            rows = [(line, {**row, name: row.get(column, "")}) for line, row in rows]
        elif name == "label" and name not in headings and rows:
            headings = [each for each in headings if each]
            if any(FOREIGN not in map(str.lower, row.values()) for _, row in rows):
                raise UQViewerError(
                    f"{path} has no column label (it has {', '.join(headings)}); "
                    "give that heading to the column of contour files."
                )
    # A gap is most likely a merged cell, and a guess could put a test patient into training.
    split_given = any(row.get("split", "").lower() not in ("", FOREIGN) for _, row in rows)
    return [_case(path, line, row, split_given) for line, row in rows]


def _stand_in(
    path: Path, name: str, headings: Sequence[str], rows: Sequence[Mapping[str, str]]
) -> str | None:
    """The column that holds the labels or the splits under another heading."""
    if name in headings:
        return None
    found = [each for each in headings if re.sub(r"[\s_-]", "", each) in STAND_INS[name]]
    if name == "split":
        # Whatever its heading, passing over a column of splits would train on test patients.
        found = [
            each
            for each in headings
            if each not in ("patient", "case", "image", "label")
            and any(row.get(each, "").lower() in SPLITS for row in rows)
        ] or found
    if len(found) > 1:
        raise UQViewerError(
            f"Both {found[0]} and {found[1]} in {path} could be the column {name}; "
            "give that heading to the right one."
        )
    if found and name == "split":
        for cell in (row.get(found[0], "") for row in rows):
            if cell and cell.lower() not in SPLITS:
                raise UQViewerError(
                    f"The column {found[0]} of {path} looks like the split, but holds {cell!r}; "
                    "use train, validation, test or foreign, or add a column split."
                )
    return found[0] if found else None


def _case(path: Path, line: int, row: Mapping[str, str], split_given: bool) -> Case:
    place, typed = f"Line {line} of {path.name}", row.get("split", "")
    if typed and typed.lower() not in SPLITS:
        raise UQViewerError(
            f"{place} has the split {typed!r}; use train, validation, test or foreign."
        )
    split = SPLITS.get(typed.lower(), "")
    for name, needed in (
        ("patient", True),
        ("image", True),
        ("label", split != FOREIGN),
        ("split", split_given),
    ):
        if needed and not row.get(name):
            raise UQViewerError(f"{place} has no {name}; fill it in.")
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", row["patient"]):
        raise UQViewerError(
            f"{place} has the patient {row['patient']}, a number that a spreadsheet has rounded; "
            "format the column as text and fill it in again."
        )

    def file(cell: str) -> Path:
        # Windows puts quotes around a copied path.
        return path.parent / cell.strip('"').replace("\\", "/")

    further: dict[str, dict[str, str]] = defaultdict(dict)
    for column, cell in row.items():
        if cell and (found := re.fullmatch(r"(image|series)[\s_-]+(.+)", column)):
            further[found[2]][found[1]] = cell
    return Case(
        name=row.get("case") or row["patient"],
        patient=row["patient"],
        split=split,
        place=place,
        image=file(row["image"]),
        series=_series(row),
        label=file(row["label"]) if row.get("label") else None,
        numbering=_numbering(row.get("structures", ""), place),
        channels={
            contrast: Channel(file(cells.get("image", row["image"])), _series(cells))
            for contrast, cells in further.items()
        },
        columns=row,
    )


def _series(cells: Mapping[str, str]) -> str | None:
    """A spreadsheet takes ids such as 4 and 4.2 for numbers, and may save 4,0 and 4,2."""
    return re.sub(r"^(\d+)\.0+$", r"\1", cells.get("series", "").replace(",", ".")) or None


def _numbering(text: str, place: str) -> dict[str, tuple[int, ...]]:
    """From "Bladder=1, CTV=2+3", or from the names alone in the order of their values."""
    numbering = {}
    entries = [entry for entry in re.split(r"[,;|\n]", text) if entry.strip()]
    for position, entry in enumerate(entries, start=1):
        name, _, values = map(str.strip, entry.partition("="))
        if name.isdecimal():
            name, values = values, name
        if "=" not in text:
            values = str(position)
        if not name or name in numbering or not re.fullmatch(r"\d+( *\+ *\d+)*", values):
            raise UQViewerError(
                f"{place} has the structures {text!r}; write them as Bladder=1, CTV=2."
            )
        numbering[name] = tuple(map(int, values.split("+")))
    return numbering


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The filled rows under the header, with their line numbers."""
    text = read_text(path, MAX_BYTES)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            headers = (list(map(heading, cells)) for cells in reader)
            header = next((each for each in headers if {"patient", "image"} <= set(each)), None)
            rows = [(reader.line_num, list(map(str.strip, cells))) for cells in reader]
        except csv.Error:
            continue
        if header is None:
            continue
        if twice := [name for name, count in Counter(header).items() if name and count > 1]:
            raise UQViewerError(f"{path} has two columns for {twice[0]}; remove one.")
        for line, cells in rows:
            if any(cells[len(header) :]):
                raise UQViewerError(
                    f"Line {line} of {path.name} has more cells than the header; "
                    f"put quotes around a cell that holds {delimiter!r}."
                )
            if any(cells) and list(map(heading, cells)) != header:
                yield line, dict(zip(header, cells, strict=False))
        return
    raise UQViewerError(f"{path} has no header row with the columns patient and image; add one.")


def heading(cell: str) -> str:
    """A column's heading, as the cases' `columns` have it."""
    plain = cell.strip().lower()
    return HEADINGS.get(re.sub(r"[\s_-]", "", plain), plain)
