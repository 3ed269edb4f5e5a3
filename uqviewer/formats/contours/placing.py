"""Putting masks and polygons on a scan's grid. A voxel is inside when its centre is."""

from collections.abc import Sequence

import numpy as np

from uqviewer.formats.contours.regions import NOTHING, Patch
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import (
    box_grid,
    box_round,
    carried_box,
    corner,
    grown,
    is_empty,
    offset_in,
)
from uqviewer.imaging.grid import CORNERS, Grid
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.imaging.polygons import filled

# Planning systems round coordinates to 0.1 mm at worst.
ROUNDING_MM = 0.15
# Planes further apart than this are separate pieces, not thick slices.
THICKEST_PLANE_MM = 10.0
# Decides the same way for every centre that lies exactly between two voxels or planes.
TIE = 1e-4


def carried(mask: Mask, grid: Grid, onto: Grid) -> tuple[Patch, int]:
    """By nearest voxel. Also how many of the mask's voxels lie outside `onto`."""
    source = Patch.of(mask)
    if is_empty(source.box):
        return NOTHING, 0
    grid = box_grid(grid, source.box)
    forward = np.linalg.solve(onto.affine, grid.affine)
    corners = (CORNERS * (np.array(grid.shape) - 1)).T
    if shares_voxels(grid, onto) and np.abs(np.rint(forward[:3, :3])).sum() == 3:
        return _copied(source.mask, forward, _nearest(forward, corners, onto.shape)[0], onto)
    whole = tuple(slice(0, size) for size in grid.shape)
    outside = 0
    if not _nearest(forward, corners, onto.shape)[1].all():
        for index, plane in enumerate(source.mask):
            points = np.insert(np.nonzero(plane), 0, index, axis=0)
            outside += int(np.count_nonzero(~_nearest(forward, points, onto.shape)[1]))
    box = carried_box(whole, forward, onto.shape)
    if is_empty(box):
        return NOTHING, outside
    target = box_grid(onto, box)
    back = np.linalg.solve(grid.affine, target.affine)
    placed = np.zeros(target.shape, bool)
    points = np.indices((1, *target.shape[1:])).reshape(3, -1)
    for index, plane in enumerate(placed):
        points[0] = index
        nearest, within = _nearest(back, points, grid.shape)
        plane.reshape(-1)[within] = source.mask[tuple(nearest[:, within])]
    return Patch.of(placed, box), outside


def shares_voxels(grid: Grid, other: Grid) -> bool:
    """Whether both are parts of one lattice, in any axis order."""
    corners = CORNERS * (np.array(grid.shape) - 1)
    matrix = np.linalg.solve(other.affine, grid.affine)[:3]
    whole = np.rint(matrix)
    drift_mm = (np.c_[corners, np.ones(8)] @ (matrix - whole).T) * other.spacing_mm
    one_step = (np.abs(whole[:, :3]).sum(axis=0) == 1) | (np.array(grid.shape) == 1)
    return bool(one_step.all() and np.abs(drift_mm).max() <= ROUNDING_MM)


def shares_field(grid: Grid, other: Grid) -> bool:
    """Whether both cover the same box in the patient, to within a voxel."""
    corners = other.to_indices(grid.to_patient_mm(CORNERS * grid.shape - 0.5))
    apart = np.abs(corners[:, None] - (CORNERS * other.shape - 0.5))
    voxel = np.abs(np.linalg.solve(other.affine, grid.affine)[:3, :3]).max(axis=1).clip(min=1)
    return bool((apart < voxel).all(axis=2).any(axis=0).all())


def lies_on_slices(points_mm: Array, normal: Array, grid: Grid) -> bool:
    """Whether points in planes with this normal lie on slices across one of the grid's axes."""
    axis = nearest_axis(normal, grid)
    along = grid.to_indices(points_mm)[:, axis]
    off_mm = np.abs(along - np.rint(along)).max() * grid.spacing_mm[axis]
    return bool(abs(grid.directions[axis] @ normal) > 1 - 1e-5 and off_mm <= ROUNDING_MM)


