"""From a contour and the user's marks to the refined contour, all on the scan's grid."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Floats, Mask
from uqviewer.imaging.boxes import Box, box_grid, box_round, corner, grown, shared_box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.refinement.interpolation import Correction
from uqviewer.refinement.marks import Marks

#: How far beyond the contour and the marks a refined contour can lie.
MARGIN_MM = 10.0
PIXEL_MM = 1.5
# Slices within this range are used as they are. Others are resampled to SLICE_MM.
SLICE_RANGE_MM, SLICE_MM = (2.0, 4.5), 3.0
# New marks change nothing further off than this, plus a share of their own length.
REACH_MM, REACH_SHARE, MOST_REACH_MM = 16.0, 0.4, 45.0
# The change fades over this last share of that distance.
FADING_SHARE = 0.35
# A smaller move leaves the contour exactly as it was.
SMALLEST_MOVE_MM = 0.25
NEIGHBOURS = np.ones((3, 3, 3))

#: Gives a better move than `Correction.move_mm`. It is told the correction's grid.
Refiner = Callable[[Correction, Grid], Floats]


def coarse_grid(grid: Grid) -> Grid:
    """The same field, at the scale at which corrections are worked out."""
    slice_mm = grid.spacing_mm[0]
    is_usable = SLICE_RANGE_MM[0] <= slice_mm <= SLICE_RANGE_MM[1]
    spacing_mm = (slice_mm if is_usable else SLICE_MM, PIXEL_MM, PIXEL_MM)
    shape = np.ceil(np.multiply(grid.shape, grid.spacing_mm) / spacing_mm - 1e-6).astype(int)
    return regrid(grid, shape.tolist(), spacing_mm)


def refined_mask(
    mask: BoxedMask,
    grid: Grid,
    marks: Marks,
    drawn: Marks | None = None,
    refiner: Refiner | None = None,
) -> BoxedMask:
    """`drawn` are the newest of the marks. The contour changes only near them."""
    drawn, spacing_mm = drawn or marks, np.array(grid.spacing_mm)
    seeds = _places_that_matter(mask, drawn)
    if not (mask and len(seeds)):
        return marks.kept_in(mask)
    reach_mm = min(
        REACH_MM + REACH_SHARE * (np.ptp(seeds, axis=0) * spacing_mm).max(), MOST_REACH_MM
    )
    box = shared_box(
        grown(marks.box_with(mask, grid.shape), MARGIN_MM / spacing_mm, grid.shape),
        grown(box_round(seeds, grid.shape), (reach_mm + MARGIN_MM / 2) / spacing_mm, grid.shape),
    )
    fine = box_grid(grid, box)
    coarse, before = coarse_grid(fine), mask.within(box)

    def on_coarse(points: Array) -> Array:
        return coarse.to_indices(grid.to_patient_mm(points))

    points = marks.edge_points()
    points = points[
        ((points >= corner(box) - 1) & (points <= corner(box) + fine.shape)).all(axis=1)
    ]
    inside, outside = (
        _scattered(on_coarse(np.argwhere(side.within(box)) + corner(box)), coarse)
        for side in (marks.inside, marks.outside)
    )
    shares = Resampler(fine, coarse).volume(before)
    correction = Correction(
        coarse.spacing_mm, shares, on_coarse(points), outside.astype(np.int8) - inside
    )
    move_mm = correction.pinned(refiner(correction, coarse) if refiner else correction.move_mm)
    away_mm = ndimage.distance_transform_edt(
        ~_scattered(on_coarse(seeds), coarse), coarse.spacing_mm
    )
    move_mm = move_mm * ((1 - away_mm / reach_mm) / FADING_SHARE).clip(0, 1).astype(np.float32)

    to_fine = Resampler(coarse, fine).volume
    is_inside, move_mm = to_fine(correction.distance_mm + move_mm) < 0, to_fine(move_mm)
    # Positive moves are inward.
    moved = (np.abs(move_mm) > SMALLEST_MOVE_MM) & (is_inside == (move_mm < 0))
    after = marks.kept_in(_with_box_replaced(mask, box, np.where(moved, is_inside, before)))
    return _without_strays(after, mask, marks)


def _places_that_matter(mask: BoxedMask, marks: Marks) -> Array:
    """(point, axis): where the marks show the true edge, or contradict the contour."""
    wrong = (marks.inside - mask) | (marks.outside & mask)
    return np.concatenate([marks.edge_points(), np.argwhere(wrong.voxels) + corner(wrong.box)])


def _scattered(points: Array, grid: Grid) -> Mask:
    """The voxels nearest to these indices."""
    found = np.zeros(grid.shape, bool)
    found[tuple(np.rint(points).astype(int).clip(0, np.subtract(grid.shape, 1)).T)] = True
    return found


def _with_box_replaced(mask: BoxedMask, box: Box, voxels: Mask) -> BoxedMask:
    return mask ^ BoxedMask.of(voxels != mask.within(box), box)


def _without_strays(after: BoxedMask, before: BoxedMask, marks: Marks) -> BoxedMask:
    """Each part of the old contour keeps its largest successor. So does what the user drew."""
    parts, count = ndimage.label(after.voxels, NEIGHBOURS)
    if count < 2:
        return after
    old_parts, old_count = ndimage.label(before.within(after.box), NEIGHBOURS)
    both = (old_parts > 0) & after.voxels
    pairs = old_parts[both] * (count + 1) + parts[both]
    shared = np.bincount(pairs, minlength=(old_count + 1) * (count + 1)).reshape(-1, count + 1)
    kept = [*shared.argmax(axis=1), *np.unique(parts[marks.inside.within(after.box)])]
    return BoxedMask.of(after.voxels & np.isin(parts, kept), after.box)
