"""What one undo step holds."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from uqviewer.imaging.arrays import Array, Labels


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
    INTERPOLATE = "interpolate"
    SMOOTH = "smooth"
    KEEP_LARGEST = "keep largest part"
    ADOPT = "adopt"

    @property
    def is_aimed(self) -> bool:
        """Whether the user was looking at the place that it changed."""
        return self not in (Action.INTERPOLATE, Action.SMOOTH, Action.KEEP_LARGEST, Action.ADOPT)


@dataclass(frozen=True, eq=False)
class Decision:
    """That some voxels are, or are not, one structure. It holds whatever lies underneath."""

    #: Flat indices; or, to rule a structure out on whole slices, a range of them.
    voxels: Array | range
    label: int
    present: bool
    #: Erased before there was any prediction. That takes back the user's own drawing, and says
    #: nothing about what a model draws there later.
    takes_back: bool = False

    @property
    def kind(self) -> tuple[int, bool, bool]:
        return self.label, self.present, self.takes_back


def _nothing() -> Array:
    return np.zeros(0, np.uint8)


@dataclass(eq=False)
class Edit:
    """The decisions are what is stored. The rest is their effect on the present prediction."""

    action: Action
    decisions: list[Decision] = field(default_factory=list)
    voxels: Array = field(default_factory=_nothing)
    before: Labels = field(default_factory=_nothing)
    after: Labels = field(default_factory=_nothing)
    changed_labels: frozenset[int] = frozenset()
    changed_slices: frozenset[int] = frozenset()
    #: The slices that its decisions span.
    reach: range = range(0)


def merged(decisions: list[Decision]) -> list[Decision]:
    """The same decisions in few pieces, each with its voxels in order. A stroke makes hundreds."""
    groups: list[list[Decision]] = []
    for decision in decisions:
        for group in reversed(groups):
            other = group[0]
            if other.label == decision.label or (other.present and decision.present):
                ranged = isinstance(other.voxels, range) or isinstance(decision.voxels, range)
                if other.kind == decision.kind and not ranged:
                    group.append(decision)
                else:
                    groups.append([decision])
                break
        else:
            groups.append([decision])
    return [
        first
        if isinstance(first.voxels, range)
        else Decision(
            distinct(np.concatenate([each.voxels for each in (first, *rest)])), *first.kind
        )
        for first, *rest in groups
    ]


def distinct(values: Array) -> Array:
    """As np.unique, whose hash table is many times slower on indices that are nearly in order."""
    ordered = np.sort(values, kind="stable")
    return np.asarray(ordered[np.diff(ordered, prepend=-1) > 0])
