"""What one undo step holds. Edits never change, so any thread may read them."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.structures import Structure


class Action(StrEnum):
    """The tool that made an edit. The values are stored, so they never change."""

    BRUSH = "brush"
    ERASER = "eraser"
    LASSO = "lasso"
    CUT = "cut"
    CLEAR = "clear slice"
    COPY = "copy slice"
    ALTERNATIVE = "alternative contour"
    EDGE = "edge moved"
    PEN = "pen"
    END_HERE = "end here"
    REFINE = "refine"
    MOVE = "move"
    INTERPOLATE = "interpolate"
    SMOOTH = "smooth"
    KEEP_LARGEST = "keep largest part"
    ADOPT = "adopt"
    CARRY = "carry from prior"
    ADD = "add structure"
    REMOVE = "delete structure"
    RESTYLE = "change structure"
    ACCEPT = "accept finding"

    @property
    def is_aimed(self) -> bool:
        """Whether the user was looking at the place that it changed."""
        return self not in (
            *(Action.INTERPOLATE, Action.SMOOTH, Action.KEEP_LARGEST),
            *(Action.ADOPT, Action.CARRY, Action.MOVE),
        )


@dataclass(frozen=True, eq=False)
class Decision:
    """That some voxels are, or are not, one structure. It also applies to any later prediction."""

    #: Ascending flat indices; or, to rule a structure out on whole slices, a range of them.
    voxels: Array | range
    id: int
    present: bool
    #: Erased before there was any prediction. That takes back the user's own drawing, and says
    #: nothing about what a model draws there later.
    takes_back: bool = False
    #: The program inferred it from what the user drew elsewhere, or made room for another
    #: structure. A later refinement may change it, and it corrects no finding.
    inferred: bool = False

    @property
    def kind(self) -> tuple[int, bool, bool, bool]:
        return self.id, self.present, self.takes_back, self.inferred


@dataclass(frozen=True, eq=False)
class Replacement:
    """A whole structure, mask and all, takes this id. With None, the structure is deleted."""

    id: int
    structure: Structure | None


@dataclass(frozen=True, eq=False)
class Restyle:
    """The structure of this id takes everything but the mask from `structure`."""

    id: int
    structure: Structure


@dataclass(frozen=True, eq=False)
class Acceptance:
    """A finding is accepted, or opened again. See `finding_queue.acceptance_key`."""

    key: str
    accepted: bool


Step = Decision | Replacement | Restyle | Acceptance


@dataclass(frozen=True, eq=False)
class Edit:
    action: Action
    steps: tuple[Step, ...] = field(repr=False)


def merged(steps: list[Step]) -> tuple[Step, ...]:
    """The same steps in few pieces. A stroke makes hundreds of decisions of one kind."""
    groups: list[list[Decision] | Step] = []
    growing: dict[int, list[Decision]] = {}
    for step in steps:
        if not isinstance(step, Decision) or isinstance(step.voxels, range):
            groups.append(step)
            growing.clear()
        elif step.id in growing and growing[step.id][0].kind == step.kind:
            growing[step.id].append(step)
        else:
            growing[step.id] = [step]
            groups.append(growing[step.id])
    return tuple(
        Decision(distinct(np.concatenate([each.voxels for each in group])), *group[0].kind)
        if isinstance(group, list)
        else group
        for group in groups
    )


def distinct(values: Array) -> Array:
    """As np.unique, whose hash table is many times slower on indices that are nearly in order."""
    ordered = np.sort(values, kind="stable")
    return np.asarray(ordered[np.diff(ordered, prepend=-1) > 0])
