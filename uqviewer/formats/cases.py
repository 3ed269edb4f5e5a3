"""A list of labelled scans, split by patient."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.nifti import read_nifti
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan

REQUIRED_COLUMNS = ("patient", "split", "image", "label")
SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Case:
    patient: str
    split: str
    image: Path
    label: Path
    columns: Mapping[str, str]

    def load(self, structure_count: int) -> tuple[Scan, Labels]:
        scan, drawn = read_nifti(self.image), read_nifti(self.label)
        if not scan.grid.matches(drawn.grid):
            raise UQViewerError(
                f"The labels in {self.label} are not on the grid of {self.image}; "
                "export them on the image's grid."
            )
        if not np.isin(drawn.voxels, range(structure_count + 1)).all():
            raise UQViewerError(
                f"{self.label} has values other than the whole numbers 0 to {structure_count}; "
                "number the labels in the order of the model's structures."
            )
        return scan, drawn.voxels.astype(np.uint8)


def read_cases(path: Path) -> list[Case]:
    """Read a CSV file, or the `cases.csv` of a folder. Paths in it are relative to the file."""
    if path.is_dir():
        path = path / "cases.csv"
    cases = []
    for line, columns in _read_rows(path):
        for name in REQUIRED_COLUMNS:
            if not columns.get(name):
                raise UQViewerError(f"Line {line} of {path} has no {name}; fill it in.")
        split = columns["split"].lower()
        if split not in SPLITS:
            raise UQViewerError(
                f"Line {line} of {path} has the split {columns['split']!r}; "
                "use train, validation or test."
            )
        image, label = (path.parent / columns[key].replace("\\", "/") for key in ("image", "label"))
        cases.append(Case(columns["patient"], split, image, label, columns))
    _refuse_leakage(cases, path)
    return cases


def _read_rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    """The filled rows under the header, with their line numbers."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        for delimiter in ",;\t":
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for row in reader:
                header = [cell.strip().lower() for cell in row]
                if set(REQUIRED_COLUMNS) <= set(header):
                    return [
                        (reader.line_num, dict(zip(header, map(str.strip, cells), strict=False)))
                        for cells in reader
                        if "".join(cells).strip()
                    ]
    except OSError as error:
        raise UQViewerError(f"Cannot read {path} ({os_reason(error)}); check the path.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise UQViewerError(f"{path} is not UTF-8 text; save it as CSV UTF-8.") from error
    raise UQViewerError(
        f"{path} has no header row with the columns {', '.join(REQUIRED_COLUMNS)}; add one."
    )


def _refuse_leakage(cases: list[Case], path: Path) -> None:
    splits: dict[str | Path, str] = {}
    for case in cases:
        for key in (case.patient.casefold(), case.image.resolve()):
            if splits.setdefault(key, case.split) != case.split:
                raise UQViewerError(
                    f"{path} puts {key} in both {splits[key]} and {case.split}; "
                    "keep all of a patient's scans in one split."
                )
