"""Checks of what the user has changed: the slips that a stroke leaves."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.boxes import Box, box_shape, grown, inside
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.structures import Structure
from uqviewer.triage.findings.finding import Finding, Kind, failed_check

SMALLEST_HOLE_MM2 = 1.0
# A notch or a spur counts as a step when a disc this wide fits into it.
STEP_MM = 5.0
# A spur is on none of the slices that lie this far above and below it.
NEIGHBOUR_MM = 3.0
SLIVER_WIDTH_MM, SLIVER_LENGTH_MM = 1.0, 4.0
BEYOND_BAND_MM = 5.0
VOLUME_CHANGE_SHARE = 0.2
# Joins pixels within a slice, and nothing across slices.
IN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def check_holes(
    structure: Structure, changed: BoxedMask, neighbours: BoxedMask, grid: Grid
) -> Iterator[Finding]:
    """On the changed slices. A hole that a neighbour fills, as the gland does, is none."""
    box = (changed.box[0], *structure.mask.box[1:])
    parts, _ = ndimage.label(np.pad(~structure.mask.within(box), 1, constant_values=True), IN_SLICE)
    is_enclosed = np.ones(parts.max() + 1, bool)
    is_enclosed[[0, *parts[:, 0, 0]]] = False
    parts = parts[1:-1, 1:-1, 1:-1]
    holes = is_enclosed[parts]
    if not holes.any():
        return
    sizes = np.bincount(parts[holes])
    taken = np.bincount(parts[holes & neighbours.within(box)], minlength=len(sizes))
    pixel_mm2 = grid.spacing_mm[1] * grid.spacing_mm[2]
    reported = np.flatnonzero((sizes * pixel_mm2 >= SMALLEST_HOLE_MM2) & (2 * taken < sizes))
    for voxels in _by_run_of_slices(np.isin(parts, reported), box):
        yield failed_check(Kind.HOLE, structure, "the contour has a hole", voxels)


def check_slivers(structure: Structure, changed: BoxedMask, grid: Grid) -> Iterator[Finding]:
    """Hairs and slits, as a stroke leaves them that stays within one sagittal or coronal plane."""
    widths = np.maximum(np.rint(SLIVER_WIDTH_MM / np.array(grid.spacing_mm[1:])), 2).astype(int)
    box = grown(changed.box, (0, *widths), grid.shape)
    mask, edited = structure.mask.within(box), changed.within(box)
    for side, what in ((mask, "hair"), (~mask, "slit")):
        thin = edited & side & ~ndimage.grey_opening(side, (1, *widths))
        parts, _ = ndimage.label(thin, IN_SLICE)
        long = [
            number
            for number, (_, *sides) in enumerate(ndimage.find_objects(parts), start=1)
            if np.multiply(box_shape(tuple(sides)), grid.spacing_mm[1:]).max() >= SLIVER_LENGTH_MM
        ]
        for part in _by_run_of_slices(np.isin(parts, long), box):
            yield failed_check(Kind.SLIVER, structure, f"the contour has a thin {what}", part)


def check_steps(structure: Structure, changed: BoxedMask, grid: Grid) -> Iterator[Finding]:
    """Changed places where one slice's contour lies well inside, or outside, its neighbours'."""
    apart = max(round(NEIGHBOUR_MM / grid.spacing_mm[0]), 1)
    own = structure.mask.box[0]
    box = (slice(own.start - apart, own.stop + apart), *changed.box[1:])
    mask, edited = structure.mask.within(box), changed.within(box)
    filled = np.isin(np.arange(box[0].start, box[0].stop), structure.mask.indices_along(0))
    below, above = np.logical_or.accumulate(mask), np.logical_or.accumulate(mask[::-1])[::-1]
    notches = edited & ~mask & below & above & filled[:, None, None]
    spurs = edited & mask & ~np.roll(mask, apart, axis=0) & ~np.roll(mask, -apart, axis=0)
    spurs[~(np.roll(filled, apart) & np.roll(filled, -apart))] = False
    for voxels, side in ((notches, "inside"), (spurs, "outside")):
        for plane in voxels:
            if plane.any():
                depth_mm = ndimage.distance_transform_edt(np.pad(plane, 1), grid.spacing_mm[1:])
                plane &= 2 * depth_mm.max() >= STEP_MM + min(grid.spacing_mm[1:])
        for part in _by_run_of_slices(voxels, box):
            matter = f"the contour lies well {side} those above and below"
            yield failed_check(Kind.STEP, structure, matter, part)


def check_against_band(
    structure: Structure, changed: BoxedMask, inner: BoxedMask, outer: BoxedMask, grid: Grid
) -> Iterator[Finding]:
    """Changed places far outside the band in which the model expects the edge."""
    for strayed, allowed, side in (
        ((changed & structure.mask) - outer, outer.within, "outside"),
        ((changed & inner) - structure.mask, lambda box: ~inner.within(box), "inside"),
    ):
        if not strayed:
            continue
        box = grown(strayed.box, BEYOND_BAND_MM / np.array(grid.spacing_mm), grid.shape)
        far, band = strayed.within(box), allowed(box)
        if band.any():
            far &= ndimage.distance_transform_edt(~band, grid.spacing_mm) > BEYOND_BAND_MM
        for part in _by_run_of_slices(far, box):
            matter = f"the contour lies over {BEYOND_BAND_MM:g} mm {side} the model's band"
            yield failed_check(Kind.BEYOND_BAND, structure, matter, part)


def check_volume_change(structure: Structure, before: BoxedMask, grid: Grid) -> Iterator[Finding]:
    if before and abs(structure.mask.count / before.count - 1) > VOLUME_CHANGE_SHARE:
        then_ml, now_ml = (mask.count * grid.voxel_ml for mask in (before, structure.mask))
        matter = f"the edits took its volume from {then_ml:.1f} to {now_ml:.1f} ml"
        yield failed_check(Kind.VOLUME_CHANGE, structure, matter, structure.mask)


def _by_run_of_slices(voxels: Mask, box: Box) -> Iterator[BoxedMask]:
    runs, _ = ndimage.label(voxels.any(axis=(1, 2)))
    for (slices,) in ndimage.find_objects(runs):
        yield BoxedMask.of(voxels[slices], (*inside(box[:1], (slices,)), *box[1:]))
