"""Sorting a series' frames into evenly spaced stacks. Geometry comes from positions alone."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.dicom.headers import Frame, Geometry
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid

# Above the rounding in headers, and far below a voxel.
POSITION_TOLERANCE_MM = 0.1
COSINE_TOLERANCE = 1e-3

Placed = tuple[Frame, Geometry]


def normal_of(geometry: Geometry) -> Array:
    return np.asarray(np.cross(geometry.orientation[:3], geometry.orientation[3:]))


def split_into_stacks(frames: Sequence[Placed]) -> list[list[Placed]]:
    """One stack per plane and per repeat of the positions, each sorted along its normal."""
    planes: list[list[Placed]] = []
    for placed in sorted(frames, key=lambda p: (p[0].instance_number, p[0].index, p[0].path)):
        plane = next((known for known in planes if _alike(known[0][1], placed[1])), None)
        if plane is None:
            planes.append(plane := [])
        plane.append(placed)
    return [stack for plane in planes for stack in _split_repeats(plane)]


def grid_of(stack: Sequence[Placed], name: str) -> Grid:
    """The stack's grid, after checking every gap. `name` starts the error's sentence."""
    first = stack[0][1]
    positions = np.array([geometry.position_mm for _, geometry in stack])
    if len(stack) > 1:
        step = (positions[-1] - positions[0]) / (len(stack) - 1)
        _check_gaps(stack, positions, step, name)
    elif first.thickness_mm:
        step = normal_of(first) * first.thickness_mm
    else:
        raise UQViewerError(f"{name} is one slice of unknown thickness; open a full series.")
    affine = np.eye(4)
    affine[:3, 0] = step
    affine[:3, 1] = np.multiply(first.orientation[3:], first.spacing_mm[0])
    affine[:3, 2] = np.multiply(first.orientation[:3], first.spacing_mm[1])
    affine[:3, 3] = positions[0]
    return Grid.from_affine((len(stack), *first.shape), affine)


def _alike(one: Geometry, other: Geometry) -> bool:
    pairs = zip(one.orientation + one.spacing_mm, other.orientation + other.spacing_mm, strict=True)
    return one.shape == other.shape and all(abs(a - b) <= COSINE_TOLERANCE for a, b in pairs)


def _split_repeats(plane: list[Placed]) -> list[list[Placed]]:
    levels = _levels(plane)
    if len(levels) == len(plane):
        return [[level[0] for level in levels]]
    kinds = defaultdict(list)
    for placed in plane:
        kinds[placed[0].volume_key].append(placed)
    if len(kinds) > 1:
        return [stack for key in sorted(kinds) for stack in _split_repeats(kinds[key])]
    if len({len(level) for level in levels}) > 1:
        # Which volume lacks an image is unknown, so none is built: grid_of refuses this stack.
        return [[placed for level in levels for placed in level]]
    return [list(stack) for stack in zip(*levels, strict=True)]


def _levels(plane: list[Placed]) -> list[list[Placed]]:
    """Frames grouped by height along the normal, each group in its given order."""
    heights = np.array([geometry.position_mm for _, geometry in plane]) @ normal_of(plane[0][1])
    order = np.argsort(heights)
    breaks = np.flatnonzero(np.diff(heights[order]) > POSITION_TOLERANCE_MM) + 1
    return [[plane[n] for n in sorted(level)] for level in np.split(order, breaks)]


def _check_gaps(stack: Sequence[Placed], positions: Array, step: Array, name: str) -> None:
    gaps = np.diff(positions @ normal_of(stack[0][1]))
    if gaps.min() <= POSITION_TOLERANCE_MM:
        raise UQViewerError(
            f"{name} has more images at some positions than at others, so a slice is missing or "
            "doubled; export the whole series again."
        )
    usual, widest = float(np.percentile(gaps, 50, method="lower")), int(gaps.argmax())
    if gaps[widest] > 1.5 * usual:
        before, after = (stack[n][0].path.name for n in (widest, widest + 1))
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
