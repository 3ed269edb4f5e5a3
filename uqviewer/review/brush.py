"""Which voxels a brush covers."""

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import box_round, box_shape, corner, flat_voxels
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.planes import TRANSVERSE, Plane, Point


def swept_voxels(
    grid: Grid,
    index: int | Plane,
    start: Point,
    end: Point,
    diameter_mm: float,
    sphere: bool = False,
) -> Array:
    """Flat indices of the voxels that a brush passes over as it moves in a line.

    `index` is a transverse slice, or any plane. A disc stays in that plane, and a `sphere` reaches
    into its neighbours. A voxel is covered when its centre is. A brush thinner than a voxel still
    leaves an unbroken line, through the voxels under the cursor.
    """
    plane = index if isinstance(index, Plane) else Plane(TRANSVERSE, index)
    spacing_mm, radius_mm = np.array(grid.spacing_mm), diameter_mm / 2
    ends = np.array([plane.position(start), plane.position(end)], dtype=float)
    reach = radius_mm / spacing_mm
    reach[plane.axis] *= sphere
    box = box_round(np.vstack([ends - reach, ends + reach]), grid.shape)
    offsets_mm = [(axis - ends[0, n]) * spacing_mm[n] for n, axis in enumerate(np.ogrid[box])]
    move_mm = (ends[1] - ends[0]) * spacing_mm
    along = sum(offset * move for offset, move in zip(offsets_mm, move_mm, strict=True))
    along = np.clip(along / max(move_mm @ move_mm, 1e-12), 0, 1)
    squared_mm2 = sum(
        (each - along * move) ** 2 for each, move in zip(offsets_mm, move_mm, strict=True)
    )
    covered = np.asarray(squared_mm2 <= radius_mm**2)

    steps = int(np.abs(ends[1] - ends[0]).max() * 2) + 2
    trail = np.floor(np.linspace(ends[0], ends[1], steps) + 0.5).astype(int) - corner(box)
    covered[tuple(trail[((trail >= 0) & (trail < box_shape(box))).all(axis=1)].T)] = True
    return flat_voxels(covered, box, grid.shape)
