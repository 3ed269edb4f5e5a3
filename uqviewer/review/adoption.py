"""Taking contours from elsewhere as the start of a review."""

from collections.abc import Collection

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.boxes import bounding_box, flat_voxels
from uqviewer.review.canvas import labels_in
from uqviewer.review.edits import Action
from uqviewer.review.review import Review


def adopt(review: Review, labels: Labels, only: Collection[int] | None = None) -> None:
    """Replace each structure that `labels` holds, in one undo step. Locked ones stay."""
    shape = review.grid.shape
    if labels.shape != shape:
        raise UQViewerError(
            f"The contours have shape {labels.shape} and the scan {shape}; "
            "resample them onto the scan's grid."
        )
    box = bounding_box(labels)
    present = labels_in(labels[box])
    chosen = sorted((present if only is None else present & set(only)) - review.locked)
    if not chosen:
        raise UQViewerError(
            "These contours hold nothing to adopt for an unlocked structure; "
            "unlock it, or choose other contours."
        )
    review.begin_edit(Action.ADOPT)
    for label in chosen:
        review.clear(range(shape[0]), label)
    for label in chosen:
        review.paint(flat_voxels(labels[box] == label, box, shape), label)
    # Even if no voxel differs, a later prediction must leave them as they are.
    review.finish_edit(even_if_idle=True)
