"""Structures and edits as stored parts. Every later release must read what this writes."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter

from uqviewer.documents import Document
from uqviewer.imaging.boxes import box_shape
from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.structures import ImportedRoi, Role, Source, Structure
from uqviewer.review.approval import Approval
from uqviewer.review.edits import Acceptance, Action, Decision, Edit, Replacement, Restyle, Step
from uqviewer.review.state import ReviewState
from uqviewer.review.store.parts import Fetch, Packer, unpack

NUMBER = np.dtype("<i4")
APPROVAL = TypeAdapter(Approval)


class StoredImport(Document):
    mask_sha256: str
    algorithm: str
    #: A part's name.
    original: str


class StoredStructure(Document):
    id: int
    name: str
    colour: str
    role: Role
    source: Source
    #: A part's name.
    mask: str
    roi_type: str
    recipe: Derivation | None
    imported: StoredImport | None
    required: bool


class StoredContours(Document):
    """A ReviewState less its approvals, which have a table of their own."""

    grid: Grid
    start: tuple[StoredStructure, ...]
    has_model: bool
    #: The name of each edit's part.
    history: tuple[str, ...]
    done: int
    structures: tuple[StoredStructure, ...]
    locked: tuple[int, ...]
    hidden: tuple[int, ...]
    accepted_at_start: tuple[str, ...]


class _StoredDecision(Document):
    step: Literal["decision", "whole slices"]
    id: int
    present: bool
    takes_back: bool
    inferred: bool
    #: How many of the edit's numbers are this decision's.
    count: int


class _StoredChange(Document):
    step: Literal["replacement", "restyle"]
    id: int
    structure: StoredStructure | None


class _StoredAcceptance(Document):
    key: str
    accepted: bool


class _StoredEdit(Document):
    action: Action
    steps: tuple[_StoredDecision | _StoredChange | _StoredAcceptance, ...]


def pack_contours(state: ReviewState, packer: Packer) -> StoredContours:
    return StoredContours(
        grid=state.grid,
        start=pack_structures(state.start, packer),
        has_model=state.has_model,
        history=tuple(packer.add(edit, partial(_edit_to_bytes, packer)) for edit in state.history),
        done=state.done,
        structures=pack_structures(state.structures, packer),
        locked=tuple(sorted(state.locked)),
        hidden=tuple(sorted(state.hidden)),
        accepted_at_start=tuple(sorted(state.accepted_at_start)),
    )


def unpack_contours(
    stored: StoredContours, approvals: Mapping[int, Approval], fetch: Fetch
) -> ReviewState:
    return ReviewState(
        stored.grid,
        unpack_structures(stored.start, fetch),
        stored.has_model,
        tuple(_edit_from_bytes(unpack(fetch, name), fetch) for name in stored.history),
        stored.done,
        unpack_structures(stored.structures, fetch),
        frozenset(stored.locked),
        frozenset(stored.hidden),
        approvals,
        frozenset(stored.accepted_at_start),
    )


def pack_structures(structures: Iterable[Structure], packer: Packer) -> tuple[StoredStructure, ...]:
    return tuple(_pack_structure(each, packer) for each in structures)


def unpack_structures(stored: Iterable[StoredStructure], fetch: Fetch) -> tuple[Structure, ...]:
    return tuple(_unpack_structure(each, fetch) for each in stored)


def _pack_structure(structure: Structure, packer: Packer) -> StoredStructure:
    values = vars(structure) | {"mask": packer.add(structure.mask, _mask_to_bytes)}
    if imported := structure.imported:
        values["imported"] = vars(imported) | {"original": packer.add(imported.original, bytes)}
    return StoredStructure.model_validate(values)


def _unpack_structure(stored: StoredStructure, fetch: Fetch) -> Structure:
    values: dict[str, Any] = dict(stored)
    values["mask"] = _mask_from_bytes(unpack(fetch, stored.mask))
    if imported := stored.imported:
        original = unpack(fetch, imported.original)
        values["imported"] = ImportedRoi(imported.mask_sha256, imported.algorithm, original)
    return Structure(**values)


def _mask_to_bytes(mask: BoxedMask) -> bytes:
    """The starts and stops of its box, then a bit for each voxel. Each row starts a new byte."""
    sides = np.array([(side.start, side.stop) for side in mask.box], NUMBER)
    return sides.tobytes() + np.packbits(mask.voxels, axis=-1).tobytes()


def _mask_from_bytes(stored: bytes) -> BoxedMask:
    sides = np.frombuffer(stored, NUMBER, 6).reshape(3, 2)
    box = tuple(slice(*side) for side in sides.tolist())
    slices, rows, columns = box_shape(box)
    bits = np.frombuffer(stored[sides.nbytes :], np.uint8)
    bits = bits.reshape(slices, rows, math.ceil(columns / 8))
    return BoxedMask(box, np.unpackbits(bits, axis=-1, count=columns).view(bool))


def _edit_to_bytes(packer: Packer, edit: Edit) -> bytes:
    """A line of JSON, then for each decision the differences between its voxels' indices."""
    steps: list[object] = []
    numbers = []
    for step in edit.steps:
        if isinstance(step, Decision):
            values, kind = dict(vars(step)), "decision"
            if isinstance(voxels := values.pop("voxels"), range):
                voxels, kind = (voxels.start, voxels.stop), "whole slices"
            numbers.append(np.diff(voxels, prepend=0).astype(NUMBER).tobytes())
            steps.append(values | {"step": kind, "count": len(voxels)})
        elif isinstance(step, Acceptance):
            steps.append(vars(step))
        else:
            kind = "restyle" if isinstance(step, Restyle) else "replacement"
            structure = step.structure and _pack_structure(step.structure, packer)
            steps.append({"step": kind, "id": step.id, "structure": structure})
    stored = _StoredEdit.model_validate({"action": edit.action, "steps": steps})
    return b"".join([stored.model_dump_json().encode(), b"\n", *numbers])


def _edit_from_bytes(stored: bytes, fetch: Fetch) -> Edit:
    text, _, rest = stored.partition(b"\n")
    edit, numbers = _StoredEdit.model_validate_json(text), np.frombuffer(rest, NUMBER)
    steps: list[Step] = []
    for step in edit.steps:
        if isinstance(step, _StoredDecision):
            voxels, numbers = numbers[: step.count].cumsum(dtype=np.int64), numbers[step.count :]
            where = range(*voxels.tolist()) if step.step == "whole slices" else voxels
            steps.append(Decision(where, step.id, step.present, step.takes_back, step.inferred))
        elif isinstance(step, _StoredAcceptance):
            steps.append(Acceptance(step.key, step.accepted))
        elif step.structure:
            kind = Restyle if step.step == "restyle" else Replacement
            steps.append(kind(step.id, _unpack_structure(step.structure, fetch)))
        else:
            steps.append(Replacement(step.id, None))
    return Edit(edit.action, tuple(steps))
