"""How closely two masks on one grid agree. Spacings are (slice, row, column) millimetres."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.boxes import bounding_box

IN_PLANE = ndimage.generate_binary_structure(2, 1)[None]
SURFACE_TOLERANCE_MM = 2.0
# Headers round their spacings, and a distance of just the tolerance must still be inside it.
ROUNDING_MM = 1e-3


def volume_dice(first: Mask, second: Mask) -> float:
    """NaN if both are empty."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else math.nan


def surface(mask: Mask, in_plane: bool = False) -> Mask:
    """The mask's voxels that have a face on the outside."""
    return np.asarray(mask & ~ndimage.binary_erosion(mask, IN_PLANE if in_plane else None))


def surface_metrics(
    first: Mask,
    second: Mask,
    spacing_mm: Sequence[float],
    tolerance_mm: float = SURFACE_TOLERANCE_MM,
) -> dict[str, float]:
    """MONAI's definitions, between surface voxels, in two or three dimensions.

    With one mask empty, distances are infinite and surface Dice is 0. With both, all are NaN.
    """
    names = ("hausdorff_mm", "hd95_mm", "mean_distance_mm", "surface_dice")
    if not (first.any() and second.any()):
        values = [math.inf] * 3 + [0.0] if first.any() or second.any() else [math.nan] * 4
        return dict(zip(names, values, strict=True))
    box = bounding_box(first | second)
    surfaces = surface(first[box]), surface(second[box])
    directed = [
        ndimage.distance_transform_edt(~other, sampling=spacing_mm)[own]
        for own, other in (surfaces, surfaces[::-1])
    ]
    both = np.concatenate(directed)
    hd95_mm = max(np.percentile(distances, 95) for distances in directed)
    within = np.mean(both <= tolerance_mm + ROUNDING_MM)
    return dict(zip(names, map(float, (both.max(), hd95_mm, both.mean(), within)), strict=True))


def surface_dice(
    first: Mask,
    second: Mask,
    spacing_mm: Sequence[float],
    tolerance_mm: float = SURFACE_TOLERANCE_MM,
) -> float:
    """The share of both surfaces' voxels within the tolerance of the other. NaN if none exist."""
    return surface_metrics(first, second, spacing_mm, tolerance_mm)["surface_dice"]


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
    tolerance_mm += ROUNDING_MM
    rows, columns = int(tolerance_mm / row_mm), int(tolerance_mm / column_mm)
    if rows or columns:
        down, across = np.ogrid[-rows : rows + 1, -columns : columns + 1]
        reach = np.hypot(down * row_mm, across * column_mm) <= tolerance_mm
        old = ndimage.binary_dilation(old, reach[None])
    return float(np.count_nonzero(new & ~old) * (row_mm + column_mm) / 2)
