"""Which voxels a round brush covers."""

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid

#: (row, column), where whole numbers are pixel centres.
Point = tuple[float, float]


def swept_voxels(grid: Grid, index: int, start: Point, end: Point, diameter_mm: float) -> Array:
    """Flat indices of the voxels of slice `index` that a brush moving in a line passes over.

    A pixel is covered when its centre is. A brush thinner than a pixel still leaves an unbroken
    line, through the pixels under the cursor.
    """
    spacing_mm, shape = np.array(grid.spacing_mm[1:]), np.array(grid.shape[1:])
    ends, radius_mm = np.array([start, end], dtype=float), diameter_mm / 2
    low = np.floor(ends.min(axis=0) - radius_mm / spacing_mm).clip(0, shape).astype(int)
    high = (np.ceil(ends.max(axis=0) + radius_mm / spacing_mm) + 1).clip(0, shape).astype(int)
    rows, columns = np.ogrid[low[0] : high[0], low[1] : high[1]]
    down_mm, across_mm = (rows - start[0]) * spacing_mm[0], (columns - start[1]) * spacing_mm[1]
    move_mm = (ends[1] - ends[0]) * spacing_mm
    along = (down_mm * move_mm[0] + across_mm * move_mm[1]) / max(move_mm @ move_mm, 1e-12)
    along = along.clip(0, 1)
    squared_mm2 = (down_mm - along * move_mm[0]) ** 2 + (across_mm - along * move_mm[1]) ** 2
    covered = squared_mm2 <= radius_mm**2

    steps = int(np.abs(ends[1] - ends[0]).max() * 2) + 2
    trail = np.floor(np.linspace(ends[0], ends[1], steps) + 0.5).astype(int)
    trail = trail[((trail >= low) & (trail < high)).all(axis=1)] - low
    covered[trail[:, 0], trail[:, 1]] = True
    row, column = np.nonzero(covered)
    return np.asarray((index * shape[0] + row + low[0]) * shape[1] + column + low[1])
