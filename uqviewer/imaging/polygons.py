"""From masks to outlines, and back."""

from collections.abc import Iterable
from itertools import compress

import contourpy
import numpy as np

from uqviewer.imaging.arrays import Array, Mask


def outlines(mask: Mask) -> list[Array]:
    """Closed (row, column) polygons that run halfway between inside and outside pixel centres."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return []
    # The border closes outlines that touch the image's edge.
    box = np.zeros((rows[-1] - rows[0] + 3, columns[-1] - columns[0] + 3))
    box[1:-1, 1:-1] = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    down, across = np.indices(box.shape, float)
    # contour_generator's checks of its input take twice as long as the tracing does.
    lines = contourpy.SerialContourGenerator(
        across,
        down,
        box,
        None,  # type: ignore[arg-type]
        corner_mask=False,
        line_type=contourpy.LineType.Separate,
        fill_type=contourpy.FillType.OuterOffset,
        quad_as_tri=False,
        z_interp=contourpy.ZInterp.Linear,
    ).lines(0.5)
    corner = np.array([rows[0] - 1, columns[0] - 1])
    return [np.asarray(line)[:, ::-1] + corner for line in lines]


def keyhole_outlines(mask: Mask) -> list[Array]:
    """As `outlines`, with each hole joined to the outline round it by a cut of no width.

    These fill alike whether a system takes a nested polygon as a hole or as more of the structure.
    """
    # In half pixels every vertex is a whole number. The last point repeats the first.
    rings = [np.rint(2 * outline[:-1]).astype(int) for outline in outlines(mask)]
    # Each ring starts at its top left vertex, which lies just above a pixel.
    rings = [np.roll(ring, -np.lexsort(ring.T[::-1])[0], axis=0) for ring in rings]
    is_hole = [not mask[(ring[0, 0] + 1) // 2, ring[0, 1] // 2] for ring in rings]
    if any(is_hole):
        rings = _with_holes_joined(rings, is_hole)
    return [_corners(ring) / 2 for ring in rings]


def filled(polygons: Iterable[Array], shape: tuple[int, ...], non_zero: bool = False) -> Mask:
    """The pixels whose centres lie in an odd number of these (row, column) polygons.

    With `non_zero`, all that they wind round, so that a loop drawn past its start leaves no hole.
    """
    rows, columns = shape
    crossings = np.zeros((rows, columns + 1), np.int8)
    for starts in polygons:
        ends = np.roll(starts, -1, axis=0)
        first, last = np.sort(np.ceil([starts[:, 0], ends[:, 0]]).clip(0, rows), axis=0).astype(int)
        counts = last - first
        edge = np.repeat(np.arange(len(starts)), counts)
        row = np.arange(len(edge)) + (last - np.cumsum(counts))[edge]
        # From the upper end, so that an edge walked both ways crosses at the very same place.
        falling = (starts[:, :1] < ends[:, :1])[edge]
        top = np.where(falling, starts[edge], ends[edge])
        run = np.where(falling, ends[edge], starts[edge]) - top
        column = top[:, 1] + (row - top[:, 0]) * run[:, 1] / run[:, 0]
        turns = np.where(falling[:, 0], 1, -1).astype(np.int8)
        np.add.at(crossings, (row, np.ceil(column).clip(0, columns).astype(int)), turns)
    windings = crossings.cumsum(axis=1, dtype=np.int8)[:, :-1]
    return (windings if non_zero else windings & 1).astype(bool)


def _with_holes_joined(rings: list[Array], is_hole: list[bool]) -> list[Array]:
    """Each cut runs left from a hole's first vertex, between two rows, to the nearest outline."""
    paths = []
    for ring in rings:
        # With their midpoints, upright edges can be met between rows too.
        points = np.stack([ring, (ring + np.roll(ring, -1, axis=0)) / 2], axis=1).reshape(-1, 2)
        paths.append([(row, column) for row, column in points.tolist()])
    on_outline = {point for path in paths for point in path}
    behind = {}
    for path in compress(paths, is_hole):
        row, column = path[0]
        while (row, column := column - 1) not in on_outline:
            pass
        behind[row, column] = path

    joined = []
    for path in compress(paths, np.logical_not(is_hole)):
        walked, ahead = [], path[::-1]
        while ahead:
            walked.append(point := ahead.pop())
            if hole := behind.pop(point, None):
                ahead += [point, hole[0], *hole[::-1]]
        joined.append(np.array(walked))
    return joined


def _corners(ring: Array) -> Array:
    before, after = ring - np.roll(ring, 1, axis=0), np.roll(ring, -1, axis=0) - ring
    return np.asarray(ring[(np.sign(before) != np.sign(after)).any(axis=1)])
