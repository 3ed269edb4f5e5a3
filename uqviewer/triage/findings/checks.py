"""Plain checks of a contour as it stands, whoever drew it."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from uqviewer.imaging.boxes import corner, whole_box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.structures import Role, Structure
from uqviewer.triage.findings.finding import CHECK_WEIGHTS, Finding, Kind, failed_check

# With more islands than this, they are reported together.
LISTED_ISLANDS = 3
# In a paired organ, a part with this share of the largest one's volume is the other side.
OTHER_SIDE_SHARE = 0.15
#: The low and the high end of each axis. Right and left are the patient's.
EDGES = (("bottom", "top"), ("anterior edge", "posterior edge"), ("right", "left"))


def missing(structure: Structure, grid: Grid) -> Finding:
    everywhere, weight = np.ones(grid.shape[1:], bool), CHECK_WEIGHTS[Kind.MISSING]
    matter, box = "there is no contour on any slice", whole_box(grid.shape)
    return Finding(Kind.MISSING, structure.id, structure.name, matter, box, everywhere, weight)


def check_volume(
    structure: Structure, grid: Grid, usual_ml: tuple[float, float]
) -> Iterator[Finding]:
    volume_ml = structure.mask.count * grid.voxel_ml
    if not usual_ml[0] <= volume_ml <= usual_ml[1]:
        usual = f"{usual_ml[0]:.0f} to {usual_ml[1]:.0f} ml"
        matter = f"{volume_ml:.1f} ml is outside the usual {usual}"
        yield failed_check(Kind.VOLUME, structure, matter, structure.mask)


def check_parts(structure: Structure, grid: Grid, paired: bool = False) -> Iterator[Finding]:
    """Skipped slices and islands."""
    mask, box = structure.mask.voxels, structure.mask.box
    filled = np.flatnonzero(mask.any(axis=(1, 2)))
    bridged = mask.copy()
    for gap in np.flatnonzero(np.diff(filled) > 1):
        below, above = filled[gap], filled[gap + 1]
        bridged[below + 1 : above] = mask[below] & mask[above]
        skipped = np.zeros_like(mask)
        skipped[below + 1 : above] = mask[below] | mask[above]
        matter = "no contour here, but there is above and below"
        yield failed_check(Kind.SKIPPED_SLICE, structure, matter, BoxedMask.of(skipped, box))
    # What only a skipped slice separates has been reported once already.
    parts, count = ndimage.label(bridged, np.ones((3, 3, 3)))
    if count == 1:
        return
    sizes = np.bincount(parts[mask], minlength=count + 1)
    largest, *islands = np.argsort(-sizes[1:], kind="stable") + 1
    if paired and sizes[islands[0]] >= OTHER_SIDE_SHARE * sizes[largest]:
        islands = islands[1:]
    for group in [[each] for each in islands] if len(islands) <= LISTED_ISLANDS else [islands]:
        volume_ml = sizes[group].sum() * grid.voxel_ml
        size = f"{volume_ml:.2f} ml" if volume_ml >= 0.01 else "under 0.01 ml"
        what = f"{len(group)} islands, {size} in all, lie" if len(group) > 1 else None
        matter = f"{what or f'an island of {size} lies'} apart from the rest"
        voxels = BoxedMask.of(np.isin(parts, group) & mask, box)
        yield failed_check(Kind.ISLAND, structure, matter, voxels)


def check_cut_off(structure: Structure, grid: Grid) -> Iterator[Finding]:
    mask, box = structure.mask.voxels, structure.mask.box
    low, high = corner(box) == 0, corner(box) + mask.shape == grid.shape
    # Organs at risk often run out of the scan, so that comes last. For a target it is grave.
    weight = None if structure.role is Role.TARGET else 0.0
    for axis, names in enumerate(EDGES):
        for end, name, touches in zip((0, -1), names, (low[axis], high[axis]), strict=True):
            if touches:
                index = end % grid.shape[axis]
                face = (*box[:axis], slice(index, index + 1), *box[axis + 1 :])
                matter = f"it reaches the {name} of the scan, so part may be cut off"
                voxels = BoxedMask.of(structure.mask.within(face), face)
                yield failed_check(Kind.CUT_OFF, structure, matter, voxels, weight)
