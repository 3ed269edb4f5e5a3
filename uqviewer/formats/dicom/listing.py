"""From files to the volumes of each DICOM series."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from uqviewer.errors import UQViewerError
from uqviewer.formats.dicom.contrast import described_kind
from uqviewer.formats.dicom.headers import (
    CONTOUR_MODALITIES,
    FileEntry,
    Frame,
    Header,
    HeaderReader,
    Plane,
)
from uqviewer.formats.dicom.pixels import damaged_message, dicom_source, read_planes
from uqviewer.formats.dicom.stacks import grid_of, normal_of, split_into_stacks
from uqviewer.formats.dicom.strays import (
    stray_stacks,
    without_broken_copies,
    without_copies,
    without_pictures,
)
from uqviewer.formats.files import File
from uqviewer.formats.series import Series, Source
from uqviewer.imaging.grid import plane_of
from uqviewer.imaging.scan import Acquisition, Identity

# Nobody contours on slices this far apart, and localizers seldom have closer ones.
LOCALIZER_SLICE_MM = 5.0


def dicom_volumes(files: Iterable[File], only: object = None) -> list[list[Series]]:
    """For each series, or that with the key `only`, its volumes. Other files are passed over."""
    entries = without_broken_copies(list(map(HeaderReader().read, files)))
    by_series: dict[object, list[FileEntry]] = defaultdict(list)
    headers: dict[object, Header] = {}
    for entry in entries:
        if entry.header and (entry.frames or not entry.damaged):
            by_series[entry.header.series_key].append(entry)
            if entry.frames or entry.header.series_key not in headers:
                headers[entry.header.series_key] = entry.header

    # A damaged first or last slice leaves no gap, so each damaged file is charged to a series:
    # its own if it still names one, and otherwise every series in its folder.
    damage: dict[object, str] = {}
    for entry in _damaged(entries):
        key: object = entry.header and entry.header.series_key
        message = damaged_message(entry.file, entry.fault)
        damage.setdefault(key if key in by_series else entry.file.folder, message)

    found = []
    unclaimed = dict(damage)
    for key, members in by_series.items():
        owners = [key]
        if damage and any(member.frames for member in members):
            owners += sorted({member.file.folder for member in members})
        culprits = [damage[owner] for owner in owners if owner in damage]
        for owner in owners:
            unclaimed.pop(owner, None)
        if only in (None, key):
            found.append(_volumes(headers[key], members, culprits[0] if culprits else None))
    if only is None:
        for message in unclaimed.values():
            found.append([Series(Identity(), Acquisition(), "", message)])
    return found


def _damaged(entries: Sequence[FileEntry]) -> list[FileEntry]:
    """Damaged files, with those that cannot be recognised but are named like DICOM files."""

    def pattern(file: File) -> tuple[str, str]:
        return file.folder, re.sub(r"\d+", "0", file.name)

    strays = [entry for entry in entries if not (entry.header or entry.damaged)]
    patterns = {pattern(entry.file) for entry in entries if entry.header} if strays else set()
    return [entry for entry in entries if entry.damaged] + [
        stray
        for stray in strays
        if pattern(stray.file) in patterns
        or (stray.blank and stray.file.name.lower().endswith((".dcm", ".ima")))
    ]


def _volumes(header: Header, members: Sequence[FileEntry], damage: str | None) -> list[Series]:
    members = without_pictures(members)
    header = next((m.header for m in members[::-1] if m.header and m.frames), header)
    number = header.series_number
    name = "The series" if number is None else f"Series {number}"
    frames = [frame for member in members for frame in member.frames]
    # Keyed so that a second copy of a file counts once.
    placed = {
        (f.instance_uid, f.frame_index, f.position_mm, f.plane, f.volume_key): f
        for f in frames
        if f.plane
    }
    problem = None
    if damage:
        problem = damage
    elif not frames:
        problem = f"{name} {header.unusable}; open an MR image series."
    elif not placed:
        problem = f"{name} does not say where its images lie; open the scanner's original series."
    elif unplaced := [frame for frame in frames if not frame.plane]:
        problem = f"The file {unplaced[0].file} has no position; export the series again."
    elif len({m.header.frame_of_reference_uid for m in members if m.header and m.frames}) > 1:
        problem = f"{name} mixes frames of reference; export it again."
    if not placed:
        acquisition = frames[0].acquisition if frames else _not_an_image(header)
        contours = [m.file for m in members] if header.modality in CONTOUR_MODALITIES else []
        series = Series(header.identity, acquisition, "", problem or "", number)
        doses = [m.file for m in members] if header.modality == "RTDOSE" else []
        return [replace(series, contour_files=tuple(contours), dose_files=tuple(doses))]
    stacks = split_into_stacks(without_copies(list(placed.values())))
    strays = stray_stacks(stacks)
    several = len(stacks) - sum(strays) > 1
    return [
        replace(_volume(header, name, *stack, problem, several or stray), is_stray=stray)
        for stack, stray in zip(stacks, strays, strict=True)
    ]


def _not_an_image(header: Header) -> Acquisition:
    return Acquisition(header.modality, "other data")


def _volume(
    header: Header,
    name: str,
    plane: Plane,
    frames: Sequence[Frame],
    problem: str | None,
    one_of_several: bool,
) -> Series:
    source: Source | str
    thick = (plane.thickness_mm or 0) > LOCALIZER_SLICE_MM
    try:
        grid = grid_of(plane, frames, name)
        thick = grid.spacing_mm[0] > LOCALIZER_SLICE_MM
        provenance = partial(dicom_source, frames, grid, header.class_uid)
        source = Source(grid, partial(read_planes, frames), provenance)
    except UQViewerError as error:
        source = str(error)
    acquisition = frames[0].acquisition
    if acquisition.contrast == "T2" and (thick or one_of_several):
        kind = described_kind(header.identity.description)
        acquisition = replace(acquisition, contrast=kind or acquisition.contrast)
    return Series(
        header.identity,
        acquisition,
        plane_of(normal_of(plane)),
        problem or source,
        header.series_number,
        header.frame_of_reference_uid,
    )
