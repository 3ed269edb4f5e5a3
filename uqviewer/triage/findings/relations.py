"""Checks of one structure against another."""

from collections.abc import Iterator

from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.structures import Structure
from uqviewer.triage.findings.finding import Finding, Kind, failed_check

SMALLEST_ML = 0.05
# A PTV that holds less of a target than this was made for another, such as a boost.
MEANT_TO_COVER_SHARE = 0.7


def is_made_for(ptv: BoxedMask, target: BoxedMask) -> bool:
    return bool(target) and (target & ptv).count >= MEANT_TO_COVER_SHARE * target.count


def check_coverage(ptv: Structure, target: Structure, grid: Grid) -> Iterator[Finding]:
    """A PTV that follows no recipe stays where it is when its target is corrected."""
    outside = target.mask - ptv.mask
    volume_ml = outside.count * grid.voxel_ml
    if volume_ml >= SMALLEST_ML:
        matter = f"{volume_ml:.2f} ml of {target.name} lies outside it"
        yield failed_check(Kind.UNCOVERED, ptv, matter, outside)


def check_overlap(
    structure: Structure, added: BoxedMask, other: Structure, grid: Grid
) -> Iterator[Finding]:
    """Whether the voxels that edits have `added` to a structure lie in another."""
    shared = added & other.mask
    if (volume_ml := shared.count * grid.voxel_ml) >= SMALLEST_ML:
        matter = f"{volume_ml:.2f} ml was drawn into {other.name}, and is now in both"
        yield failed_check(Kind.OVERLAP, structure, matter, shared)
