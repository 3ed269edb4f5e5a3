"""A folder tree of DICOM images and the contours drawn on them, as planning systems export it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from uqviewer.cases.case import Case
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.dicom.listing import dicom_volumes
from uqviewer.formats.files import File, files_in_folder
from uqviewer.imaging.scan import Identity


class Image(NamedTuple):
    folder: Path
    identity: Identity
    modality: str


def read_folder(top: Path) -> list[Case]:
    """One case for each series that an RTSTRUCT or a SEG refers to, wherever each of them lies."""
    images: dict[str, Image] = {}
    contour_files: list[tuple[File, str]] = []
    for folder, files in _parts(top):
        for series, *_ in dicom_volumes(files):
            modality = series.acquisition.modality
            contour_files += [(file, modality) for file in series.contour_files]
            if series.plane:
                images[series.identity.series_uid] = Image(folder, series.identity, modality)
            elif not modality:
                # What cannot be read may be a patient's contours, who would be left out unseen.
                series.usable_source()

    drawn: dict[str, list[tuple[File, str]]] = defaultdict(list)
    for file, modality in contour_files:
        uids = open_contours(file).series_uids.intersection(images)
        if len(uids) != 1:
            raise UQViewerError(
                f"{file} refers to {len(uids) or 'none'} of the image series under {top}; add its "
                "images, remove it, or pair it with its scan in a CSV list."
            )
        drawn[min(uids)].append((file, modality))
    # An export for MR-guided treatment usually has the planning CT and its contours too.
    on_mr = {uid: files for uid, files in drawn.items() if images[uid].modality == "MR"}
    return [_case(top, images[uid], files) for uid, files in (on_mr or drawn).items()]


def _case(top: Path, image: Image, drawn: list[tuple[File, str]]) -> Case:
    files = [file for file, kind in drawn if kind == "RTSTRUCT"] or [file for file, _ in drawn]
    if len(files) > 1:
        raise UQViewerError(
            f"{files[0]} and {files[1]} are both drawn on one scan; keep the one to use, or "
            "name it in a CSV list."
        )
    identity, label = image.identity, Path(files[0].path)
    patient = identity.patient_id or identity.patient_name or image.folder.name
    return Case(
        name=patient,
        patient=patient,
        split="",
        place=str(label.relative_to(top)),
        image=image.folder,
        series=identity.series_uid,
        label=label,
    )


def _parts(top: Path) -> Iterator[tuple[Path, list[File]]]:
    """Each subfolder is listed by itself where it can be, as a cohort has too many files."""
    loose = files_in_folder(top, deep=False)
    if any(volumes[0].plane for volumes in dicom_volumes(loose)):
        yield top, files_in_folder(top)
        return
    yield top, loose
    for folder in sorted(top.iterdir()):
        if folder.is_dir() and not folder.name.startswith("."):
            yield folder, files_in_folder(folder)
