"""The series found under a path."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from string import ascii_lowercase

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.dicom.headers import read_header
from uqviewer.formats.dicom.listing import dicom_volumes
from uqviewer.formats.dicom.pixels import damaged_message
from uqviewer.formats.nifti import is_nifti, nifti_volumes
from uqviewer.formats.series import Series, assemble

MAX_FILES = 50_000


@dataclass(frozen=True)
class Study:
    path: Path
    series: tuple[Series, ...]

    @property
    def volumes(self) -> list[Series]:
        return [volume for series in self.series for volume in series.volumes]

    def find(self, id: str | int) -> Series:
        for series in (*self.series, *self.volumes):
            if series.id == str(id).strip().lower():
                return series
        titles = ", ".join(series.title for series in self.series)
        raise UQViewerError(f"There is no series {id} in {self.path}; choose one of {titles}.")


def open_study(path: str | os.PathLike[str]) -> Study:
    """List a folder tree, a NIfTI file, or the series of one DICOM file. Reads headers only."""
    path = Path(path)
    try:
        found = _in_folder(path) if path.is_dir() else _of_file(path)
    except OSError as error:
        raise UQViewerError(
            f"Cannot read {error.filename or path} ({os_reason(error)}); check the path."
        ) from error
    return Study(path, _numbered(found))


def _in_folder(folder: Path) -> list[list[Series]]:
    files = _limited(_walk(folder), folder)
    if not files:
        raise UQViewerError(f"The folder {folder} is empty; open one with DICOM or NIfTI files.")
    found = dicom_volumes(file for file in files if not is_nifti(file))
    found += [nifti_volumes(file) for file in files if is_nifti(file)]
    if not found:
        raise UQViewerError(f"There are no DICOM or NIfTI files in {folder}; open another folder.")
    return found


def _of_file(path: Path) -> list[list[Series]]:
    path.stat()
    if is_nifti(path):
        return [nifti_volumes(path)]
    if path.name.upper() == "DICOMDIR":
        return _in_folder(path.parent)
    header = read_header(path) if path.is_file() else None
    if header is None:
        raise UQViewerError(
            f"The file {path} is neither DICOM nor NIfTI, or is truncated; "
            "open a DICOM folder or a .nii or .nii.gz file."
        )
    if header.damaged:
        raise UQViewerError(damaged_message(path))
    siblings = _limited(filter(_is_data, path.parent.iterdir()), path.parent)
    return dicom_volumes(sorted({path, *siblings}), only_uid=header.series_uid)


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        # Drives have locked system folders, which hold no scans.
        if Path(error.filename) == folder:
            raise error

    for parent, _, names in os.walk(folder, onerror=fail):
        yield from filter(_is_data, (Path(parent, name) for name in names))


def _is_data(path: Path) -> bool:
    """macOS leaves a "._" twin beside each file on other systems' drives."""
    return not path.name.startswith("._") and (path.is_file() or not path.exists())


def _limited(files: Iterator[Path], folder: Path) -> list[Path]:
    listed = list(islice(files, MAX_FILES + 1))
    if len(listed) > MAX_FILES:
        raise UQViewerError(f"{folder} holds over {MAX_FILES:,} files; open one study's folder.")
    return sorted(listed)


def _numbered(found: list[list[Series]]) -> tuple[Series, ...]:
    """Give each series an id. Those without a number follow the highest one."""
    numbered = sorted(
        ((volumes[0].number, volumes) for volumes in found if volumes[0].number is not None),
        key=lambda pair: (pair[0], pair[1][0].identity.patient_id, pair[1][0].identity.acquired),
    )
    unnumbered = (volumes for volumes in found if volumes[0].number is None)
    numbered += enumerate(unnumbered, start=numbered[-1][0] + 1 if numbered else 1)
    total = Counter(number for number, _ in numbered)
    seen: Counter[int] = Counter()
    series = []
    for number, volumes in numbered:
        series.append(assemble(volumes, f"{number}{_letters(seen[number]) * (total[number] > 1)}"))
        seen[number] += 1
    return tuple(series)


def _letters(index: int) -> str:
    """a, b, ... z, aa, ab, ..."""
    return (_letters(index // 26 - 1) if index >= 26 else "") + ascii_lowercase[index % 26]
