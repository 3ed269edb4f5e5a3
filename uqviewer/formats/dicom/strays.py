"""Files that are filed with a series and add nothing to it: copies, pictures and localizers.

Each rule passes over a file only when it cannot be a slice that the volume lacks.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.dicom.headers import FileEntry, Frame, Plane
from uqviewer.formats.dicom.pixels import read_planes
from uqviewer.formats.dicom.stacks import normal_of

#: A stack has at least this many slices for each stray image beside it.
SLICES_PER_STRAY = 4


def without_broken_copies(entries: list[FileEntry]) -> list[FileEntry]:
    """An interrupted copy leaves a cut file beside the whole one."""

    def slices(entry: FileEntry) -> set[tuple[object, ...]]:
        return {(f.instance_uid, f.frame_index, f.position_mm) for f in entry.frames}

    if not any(entry.damaged and entry.frames for entry in entries):
        return entries
    whole = {each for entry in entries if not entry.damaged for each in slices(entry) if each[0]}
    return [e for e in entries if not (e.damaged and e.frames and slices(e) <= whole)]


def without_pictures(members: Sequence[FileEntry]) -> Sequence[FileEntry]:
    """Less images that have no position and are of another kind, such as a saved screen."""

    def kind(entry: FileEntry) -> tuple[str, str]:
        return entry.header.class_uid if entry.header else "", entry.frames[0].volume_key[-1]

    if all(entry.frames[0].plane for entry in members if entry.frames):
        return members
    placed = {kind(entry) for entry in members if entry.frames and entry.frames[0].plane}
    return [entry for entry in members if not (placed and entry.frames) or kind(entry) in placed]


def without_copies(frames: list[Frame]) -> list[Frame]:
    """Less slices that were sent twice under new UIDs. They must have the same pixels."""
    if len({frame.position_mm for frame in frames}) == len(frames):
        return frames
    places = defaultdict(list)
    for frame in frames:
        places[frame.position_mm, frame.plane, frame.volume_key].append(frame)
    repeated = [group for group in places.values() if len(group) > 1]
    # Time points repeat every position under new numbers, and are not read just to be listed.
    is_dynamic = len(repeated) == len(places) and all(
        len({(frame.instance_number, frame.frame_index) for frame in group}) == len(repeated[0])
        for group in repeated
    )
    if is_dynamic or not all(map(_have_same_pixels, repeated)):
        return frames
    return [group[0] for group in places.values()]


def stray_stacks(stacks: Sequence[tuple[Plane, list[Frame]]]) -> list[bool]:
    """For each stack, whether it is a lone image beside the series' one volume."""
    plane, main = max(stacks, key=lambda stack: len(stack[1]))
    others = [frames for _, frames in stacks if frames is not main]
    if any(len(frames) > 1 for frames in others) or len(main) < SLICES_PER_STRAY * len(others):
        return [False] * len(stacks)
    if not others or any(_continues(main, plane, frames[0]) for frames in others):
        return [False] * len(stacks)
    return [frames is not main for _, frames in stacks]


def _continues(stack: Sequence[Frame], plane: Plane, frame: Frame) -> bool:
    """Whether the image lies where the next slice would, so that its header may be what is odd."""
    first, last = np.array(stack[0].position_mm), np.array(stack[-1].position_mm)
    step = (last - first) / (len(stack) - 1)
    apart_mm = np.linalg.norm(np.array([first - step, last + step]) - frame.position_mm, axis=1)
    return bool(apart_mm.min() < abs(step @ normal_of(plane)) / 2)


def _have_same_pixels(frames: Sequence[Frame]) -> bool:
    planes = read_planes(frames, range(len(frames)))
    try:
        first = next(planes)
        return all(np.array_equal(first, other) for other in planes)
    except UQViewerError:
        return False
