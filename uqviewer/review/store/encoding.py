"""A review's parts as bytes. Every later release must read what this writes."""

import zlib
from datetime import datetime
from typing import Final, Literal

import numpy as np

from uqviewer.documents import Document
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.boxes import bounding_box
from uqviewer.imaging.grid import Grid
from uqviewer.review.edits import Decision
from uqviewer.review.review import Approval

VERSION: Final = 1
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
    #: As JSON, so that the contours open even if a profile no longer does.
    default_profile: str
    profile: str


def decisions_to_bytes(decisions: list[Decision]) -> bytes:
    """For each: its label, kind and length, then the steps from one index to the next."""
    numbers = []
    for decision in decisions:
        voxels, kind = decision.voxels, PAINTED if decision.present else ERASED
        if decision.takes_back:
            kind = TAKEN_BACK
        if isinstance(voxels, range):
            voxels, kind = np.array([voxels.start, voxels.stop]), CLEARED
        numbers += [np.array([decision.label, kind, len(voxels)]), np.diff(voxels, prepend=0)]
    return zlib.compress(np.concatenate(numbers).astype(NUMBER).data, 1)


def decisions_from_bytes(stored: bytes) -> list[Decision]:
    numbers, decisions = np.frombuffer(zlib.decompress(stored), NUMBER), []
    while len(numbers):
        label, kind, length = numbers[:3].tolist()
        voxels, numbers = numbers[3 : 3 + length].cumsum(), numbers[3 + length :]
        where = range(*voxels.tolist()) if kind == CLEARED else voxels
        decisions.append(Decision(where, label, kind == PAINTED, kind == TAKEN_BACK))
    return decisions


def labels_to_bytes(labels: Labels) -> bytes:
    """The starts and stops of the box round the structures, then its content."""
    box = bounding_box(labels)
    sides = np.array([(side.start, side.stop) for side in box], NUMBER)
    return zlib.compress(sides.tobytes() + labels[box].tobytes(), 1)


def labels_from_bytes(stored: bytes, grid: Grid) -> Labels:
    content = zlib.decompress(stored)
    sides = np.frombuffer(content, NUMBER, 6).reshape(3, 2)
    labels = np.zeros(grid.shape, np.uint8)
    part = labels[tuple(slice(*side) for side in sides.tolist())]
    part[:] = np.frombuffer(content, np.uint8, offset=sides.nbytes).reshape(part.shape)
    labels.flags.writeable = False
    return labels