def nearest_axis(normal: Array, grid: Grid) -> int:
    return int(np.abs(grid.directions @ normal).argmax())


def levels(heights_mm: Sequence[float] | Array) -> Array:
    """The distinct heights, in order."""
    ordered = np.sort(heights_mm)
    return np.asarray(ordered[np.diff(ordered, prepend=-np.inf) > ROUNDING_MM / 3])


def usual_gap_mm(heights_mm: Array) -> float | None:
    gaps = np.sort(np.diff(heights_mm))
    usual = float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else np.inf
    return usual if usual <= THICKEST_PLANE_MM else None


def fill_slabs(
    slabs: Sequence[tuple[float, float, Sequence[Array]]], normal: Array, grid: Grid
) -> Patch:
    """From (lowest height, highest height, polygons), each drawn out along the normal."""
    axis = nearest_axis(normal, grid)
    across = [other for other in range(3) if other != axis]
    # Along the normal, in voxels per millimetre.
    along = normal @ np.linalg.inv(grid.steps_mm)
    prisms, ends = [], []
    for low_mm, high_mm, polygons in slabs:
        points_mm = np.concatenate(polygons)
        floor = grid.to_indices(points_mm) + (low_mm - points_mm @ normal)[:, None] * along
        ends.append(np.concatenate([floor, floor + (high_mm - low_mm) * along]))
        prisms.append((low_mm, high_mm, floor, np.cumsum([len(each) for each in polygons])[:-1]))
    box = box_round(np.concatenate(ends), grid.shape)
    if is_empty(box):
        return NOTHING
    part = box_grid(grid, box)
    mask = np.zeros(part.shape, bool)
    planes = np.moveaxis(mask, axis, 0)
    rise_mm = np.array(part.steps_mm) @ normal
    heights_mm = np.tensordot(rise_mm[across], np.indices(planes.shape[1:]), 1)
    heights_mm += np.dot(part.origin_mm, normal) + TIE
    for (low_mm, high_mm, floor, breaks), reach in zip(prisms, ends, strict=True):
        floor = floor - corner(box)
        for index in _slices_between(reach[:, axis] - box[axis].start, len(planes)):
            own_mm = heights_mm + index * rise_mm[axis]
            in_slab = (low_mm <= own_mm) & (own_mm < high_mm)
            if in_slab.any():
                points = floor + (index - floor[:, [axis]]) / along[axis] * along
                polygons = np.split(points[:, across], breaks)
                planes[index] |= in_slab & filled(polygons, in_slab.shape)
    return Patch.of(mask, box)


def _copied(mask: Mask, forward: Array, corners: Array, onto: Grid) -> tuple[Patch, int]:
    """The quick way for voxels that coincide. `corners` are where the mask's own land."""
    axes = np.abs(forward[:3, :3]).argmax(axis=0)
    moves = tuple((int(axis), int(np.sign(forward[axis, n]))) for n, axis in enumerate(axes))
    turned = AxisOrder(moves).apply(mask)
    reach = tuple(
        slice(int(low), int(low) + n)
        for low, n in zip(corners.min(axis=1), turned.shape, strict=True)
    )
    box = grown(reach, (0, 0, 0), onto.shape)
    patch = NOTHING if is_empty(box) else Patch.of(turned[offset_in(reach, box)], box)
    return patch, int(np.count_nonzero(mask) - np.count_nonzero(patch.mask))


def _slices_between(places: Array, count: int) -> range:
    return range(max(0, int(np.ceil(places.min() - 0.01))), min(count, int(places.max() + 1.01)))


def _nearest(matrix: Array, points: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Where (axis, point) indices land, and whether that is within `shape`."""
    nearest = np.floor(matrix[:3, :3] @ points + matrix[:3, 3:] + (0.5 + TIE))
    # A damaged header can put a point beyond any integer.
    nearest = nearest.clip(-(2**31), 2**31).astype(np.intp)
    return nearest, ((nearest >= 0) & (nearest < np.array(shape)[:, None])).all(axis=0)
