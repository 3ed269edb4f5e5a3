"""What the user is looking at and holding. No Qt here: widgets only draw this."""

from dataclasses import dataclass
from enum import Enum, auto

BRUSH_RANGE_MM = (1, 40)
EDGE_RANGE_MM = (8, 60)


class Overlay(Enum):
    NONE = auto()
    CONFIDENCE = auto()
    ENTROPY = auto()
    MUTUAL_INFORMATION = auto()
    FLAGS = auto()
    ALEATORIC = auto()
    TOTAL = auto()
    LEAST_CONFIDENCE = auto()
    #: Where the contours differ from those that they are compared with.
    ERROR = auto()


class Tool(Enum):
    LOOK = auto()
    BRUSH = auto()
    ERASER = auto()
    LASSO = auto()
    CUT = auto()
    EDGE = auto()
    RULER = auto()


class Run(Enum):
    """How far the model has got with the open scan."""

    #: Stored work was reopened, and a run that nobody asked for could change it.
    NOT_STARTED = auto()
    RUNNING = auto()
    FINISHED = auto()
    CANCELLED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class View:
    slice_index: int = 0
    #: Where the coronal and the sagittal view cut.
    row: int = 0
    column: int = 0
    #: The structure that the tools edit.
    label: int = 1
    #: Whether maps and flags cover every structure, or only `label`.
    all_structures: bool = True
    overlay: Overlay = Overlay.ENTROPY
    opacity: float = 0.55
    overlays_hidden: bool = False
    side_views: bool = True
    #: The signals shown as black and as white.
    levels: tuple[float, float] = (0.0, 1.0)
    tool: Tool = Tool.LOOK
    brush_mm: int = 6
    #: The length of contour that the wheel moves.
    edge_mm: int = 24

    @property
    def shown_label(self) -> int | None:
        return None if self.all_structures else self.label

    @property
    def place(self) -> tuple[int, int, int]:
        return self.slice_index, self.row, self.column

    @property
    def tool_size(self) -> tuple[str, tuple[int, int]] | None:
        """The field that holds the tool's diameter, and its range."""
        if self.tool in (Tool.BRUSH, Tool.ERASER):
            return "brush_mm", BRUSH_RANGE_MM
        return ("edge_mm", EDGE_RANGE_MM) if self.tool is Tool.EDGE else None
