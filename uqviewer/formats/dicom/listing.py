"""From files to the volumes of each DICOM series."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer.formats.dicom.headers import Header, read_header
from uqviewer.formats.dicom.pixels import damaged_message, read_scan
from uqviewer.formats.dicom.stacks import Placed, grid_of, normal_of, split_into_stacks
from uqviewer.formats.series import Series, Source
from uqviewer.imaging.grid import plane_of
from uqviewer.imaging.scan import Acquisition, Identity


def dicom_volumes(paths: Iterable[Path], only_uid: str | None = None) -> list[list[Series]]:
    """For each series, its volumes. Files that are not DICOM are passed over."""
    headers = {path: read_header(path) for path in paths}
    by_series: dict[tuple[str, str], list[Header]] = defaultdict(list)
    for header in headers.values():
        if header and not header.damaged:
            by_series[header.identity.patient_id, header.series_uid].append(header)

    # A damaged first or last slice leaves no gap, so each damaged file is charged to a series:
    # its own if it still names one, and otherwise every series in its folder.
    known_uids = {uid for _, uid in by_series}
    damage: dict[str | Path, Path] = {}
    for damaged in _damaged(headers):
        owner = damaged.series_uid if damaged.series_uid in known_uids else damaged.path.parent
        damage.setdefault(owner, damaged.path)

    found = []
    unclaimed = dict(damage)
    for (_, uid), members in by_series.items():
        owners: list[str | Path] = [uid, *sorted({member.path.parent for member in members})]
        culprits = [damage[owner] for owner in owners if owner in damage]
        for owner in owners:
            unclaimed.pop(owner, None)
        if only_uid in (None, uid):
            found.append(_volumes(members, culprits[0] if culprits else None))
    if only_uid is None:
        for path in unclaimed.values():
            found.append([Series(Identity(), Acquisition(), "", damaged_message(path))])
    return found


def _damaged(headers: dict[Path, Header | None]) -> list[Header]:
    """Damaged files, with those too short to recognise but named like DICOM files."""

    def pattern(path: Path) -> Path:
        return path.with_name(re.sub(r"\d+", "0", path.name))

    dicom_patterns = {pattern(path) for path, header in headers.items() if header}
    return [
        header or Header(path, damaged=True)
        for path, header in headers.items()
        if (header and header.damaged)
        or (not header and path.suffix.lower() == ".dcm")
        or (not header and pattern(path) in dicom_patterns)
    ]


def _volumes(members: Sequence[Header], damaged: Path | None) -> list[Series]:
    first = members[0]
    name = "The series" if first.series_number is None else f"Series {first.series_number}"
    frames = [frame for member in members for frame in member.frames]
    # Keyed so that a second copy of a file counts once.
    placed = {(f.instance_uid, f.index, f.geometry): (f, f.geometry) for f in frames if f.geometry}
    problem = None
    if damaged:
        problem = damaged_message(damaged)
    elif not frames:
        problem = f"{name} {first.unusable}; open an MR image series."
    elif not placed:
        problem = f"{name} does not say where its images lie; open the scanner's original series."
    elif unplaced := [frame for frame in frames if not frame.geometry]:
        problem = f"The file {unplaced[0].path} has no position; export the series again."
    elif len({member.frame_of_reference_uid for member in members if member.frames}) > 1:
        problem = f"{name} mixes frames of reference; export it again."
    if not placed:
        acquisition = frames[0].acquisition if frames else Acquisition(first.modality)
        return [Series(first.identity, acquisition, "", problem or "", first.series_number)]
    return [_volume(first, name, s, problem) for s in split_into_stacks(list(placed.values()))]


def _volume(first: Header, name: str, stack: Sequence[Placed], problem: str | None) -> Series:
    frames = [frame for frame, _ in stack]
    source: Source | str
    try:
        grid = grid_of(stack, name)
        source = Source(grid, partial(read_scan, frames, grid, first.identity))
    except UQViewerError as error:
        source = str(error)
    plane = plane_of(normal_of(stack[0][1]))
    return Series(
        first.identity, frames[0].acquisition, plane, problem or source, first.series_number
    )
