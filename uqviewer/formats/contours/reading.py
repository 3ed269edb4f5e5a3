"""Opening a file of contours, whatever its format."""

import os
from collections.abc import Sequence
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.file_names import names_anatomy, structure_in
from uqviewer.formats.contours.label_maps import read_label_map
from uqviewer.formats.contours.names import Aliases, match_regions, structures_named
from uqviewer.formats.contours.regions import Contours, Region
from uqviewer.formats.contours.rtstruct_in import read_rtstruct
from uqviewer.formats.contours.seg_in import read_seg
from uqviewer.formats.dicom.pixels import plain_errors
from uqviewer.formats.dicom.values import (
    PREAMBLE_BYTES,
    modality_of,
    read_dataset,
    starts_like_dicom,
)
from uqviewer.formats.files import File, is_zip, other_file
from uqviewer.formats.study import is_volume_file, open_study

MAX_BYTES = 2**30
RESULT_FOLDERS = ("structures", "transverse")


def open_contours(source: str | os.PathLike[str] | File, by_file_name: bool = True) -> Contours:
    """An RTSTRUCT, a SEG or a label map; or a folder or zip that holds exactly one of them.

    A mask without a name takes its file's, as bladder.nii.gz does. Turn `by_file_name` off where
    files are named after patients, as in a list of cases.
    """
    file = source if isinstance(source, File) else _find(Path(source))
    if is_volume_file(file.name):
        return read_label_map(file, by_file_name)
    with plain_errors(file):
        with file.open() as stream:
            is_dicom = starts_like_dicom(stream.read(PREAMBLE_BYTES))
            if is_dicom and file.size(stream) > MAX_BYTES:
                raise UQViewerError(
                    f"{file.name} is too large for contours, where the limit is 1 GiB; "
                    "choose an RTSTRUCT, a SEG or a label map."
                )
        dataset = read_dataset(file) if is_dicom else None
        modality = modality_of(dataset) if dataset else ""
        if dataset and modality == "RTSTRUCT":
            return read_rtstruct(dataset, file.name)
        if dataset and modality == "SEG":
            return read_seg(dataset, file)
    if not is_dicom and other_file(file.name):
        raise UQViewerError(f"{file.name} {other_file(file.name)}.")
    kind = "is not DICOM, NIfTI, NRRD or MetaImage" if not is_dicom else "is cut short"
    raise UQViewerError(
        f"{file.name} holds no contours: it {f'is a DICOM {modality} file' if modality else kind}; "
        "choose an RTSTRUCT, a SEG or a label map."
    )


def candidates(
    contours: Contours, structures: Sequence[str], aliases: Aliases | None = None
) -> dict[str, list[Region]]:
    """As `match_regions`. A lone mask of 255 that nothing names is the first structure."""
    regions = contours.regions
    if len(regions) == 1 and not regions[0].name:
        if names_anatomy(own := structure_in(contours.name)):
            named = structures_named(own, structures, aliases)
            return {name: list(regions) if name in named else [] for name in structures}
        if regions[0].number == 255:
            return {name: list(regions) if name == structures[0] else [] for name in structures}
    return match_regions(regions, structures, aliases)


def _find(path: Path) -> File:
    file = File(str(path))
    with plain_errors(file):
        if not (path.is_dir() or is_zip(path)):
            return file
    found = list(dict.fromkeys(open_study(path).contour_files))
    # A result's folder repeats its contours, a structure at a time and resampled.
    repeats = {f"{file.folder}{os.sep}{name}" for file in found for name in RESULT_FOLDERS}
    found = [file for file in found if file.folder not in repeats]
    if len(found) != 1:
        names = ", ".join(each.name for each in found[:10]) or "none"
        raise UQViewerError(f"{path} must hold one file of contours, and has {names}; name one.")
    return found[0]
