"""What the edits in force say about one structure."""

from collections.abc import Sequence

import numpy as np

from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.boxes import Box, box_shape, is_empty, shared_box
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.review.draft import AppliedEdit
from uqviewer.review.edits import Action, Replacement


def given_mask(done: Sequence[AppliedEdit], id: int) -> BoxedMask | None:
    """The mask with which it was last added, imported or carried, if it ever was."""
    for applied in reversed(done):
        if applied.edit.action is not Action.MOVE and (step := _replacement(applied, id)):
            return step.structure.mask if step.structure else EMPTY
    return None


def decided_voxels(done: Sequence[AppliedEdit], id: int, box: Box, aimed_only: bool) -> Mask:
    found = np.zeros(box_shape(box), bool)
    for applied in reversed(done):
        if applied.edit.action.is_aimed or not aimed_only:
            for decision, mask in applied.decided:
                counts = decision.id == id and not (aimed_only and decision.inferred)
                if counts and not is_empty(shared_box(box, mask.box)):
                    found |= mask.within(box)
        # Drawing from before the whole structure was replaced is no part of it any more.
        if _replacement(applied, id):
            break
    return found


def _replacement(applied: AppliedEdit, id: int) -> Replacement | None:
    steps = (step for step in applied.edit.steps if isinstance(step, Replacement))
    return next((step for step in steps if step.id == id), None)
