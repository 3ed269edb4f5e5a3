"""What the user is looking at and holding. No Qt here: widgets only draw this."""

from dataclasses import dataclass
from enum import Enum, auto

BRUSH_RANGE_MM = (1, 40)


class Overlay(Enum):
    ENTROPY = auto()
    MUTUAL_INFORMATION = auto()
    FLAGS = auto()
    NONE = auto()


class Tool(Enum):
    LOOK = auto()
    BRUSH = auto()
    ERASER = auto()


class Run(Enum):
    """How far the model has got with the open scan."""

    RUNNING = auto()
    FINISHED = auto()
    CANCELLED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class View:
    slice_index: int = 0
    #: The structure that the tools edit.
    label: int = 1
    #: Whether maps and flags cover every structure, or only `label`.
    all_structures: bool = True
    overlay: Overlay = Overlay.ENTROPY
    overlays_hidden: bool = False
    tool: Tool = Tool.LOOK
    brush_mm: int = 6

    @property
    def shown_label(self) -> int | None:
        return None if self.all_structures else self.label
