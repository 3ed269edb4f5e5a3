"""Finding the pelvis in a scan that is far larger than those the model was trained on."""

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Labels
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.resampling import Box

# The search looks at slices this far apart: a small prostate still meets two.
SEARCH_STEP_MM = 12.0
# An organ belongs with the target when it comes this near.
NEIGHBOUR_MM = 25.0
# The region reaches at least this far from the target's centre, as a training scan does.
REACH_MM = (45.0, 90.0, 90.0)
# Beyond the organs. Along the slices it covers the search's step.
MARGIN_MM = (1.5 * SEARCH_STEP_MM, 20.0, 20.0)
CANDIDATES = 8


def search_slices(grid: Grid, every: bool) -> Array:
    step = 1 if every else max(1, round(SEARCH_STEP_MM / grid.spacing_mm[0]))
    return np.arange((grid.shape[0] - 1) % step // 2, grid.shape[0], step)


def find_region(labels: Labels, slices: Array, grid: Grid) -> Box:
    """The part of `grid` to contour, given rough labels of its `slices`.

    The first structure is the target. Of its candidates, the one that is large and has the other
    structures beside it wins, so a look-alike in a thigh or the abdomen does not.
    """
    spacing_mm, shape = np.array(grid.spacing_mm), np.array(grid.shape)
    search_mm = spacing_mm * [np.diff(slices).max(initial=1), 1, 1]
    organs = _best_group(labels, search_mm)
    if not organs:
        organs = [np.array([np.array(labels.shape) // 2])]
    for voxels in organs:
        voxels[:, 0] = slices[voxels[:, 0]]
    centre, every = organs[0].mean(axis=0), np.concatenate(organs)
    low = np.minimum(centre - REACH_MM / spacing_mm, every.min(axis=0) - MARGIN_MM / spacing_mm)
    high = np.maximum(centre + REACH_MM / spacing_mm, every.max(axis=0) + MARGIN_MM / spacing_mm)
    starts, stops = np.floor(low).clip(0).astype(int), np.minimum(np.ceil(high) + 1, shape)
    one, two, three = map(slice, starts.tolist(), stops.astype(int).tolist())
    return one, two, three


def _best_group(labels: Labels, spacing_mm: Array) -> list[Array]:
    """The voxel indices of the target, and of each structure's largest part beside it."""
    parts = [_largest_parts(labels == label) for label in range(1, max(1, labels.max()) + 1)]

    def group(target: Array) -> list[Array]:
        low = target.min(axis=0) - NEIGHBOUR_MM / spacing_mm
        high = target.max(axis=0) + NEIGHBOUR_MM / spacing_mm
        near = (
            [part for part in others if ((part >= low) & (part <= high)).all(axis=1).any()]
            for others in parts[1:]
        )
        return [target, *(found[0] for found in near if found)]

    def plausibility(organs: list[Array]) -> float:
        volumes_ml = np.array([len(organ) for organ in organs]) * spacing_mm.prod() / 1000
        return float(np.log1p(volumes_ml[0]) + np.log1p(volumes_ml).sum())

    return max(map(group, parts[0]), key=plausibility, default=[])


def _largest_parts(mask: Array) -> list[Array]:
    numbered, _ = ndimage.label(mask)
    parts = sorted(
        ndimage.value_indices(numbered, ignore_value=0).values(), key=lambda p: -len(p[0])
    )
    return [np.column_stack(part) for part in parts[:CANDIDATES]]
