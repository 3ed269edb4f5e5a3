"""How closely two masks on one grid agree. Spacings are (slice, row, column) millimetres."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.boxes import bounding_box

IN_PLANE = ndimage.generate_binary_structure(2, 1)[None]


def volume_dice(first: Mask, second: Mask) -> float:
    """NaN if both are empty."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else math.nan


def surface(mask: Mask, in_plane: bool = False) -> Mask:
    """The mask's voxels that have a face on the outside."""
    return np.asarray(mask & ~ndimage.binary_erosion(mask, IN_PLANE if in_plane else None))


def surface_dice(
    first: Mask, second: Mask, spacing_mm: Sequence[float], tolerance_mm: float
) -> float:
    """The share of both surfaces' voxels within the tolerance of the other. NaN if none exist."""
    if not (first.any() and second.any()):
        return 0.0 if first.any() or second.any() else math.nan
    box = bounding_box(first | second)
    surfaces = surface(first[box]), surface(second[box])
    distances_mm = np.concatenate(
        [
            ndimage.distance_transform_edt(~other, sampling=spacing_mm)[own]
            for own, other in (surfaces, surfaces[::-1])
        ]
    )
    return float(np.mean(distances_mm <= tolerance_mm))


def added_path_length_mm(
    before: Mask, after: Mask, spacing_mm: Sequence[float], tolerance_mm: float = 0.0
) -> float:
    """The outline, slice by slice, that `after` has and `before` lacks: what had to be drawn.

    It counts outline pixels further than the tolerance from the earlier outline on their slice,
    each as one pixel's width. Deleting a whole slice's contour adds nothing.
    """
    changed = (before != after).any(axis=(1, 2))
    if not changed.any():
        return 0.0
    box = bounding_box(before[changed] | after[changed])
    old, new = (surface(mask[changed][box], in_plane=True) for mask in (before, after))
    _, row_mm, column_mm = spacing_mm
    rows, columns = int(tolerance_mm / row_mm), int(tolerance_mm / column_mm)
    if rows or columns:
        down, across = np.ogrid[-rows : rows + 1, -columns : columns + 1]
        reach = np.hypot(down * row_mm, across * column_mm) <= tolerance_mm
        old = ndimage.binary_dilation(old, reach[None])
    return float(np.count_nonzero(new & ~old) * (row_mm + column_mm) / 2)
