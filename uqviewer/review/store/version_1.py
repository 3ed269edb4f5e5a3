"""Reading a review as version 1 of the store wrote it, and saying the same in today's terms.

Version 1 held one label map. Painting took a voxel from any other structure, and erasing could
uncover the prediction. Today each structure is replayed alone, so those effects become decisions.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal

import numpy as np

from uqviewer.documents import Document
from uqviewer.imaging.arrays import Array, Labels
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import EMPTY, BoxedMask, masks_of
from uqviewer.imaging.structures import Source, Structure
from uqviewer.review.approval import Approval
from uqviewer.review.edits import Action, Decision, Edit, Replacement, Step
from uqviewer.review.finding_queue import acceptance_key
from uqviewer.review.state import ReviewState

ERASED, PAINTED, CLEARED, TAKEN_BACK = range(4)
NUMBER = np.dtype("<i4")


class State(Document):
    """All of a review that is neither a volume nor an edit."""

    format_version: Literal[1]
    grid: Grid
    structures: tuple[str, ...]
    started: datetime
    seconds: float
    has_base: bool
    edits: int
    #: How many of the edits are in force. The rest can be redone.
    done: int
    approvals: dict[int, Approval]
    locked: tuple[int, ...]
    accepted: tuple[str, ...]
    default_profile: str
    profile: str


def labels_from_bytes(stored: bytes, grid: Grid) -> Labels:
    """The starts and stops of the box round the structures, then its content."""
    content = zlib.decompress(stored)
    sides = np.frombuffer(content, NUMBER, 6).reshape(3, 2)
    labels = np.zeros(grid.shape, np.uint8)
    part = labels[tuple(slice(*side) for side in sides.tolist())]
    part[:] = np.frombuffer(content, np.uint8, offset=sides.nbytes).reshape(part.shape)
    return labels


def converted(
    state: State, base: Labels, edits: Sequence[tuple[str, bytes]], blank: Sequence[Structure]
) -> ReviewState:
    """`blank` holds the model's structures, still empty.

    The result's `structures` come from version 1's rules alone, so that a replay can check them.
    """
    start = structures = _filled(blank, base)
    label_map, history = _LabelMap(base), []
    present = list(blank)
    for position, (action, stored) in enumerate(edits, start=1):
        decisions = list(_decisions(stored))
        steps: list[Step] = [step for each in decisions for step in label_map.carry_out(each)]
        if action == Action.ADOPT:
            adopted = {each.id for each in decisions if isinstance(each.voxels, range)}
            present = [
                replace(s, source=Source.IMPORTED) if s.id in adopted else s for s in present
            ]
            steps = [
                step for step in steps if isinstance(step, Decision) and step.id not in adopted
            ]
            whole = _filled(present, label_map.labels)
            steps += [Replacement(each.id, each) for each in whole if each.id in adopted]
        history.append(Edit(Action(action), tuple(steps)))
        if position == state.done:
            structures = _filled(present, label_map.labels)
    masks = {each.id: each.mask for each in structures}
    return ReviewState(
        state.grid,
        start,
        state.has_base,
        tuple(history),
        state.done,
        structures,
        locked=frozenset(state.locked),
        approvals={
            id: replace(each, mask_sha256=masks[id].sha256) for id, each in state.approvals.items()
        },
        accepted_at_start=frozenset(_acceptance(key, masks) for key in state.accepted),
    )


class _LabelMap:
    def __init__(self, base: Labels) -> None:
        self.labels = base.copy()
        self._flat = self.labels.reshape(-1)
        #: What is left of the prediction, which erasing uncovers.
        self._underneath = base.flatten()

    def carry_out(self, decision: Decision) -> list[Decision]:
        """Returns the decisions that have the same effect on separate masks."""
        label, flat = decision.id, self._flat
        if decision.present:
            voxels = np.asarray(decision.voxels)
            evicted = _by_owner(voxels, flat[voxels], label, present=False)
            flat[voxels] = label
            return [*evicted, decision]
        if not decision.takes_back:
            self._underneath[_holding(self._underneath, decision)] = 0
        voxels = _holding(flat, decision)
        flat[voxels] = self._underneath[voxels]
        uncovered = _by_owner(voxels, flat[voxels], label, present=True)
        if decision.takes_back:
            named = np.asarray(decision.voxels)
            decision = replace(decision, voxels=named[flat[named] != label])
        return [decision, *uncovered] if len(decision.voxels) else uncovered


def _by_owner(voxels: Array, owners: Labels, but: int, present: bool) -> list[Decision]:
    others = sorted(set(np.unique(owners).tolist()) - {0, but})
    return [Decision(voxels[owners == each], each, present, inferred=True) for each in others]


def _holding(flat: Labels, decision: Decision) -> Array:
    """Those of the decision's voxels that have its label."""
    voxels = decision.voxels
    if isinstance(voxels, range):
        return np.flatnonzero(flat[voxels.start : voxels.stop] == decision.id) + voxels.start
    return np.asarray(voxels[flat[voxels] == decision.id])


def _decisions(stored: bytes) -> Iterator[Decision]:
    """For each: its label, kind and length, then the steps from one index to the next."""
    numbers = np.frombuffer(zlib.decompress(stored), NUMBER)
    while len(numbers):
        label, kind, length = numbers[:3].tolist()
        voxels, numbers = numbers[3 : 3 + length].cumsum(dtype=np.int64), numbers[3 + length :]
        where = range(*voxels.tolist()) if kind == CLEARED else voxels
        yield Decision(where, label, kind == PAINTED, kind == TAKEN_BACK)


def _filled(structures: Sequence[Structure], labels: Labels) -> tuple[Structure, ...]:
    masks = masks_of(labels)
    return tuple(replace(each, mask=masks.get(each.id, EMPTY)) for each in structures)


def _acceptance(finding_key: str, masks: dict[int, BoxedMask]) -> str:
    """The key is "kind/label/box/size". Today's also names the contour that was accepted."""
    _, label, sides, _ = finding_key.split("/")
    box = tuple(slice(*map(int, side.split("-"))) for side in sides.split(","))
    return acceptance_key(finding_key, masks[int(label)], box)
