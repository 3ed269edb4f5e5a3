"""Finding the pelvis in a scan that is far larger than those the model was trained on.

The first structure is the target. Of its candidates, the one that the other structures touch
wins, so a look-alike in a thigh or the abdomen does not.
"""

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Labels, Mask
from uqviewer.imaging.boxes import Box, box_round
from uqviewer.imaging.grid import Grid

# The search looks at slices this far apart: a small prostate still meets two.
SEARCH_STEP_MM = 9.0
# The region reaches at least this far from the target's centre, as a training scan does.
REACH_MM = (45.0, 90.0, 90.0)
# Beyond the organs. Along the slices it covers the search's step.
MARGIN_MM = (1.5 * SEARCH_STEP_MM, 20.0, 20.0)
# An organ that still reaches the edge is tried again with these multiples of the margin.
WIDENINGS = (1, 4, 60)
TOUCHING_MM = 10.0
# A skipped slice does not split an organ.
GAP_MM = 5.0
CANDIDATES = 40
# A part this large beside a structure's largest may be the other of a pair.
PAIRED_SHARE = 0.4


def search_slices(grid: Grid, every: bool) -> Array:
    step = 1 if every else max(1, round(SEARCH_STEP_MM / grid.spacing_mm[0]))
    return np.arange((grid.shape[0] - 1) % step // 2, grid.shape[0], step)


def find_region(labels: Labels, slices: Array, grid: Grid, widening: float = 1) -> Box:
    """The part of `grid` to contour, given rough labels of its `slices`."""
    spacing_mm = np.array(grid.spacing_mm)
    search_mm = spacing_mm * [np.diff(slices).max(initial=1), 1, 1]
    organs = _organs(labels, search_mm) or [np.array([labels.shape]) // 2]
    for voxels in organs:
        voxels[:, 0] = slices[voxels[:, 0]]
    centre, every = organs[0].mean(axis=0), np.concatenate(organs)
    reach, margin = REACH_MM / spacing_mm, widening * (MARGIN_MM / spacing_mm)
    low = np.minimum(centre - reach, every.min(axis=0) - margin)
    high = np.maximum(centre + reach, every.max(axis=0) + margin)
    return box_round(np.array([low, high]), grid.shape)


def look_alikes(labels: Labels, structures: int, grid: Grid) -> Mask:
    """(structure, ...): where each structure cannot be, for it is far from the organ itself."""
    spacing_mm = np.array(grid.spacing_mm)
    far = np.zeros((structures, *labels.shape), bool)
    for mask, voxels in zip(far, _organs(labels, spacing_mm), strict=False):
        if len(voxels):
            mask[:] = ~_near(voxels, np.array(labels.shape), spacing_mm)
    return far


def is_clipped(organs: Mask, cut_sides: Mask) -> bool:
    """Whether they reach a side of the region beyond which the scan goes on."""
    reached = [[organs.take(end, axis).any() for end in (0, -1)] for axis in range(3)]
    return bool((cut_sides & reached).any())


def _organs(labels: Labels, spacing_mm: Array) -> list[Array]:
    """The voxel indices of each structure in turn, or nothing if no target is seen."""
    targets, *others = (
        _largest_parts(labels == label, spacing_mm) for label in range(1, max(1, labels.max()) + 1)
    )
    if not targets:
        return []
    voxel_ml = spacing_mm.prod() / 1000
    contacts_ml = [_contacts(target, others, spacing_mm) for target in targets]

    def plausibility(n: int) -> float:
        touched = [np.log1p(each.max(initial=0)) for each in contacts_ml[n]]
        # Logarithms, so that one neighbour cannot make up for the lack of another.
        # Size only decides between candidates that are touched alike.
        return float(sum(touched) + 0.2 * np.log1p(len(targets[n]) * voxel_ml))

    best = max(range(len(targets)), key=plausibility)
    centre, reach = targets[best].mean(axis=0), REACH_MM / spacing_mm
    organs = [targets[best]]
    for parts, contact_ml in zip(others, contacts_ml[best], strict=True):
        own = [part for part, contact in zip(parts, contact_ml, strict=True) if contact]
        if not own:
            near = [part for part in parts if (abs(part - centre) <= reach).all(axis=1).any()]
            own = [part for part in near if len(part) >= PAIRED_SHARE * len(near[0])]
        organs.append(np.concatenate([np.empty((0, 3), int), *own]))
    return organs


def _contacts(target: Array, others: list[list[Array]], spacing_mm: Array) -> list[Array]:
    """For each part of each other structure, the millilitres of it that touch the target."""
    low = target.min(axis=0) - _reach(spacing_mm)
    shape = target.max(axis=0) + _reach(spacing_mm) + 1 - low
    near = _near(target - low, shape, spacing_mm)

    def touching(part: Array) -> int:
        part = part - low
        return int(near[*part[((part >= 0) & (part < shape)).all(axis=1)].T].sum())

    return [np.array(list(map(touching, parts))) * spacing_mm.prod() / 1000 for parts in others]


def _near(voxels: Array, shape: Array, spacing_mm: Array) -> Mask:
    mask = np.zeros(shape, bool)
    mask[*voxels.T] = True
    return np.asarray(ndimage.maximum_filter(mask, (2 * _reach(spacing_mm) + 1).tolist()))


def _reach(spacing_mm: Array) -> Array:
    return np.asarray(np.rint(TOUCHING_MM / spacing_mm).astype(int).clip(1))


def _largest_parts(mask: Array, spacing_mm: Array) -> list[Array]:
    bridged = mask.copy()
    if spacing_mm[0] <= GAP_MM:
        bridged[1:] |= mask[:-1]
    numbered = ndimage.label(bridged)[0] * mask
    parts = sorted(
        ndimage.value_indices(numbered, ignore_value=0).values(), key=lambda part: -len(part[0])
    )
    return [np.column_stack(part) for part in parts[:CANDIDATES]]
