"""The tool in hand: its ring, the line being drawn, the structure being moved, and the ruler."""

from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainter, QPainterPath, QTransform

from uqviewer.imaging.planes import Plane
from uqviewer_app.window.drags import Moving, Tracing, distance_mm
from uqviewer_app.window.editor import Editor, Measurement
from uqviewer_app.window.layers.layer import Drawing, Layer
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Tool
from uqviewer_app.window.views.captions import Align, write
from uqviewer_app.window.views.drawing import DASHED, Outline, cut_path, draw_outlines, path_of
from uqviewer_app.window.widgets import TEXT

TICK_PIXELS = 5


class ToolLayer(Layer):
    depth, can_hide = 90, False

    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__()
        self._session, self._editor = session, editor

    def state(self, plane: Plane) -> object:
        session, view, editor = self._session, self._session.view, self._editor
        return (
            view.tool,
            view.tool_mm,
            session.colour,
            editor.drag is not None and editor.drag.plane == plane,
            editor.ruler,
        )

    def draw(self, plane: Plane) -> Drawing:
        # A mark is painted afresh each time, so the pointer's moves need no new Drawing.
        return Drawing(marks=[partial(self._paint, plane)])

    def _paint(self, plane: Plane, painter: QPainter, to_device: QTransform) -> None:
        session, view, editor = self._session, self._session.view, self._editor
        drag, paths = editor.drag if editor.drag and editor.drag.plane == plane else None, []
        if isinstance(drag, Moving):
            _paint_move(painter, to_device, drag)
        elif isinstance(drag, Tracing):
            paths.append(path_of([np.array(drag.points)]))
            if view.tool is not Tool.PEN:
                paths[-1].closeSubpath()
        if editor.pointer and editor.pointer[0] == plane.axis and session.scan and view.tool_mm:
            down, across = (view.tool_mm / 2 / mm for mm in plane.spacing_mm(session.scan.grid))
            paths.append(ring := QPainterPath())
            ring.addEllipse(QPointF(editor.pointer[1][1], editor.pointer[1][0]), across, down)
        dashes = DASHED if view.tool in (Tool.ERASER, Tool.CUT, Tool.EDGE) else ()
        colour = TEXT if view.tool is Tool.PEN else session.colour
        draw_outlines(painter, to_device, [Outline(path, colour, 1.4, dashes) for path in paths])
        if editor.ruler and editor.ruler.plane == plane and not view.overlays_hidden:
            _paint_ruler(painter, to_device, editor.ruler)


class ChangeLayer(Layer):
    """The contour as it was before the pen's last stroke."""

    depth = 52

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._pen = editor.pen
        self._pen.changed.connect(self.changed)

    def state(self, plane: Plane) -> object:
        return self._pen.before

    def draw(self, plane: Plane) -> Drawing:
        if not self._pen.before:
            return Drawing()
        outline = Outline(cut_path(self._pen.before[1], plane), TEXT, 1, DASHED, halo=False)
        return Drawing(outlines=[outline], caption="White: before the last stroke")


def _paint_move(painter: QPainter, to_device: QTransform, drag: Moving) -> None:
    grid, plane, (down, across) = drag.review.grid, drag.plane, drag.centre
    down_mm, across_mm = plane.spacing_mm(grid)
    to_mm = QTransform.fromTranslate(-across, -down) * QTransform.fromScale(across_mm, down_mm)
    moved = to_mm * QTransform().rotate(-drag.degrees) * to_mm.inverted()[0]
    moved *= QTransform.fromTranslate(drag.shift[1], drag.shift[0])
    path = cut_path(drag.review.mask(drag.view.structure_id), plane)
    draw_outlines(painter, moved * to_device, [Outline(path, TEXT, 1.4, DASHED)])
    length_mm = distance_mm(grid, plane, (0, 0), drag.shift)
    text = f"{abs(drag.degrees):.1f}°" if drag.turns else f"{length_mm:.1f} mm"
    _write_beside(painter, to_device.map(QPointF(drag.points[-1][1], drag.points[-1][0])), text)


def _paint_ruler(painter: QPainter, to_device: QTransform, ruler: Measurement) -> None:
    line = to_device.map(QLineF(ruler.start[1], ruler.start[0], ruler.end[1], ruler.end[0]))
    tick = line.normalVector().unitVector()
    across, path = QPointF(tick.dx(), tick.dy()) * TICK_PIXELS, QPainterPath(line.p1())
    path.lineTo(line.p2())
    for end in (line.p1(), line.p2()):
        path.moveTo(end - across)
        path.lineTo(end + across)
    draw_outlines(painter, QTransform(), [Outline(path, TEXT, 1.3)])
    _write_beside(painter, line.p2(), f"{ruler.length_mm:.1f} mm")


def _write_beside(painter: QPainter, place: QPointF, text: str) -> None:
    write(painter, QRectF(place + QPointF(10, 6), place + QPointF(200, 40)), Align.AlignLeft, text)
