"""Edits of whole shapes. Each is one undo step, and returns whether it changed anything."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import ndimage

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import Box, box_round, corner, flat_voxels, grown, is_empty
from uqviewer.imaging.shapes import blurred, highest, signed_distance_mm
from uqviewer.review.brush import Point
from uqviewer.review.edits import Action
from uqviewer.review.review import Review

SMOOTHING_MM = 2.0


def lasso(review: Review, index: int, points: Sequence[Point], label: int, cut: bool) -> bool:
    """Add or cut the pixels whose centres the closed path winds round."""
    path = np.array(points, float)
    box = (slice(index, index + 1), *box_round(path, review.grid.shape[1:]))
    if is_empty(box):
        return False
    enclosed = _enclosed(path - corner(box[1:]), review.labels[box].shape[1:])
    review.begin_edit(Action.CUT if cut else Action.LASSO)
    voxels = flat_voxels(enclosed[None], box, review.grid.shape)
    (review.erase if cut else review.paint)(voxels, label)
    return review.finish_edit()


def clear_slice(review: Review, index: int, label: int) -> bool:
    review.begin_edit(Action.CLEAR)
    review.clear(range(index, index + 1), label)
    return review.finish_edit()


def copy_slice(review: Review, index: int, source: int, label: int) -> bool:
    box = (slice(index, index + 1), *review.box(label)[1:])
    if not 0 <= source < review.grid.shape[0] or label not in review.labels[source][box[1:]]:
        raise UQViewerError("The neighbouring slice has no contour to copy; draw one there first.")
    review.begin_edit(Action.COPY)
    _replace_slices(review, label, box, review.labels[source][box[1:]][None] == label)
    return review.finish_edit()


def interpolate(review: Review, index: int, label: int) -> bool:
    """Redraw the slices between the two edited ones round `index`, or those up to it.

    On an empty slice, the nearest contours on either side serve instead, edited or not.
    """
    whole = review.box(label)
    filled = np.flatnonzero((review.labels[whole] == label).any(axis=(1, 2))) + whole[0].start
    keys = filled.tolist()
    if index in keys:
        keys = sorted(review.edited_slices(label, aimed_only=True) & set(keys))
    gaps = [
        (below, above)
        for below, above in pairwise(keys)
        if below <= index <= above and above - below > 1
    ]
    if not gaps:
        raise UQViewerError(
            "There is nothing to interpolate here; edit two slices of this structure, and "
            "stand on one of them or between them."
        )
    in_plane = grown(whole, (0, 2, 2), review.grid.shape)[1:]
    review.begin_edit(Action.INTERPOLATE)
    for below, above in gaps:
        ends = [review.labels[end][in_plane] == label for end in (below, above)]
        shares = np.arange(1, above - below) / (above - below)
        box = (slice(below + 1, above), *in_plane)
        _replace_slices(review, label, box, _between(ends, shares, review.grid.spacing_mm))
    return review.finish_edit()


def smooth(review: Review, label: int, index: int | None = None) -> bool:
    """One slice or all. Each keeps its area, and takes nothing from other structures."""
    spacing_mm = review.grid.spacing_mm[1:]
    box = grown(
        review.box(label), (0, *(2 * SMOOTHING_MM / np.array(spacing_mm))), review.grid.shape
    )
    if index is not None:
        box = (slice(index, index + 1), *box[1:])
    labels = review.labels[box]
    mask = labels == label
    smoothed = mask.copy()
    for n in np.flatnonzero(mask.any(axis=(1, 2))):
        free = mask[n] | (labels[n] == 0)
        smoothed[n] = highest(blurred(mask[n], spacing_mm, SMOOTHING_MM) * free, mask[n].sum())
    review.begin_edit(Action.SMOOTH)
    settle(review, label, box, smoothed, smoothed != mask)
    return review.finish_edit()


def keep_largest(review: Review, label: int) -> bool:
    box = review.box(label)
    if is_empty(box):
        return False
    parts, _ = ndimage.label(review.labels[box] == label, np.ones((3, 3, 3)))
    largest = np.bincount(parts[parts > 0], minlength=1).argmax()
    review.begin_edit(Action.KEEP_LARGEST)
    review.erase(flat_voxels((parts > 0) & (parts != largest), box, review.grid.shape), label)
    return review.finish_edit()


def settle(review: Review, label: int, box: Box, mask: Mask, where: Mask) -> None:
    """Make the structure equal to `mask` in part of a box, within the edit under way."""
    review.erase(flat_voxels(where & ~mask, box, review.grid.shape), label)
    review.paint(flat_voxels(where & mask, box, review.grid.shape), label)


def _replace_slices(review: Review, label: int, box: Box, mask: Mask) -> None:
    review.clear(range(box[0].start, box[0].stop), label)
    review.paint(flat_voxels(mask, box, review.grid.shape), label)


def _between(ends: list[Mask], shares: Array, spacing_mm: Sequence[float]) -> Mask:
    """Shapes slide from one centre to the other, so they need not overlap."""
    travel = np.argwhere(ends[1]).mean(axis=0) - np.argwhere(ends[0]).mean(axis=0)
    margin = int(np.abs(travel).max()) + 1
    first, last = (signed_distance_mm(np.pad(end, margin), spacing_mm[1:]) for end in ends)
    blended = [
        (1 - share) * ndimage.shift(first, share * travel, order=1, mode="nearest")
        + share * ndimage.shift(last, (share - 1) * travel, order=1, mode="nearest")
        for share in shares
    ]
    return np.array(blended)[:, margin:-margin, margin:-margin] < 0


def _enclosed(path: Array, shape: tuple[int, ...]) -> Mask:
    """By the non-zero rule, so that a loop drawn past its own start leaves no hole."""
    starts, ends = path, np.roll(path, -1, axis=0)
    rows = np.arange(shape[0])
    edge, row = np.nonzero((starts[:, :1] <= rows) != (ends[:, :1] <= rows))
    down, across = (ends - starts)[edge].T
    crossing = starts[edge, 1] + (row - starts[edge, 0]) * across / down
    windings = np.zeros((shape[0], shape[1] + 1))
    np.add.at(windings, (row, np.ceil(crossing).clip(0, shape[1]).astype(int)), np.sign(down))
    return np.asarray(windings.cumsum(axis=1)[:, :-1] != 0)
