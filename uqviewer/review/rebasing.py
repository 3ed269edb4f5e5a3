"""Putting a new prediction underneath the edits that have been made already."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from uqviewer.imaging.masks import EMPTY, BoxedMask, union
from uqviewer.imaging.structures import FIRST_OTHER_ID
from uqviewer.review.edits import Decision, Edit, Replacement, Step
from uqviewer.review.mask_canvas import slices_of
from uqviewer.review.state import ReviewState


def rebased(
    state: ReviewState, predicted: Mapping[int, BoxedMask], protected: Collection[int]
) -> ReviewState:
    """With another start and history; `structures` is left for the caller to work out.

    A protected structure keeps its contour. The model's new voxels give way to it, and to what
    the user has given to another of the model's structures.
    """
    present = {each.id: each.mask for each in state.structures if each.is_of_model}
    kept = union(mask for id, mask in present.items() if id in protected)
    masks = {
        each.id: predicted.get(each.id, EMPTY) - kept
        for each in state.start
        if each.is_of_model and each.id not in protected
    }
    start = tuple(replace(s, mask=masks[s.id]) if s.id in masks else s for s in state.start)
    gained = {id: mask - present.get(id, EMPTY) for id, mask in masks.items()}
    shape, history = state.grid.shape, []

    def rewritten(step: Step, in_force: bool) -> Iterator[Step]:
        if isinstance(step, Replacement):
            # From here on, that structure no longer depends on the prediction.
            masks.pop(step.id, None)
            gained.pop(step.id, None)
        if not isinstance(step, Decision | Replacement) or step.id >= FIRST_OTHER_ID:
            yield step
            return
        given = EMPTY
        if isinstance(step, Replacement):
            given = step.structure.mask if step.structure else EMPTY
        elif isinstance(step.voxels, range):
            if step.id in masks:
                box = slices_of(step.voxels, shape)
                masks[step.id] -= BoxedMask.of(masks[step.id].within(box), box)
        elif step.present:
            given = BoxedMask.of_voxels(step.voxels, shape)
        elif step.takes_back and step.id in masks:
            drawn = masks[step.id].flat_voxels(shape)
            step = replace(step, voxels=np.setdiff1d(step.voxels, drawn, assume_unique=True))
        yield step
        if in_force:
            given &= present.get(step.id, EMPTY)
        for other, mask in gained.items():
            if other != step.id and (lost := given & mask):
                yield Decision(lost.flat_voxels(shape), other, present=False, inferred=True)

    for position, edit in enumerate(state.history):
        steps = (new for step in edit.steps for new in rewritten(step, position < state.done))
        history.append(Edit(edit.action, tuple(steps)))
    return replace(state, start=start, has_model=True, history=tuple(history))
