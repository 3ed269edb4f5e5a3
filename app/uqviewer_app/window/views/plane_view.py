"""One view of the scan with its layers. It serves transverse, coronal and sagittal alike."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen, QPixmap, QTransform
from PySide6.QtWidgets import QSizePolicy, QWidget

from uqviewer.imaging.planes import PLANE_NAMES, TRANSVERSE, Plane, Point
from uqviewer.imaging.scan import Scan
from uqviewer_app.window.layers.layer import Drawing, Layer, Picture
from uqviewer_app.window.session import Session
from uqviewer_app.window.views import drawing
from uqviewer_app.window.views.camera import Camera
from uqviewer_app.window.views.captions import (
    MARGIN,
    MUTED,
    Align,
    draw_legend,
    write,
    write_directions,
)
from uqviewer_app.window.widgets import TEXT, WARNING

MAIN_CUT, OTHER_CUT = QColor(255, 255, 255, 150), QColor(255, 255, 255, 55)
# In the large view, the other views' cuts are only ticks at its edges.
TICK_PIXELS = 7


class PlaneView(QWidget):
    """`axis` is the array axis that it looks along.

    A change only asks for a repaint. The work is done once, when it is next painted.
    """

    def __init__(self, session: Session, axis: int, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.session, self.axis, self._layers = session, axis, layers
        self.camera: Camera | None = None
        self._drawn: dict[Layer, tuple[object, Drawing]] = {}
        self._pictures, self._pictured = list[Picture](), list[object]()
        self._scene: tuple[object, QPixmap] = None, QPixmap()
        self._followed: object = None
        self._cuts: list[QLineF] = []
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        session.scan_changed.connect(self._show_scan)

    @property
    def plane(self) -> Plane:
        return self.session.view.plane(self.axis)

    @property
    def is_large(self) -> bool:
        return self.session.view.large_axis == self.axis

    @property
    def room(self) -> QRectF:
        return QRectF(0, 0, max(self.width(), 1), max(self.height(), 1))

    def to_device(self) -> QTransform:
        """From image coordinates to the widget's."""
        return self.camera.to_device(self.room) if self.camera else QTransform()

    def to_point(self, position: QPointF) -> Point:
        place = self.to_device().inverted()[0].map(position)
        return place.y(), place.x()

    def to_position(self, point: Point) -> QPointF:
        return self.to_device().map(QPointF(point[1], point[0]))

    def drawing_of(self, layer: Layer) -> Drawing:
        state = self.plane, layer.state(self.plane)
        if layer not in self._drawn or self._drawn[layer][0] != state:
            self._drawn[layer] = state, layer.draw(self.plane)
        return self._drawn[layer][1]

    def follow(self) -> None:
        """Repaint what has changed. The wheel and the sliders call this many times a second."""
        view = self.session.view
        states = (
            [layer.state(self.plane) for layer in self._shown_layers()] if self.session.scan else []
        )
        followed = self.plane, view.levels, view.large_axis, view.side_views, states
        if followed != self._followed:
            self._followed = followed
            self.update()
        elif (cuts := self._cut_lines()) != self._cuts:
            for old, new in zip(self._cuts, cuts, strict=False):
                for line in (old, new) if old != new else ():
                    strip = QRectF(line.p1(), line.p2()).normalized()
                    self.update(strip.adjusted(-2, -2, 2, 2).toAlignedRect())

    def repaint_round(self, start: Point, end: Point, radius_mm: float, pixels: int = 0) -> None:
        """Only the part within a distance, and some image pixels more, of a line."""
        if not self.session.scan or math.isinf(radius_mm):
            self.update()
            return
        spacing_mm = self.plane.spacing_mm(self.session.scan.grid)
        down, across = (radius_mm / mm + pixels for mm in spacing_mm)
        rect = QRectF(QPointF(start[1], start[0]), QPointF(end[1], end[0])).normalized()
        rect = self.to_device().mapRect(rect.adjusted(-across, -down, across, down))
        self.update(rect.toAlignedRect().adjusted(-4, -4, 4, 4))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), Qt.GlobalColor.black)
            if not (scan := self.session.scan):
                return
            drawings = [self.drawing_of(layer) for layer in self._shown_layers()]
            to_device = self.to_device()
            pictures = self._compose(scan, drawings)
            if self.is_large:
                _draw_scene(painter, to_device, pictures, drawings)
            else:
                painter.drawPixmap(0, 0, self._kept_scene(pictures, drawings))
            self._draw_cuts(painter)
            for mark in (mark for each in drawings for mark in each.marks):
                mark(painter, to_device)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._write_captions(painter, scan, drawings)

    def _shown_layers(self) -> list[Layer]:
        hidden = self.session.view.overlays_hidden
        return [layer for layer in self._layers if not (hidden and layer.can_hide)]

    def _compose(self, scan: Scan, drawings: list[Drawing]) -> list[Picture]:
        levels, tints = self.session.view.levels, [t for each in drawings for t in each.tints]
        finer = [picture for each in drawings for picture in each.pictures]
        pictured: list[object] = [self.plane, levels, tints, _keys(finer)]
        if pictured != self._pictured:
            self._pictured = pictured
            top = drawing.grey_picture(self.plane.of(scan.voxels), levels)
            self._pictures = [(top, QTransform()), *finer]
            if finer and tints:
                top = QImage(top.size(), QImage.Format.Format_ARGB32_Premultiplied)
                top.fill(Qt.GlobalColor.transparent)
                self._pictures.append((top, QTransform()))
            for tint in tints:
                drawing.lay_tint(top, tint)
        return self._pictures

    def _kept_scene(self, pictures: list[Picture], drawings: list[Drawing]) -> QPixmap:
        """A small view is repainted at each change of slice, although only a line has moved."""
        density, outlines = self.devicePixelRatioF(), [each.outlines for each in drawings]
        state = _keys(pictures), outlines, self.to_device(), self.size(), density
        if state != self._scene[0]:
            scene = QPixmap(self.size() * density)
            scene.setDevicePixelRatio(density)
            scene.fill(Qt.GlobalColor.black)
            with QPainter(scene) as painter:
                _draw_scene(painter, self.to_device(), pictures, drawings)
            self._scene = state, scene
        return self._scene[1]

    def _cut_lines(self) -> list[QLineF]:
        """Where the two other views cut this one: the level line, and then the upright one."""
        view = self.session.view
        if view.overlays_hidden or not view.side_views:
            return []
        x, y = self.to_position(self.plane.pair(view.place)).toPoint().toTuple()
        return [QLineF(0, y, self.width(), y), QLineF(x, 0, x, self.height())]

    def _draw_cuts(self, painter: QPainter) -> None:
        self._cuts = self._cut_lines()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        for axis, line in zip(self.plane.pair(range(3)), self._cuts, strict=False):
            if self.is_large:
                painter.setPen(QPen(QColor(TEXT), 2))
                for tick in (QLineF(line), QLineF(line.p2(), line.p1())):
                    tick.setLength(TICK_PIXELS)
                    painter.drawLine(tick)
            else:
                is_main = axis == self.session.view.large_axis
                painter.setPen(QPen(MAIN_CUT if is_main else OTHER_CUT, 1))
                painter.drawLine(line)

    def _write_captions(self, painter: QPainter, scan: Scan, drawings: list[Drawing]) -> None:
        view, area = self.session.view, self.room.adjusted(MARGIN, MARGIN, -MARGIN, -MARGIN)
        write_directions(painter, area, scan.grid, self.axis)
        title = PLANE_NAMES[self.axis].capitalize()
        if not self.is_large:
            title += f" {self.plane.index + 1}" * (self.axis == TRANSVERSE)
            write(painter, area, Align.AlignLeft | Align.AlignTop, title, MUTED)
            return
        tilt = math.degrees(math.acos(min(1.0, abs(scan.grid.directions[self.axis]).max())))
        title += f", tilted {tilt:.0f}°" * (tilt >= 1)
        write(painter, area, Align.AlignLeft | Align.AlignTop, title, MUTED)
        write(painter, area, Align.AlignRight | Align.AlignTop, _levels_text(*view.levels), MUTED)

        word = "Slice" if self.axis == TRANSVERSE else "Plane"
        lines = [(f"{word} {self.plane.index + 1} of {scan.grid.shape[self.axis]}", TEXT)]
        if view.overlays_hidden:
            lines.append(("Contours and maps are hidden (H)", WARNING))
        lines += [(d.caption, WARNING if d.warns else MUTED) for d in drawings if d.caption]
        free = QRectF(area)
        for text, colour in lines:
            taken = write(painter, free, Align.AlignLeft | Align.AlignBottom, text, colour)
            free.setBottom(taken.top() - 3)
        for legend in filter(None, (each.legend for each in drawings)):
            area.setBottom(draw_legend(painter, area, legend).top() - 3)

    def _show_scan(self) -> None:
        scan = self.session.scan
        self.camera = Camera(scan.grid, self.axis) if scan else None
        self._drawn, self._pictured = {}, []
        self.update()


def _keys(pictures: list[Picture]) -> list[int]:
    return [picture.cacheKey() for picture, _ in pictures]


def _draw_scene(
    painter: QPainter, to_device: QTransform, pictures: list[Picture], drawings: list[Drawing]
) -> None:
    for picture, place in pictures:
        drawing.draw_picture(painter, place * to_device, picture)
    drawing.draw_outlines(painter, to_device, (line for each in drawings for line in each.outlines))


def _levels_text(low: float, high: float) -> str:
    form = ".0f" if 50 < high - low < 1e6 else ".3g"
    return f"W {high - low:{form}}  L {(high + low) / 2:{form}}"
