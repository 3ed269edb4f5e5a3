"""A structure set under correction, and the one path by which every tool changes it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Labels, Mask
from uqviewer.imaging.boxes import Box, joined
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import EMPTY, BoxedMask, label_map, masks_of
from uqviewer.imaging.planes import Plane
from uqviewer.imaging.structures import FIRST_OTHER_ID, Role, Source, Structure, spare_colour
from uqviewer.review.approval import Approval
from uqviewer.review.draft import AppliedEdit, Draft, StructureSet, with_derived_masks
from uqviewer.review.edits import Action, Decision, Edit, Replacement, Step, distinct, merged
from uqviewer.review.history import decided_voxels, given_mask
from uqviewer.review.protection import protection_reasons
from uqviewer.review.rebasing import rebased
from uqviewer.review.state import Origin, ReviewState


class Review:
    """Structures on the scan's grid, with unlimited undo. It never writes to a Prediction.

    Voxels are flat indices, and `label` is a structure's id. Calls to `paint`, `erase` and `clear`
    join one edit until `finish_edit`. An edit that changes nothing is dropped.
    """

    def __init__(self, grid: Grid, structures: Iterable[Structure] = ()) -> None:
        self.grid = grid
        #: Whether a prediction lies underneath the edits.
        self.has_model = False
        #: Locked by the user. An approval locks a structure too: see `protected`.
        self.locked: set[int] = set()
        self.hidden: set[int] = set()
        #: Unless this is set, painting one of the model's structures takes voxels from the others.
        self.allow_overlap = False
        #: The protected structures that the last edit stopped at.
        self.blocked_by: set[int] = set()
        #: By id, a number that rises whenever a finished edit has concerned the structure.
        self.versions: Counter[int] = Counter()
        #: Keys of the accepted findings.
        self.accepted: frozenset[str] = frozenset()
        self._accepted_at_start = self.accepted
        self._start = with_derived_masks({each.id: each for each in structures}, {}, grid)
        self._structures = self._start
        self._done: list[AppliedEdit] = []
        self._undone: list[Edit] = []
        self._approvals: dict[int, Approval] = {}
        self._draft: Draft | None = None
        self._action: Action | None = None
        self._steps: list[Step] = []
        self._exported: object = None

    @classmethod
    def from_state(cls, state: ReviewState) -> Self:
        """Raises ValueError if the history does not lead to the state's contours."""
        review = cls(state.grid)
        review._structures = stated = {each.id: each for each in state.structures}
        review._replay(state)
        if review.structures != stated:
            raise ValueError("the edits do not give the stored contours")
        review.locked, review.hidden = set(state.locked), set(state.hidden)
        review._approvals = {s.id: given for s in state.structures if (given := state.approval(s))}
        return review

    def state(self) -> ReviewState:
        """As of the last finished edit."""
        return ReviewState(
            self.grid,
            tuple(self._start.values()),
            self.has_model,
            tuple(self.history),
            len(self._done),
            tuple(self._structures.values()),
            frozenset(self.locked),
            frozenset(self.hidden),
            dict(self._approvals),
            self._accepted_at_start,
        )

    @property
    def structures(self) -> StructureSet:
        """By id, as of the last finished edit."""
        return self._structures

    @property
    def labels(self) -> Labels:
        """The model's structures as a new label map. The lower value keeps a shared voxel."""
        present = self._draft.structures() if self._draft else self._structures
        return label_map(
            {id: s.mask for id, s in present.items() if s.is_of_model}, self.grid.shape
        )

    @property
    def targets(self) -> list[BoxedMask]:
        """Without the derived ones, such as a PTV."""
        return [s.mask for s in self._structures.values() if s.role is Role.TARGET and not s.recipe]

    def named(self, name: str) -> Structure:
        """In any letter case."""
        for structure in self._structures.values():
            if structure.name.casefold() == name.strip().casefold():
                return structure
        known = ", ".join(each.name for each in self._structures.values()) or "none"
        raise UQViewerError(f"There is no structure {name}; choose one of {known}.")

    def has_label(self, id: int) -> bool:
        """Whether the model has this label value, even if its structure has been deleted."""
        return id in self._start and id < FIRST_OTHER_ID

    def mask(self, id: int) -> BoxedMask:
        """As of the last finished edit. A structure that is not in the set is empty."""
        return self._structures[id].mask if id in self._structures else EMPTY

    def model_mask(self, id: int) -> BoxedMask:
        """As the model drew it."""
        return self._start[id].mask if self.has_label(id) else EMPTY

    def unedited_mask(self, id: int) -> BoxedMask:
        """As it was predicted, imported or carried, before any drawing."""
        given = given_mask(self._done, id)
        return self.model_mask(id) if given is None else given

    def is_edited(self, id: int) -> bool:
        return self.mask(id) != self.unedited_mask(id)

    def within(self, id: int, box: Box) -> Mask:
        """With the unfinished edit."""
        return (self._draft.canvas(id) if self._draft else self.mask(id)).within(box)

    def on_plane(self, id: int, plane: Plane) -> Mask:
        """With the unfinished edit."""
        return plane.flat(self.within(id, plane.whole_box(self.grid.shape)))

    def box(self, id: int) -> Box:
        """Round the structure, both as it is and as the model drew it."""
        return joined(self.mask(id).box, self.model_mask(id).box)

    def volume_ml(self, label: int) -> float:
        mask = self._draft.canvas(label).mask() if self._draft else self.mask(label)
        return mask.count * self.grid.voxel_ml

    def origin(self, id: int) -> Origin:
        return self.state().origin(self._structures[id])

    def decided(self, id: int, box: Box, aimed_only: bool = False) -> Mask:
        """The voxels of a box that an edit has ruled in or out of the structure.

        With `aimed_only`, those that the user saw and chose, and none that a tool worked out.
        """
        return decided_voxels(self._done, id, box, aimed_only)

    @property
    def done(self) -> Sequence[AppliedEdit]:
        return self._done

    @property
    def history(self) -> list[Edit]:
        """The finished edits in the order made: those in force, and then those that were undone."""
        return [applied.edit for applied in self._done] + self._undone[::-1]

    @property
    def is_editing(self) -> bool:
        """Whether an unfinished edit has changed something."""
        return bool(self._draft and self._draft.has_changes)

    @property
    def can_undo(self) -> bool:
        return bool(self._done) or self.is_editing

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def revision(self) -> object:
        """Equal for as long as an export would be."""
        return tuple(self._structures.values()), dict(self._approvals)

    @property
    def has_unexported_edits(self) -> bool:
        has_work = bool(self._done or self._undone or self._approvals)
        return self.is_editing or (has_work and self.revision != self._exported)

    def mark_exported(self, revision: object) -> None:
        self._exported = revision

    @property
    def approvals(self) -> Mapping[int, Approval]:
        """By id. An approved structure cannot change until its approval is withdrawn."""
        return self._approvals

    def approve(self, id: int, approval: Approval) -> None:
        """It is bound to the mask as it now stands."""
        self.finish_edit()
        self._approvals[id] = replace(approval, mask_sha256=self._structures[id].mask.sha256)

    def withdraw_approval(self, id: int) -> None:
        self._approvals.pop(id, None)

    def made_from(self, id: int) -> list[int]:
        """The structure, and all that are derived from it, however indirectly."""
        found = [id]
        for source in found:
            for each in self._structures.values():
                inputs = map(self.named, each.recipe.inputs if each.recipe else ())
                if each.id not in found and any(other.id == source for other in inputs):
                    found.append(each.id)
        return found

    @property
    def protected(self) -> dict[int, str]:
        """By id, why a structure cannot change: it, or one derived from it, is locked."""
        return protection_reasons(self._structures, self._approvals, self.locked)

    def require_drawable(self, id: int) -> None:
        """Raises UQViewerError, which says why, unless tools may change this structure's mask."""
        if 0 < id < FIRST_OTHER_ID:
            self._add_unnamed([id])
        if id not in self._structures:
            raise UQViewerError("That structure is not in the set; choose another, or add it.")
        if reason := self.protected.get(id):
            raise UQViewerError(reason)
        if recipe := (structure := self._structures[id]).recipe:
            raise UQViewerError(
                f"{structure.name} follows its recipe; edit {recipe.sources[0]}, or remove the "
                "recipe to draw on it."
            )

    def start_from(self, labels: Labels) -> None:
        """Put a model's labels underneath the edits, which all stay. Protected structures stay."""
        self.finish_edit()
        predicted = masks_of(np.asarray(labels, np.uint8).reshape(self.grid.shape))
        self._add_unnamed(predicted)
        # A lock that was set while the model ran has nothing to keep yet.
        kept = [id for id in self.protected if self.has_model or self._approvals or self.mask(id)]
        self._replay(rebased(self.state(), predicted, kept))

    def begin_edit(self, action: Action) -> None:
        self.finish_edit()
        self._action, self.blocked_by = action, set()

    def paint(self, voxels: Array, label: int, inferred: bool = False) -> None:
        """See `allow_overlap`. Without it, a stroke stops at a protected structure of the model."""
        self.require_drawable(label)
        voxels, draft, protected = distinct(voxels), self._open_draft(), self.protected
        for other in self.rivals(label):
            if other in protected:
                blocked = draft.canvas(other).holds(voxels) & ~draft.canvas(label).holds(voxels)
                self.blocked_by |= {other} if blocked.any() else set()
                voxels = voxels[~blocked]
        self.make_room(voxels, label)
        self._decide(Action.BRUSH, Decision(voxels, label, True, inferred=inferred))

    def make_room(self, voxels: Array, id: int, spared: Iterable[int] = ()) -> None:
        """Take voxels from the structures that give way to this one. A hidden one never does."""
        for other in set(self.rivals(id)) - self.protected.keys() - self.hidden - set(spared):
            lost = voxels[self._open_draft().canvas(other).holds(voxels)]
            self._decide(Action.BRUSH, Decision(lost, other, False, inferred=True))

    def erase(self, voxels: Array, label: int, inferred: bool = False) -> None:
        """Other structures stay as they are."""
        self.require_drawable(label)
        takes_back = not self.has_model and label < FIRST_OTHER_ID
        self._decide(Action.ERASER, Decision(distinct(voxels), label, False, takes_back, inferred))

    def clear(self, slices: range, label: int) -> None:
        """Erase the structure on whole slices, wherever a later prediction may put it."""
        self.require_drawable(label)
        size = self.grid.shape[1] * self.grid.shape[2]
        voxels = range(slices.start * size, slices.stop * size)
        self._decide(Action.CLEAR, Decision(voxels, label, False))

    def apply(self, *steps: Step) -> None:
        """Add steps of any kind to the edit that has begun."""
        self._steps += steps
        self._open_draft().apply(*steps)

    def finish_edit(self) -> bool:
        """Returns whether there is a new undo step.

        Raises UQViewerError, and drops the edit, if it would change a protected structure.
        """
        draft, action, steps = self._draft, self._action, merged(self._steps)
        self.abandon_edit()
        if not (draft and action):
            return False
        # Even if no voxel differs, a later prediction must leave a replaced structure as it is.
        replaces = any(isinstance(step, Replacement) for step in steps)
        if not replaces and (draft.structures(), frozenset(draft.accepted)) == (
            self.structures,
            self.accepted,
        ):
            return False
        self._adopt(draft, steps)
        self._done.append(AppliedEdit(Edit(action, steps), draft.take_inverse(), self.grid.shape))
        self._undone.clear()
        return True

    def abandon_edit(self) -> None:
        """Take back the unfinished edit, as if it had never begun."""
        self._draft, self._action, self._steps = None, None, []

    def undo(self) -> AppliedEdit | None:
        """Raises UQViewerError if that would change a protected structure. So does `redo`."""
        self.finish_edit()
        if not self._done:
            return None
        self._adopt(self._draft_with(self._done[-1].inverse), self._done[-1].edit.steps)
        self._undone.append((applied := self._done.pop()).edit)
        return applied

    def redo(self) -> AppliedEdit | None:
        self.finish_edit()
        if not self._undone:
            return None
        self._adopt(draft := self._draft_with(self._undone[-1].steps), self._undone[-1].steps)
        self._done.append(AppliedEdit(self._undone.pop(), draft.take_inverse(), self.grid.shape))
        return self._done[-1]

    def unused_id(self) -> int:
        """One that no structure has had, so that undo and redo never meet it."""
        steps = (step for edit in self.history for step in edit.steps)
        used = (step.id for step in (*steps, *self._steps) if isinstance(step, Replacement))
        return max([FIRST_OTHER_ID - 1, *self._start, *used]) + 1

    def _open_draft(self) -> Draft:
        self._draft = self._draft or self._draft_with(())
        return self._draft

    def _draft_with(self, steps: Iterable[Step]) -> Draft:
        draft = Draft(self._structures, self.accepted, self.grid.shape)
        draft.apply(*steps)
        return draft

    def _decide(self, action: Action, decision: Decision) -> None:
        if len(decision.voxels):
            self._action = self._action or action
            self.apply(decision)

    def _adopt(self, draft: Draft, steps: Iterable[Step]) -> None:
        """Make the draft's structures the present ones, or else change nothing."""
        old, new = self._structures, draft.structures()
        names = Counter(each.name.casefold() for each in new.values())
        if twice := next((s.name for s in new.values() if names[s.name.casefold()] > 1), None):
            raise UQViewerError(f"There is a structure named {twice} already; choose another name.")
        new = with_derived_masks(new, old, self.grid)
        changed = {id for id in old.keys() | new.keys() if old.get(id) != new.get(id)}
        for id, reason in self.protected.items():
            if id in changed and (
                id not in new or replace(new[id], colour=old[id].colour) != old[id]
            ):
                raise UQViewerError(reason)
        self._structures, self.accepted = new, frozenset(draft.accepted)
        self.versions.update(changed | {step.id for step in steps if isinstance(step, Decision)})

    def _replay(self, state: ReviewState) -> None:
        start = {each.id: each for each in state.start}
        draft, done = Draft(start, state.accepted_at_start, self.grid.shape), []
        for edit in state.history[: state.done]:
            draft.apply(*edit.steps)
            done.append(AppliedEdit(edit, draft.take_inverse(), self.grid.shape))
        self._structures = with_derived_masks(draft.structures(), self._structures, self.grid)
        self._start, self.has_model = start, state.has_model
        self._done, self._undone = done, list(state.history[state.done :][::-1])
        self._accepted_at_start, self.accepted = state.accepted_at_start, frozenset(draft.accepted)
        self.versions.update(self._structures.keys())

    def rivals(self, id: int) -> list[int]:
        """The structures that this one should not overlap."""
        if self.allow_overlap or id >= FIRST_OTHER_ID:
            return []
        return [
            n for n, s in self._structures.items() if s.is_of_model and n != id and not s.recipe
        ]

    def _add_unnamed(self, labels: Iterable[int]) -> None:
        """A review made from a grid alone learns its structures from the label values it meets."""
        for label in set(labels) - self._start.keys():
            colour = spare_colour(each.colour for each in self._structures.values())
            new = Structure(label, unnamed(label), colour, Role.ORGAN, Source.MODEL)
            self._start = dict(sorted({**self._start, label: new}.items()))
            self._structures = dict(sorted({**self._structures, label: new}.items()))
            self._draft = self._draft and self._draft_with(self._steps)


def unnamed(label: int) -> str:
    return f"Label {label}"
