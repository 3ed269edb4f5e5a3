"""The masks under correction, and the one path by which every tool changes them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Labels, Mask
from uqviewer.imaging.boxes import Box
from uqviewer.imaging.grid import Grid
from uqviewer.review.canvas import NOWHERE, Canvas, holding, labels_in
from uqviewer.review.edits import Action, Decision, Edit, distinct, merged

Origin = Literal["model", "edited", "manual"]


def now() -> datetime:
    """Local time, with its offset from UTC."""
    return datetime.now(UTC).astimezone().replace(microsecond=0)


@dataclass(frozen=True)
class Approval:
    reviewer: str = field(repr=False)
    time: datetime
    #: Why it was approved in spite of the concerns. Empty if none was needed.
    reason: str = field(default="", repr=False)
    #: What stood against it at the time, as sentences.
    concerns: tuple[str, ...] = ()


class Review:
    """A label map on the scan's grid, with unlimited undo. It never writes to a Prediction.

    Voxels are flat indices. Calls to `paint`, `erase` and `clear` join one edit until
    `finish_edit`. An edit that changes nothing is dropped.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        #: The model's labels, which lie underneath the edits.
        self.base: Labels | None = None
        #: Structures that no tool may change.
        self.locked: set[int] = set()
        #: Per label, a number that rises whenever the structure has changed.
        self.versions: Counter[int] = Counter()
        self._canvas = Canvas(grid)
        self._done: list[Edit] = []
        self._undone: list[Edit] = []
        self._open: Edit | None = None
        self._exported: Edit | None = None
        self._approvals: dict[int, Approval] = {}

    @property
    def labels(self) -> Labels:
        """A live, read-only view."""
        view = self._canvas.flat.reshape(self.grid.shape)
        view.flags.writeable = False
        return view

    @property
    def done(self) -> Sequence[Edit]:
        return self._done

    @property
    def history(self) -> list[Edit]:
        """The finished edits in the order made: `done`, and then those that were undone."""
        return self._done + self._undone[::-1]

    @property
    def is_editing(self) -> bool:
        """Whether an unfinished edit has changed something."""
        return bool(self._canvas.unsettled_labels)

    @property
    def can_undo(self) -> bool:
        return bool(self._done) or self.is_editing

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def has_unexported_edits(self) -> bool:
        return self.is_editing or self._revision() is not self._exported

    @property
    def approvals(self) -> Mapping[int, Approval]:
        """By label. Any change to a structure voids its approval, and undo does not revive it."""
        changing = self._canvas.unsettled_labels
        return {label: each for label, each in self._approvals.items() if label not in changing}

    def volume_ml(self, label: int) -> float:
        return int(self._canvas.counts[label]) * self.grid.voxel_ml

    def box(self, label: int) -> Box:
        """A box that holds the structure, both as it is and as the model drew it."""
        return self._canvas.boxes.get(label, NOWHERE)

    def origin(self, label: int) -> Origin:
        """The model's contour is "edited" once corrected. A drawn or imported one is "manual"."""
        if self.base is None:
            return "manual"
        adopted = (edit.decisions for edit in self._done if edit.action is Action.ADOPT)
        if any(isinstance(d.voxels, range) and d.label == label for each in adopted for d in each):
            return "manual"
        drawn, final = (labels[self.box(label)] == label for labels in (self.base, self.labels))
        if np.array_equal(drawn, final):
            return "model"
        return "edited" if drawn.any() else "manual"

    def edited_slices(self, label: int, aimed_only: bool = False) -> set[int]:
        edits = (edit for edit in self._edits(aimed_only) if label in edit.changed_labels)
        return {index for edit in edits for index in edit.changed_slices}

    def decided(self, index: int, label: int, aimed_only: bool = False) -> Mask | None:
        """The pixels of a slice where an edit has settled the structure; None if there are none."""
        size = self.grid.shape[1] * self.grid.shape[2]
        start, plane = index * size, None
        for edit in self._edits(aimed_only):
            for decision in edit.decisions if index in edit.reach else ():
                if decision.label != label:
                    continue
                voxels = decision.voxels
                plane = np.zeros(size, bool) if plane is None else plane
                if isinstance(voxels, range):
                    plane |= start in voxels
                else:
                    first, last = np.searchsorted(voxels, (start, start + size))
                    plane[voxels[first:last] - start] = not decision.takes_back
        return None if plane is None else plane.reshape(self.grid.shape[1:])

    def start_from(self, labels: Labels) -> None:
        """Put these labels underneath the edits, all of which stay and can still be undone."""
        self.finish_edit()
        base = np.ascontiguousarray(labels.reshape(self.grid.shape), np.uint8)
        approved = {label: self._voxels_of(label) for label in self._approvals}
        self.restore(base.copy() if base.flags.writeable else base, self.history, len(self._done))
        for label, voxels in approved.items():
            if not np.array_equal(voxels, self._voxels_of(label)):
                del self._approvals[label]

    def restore(self, base: Labels | None, history: list[Edit], done: int) -> None:
        """Replay a history's decisions on `base`, and undo all but the first `done`."""
        self.base, canvas = base, self._canvas
        canvas.fill(np.zeros(self.grid.shape, np.uint8) if base is None else base)
        underneath = canvas.flat.copy() if history else None
        for edit in history:
            for decision in edit.decisions:
                canvas.carry_out(decision, underneath)
            canvas.settle(edit)
        self._done, self._undone = history[:done], history[done:][::-1]
        for edit in self._undone:
            canvas.write(edit.voxels, edit.before)
        self.versions.update(range(256))

    def begin_edit(self, action: Action) -> None:
        self.finish_edit()
        self._open = Edit(action)

    def paint(self, voxels: Array, label: int) -> None:
        """A voxel has one label, so painting takes it from any structure that is not locked."""
        self.require_unlocked(label)
        voxels = distinct(voxels[~np.isin(self._canvas.flat[voxels], list(self.locked))])
        self._evict(Action.BRUSH, voxels, self._canvas.flat[voxels], label)
        self._decide(Action.BRUSH, Decision(voxels, label, True))

    def erase(self, voxels: Array, label: int) -> None:
        """Other structures stay as they are."""
        self._rule_out(Action.ERASER, Decision(distinct(voxels), label, False))

    def clear(self, slices: range, label: int) -> None:
        """Erase the structure on whole slices, wherever a later prediction may put it."""
        size = self.grid.shape[1] * self.grid.shape[2]
        voxels = range(slices.start * size, slices.stop * size)
        self._rule_out(Action.CLEAR, Decision(voxels, label, False))

    def finish_edit(self, even_if_idle: bool = False) -> bool:
        """Returns whether there is a new undo step."""
        edit, self._open = self._open, None
        if edit is None:
            return False
        edit.decisions = merged(edit.decisions)
        self._canvas.settle(edit)
        if not (len(edit.voxels) or (even_if_idle and edit.decisions)):
            return False
        self._done.append(edit)
        self._undone.clear()
        self._changed(edit)
        return True

    def abandon_edit(self) -> None:
        """Take back the unfinished edit, as if it had never begun."""
        self._open = None
        self._canvas.settle(edit := Edit(Action.BRUSH))
        self._canvas.write(edit.voxels, edit.before)

    def undo(self) -> Edit | None:
        self.finish_edit()
        return self._step(self._done, self._undone, forward=False)

    def redo(self) -> Edit | None:
        self.finish_edit()
        return self._step(self._undone, self._done, forward=True)

    def approve(self, label: int, approval: Approval) -> None:
        self.finish_edit()
        self._approvals[label] = approval

    def withdraw_approval(self, label: int) -> None:
        self._approvals.pop(label, None)

    def require_unlocked(self, label: int) -> None:
        if label in self.locked:
            raise UQViewerError("That structure is locked; unlock it to edit it.")

    def snapshot(self) -> tuple[Labels, Edit | None]:
        """A copy of the labels to export, and the revision to pass to `mark_exported` after."""
        self.finish_edit()
        return self.labels.copy(), self._revision()

    def mark_exported(self, revision: Edit | None) -> None:
        self._exported = revision

    def _revision(self) -> Edit | None:
        return self._done[-1] if self._done else None

    def _edits(self, aimed_only: bool) -> Iterable[Edit]:
        return (edit for edit in self._done if edit.action.is_aimed) if aimed_only else self._done

    def _voxels_of(self, label: int) -> Array:
        return np.flatnonzero(self._canvas.flat == label)

    def _rule_out(self, action: Action, decision: Decision) -> None:
        self.require_unlocked(decision.label)
        if self.base is not None:
            # The user sees these voxels go empty, so a replay must not uncover anything there.
            voxels = holding(self._canvas.flat, decision)
            self._evict(action, voxels, self.base.reshape(-1)[voxels], decision.label)
        self._decide(action, decision)

    def _evict(self, action: Action, voxels: Array, owners: Labels, label: int) -> None:
        for other in labels_in(owners) - {label}:
            self._decide(action, Decision(voxels[owners == other], other, False))

    def _decide(self, action: Action, decision: Decision) -> None:
        if self.base is None and not (decision.present or isinstance(decision.voxels, range)):
            decision = replace(decision, takes_back=True)
        if len(decision.voxels):
            self._open = self._open or Edit(action)
            self._open.decisions.append(decision)
            self._canvas.carry_out(decision)

    def _step(self, source: list[Edit], target: list[Edit], forward: bool) -> Edit | None:
        if not source:
            return None
        target.append(edit := source.pop())
        self._canvas.write(edit.voxels, edit.after if forward else edit.before)
        self._changed(edit)
        return edit

    def _changed(self, edit: Edit) -> None:
        self.versions.update({decision.label for decision in edit.decisions} | edit.changed_labels)
        for label in edit.changed_labels:
            self.withdraw_approval(label)
