"""Boxes of voxels, which keep the work as small as the structure."""

from collections.abc import Sequence

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid

#: One slice per axis, each with a start and a stop.
Box = tuple[slice, ...]


def bounding_box(values: Array) -> Box:
    """The smallest box round what is not zero. It is empty if everything is."""
    box = []
    for axis in range(values.ndim):
        others = tuple(other for other in range(values.ndim) if other != axis)
        filled = np.flatnonzero(values.max(axis=others, initial=0))
        if not len(filled):
            return (slice(0, 0),) * values.ndim
        box.append(slice(int(filled[0]), int(filled[-1]) + 1))
        values = values[(slice(None),) * axis + (box[-1],)]
    return tuple(box)


def is_empty(box: Box) -> bool:
    return any(side.stop <= side.start for side in box)


def corner(box: Box) -> Array:
    return np.array([side.start for side in box])


def joined(*boxes: Box) -> Box:
    filled = [box for box in boxes if not is_empty(box)] or boxes[:1]
    return tuple(
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*filled, strict=True)
    )


def grown(box: Box, margins: Sequence[float] | Array, shape: Sequence[int]) -> Box:
    """With a margin of voxels on each side, as far as `shape` allows."""
    return tuple(
        slice(min(max(side.start - margin, 0), size), max(min(side.stop + margin, size), 0))
        for side, margin, size in zip(box, map(int, np.ceil(margins)), shape, strict=True)
    )


def box_round(points: Array, shape: Sequence[int]) -> Box:
    """The voxels of `shape` that (point, axis) indices span."""
    lows, highs = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))
    box = tuple(slice(int(low), int(high) + 1) for low, high in zip(lows, highs, strict=True))
    return grown(box, [0] * len(shape), shape)


def box_grid(grid: Grid, box: Box) -> Grid:
    affine = grid.affine
    affine[:3, 3] = grid.to_patient_mm(corner(box))
    return Grid.from_affine(tuple(side.stop - side.start for side in box), affine)


def covered_box(grid: Grid, part: Grid) -> Box:
    """The voxels of `grid` whose centres lie in a parallel `part`, or else the nearest ones."""
    to_grid = np.linalg.solve(grid.affine, part.affine)
    low, high = (to_grid[:3] @ [*np.subtract(edge, 0.5), 1] for edge in ([0] * 3, part.shape))
    starts = np.ceil(low - 1e-3).clip(0, np.subtract(grid.shape, 1))
    stops = (np.floor(high + 1e-3) + 1).clip(starts + 1, grid.shape)
    return tuple(map(slice, starts.astype(int).tolist(), stops.astype(int).tolist()))


def carried_box(box: Box, matrix: Array, shape: Sequence[int]) -> Box:
    """Where a 4 x 4 matrix of indices takes a box, out to its voxels' faces."""
    faces = np.array([(side.start, side.stop) for side in box]) - 0.5
    corners = np.stack(np.meshgrid(*faces), axis=-1).reshape(-1, 3)
    return box_round(corners @ matrix[:3, :3].T + matrix[:3, 3], shape)


def flat_voxels(mask: Array, box: Box, shape: Sequence[int]) -> Array:
    """Ascending flat indices in `shape` of a mask that fills `box`."""
    places = tuple(axis + side.start for axis, side in zip(np.nonzero(mask), box, strict=True))
    return np.asarray(np.ravel_multi_index(places, tuple(shape)))


def inside(outer: Box, inner: Box) -> Box:
    """A box that counts from the corner of `outer`, counted from the array's corner instead."""
    return tuple(
        slice(side.start + origin.start, side.stop + origin.start)
        for origin, side in zip(outer, inner, strict=True)
    )


def offset_in(outer: Box, inner: Box) -> Box:
    """The reverse of `inside`."""
    return inside(tuple(slice(-side.start, 0) for side in outer), inner)


def box_shape(box: Box) -> tuple[int, ...]:
    return tuple(max(side.stop - side.start, 0) for side in box)


def whole_box(shape: Sequence[int]) -> Box:
    return tuple(slice(0, size) for size in shape)


def shared_box(first: Box, second: Box) -> Box:
    """It is empty if they do not overlap."""
    return tuple(
        slice(start := max(one.start, other.start), max(min(one.stop, other.stop), start))
        for one, other in zip(first, second, strict=True)
    )


def copy_into(target: Box, values: Array, source: Box) -> Array:
    """Values that fill the box `source`, as a new array that fills `target`. The rest is zero."""
    copied, shared = np.zeros(box_shape(target), values.dtype), shared_box(target, source)
    if not is_empty(shared):
        copied[offset_in(target, shared)] = values[offset_in(source, shared)]
    return copied
