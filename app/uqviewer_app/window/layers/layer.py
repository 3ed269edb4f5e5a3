"""What a layer is, and what it hands to a view.

Paths are in image coordinates: (x, y) = (across, down) in the plane, with whole numbers at pixel
centres. Turning the head up is the view's job.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage, QPainter, QPen, QTransform

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.planes import Plane
from uqviewer_app.window.views.drawing import Outline, Tint

#: Red, green, blue and alpha, each from 0 to 255.
Colour = tuple[int, int, int, int]
#: Paints something whose size is in screen pixels. The transform takes image coordinates there.
Mark = Callable[[QPainter, QTransform], None]
#: With the transform that takes its pixels to image coordinates.
Picture = tuple[QImage, QTransform]


@dataclass(frozen=True)
class ColourBar:
    """The legend of a map whose values run from zero to `top`."""

    title: str
    #: 256 RGBA rows.
    colours: Array
    top: float
    #: Whether values can pass the top.
    clips: bool = False
    opacity: float = 1.0
    decimals: int = 2


@dataclass(frozen=True)
class Key:
    """A legend of named fills or lines."""

    entries: Sequence[tuple[str, Colour | QPen]]


@dataclass
class Drawing:
    """One plane of one layer. Only the large view shows the legend and the caption."""

    tints: list[Tint] = field(default_factory=list)
    outlines: list[Outline] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    legend: ColourBar | Key | None = None
    caption: str = ""
    #: Whether the caption is a warning.
    warns: bool = False
    #: Pictures with more detail than the scan. They lie on it, beneath every tint and outline.
    pictures: list[Picture] = field(default_factory=list)


class Layer(QObject):
    """A view calls `draw` again only when its plane or the layer's `state` has changed.

    It looks after every signal of the Session, and after `changed`.
    """

    changed = Signal()

    #: Layers are drawn in this order: maps at 20, others' contours at 40, the review's at 60.
    depth = 30
    #: Whether "Hide contours and maps" hides it.
    can_hide = True

    def state(self, plane: Plane) -> object:
        """Everything that `draw` reads. It is compared with ==, so hold no bare array in it."""
        raise NotImplementedError

    def draw(self, plane: Plane) -> Drawing:
        raise NotImplementedError

    def describe(self, voxel: tuple[int, int, int]) -> str:
        """The layer's value under the pointer, for the status bar."""
        return ""
