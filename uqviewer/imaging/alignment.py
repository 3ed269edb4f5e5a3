"""Moving labels rigidly from one grid to another. Transforms are 4 x 4, in LPS millimetres."""

import numpy as np
from scipy import ndimage

from uqviewer.imaging.agreement import surface
from uqviewer.imaging.arrays import Array, Labels, Mask
from uqviewer.imaging.boxes import bounding_box, box_grid, carried_box, grown, inside, is_empty
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.shapes import signed_distance_mm

SURFACE_POINTS = 2000
MARGIN_MM = 12
# A round organ says little about its rotation. Turning by a radian costs as much as this misfit
# on every point, which keeps the fit from spinning it.
TURNING_COST_MM = 1.0


def centre_mm(mask: Mask, grid: Grid) -> Array:
    return grid.to_patient_mm(np.argwhere(mask).mean(axis=0))


def fit_rigidly(moving: Mask, moving_grid: Grid, fixed: Mask, fixed_grid: Grid) -> Array:
    """The shift and turn that lay one surface best on the other. Neither mask may be empty."""
    # These imports are slow, and few reviews need them.
    from scipy.optimize import least_squares
    from scipy.spatial.transform import Rotation

    (moving, moving_grid), (fixed, fixed_grid) = (
        _cropped(moving, moving_grid),
        _cropped(fixed, fixed_grid),
    )
    start_mm, end_mm = centre_mm(moving, moving_grid), centre_mm(fixed, fixed_grid)
    points = np.argwhere(surface(moving))
    points = points[:: len(points) // SURFACE_POINTS + 1]
    depths_mm = signed_distance_mm(moving, moving_grid.spacing_mm)[tuple(points.T)]
    arms_mm = moving_grid.to_patient_mm(points) - start_mm
    distance_mm = signed_distance_mm(fixed, fixed_grid.spacing_mm)
    to_index = np.linalg.inv(fixed_grid.affine)

    def misfit(move: Array) -> Array:
        placed_mm = Rotation.from_rotvec(move[:3]).apply(arms_mm) + end_mm + move[3:]
        indices = to_index[:3, :3] @ placed_mm.T + to_index[:3, 3:]
        off_mm = ndimage.map_coordinates(distance_mm, indices, order=1, mode="nearest") - depths_mm
        return np.append(off_mm, move[:3] * TURNING_COST_MM * np.sqrt(len(points)))

    move = least_squares(misfit, np.zeros(6), x_scale=[0.05] * 3 + [1] * 3, max_nfev=40).x
    transform = np.eye(4)
    transform[:3, :3] = Rotation.from_rotvec(move[:3]).as_matrix()
    transform[:3, 3] = end_mm + move[3:] - transform[:3, :3] @ start_mm
    return transform


def carry_labels(labels: Labels, source: Grid, target: Grid, transform: Array) -> Labels:
    """Each structure is interpolated on its own. What falls outside `target` is lost."""
    carried = np.zeros(target.shape, np.uint8)
    whole = bounding_box(labels)
    for label in np.flatnonzero(np.bincount(labels[whole].ravel())[1:]) + 1:
        own = grown(inside(whole, bounding_box(labels[whole] == label)), (1, 1, 1), source.shape)
        moved = transform @ box_grid(source, own).affine
        mask = labels[own] == label
        filled = tuple(slice(0, size) for size in mask.shape)
        box = carried_box(filled, np.linalg.inv(target.affine) @ moved, target.shape)
        if not is_empty(box):
            back = np.linalg.inv(moved) @ box_grid(target, box).affine
            share = ndimage.affine_transform(
                mask.astype(np.float32),
                back,
                output_shape=carried[box].shape,
                order=1,
                mode="grid-constant",
            )
            carried[box][share >= 0.5] = label
    return carried


def _cropped(mask: Mask, grid: Grid) -> tuple[Mask, Grid]:
    box = grown(bounding_box(mask), MARGIN_MM / np.array(grid.spacing_mm), grid.shape)
    return mask[box], box_grid(grid, box)
