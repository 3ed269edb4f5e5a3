"""Correcting a result's contour from a few marks, without a window."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.networks.folder import Model
from uqviewer.refinement.marks import Marks
from uqviewer.refinement.refine import refined_mask
from uqviewer.review.refining import Refinement
from uqviewer.workflows.result import Result

if TYPE_CHECKING:
    from uqviewer.inference.refiner import NetworkRefiner


def refine(
    result: Result,
    name: str,
    inside: Mask | None = None,
    outside: Mask | None = None,
    edge: ArrayLike | None = None,
) -> Mask:
    """The structure's mask, corrected in 3D to agree with the marks. The result does not change.

    `inside` and `outside` are boolean volumes of the voxels that are fixed, and `edge` lists
    (slice, row, column) points on the true edge.
    """
    review, shape = result.review(), result.scan.grid.shape
    known = [each.name for each in review.structures.values()]
    structure = review.named(result.site.structure_named(name, known) or name)
    marks = Marks(
        _fixed(inside, "inside", shape), _fixed(outside, "outside", shape), _points(edge, shape)
    )
    if marks.inside & marks.outside:
        raise UQViewerError("Some voxels are fixed both inside and outside; leave them out of one.")
    if task := Refinement(review, structure.id, marks).task(result.prediction):
        return _refiner(result.model).refine(result.scan, task).whole(shape)
    return refined_mask(structure.mask, review.grid, marks).whole(shape)


@lru_cache(maxsize=2)
def _refiner(model: Model | None) -> "NetworkRefiner":
    from uqviewer.inference.refiner import NetworkRefiner

    return NetworkRefiner.of(model)


def _fixed(volume: Mask | None, which: str, shape: tuple[int, ...]) -> BoxedMask:
    if volume is None:
        return EMPTY
    if np.shape(volume) != shape:
        raise UQViewerError(
            f"`{which}` has shape {np.shape(volume)} and the scan {shape}; give a volume like "
            "`result.scan.voxels`."
        )
    return BoxedMask.of(np.asarray(volume, bool))


def _points(edge: ArrayLike | None, shape: tuple[int, ...]) -> tuple[tuple[float, ...], ...]:
    wrong = UQViewerError(
        f"`edge` must list (slice, row, column) points within the scan's shape, {shape}."
    )
    try:
        points = np.asarray([] if edge is None else edge, float)
    except (TypeError, ValueError) as error:
        raise wrong from error
    if not points.size:
        return ()
    if points.ndim != 2 or points.shape[1] != 3:
        raise wrong
    if not ((points >= -0.5) & (points <= np.subtract(shape, 0.5))).all():
        raise wrong
    return tuple(map(tuple, points.tolist()))
