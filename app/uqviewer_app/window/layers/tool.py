"""The tool in hand: its ring, the line being drawn, and the ruler."""

from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainter, QPainterPath, QTransform

from uqviewer.imaging.planes import Plane
from uqviewer_app.window.editor import Editor, Measurement
from uqviewer_app.window.layers.layer import Drawing, Layer
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Tool
from uqviewer_app.window.views.captions import Align, write
from uqviewer_app.window.views.drawing import DASHED, Outline, draw_outlines, path_of
from uqviewer_app.window.widgets import TEXT

TICK_PIXELS = 5


class ToolLayer(Layer):
    depth, can_hide = 90, False

    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__()
        self._session, self._editor = session, editor

    def state(self, plane: Plane) -> object:
        session, view = self._session, self._session.view
        return view.tool, view.tool_mm, session.colour, session.gesture, self._editor.ruler

    def draw(self, plane: Plane) -> Drawing:
        # A mark is painted afresh each time, so the pointer's moves need no new Drawing.
        return Drawing(marks=[partial(self._paint, plane)])

    def _paint(self, plane: Plane, painter: QPainter, to_device: QTransform) -> None:
        session, view, editor = self._session, self._session.view, self._editor
        paths = []
        if (drag := editor.drag) and drag.plane == plane and drag.is_traced:
            paths.append(path_of([np.array(drag.points)]))
            if drag.tool in (Tool.LASSO, Tool.CUT):
                paths[-1].closeSubpath()
        if editor.pointer and editor.pointer[0] == plane.axis and session.scan and view.tool_mm:
            down, across = (view.tool_mm / 2 / mm for mm in plane.spacing_mm(session.scan.grid))
            paths.append(ring := QPainterPath())
            ring.addEllipse(QPointF(editor.pointer[1][1], editor.pointer[1][0]), across, down)
        dashes = DASHED if view.tool in (Tool.ERASER, Tool.CUT, Tool.EDGE) else ()
        draw_outlines(painter, to_device, [Outline(p, session.colour, 1.2, dashes) for p in paths])
        if editor.ruler and editor.ruler.plane == plane and not view.overlays_hidden:
            _paint_ruler(painter, to_device, editor.ruler)


def _paint_ruler(painter: QPainter, to_device: QTransform, ruler: Measurement) -> None:
    line = to_device.map(QLineF(ruler.start[1], ruler.start[0], ruler.end[1], ruler.end[0]))
    tick = line.normalVector().unitVector()
    across, path = QPointF(tick.dx(), tick.dy()) * TICK_PIXELS, QPainterPath(line.p1())
    path.lineTo(line.p2())
    for end in (line.p1(), line.p2()):
        path.moveTo(end - across)
        path.lineTo(end + across)
    draw_outlines(painter, QTransform(), [Outline(path, TEXT, 1.3)])
    place = QRectF(line.p2() + QPointF(10, 6), line.p2() + QPointF(200, 40))
    write(painter, place, Align.AlignLeft, f"{ruler.length_mm:.1f} mm")
