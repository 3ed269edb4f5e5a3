"""What the three views share: one plane of the scan in true proportions, zoomed and panned."""

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QImage, QPainter, QTransform

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import Box
from uqviewer.imaging.scan import Scan
from uqviewer.review.brush import Point
from uqviewer_app.window.session import Session
from uqviewer_app.window.views.captions import MARGIN, MUTED, Align, direction_letters, write
from uqviewer_app.window.views.drawing import DASHED, Outline, draw_picture, label_outlines, rect_of

VISIBLE_COLUMNS = (4, 8192)
GHOST_DASHES = (6.0, 4.0)


class PlaneView(pg.GraphicsView):  # type: ignore[misc]
    """`axis` is the array axis that it looks along. A Point is (down, across) in the other two.

    Changes only mark it as stale; the work is done once, when it is next painted.
    """

    def __init__(self, session: Session, axis: int) -> None:
        super().__init__(background="k")
        self.session, self.axis = session, axis
        self.axes = [each for each in range(3) if each != axis]
        # Rows run down the screen, but slices run up it, towards the head.
        self.box = pg.ViewBox(enableMouse=False, enableMenu=False, invertY=axis == 0)
        self.box.disableAutoRange()
        self.setCentralItem(self.box)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        #: Whether the user has zoomed or panned since the scan was opened.
        self.is_placed = False
        self._picture: QImage | None = None
        self._letters: list[tuple[Align, str]] = []
        self.box.sigRangeChanged.connect(lambda: self.viewport().update())
        session.scan_changed.connect(self._show_scan)

    @property
    def index(self) -> int:
        return self.session.view.place[self.axis]

    def plane(self, volume: Array) -> Array:
        return volume[(slice(None),) * self.axis + (self.index,)]

    def to_device(self) -> QTransform:
        """From image coordinates to those of the viewport."""
        to_scene = self.box.childTransform() * self.box.sceneTransform()
        return QTransform(to_scene * self.viewportTransform())

    def to_point(self, position: QPointF) -> Point:
        place = self.to_device().inverted()[0].map(position)
        return place.y(), place.x()

    def to_position(self, point: Point) -> QPointF:
        return self.to_device().map(QPointF(point[1], point[0]))

    def frame(self, box: Box, margin_mm: float = 0, least_mm: float = 0) -> None:
        """Fit a box of the scan, with a margin."""
        if self.session.scan:
            rect = rect_of(tuple(box[axis] for axis in self.axes))
            down_mm, across_mm = (self.session.scan.grid.spacing_mm[axis] for axis in self.axes)
            x = max(margin_mm / across_mm, (least_mm / across_mm - rect.width()) / 2)
            y = max(margin_mm / down_mm, (least_mm / down_mm - rect.height()) / 2)
            self.box.setRange(rect.adjusted(-x, -y, x, y), padding=0)

    def frame_scan(self) -> None:
        if self.session.scan:
            self.frame(tuple(slice(0, size) for size in self.session.scan.grid.shape))

    def pan(self, start: QPointF, end: QPointF) -> None:
        (down, across), (new_down, new_across) = self.to_point(start), self.to_point(end)
        self.box.translateBy(x=across - new_across, y=down - new_down)
        self.is_placed = True

    def zoom(self, shrink: float, around: QPointF) -> None:
        fewest, most = VISIBLE_COLUMNS
        columns = self.box.viewRect().width()
        shrink = min(max(columns * shrink, fewest), most) / columns
        down, across = self.to_point(around)
        self.box.scaleBy((shrink, shrink), center=QPointF(across, down))
        self.is_placed = True

    def redraw(self) -> None:
        self._picture = None
        self.viewport().update()

    def compose(self, scan: Scan) -> QImage:
        """Make the picture, and whatever `annotate` draws that is costly."""
        raise NotImplementedError

    def annotate(self, painter: QPainter, to_device: QTransform, area: QRectF) -> None:
        raise NotImplementedError

    def other_outlines(self) -> list[Outline]:
        """Contours that are not the review's own: those compared with, and the draft."""
        session, found = self.session, []
        if session.comparison:
            ghost = self.plane(session.comparison.labels)
            found += label_outlines(ghost, session.structures, 1.2, GHOST_DASHES)
        if session.runner.draft is not None and not session.prediction:
            found += label_outlines(
                self.plane(session.runner.draft), session.structures, 1.4, DASHED
            )
        return found

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        scan = self.session.scan
        if not scan:
            return
        if self._picture is None:
            self._picture = self.compose(scan)
        to_device = self.to_device()
        painter.resetTransform()
        draw_picture(painter, to_device, self._picture)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(self.font())
        area = QRectF(self.viewport().rect()).adjusted(MARGIN, MARGIN, -MARGIN, -MARGIN)
        self.annotate(painter, to_device, area)
        for align, letters in self._letters:
            write(painter, area, align, letters, MUTED)

    def _show_scan(self) -> None:
        self.is_placed = False
        if scan := self.session.scan:
            down_mm, across_mm = (scan.grid.spacing_mm[axis] for axis in self.axes)
            self.box.setAspectLocked(True, ratio=across_mm / down_mm)
            down, right = scan.grid.directions[self.axes]
            down = down if self.axis == 0 else -down
            self._letters = [
                (Align.AlignTop | Align.AlignHCenter, direction_letters(-down)),
                (Align.AlignBottom | Align.AlignHCenter, direction_letters(down)),
                (Align.AlignLeft | Align.AlignVCenter, direction_letters(-right)),
                (Align.AlignRight | Align.AlignVCenter, direction_letters(right)),
            ]
            self.frame_scan()
        self.redraw()
