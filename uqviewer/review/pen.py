"""What a pen's line means: a stretch of the outline redrawn, or a whole new outline."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import box_round, corner, grown, is_empty, joined
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.planes import Plane, Point
from uqviewer.imaging.polygons import filled, outlines
from uqviewer.refinement.marks import Marks
from uqviewer.review.review import Review

# A line is a closed outline if its ends are nearer to each other than this share of its length.
CLOSING_SHARE = 0.15
# The ends of an open line are joined to the outline from up to this far.
JOINING_MM = 10.0
# The line fixes the voxels this near to it, on both of its sides.
FIXED_MM = 2.0
# A shorter line is a click on the true edge.
CLICK_MM = 1.5


def pen_marks(review: Review, plane: Plane, points: Sequence[Point], id: int) -> Marks:
    """For `Refinement`. A closed line replaces the parts of the contour that it touches."""
    grid, path = review.grid, np.array(points, float)
    spacing_mm, shape = np.array(plane.spacing_mm(grid)), plane.pair(grid.shape)
    if is_empty(drawn := box_round(path, shape)):
        return Marks()
    length_mm = np.linalg.norm(np.diff(path, axis=0) * spacing_mm, axis=1).sum()
    if length_mm < CLICK_MM:
        return Marks(edge=(plane.position(points[0]),))
    in_plane = grown(joined(drawn, plane.pair(review.mask(id).box)), JOINING_MM / spacing_mm, shape)
    box, path = plane.box(in_plane), path - corner(in_plane)
    old = plane.flat(review.mask(id).within(box))
    if (
        np.linalg.norm((path[-1] - path[0]) * spacing_mm) < CLOSING_SHARE * length_mm
        or not old.any()
    ):
        new = filled([path], old.shape, non_zero=True)
        parts, _ = ndimage.label(old)
        fixed = (~old | np.isin(parts, parts[new])) & new.any()
    else:
        new = _with_stretch_redrawn(old, path, spacing_mm)
        fixed = (new != old) | _near(path, old.shape, spacing_mm)
    inside, outside = (BoxedMask.of(plane.thick(fixed & side), box) for side in (new, ~new))
    return Marks(inside, outside)


def _with_stretch_redrawn(mask: Mask, path: Array, spacing_mm: Array) -> Mask:
    """Of the two stretches between the line's ends, the one whose loss changes less is replaced."""
    rings = [outline[:-1] for outline in outlines(mask)]
    gaps_mm = [
        np.linalg.norm((ring[:, None] - path[[0, -1]]) * spacing_mm, axis=2) for ring in rings
    ]
    nearest = int(np.argmin([gap.min(axis=0).max() for gap in gaps_mm]))
    if gaps_mm[nearest].min(axis=0).max() > JOINING_MM:
        raise UQViewerError("Start and end the line on the contour, or close it to draw a new one.")
    start, end = gaps_mm[nearest].argmin(axis=0)
    ring = np.roll(rings[nearest], -end, axis=0)
    start = (start - end) % len(ring)
    ways_back = ring[: start + 1], np.concatenate([ring[:1], ring[: start - 1 : -1]])
    before = filled([ring], mask.shape)
    shapes = (
        filled([np.concatenate([path, back])], mask.shape, non_zero=True) for back in ways_back
    )
    after = max(shapes, key=lambda shape: volume_dice(shape, before))
    is_hole = not mask[before & ~ndimage.binary_erosion(before)].any()
    return np.where(after != before, after != is_hole, mask)


def _near(path: Array, shape: tuple[int, ...], spacing_mm: Array) -> Mask:
    """Pixels beside the line. On thick slices that is at least one on each side."""
    along = np.append(0, np.abs(np.diff(path, axis=0)).max(axis=1).cumsum())
    samples = [np.interp(np.arange(0, along[-1], 0.5), along, axis) for axis in path.T]
    trail = np.zeros(shape, bool)
    trail[
        tuple(np.rint(s).astype(int).clip(0, n - 1) for s, n in zip(samples, shape, strict=True))
    ] = True
    return np.asarray(
        ndimage.distance_transform_edt(~trail, np.minimum(spacing_mm, FIXED_MM)) <= FIXED_MM
    )
