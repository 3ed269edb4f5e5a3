"""The series found under a path."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_lowercase

from uqviewer.errors import UQViewerError
from uqviewer.formats.dicom.headers import HeaderReader
from uqviewer.formats.dicom.listing import dicom_volumes
from uqviewer.formats.dicom.pixels import damaged_message
from uqviewer.formats.files import (
    File,
    files_in_folder,
    files_in_zip,
    is_zip,
    other_file,
    unreadable,
)
from uqviewer.formats.itk import is_itk, itk_volumes
from uqviewer.formats.nifti import is_nifti, nifti_volumes
from uqviewer.formats.series import Series, Study, assemble
from uqviewer.imaging.counting import CountProgress
from uqviewer.imaging.scan import Acquisition, Identity

__all__ = ["Study", "is_volume_file", "open_study"]

KINDS = "DICOM, NIfTI, NRRD or MetaImage"
FILES_PER_REPORT = 250


def open_study(
    path: str | os.PathLike[str], progress: CountProgress = lambda done, total: None
) -> Study:
    """List a folder tree, a zip, a volume file, or the series of one DICOM file."""
    path = Path(path)
    try:
        found = _list(path, progress)
    except OSError as error:
        raise unreadable(error.filename or path, error) from error
    return Study(path, _numbered(found, str(path.absolute())))


def is_volume_file(name: str) -> bool:
    return is_nifti(name) or is_itk(name)


def file_volumes(file: File) -> list[Series]:
    """One series for each volume in a NIfTI, NRRD or MetaImage file."""
    try:
        return nifti_volumes(file) if is_nifti(file.name) else itk_volumes(file)
    except UQViewerError as error:
        return [Series(Identity(description=file.name), Acquisition(), "", str(error))]


def _list(path: Path, progress: CountProgress) -> list[list[Series]]:
    path.stat()
    if path.is_dir():
        return _among(files_in_folder(path), f"folder {path}", progress)
    if path.name.upper() == "DICOMDIR":
        return _list(path.parent, progress)
    file = File(str(path))
    if is_volume_file(path.name):
        return [file_volumes(file)]
    if path.is_file() and is_zip(path):
        return _among(files_in_zip(path), f"zip {path}", progress)
    entry = HeaderReader().read(file) if path.is_file() else None
    if entry and entry.damaged:
        raise UQViewerError(damaged_message(file, entry.fault))
    if entry is None or entry.header is None:
        why = other_file(path.name) or f"is not {KINDS}; open a DICOM folder or an image"
        raise UQViewerError(f"The file {path} {why}.")
    siblings = [f for f in files_in_folder(path.parent, deep=False) if f.name != path.name]
    file = File(f"{path.parent}{os.sep}{path.name}")
    return dicom_volumes(_reported([file, *siblings], progress), only=entry.header.series_key)


def _among(files: Sequence[File], place: str, progress: CountProgress) -> list[list[Series]]:
    if not files:
        raise UQViewerError(f"The {place} is empty; open one with {KINDS} files.")
    of_files = []

    def others() -> Iterator[File]:
        for file in _reported(files, progress):
            if is_volume_file(file.path):
                of_files.append(file_volumes(file))
            else:
                yield file

    found = dicom_volumes(others()) + of_files
    if not found:
        zipped = any(file.name.lower().endswith(".zip") for file in files)
        remedy = "open the zip that it holds" if zipped else "open another folder"
        if other := next((file.name for file in files if other_file(file.name)), ""):
            remedy = remedy if zipped else f"{other} {other_file(other)}"
        raise UQViewerError(f"There are no {KINDS} files in the {place}; {remedy}.")
    return found


def _reported(files: Sequence[File], progress: CountProgress) -> Iterator[File]:
    for start in range(0, len(files), FILES_PER_REPORT):
        progress(start, len(files))
        yield from files[start : start + FILES_PER_REPORT]
    progress(len(files), len(files))


def _numbered(found: list[list[Series]], path: str) -> tuple[Series, ...]:
    """Give each series an id. Those without a number follow the highest one."""
    numbered = sorted(
        ((volumes[0].number, volumes) for volumes in found if volumes[0].number is not None),
        key=lambda pair: (pair[0], pair[1][0].identity.patient, pair[1][0].identity.acquired),
    )
    unnumbered = (volumes for volumes in found if volumes[0].number is None)
    numbered += enumerate(unnumbered, start=numbered[-1][0] + 1 if numbered else 1)
    # Contours or a dose saved beside a scan must not change the id of its stored review.
    images = Counter(number for number, volumes in numbered if not _is_derived(volumes[0]))
    total = Counter(number for number, _ in numbered)
    seen: Counter[int] = Counter()
    series = []
    for number, volumes in sorted(numbered, key=lambda p: (p[0], _is_derived(p[1][0]))):
        shared = (total if _is_derived(volumes[0]) else images)[number] > 1
        series.append(assemble(volumes, f"{number}{_letters(seen[number]) * shared}", path))
        seen[number] += 1
    return tuple(series)


def _is_derived(series: Series) -> bool:
    return bool(series.contour_files or series.dose_files)


def _letters(index: int) -> str:
    """a, b, ... z, aa, ab, ..."""
    return (_letters(index // 26 - 1) if index >= 26 else "") + ascii_lowercase[index % 26]
