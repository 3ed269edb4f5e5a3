"""Plain checks of a contour as it stands, whoever drew it."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Labels, Mask
from uqviewer.imaging.boxes import Box, bounding_box, corner, inside, is_empty
from uqviewer.imaging.grid import Grid
from uqviewer.triage.findings.finding import TARGET_LABEL, Finding, Kind, place_of
from uqviewer.triage.profile import StructureLimits

# With more islands than this, they are reported together.
LISTED_ISLANDS = 3
BORDERS = (("bottom", "top"), ("front", "back"), ("right", "left"))
# Above any doubt's weight, so that checks lead the queue.
FAULT_WEIGHTS = {Kind.MISSING: 5e6, Kind.VOLUME: 4e6, Kind.SKIPPED_SLICE: 3e6, Kind.ISLAND: 2e6}
TARGET_CUT_OFF_WEIGHT = 1e6


def check_structure(
    labels: Labels, grid: Grid, label: int, name: str, limits: StructureLimits, within: Box
) -> list[Finding]:
    """`within` is any box that holds the whole structure."""
    box = inside(within, bounding_box(labels[within] == label))
    if is_empty(box):
        whole = tuple(slice(0, size) for size in grid.shape)
        everywhere, weight = np.ones(grid.shape[1:], bool), FAULT_WEIGHTS[Kind.MISSING]
        matter = "there is no contour on any slice"
        return [Finding(Kind.MISSING, label, name, matter, whole, everywhere, weight)]
    mask = labels[box] == label
    faults = [
        *_volume(mask, grid, limits),
        *_parts(mask, grid),
        *_cut_off(mask, box, grid),
    ]
    found = []
    for kind, matter, part, voxels in faults:
        where = inside(box, part)
        place = name if kind is Kind.VOLUME else place_of(name, where)
        # Organs at risk often run out of the scan, so that comes last. For the target it is grave.
        weight = FAULT_WEIGHTS.get(kind, TARGET_CUT_OFF_WEIGHT * (label == TARGET_LABEL))
        region = np.asarray(voxels.any(axis=0))
        found.append(Finding(kind, label, place, matter, where, region, weight, voxels))
    return found


Fault = tuple[Kind, str, Box, Mask]


def _fault(kind: Kind, matter: str, voxels: Mask) -> Fault:
    box = bounding_box(voxels)
    return kind, matter, box, voxels[box].copy()


def _volume(mask: Mask, grid: Grid, limits: StructureLimits) -> Iterator[Fault]:
    volume_ml = np.count_nonzero(mask) * grid.voxel_ml
    if not limits.min_volume_ml <= volume_ml <= limits.max_volume_ml:
        usual = f"{limits.min_volume_ml:.0f} to {limits.max_volume_ml:.0f} ml"
        yield _fault(Kind.VOLUME, f"{volume_ml:.1f} ml is outside the usual {usual}", mask)


def _parts(mask: Mask, grid: Grid) -> Iterator[Fault]:
    filled = np.flatnonzero(mask.any(axis=(1, 2)))
    bridged = mask.copy()
    for gap in np.flatnonzero(np.diff(filled) > 1):
        below, above = filled[gap], filled[gap + 1]
        bridged[below + 1 : above] = mask[below] & mask[above]
        skipped = np.zeros_like(mask)
        skipped[below + 1 : above] = mask[below] | mask[above]
        matter = "no contour here, but there is above and below"
        yield _fault(Kind.SKIPPED_SLICE, matter, skipped)
    # What only a skipped slice separates has been reported once already.
    parts, count = ndimage.label(bridged, np.ones((3, 3, 3)))
    if count == 1:
        return
    sizes = np.bincount(parts[mask], minlength=count + 1)
    _, *islands = np.argsort(-sizes[1:], kind="stable") + 1
    for group in [[each] for each in islands] if len(islands) <= LISTED_ISLANDS else [islands]:
        volume_ml = sizes[group].sum() * grid.voxel_ml
        size = f"{volume_ml:.2f} ml" if volume_ml >= 0.01 else "under 0.01 ml"
        what = f"{len(group)} islands, {size} in all, lie" if len(group) > 1 else None
        matter = f"{what or f'an island of {size} lies'} apart from the rest"
        yield _fault(Kind.ISLAND, matter, np.isin(parts, group) & mask)


def _cut_off(mask: Mask, box: Box, grid: Grid) -> Iterator[Fault]:
    low, high = corner(box) == 0, corner(box) + mask.shape == grid.shape
    for axis, names in enumerate(BORDERS):
        for end, name, touches in zip((0, -1), names, (low[axis], high[axis]), strict=True):
            if touches:
                face, at = np.zeros_like(mask), (slice(None),) * axis + (end,)
                face[at] = mask[at]
                matter = f"it reaches the {name} of the scan, so part may be cut off"
                yield _fault(Kind.CUT_OFF, matter, face)
