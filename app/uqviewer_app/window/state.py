"""What the user is looking at and holding. No Qt here: widgets only draw this."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from uqviewer.imaging.planes import TRANSVERSE, Plane

#: The fields of the View that say where each axis is cut.
PLACE_FIELDS = ("slice_index", "row", "column")
BRUSH_RANGE_MM = (1, 40)
EDGE_RANGE_MM = (8, 60)


class Overlay(StrEnum):
    NONE = auto()
    BAND = auto()
    ENTROPY = auto()
    MUTUAL_INFORMATION = auto()
    FLAGS = auto()
    ALEATORIC = auto()
    TOTAL = auto()
    LEAST_CONFIDENCE = auto()
    #: Where the contours differ from those that they are compared with.
    ERROR = auto()


class Tool(StrEnum):
    LOOK = auto()
    PEN = auto()
    PUSH = auto()
    BRUSH = auto()
    ERASER = auto()
    LASSO = auto()
    CUT = auto()
    EDGE = auto()
    MOVE = auto()
    RULER = auto()


BRUSHES = (Tool.PUSH, Tool.BRUSH, Tool.ERASER)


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
    #: The axis of the large view, on which the keys act.
    large_axis: int = TRANSVERSE
    #: The structure that the tools edit.
    structure_id: int = 0
    #: Whether maps and flags cover every structure, or only the one being edited.
    all_structures: bool = True
    overlay: Overlay = Overlay.BAND
    opacity: float = 0.55
    overlays_hidden: bool = False
    side_views: bool = True
    #: The signals shown as black and as white.
    levels: tuple[float, float] = (0.0, 1.0)
    tool: Tool = Tool.LOOK
    brush_mm: int = 6
    #: Whether the brushes reach into the neighbouring planes.
    sphere: bool = False
    #: Whether the contour follows the pen's line in the neighbouring planes.
    pen_spreads: bool = True
    #: The length of contour that the wheel moves.
    edge_mm: int = 24

    @property
    def place(self) -> tuple[int, int, int]:
        return self.slice_index, self.row, self.column

    def plane(self, axis: int | None = None) -> Plane:
        """The cut across an axis; by default, that of the large view."""
        axis = self.large_axis if axis is None else axis
        return Plane(axis, self.place[axis])

    @property
    def tool_size(self) -> tuple[str, tuple[int, int]] | None:
        """The field that holds the tool's diameter, and its range."""
        if self.tool in BRUSHES:
            return "brush_mm", BRUSH_RANGE_MM
        return ("edge_mm", EDGE_RANGE_MM) if self.tool is Tool.EDGE else None

    @property
    def depth_field(self) -> str:
        """The field that says whether the tool works in three dimensions, or ""."""
        return "sphere" if self.tool in BRUSHES else "pen_spreads" * (self.tool is Tool.PEN)

    @property
    def tool_mm(self) -> int:
        """The tool's diameter, or 0 if it has none."""
        return getattr(self, self.tool_size[0]) if self.tool_size else 0
