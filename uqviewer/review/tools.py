"""Edits of whole shapes. Each is one undo step, and returns whether it changed anything."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import ndimage

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import (
    Box,
    box_round,
    box_shape,
    corner,
    flat_voxels,
    grown,
    is_empty,
    shared_box,
    whole_box,
)
from uqviewer.imaging.masks import union
from uqviewer.imaging.planes import TRANSVERSE, Plane, Point
from uqviewer.imaging.polygons import filled
from uqviewer.imaging.shapes import blurred, highest, signed_distance_mm
from uqviewer.review.edits import Action
from uqviewer.review.review import Review

SMOOTHING_MM = 2.0


def lasso(review: Review, plane: Plane, points: Sequence[Point], id: int, cut: bool) -> bool:
    """Add or cut the pixels whose centres the closed path winds round."""
    path = np.array(points, float)
    in_plane = box_round(path, plane.pair(review.grid.shape))
    if is_empty(in_plane):
        return False
    enclosed = filled([path - corner(in_plane)], box_shape(in_plane), non_zero=True)
    review.begin_edit(Action.CUT if cut else Action.LASSO)
    voxels = flat_voxels(plane.thick(enclosed), plane.box(in_plane), review.grid.shape)
    (review.erase if cut else review.paint)(voxels, id)
    return review.finish_edit()


def clear_slice(review: Review, plane: Plane, id: int) -> bool:
    review.begin_edit(Action.CLEAR)
    _clear(review, id, plane.axis, range(plane.index, plane.index + 1))
    return review.finish_edit()


def end_here(review: Review, plane: Plane, id: int, towards: int = 0) -> bool:
    """Make this the structure's last plane `towards` higher (1) or lower (-1) indices.

    With 0 it is the nearer end. A structure that stops short is carried on to this plane.
    """
    review.begin_edit(Action.END_HERE)
    indices, here = review.mask(id).indices_along(plane.axis), plane.index
    if not indices:
        raise UQViewerError("This structure has no contour to end; draw one first.")
    towards = towards or (1 if 2 * here >= indices[0] + indices[-1] else -1)
    last = indices[-1] if towards > 0 else indices[0]
    beyond = range(here + 1, review.grid.shape[plane.axis]) if towards > 0 else range(here)
    _clear(review, id, plane.axis, beyond)
    in_plane = plane.pair(review.mask(id).box)
    cap = review.within(id, Plane(plane.axis, last).box(in_plane))
    for index in range(last + towards, here + towards, towards):
        box = Plane(plane.axis, index).box(in_plane)
        review.paint(flat_voxels(cap, box, review.grid.shape), id)
    return review.finish_edit()


def copy_slice(review: Review, plane: Plane, source: int, id: int) -> bool:
    """From the parallel plane of the index `source`."""
    review.begin_edit(Action.COPY)
    in_plane = plane.pair(review.mask(id).box)
    contour = review.within(id, Plane(plane.axis, source).box(in_plane))
    if not contour.any():
        raise UQViewerError("The neighbouring slice has no contour to copy; draw one there first.")
    _clear(review, id, plane.axis, range(plane.index, plane.index + 1))
    review.paint(flat_voxels(contour, plane.box(in_plane), review.grid.shape), id)
    return review.finish_edit()


def interpolate(review: Review, plane: Plane, id: int) -> bool:
    """Fill the empty planes between contours: the gap that `plane` lies in, or else every gap.

    No contour is replaced, since the user has not seen what would be lost.
    """
    review.begin_edit(Action.INTERPOLATE)
    mask, axis, grid = review.mask(id), plane.axis, review.grid
    gaps = [(low, high) for low, high in pairwise(mask.indices_along(axis)) if high - low > 1]
    if not gaps:
        raise UQViewerError(
            "No slice between this structure's contours is empty; clear those that should be "
            "redrawn, and interpolate again."
        )
    in_plane = plane.pair(grown(mask.box, (2, 2, 2), grid.shape))
    for low, high in [gap for gap in gaps if gap[0] < plane.index < gap[1]] or gaps:
        ends = [plane.flat(mask.within(Plane(axis, end).box(in_plane))) for end in (low, high)]
        shapes = _between(ends, np.arange(1, high - low) / (high - low), plane.spacing_mm(grid))
        for index, shape in enumerate(shapes, start=low + 1):
            box = Plane(axis, index).box(in_plane)
            review.paint(flat_voxels(plane.thick(shape), box, grid.shape), id)
    return review.finish_edit()


def smooth(review: Review, id: int, plane: Plane | None = None) -> bool:
    """One plane, or every slice. Each keeps its area, and takes nothing from other structures."""
    review.begin_edit(Action.SMOOTH)
    grid, cut = review.grid, plane or Plane(TRANSVERSE, 0)
    box = grown(review.mask(id).box, 2 * SMOOTHING_MM / np.array(grid.spacing_mm), grid.shape)
    box = plane.box(plane.pair(box)) if plane else box
    mask = review.within(id, box)
    free = mask | ~union(map(review.mask, review.rivals(id))).within(box)
    smoothed = mask.copy()
    planes = (np.moveaxis(each, cut.axis, 0) for each in (mask, free, smoothed))
    for before, room, after in zip(*planes, strict=True):
        if before.any():
            heights = blurred(before, cut.spacing_mm(grid), SMOOTHING_MM) * room
            after[:] = highest(heights, before.sum())
    redraw(review, id, box, smoothed, smoothed != mask)
    return review.finish_edit()


def keep_largest(review: Review, id: int) -> bool:
    review.begin_edit(Action.KEEP_LARGEST)
    if mask := review.mask(id):
        parts, _ = ndimage.label(mask.voxels, np.ones((3, 3, 3)))
        largest = np.bincount(parts[mask.voxels]).argmax()
        review.erase(flat_voxels(mask.voxels & (parts != largest), mask.box, review.grid.shape), id)
    return review.finish_edit()


def redraw(
    review: Review, id: int, box: Box, mask: Mask, where: Mask, inferred: bool = False
) -> None:
    """Make the structure equal to `mask` in part of a box, within the edit under way."""
    review.erase(flat_voxels(where & ~mask, box, review.grid.shape), id, inferred)
    review.paint(flat_voxels(where & mask, box, review.grid.shape), id, inferred)


def _clear(review: Review, id: int, axis: int, indices: range) -> None:
    if axis == TRANSVERSE:
        review.clear(indices, id)
        return
    shape, mask = review.grid.shape, review.mask(id)
    planes = (
        *whole_box(shape)[:axis],
        slice(indices.start, indices.stop),
        *whole_box(shape)[axis + 1 :],
    )
    box = shared_box(planes, mask.box)
    review.erase(flat_voxels(mask.within(box), box, shape), id)


def _between(ends: list[Mask], shares: Array, spacing_mm: Sequence[float]) -> Mask:
    """Shapes slide from one centre to the other, so they need not overlap."""
    travel = np.argwhere(ends[1]).mean(axis=0) - np.argwhere(ends[0]).mean(axis=0)
    margin = int(np.abs(travel).max()) + 1
    first, last = (signed_distance_mm(np.pad(end, margin), spacing_mm) for end in ends)
    blended = [
        (1 - share) * ndimage.shift(first, share * travel, order=1, mode="nearest")
        + share * ndimage.shift(last, (share - 1) * travel, order=1, mode="nearest")
        for share in shares
    ]
    return np.array(blended)[:, margin:-margin, margin:-margin] < 0
