"""Moving and turning a whole structure."""

import math
from dataclasses import replace

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import box_grid, carried_box, corner, is_empty
from uqviewer.imaging.masks import BoxedMask, union
from uqviewer.imaging.planes import Plane, Point
from uqviewer.review.edits import Action, Replacement
from uqviewer.review.review import Review


def structure_centre(review: Review, plane: Plane, id: int) -> Point:
    """The point of the plane that `move_structure` turns about."""
    box = review.mask(id).box
    first, second = ((side.start + side.stop - 1) / 2 for side in plane.pair(box))
    return first, second


def move_structure(review: Review, plane: Plane, id: int, shift: Point, degrees: float = 0) -> bool:
    """Turn it from the plane's first axis towards its second, and then shift it by pixels.

    Without a turn the shift is rounded to whole voxels, so the shape stays exactly as it is.
    """
    # SimpleITK is slow to import, and few reviews move a structure.
    from uqviewer.imaging.reslicing import reslice

    review.begin_edit(Action.MOVE)
    review.require_drawable(id)
    grid, structure = review.grid, review.structures[id]
    moves = _index_matrix(
        review, plane, id, np.array(shift) if degrees else np.rint(shift), degrees
    )
    if not structure.mask or np.allclose(moves, np.eye(4)):
        return False
    box = carried_box(structure.mask.box, moves, grid.shape)
    if is_empty(box):
        raise UQViewerError(f"That would take {structure.name} out of the scan; move it less far.")
    padded = np.pad(structure.mask.voxels, 1)
    source = grid.part(corner(structure.mask.box) - 1, padded.shape)
    to_source = grid.affine @ np.linalg.inv(grid.affine @ moves)
    mask = BoxedMask.of(reslice(padded, source, box_grid(grid, box), to_source) >= 0.5, box)
    blocking = {
        n: review.mask(n) - structure.mask for n in review.rivals(id) if n in review.protected
    }
    review.blocked_by = {n for n, other in blocking.items() if other & mask}
    mask -= union(blocking.values())
    if review.rivals(id):
        review.make_room((mask - structure.mask).flat_voxels(grid.shape), id)
    review.apply(Replacement(id, replace(structure, mask=mask)))
    return review.finish_edit()


def _index_matrix(review: Review, plane: Plane, id: int, shift: Array, degrees: float) -> Array:
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    spacing_mm = np.array(plane.spacing_mm(review.grid))
    turn = np.array([[cosine, -sine], [sine, cosine]]) * spacing_mm / spacing_mm[:, None]
    centre, axes = np.array(structure_centre(review, plane, id)), list(plane.pair(range(3)))
    matrix = np.eye(4)
    matrix[np.ix_(axes, axes)], matrix[axes, 3] = turn, centre + shift - turn @ centre
    return matrix
