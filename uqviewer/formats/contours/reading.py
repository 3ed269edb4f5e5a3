"""Opening a file of contours, whatever its format."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.label_maps import read_label_map
from uqviewer.formats.contours.names import Aliases, match_regions, structures_named
from uqviewer.formats.contours.regions import Contours, Region
from uqviewer.formats.contours.rtstruct_in import read_rtstruct
from uqviewer.formats.contours.seg_in import read_seg
from uqviewer.formats.dicom.pixels import plain_errors
from uqviewer.formats.dicom.values import PREAMBLE_BYTES, read_dataset, starts_like_dicom, text
from uqviewer.formats.files import File, is_zip
from uqviewer.formats.study import is_volume_file, open_study

MAX_BYTES = 2**30


def open_contours(source: str | os.PathLike[str] | File) -> Contours:
    """An RTSTRUCT, a SEG or a label map; or a folder or zip that holds exactly one of them."""
    file = source if isinstance(source, File) else _find(Path(source))
    if is_volume_file(file.name):
        return read_label_map(file)
    with plain_errors(file):
        with file.open() as stream:
            is_dicom = starts_like_dicom(stream.read(PREAMBLE_BYTES))
            if is_dicom and file.size(stream) > MAX_BYTES:
                raise UQViewerError(
                    f"{file.name} is too large for contours, where the limit is 1 GiB; "
                    "choose an RTSTRUCT, a SEG or a label map."
                )
        dataset = read_dataset(file) if is_dicom else None
        modality = text(dataset, "Modality") if dataset else ""
        if dataset and modality == "RTSTRUCT":
            return read_rtstruct(dataset, file.name)
        if dataset and modality == "SEG":
            return read_seg(dataset, file)
    raise UQViewerError(
        f"{file.name} holds no contours, or is truncated; choose an RTSTRUCT, a SEG or a label map."
    )


def candidates(
    contours: Contours, structures: Sequence[str], aliases: Aliases | None = None
) -> dict[str, list[Region]]:
    """As `match_regions`. A lone mask without a name goes by its file's, as bladder.nii.gz does."""
    regions = contours.regions
    if len(regions) == 1 and not regions[0].name and regions[0].number in (1, 255):
        words = re.findall(r"[^\W\d_]+", contours.name)
        named = {name for word in words for name in structures_named(word, structures, aliases)}
        if len(named) == 1:
            return {name: list(regions) if name in named else [] for name in structures}
        if regions[0].number == 255:
            return {name: list(regions) if name == structures[0] else [] for name in structures}
    return match_regions(regions, structures, aliases)


def _find(path: Path) -> File:
    file = File(str(path))
    with plain_errors(file):
        if not (path.is_dir() or is_zip(path)):
            return file
    found = open_study(path).contour_files
    if len(found) != 1:
        names = ", ".join(each.name for each in found[:10]) or "none"
        raise UQViewerError(f"{path} must hold one file of contours, and has {names}; name one.")
    return found[0]
