"""Sorting a series' frames into evenly spaced stacks. Geometry comes from positions alone."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.dicom.headers import Frame, Plane
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid

# Above the rounding in headers, and far below a voxel.
POSITION_TOLERANCE_MM = 0.1
COSINE_TOLERANCE = 1e-3


def normal_of(plane: Plane) -> Array:
    ax, ay, az, bx, by, bz = plane.orientation
    return np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


def split_into_stacks(frames: Sequence[Frame]) -> list[tuple[Plane, list[Frame]]]:
    """One stack per plane and per repeat of the positions, each sorted along its normal."""
    by_plane: dict[Plane, list[Frame]] = {}
    alike: dict[Plane, Plane] = {}
    for frame in sorted(frames, key=lambda f: (f.instance_number, f.frame_index or 0, f.file.path)):
        if plane := frame.plane:
            if plane not in alike:
                alike[plane] = next((known for known in by_plane if _alike(known, plane)), plane)
            by_plane.setdefault(alike[plane], []).append(frame)
    return [
        (plane, stack)
        for plane, members in by_plane.items()
        for stack in _split_repeats(members, normal_of(plane))
    ]


def grid_of(plane: Plane, stack: Sequence[Frame], name: str) -> Grid:
    """The stack's grid, after checking every gap. `name` starts the error's sentence."""
    positions = np.array([frame.position_mm for frame in stack])
    if len(stack) > 1:
        step = (positions[-1] - positions[0]) / (len(stack) - 1)
        _check_gaps(stack, positions, normal_of(plane), step, name)
    elif plane.thickness_mm:
        step = normal_of(plane) * plane.thickness_mm
    else:
        raise UQViewerError(f"{name} is one slice of unknown thickness; open a full series.")
    return grid_from(plane, len(stack), positions[0], step)


def grid_from(plane: Plane, slices: int, origin_mm: Array, step_mm: Array) -> Grid:
    affine = np.eye(4)
    affine[:3, 0] = step_mm
    affine[:3, 1] = np.multiply(plane.orientation[3:], plane.spacing_mm[0])
    affine[:3, 2] = np.multiply(plane.orientation[:3], plane.spacing_mm[1])
    affine[:3, 3] = origin_mm
    return Grid.from_affine((slices, *plane.shape), affine)


def _alike(one: Plane, other: Plane) -> bool:
    pairs = zip(one.orientation + one.spacing_mm, other.orientation + other.spacing_mm, strict=True)
    return one.shape == other.shape and all(abs(a - b) <= COSINE_TOLERANCE for a, b in pairs)


def _split_repeats(frames: list[Frame], normal: Array) -> list[list[Frame]]:
    levels = _levels(frames, normal)
    if len(levels) == len(frames):
        return [[level[0] for level in levels]]
    kinds = defaultdict(list)
    for frame in frames:
        kinds[frame.volume_key].append(frame)
    if len(kinds) > 1:
        return [stack for key in sorted(kinds) for stack in _split_repeats(kinds[key], normal)]
    if len({len(level) for level in levels}) > 1:
        # Which volume lacks an image is unknown, so none is built: grid_of refuses this stack.
        return [[frame for level in levels for frame in level]]
    return [list(stack) for stack in zip(*levels, strict=True)]


def _levels(frames: list[Frame], normal: Array) -> list[list[Frame]]:
    """Frames grouped by height along the normal, each group in its given order."""
    heights = (np.array([frame.position_mm for frame in frames]) @ normal).tolist()
    levels: list[list[int]] = []
    for n in sorted(range(len(frames)), key=heights.__getitem__):
        if levels and heights[n] - heights[levels[-1][-1]] <= POSITION_TOLERANCE_MM:
            levels[-1].append(n)
        else:
            levels.append([n])
    return [[frames[n] for n in sorted(level)] for level in levels]


def _check_gaps(
    stack: Sequence[Frame], positions: Array, normal: Array, step: Array, name: str
) -> None:
    gaps = np.diff(positions @ normal)
    if gaps.min() <= POSITION_TOLERANCE_MM:
        raise UQViewerError(
            f"{name} has more images at some positions than at others, so a slice is missing or "
            "doubled; export the whole series again."
        )
    usual, widest = float(np.sort(gaps)[(len(gaps) - 1) // 2]), int(gaps.argmax())
    if gaps[widest] > 1.5 * usual:
        before, after = (stack[n].file.name for n in (widest, widest + 1))
        files = f" ({before} and {after})" if before != after else ""
        missing = round(gaps[widest] / usual) - 1
        raise UQViewerError(
            f"{name} is missing {'a slice' if missing == 1 else f'{missing} slices'}: there is a "
            f"{gaps[widest]:.1f} mm gap between slices {widest + 1} and {widest + 2}{files} where "
            f"the others are {usual:.1f} mm apart; export the whole series again."
        )
    even = positions[0] + np.arange(len(stack))[:, None] * step
    worst_mm = np.linalg.norm(positions - even, axis=1).max()
    if not worst_mm <= POSITION_TOLERANCE_MM:
        raise UQViewerError(
            f"{name} has unevenly placed slices, up to {worst_mm:.2f} mm off a regular stack; "
            "export it with even spacing."
        )
