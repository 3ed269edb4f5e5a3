"""A sagittal or coronal cut, with lines that show where the other views cut."""

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform

from uqviewer.imaging.scan import Scan
from uqviewer_app.window.session import Session
from uqviewer_app.window.views.captions import MUTED, Align, write
from uqviewer_app.window.views.drawing import Outline, draw_outlines, grey_picture, label_outlines
from uqviewer_app.window.views.plane_view import PlaneView

CORONAL, SAGITTAL = 1, 2
SLICE_LINE, CUT_LINE = QColor(255, 255, 255, 190), QColor(255, 255, 255, 60)


class SideView(PlaneView):
    def __init__(self, session: Session, axis: int) -> None:
        super().__init__(session, axis)
        self._outlines: list[Outline] = []
        self._shown: object = None
        self._place = session.view.place
        session.display_changed.connect(self._follow)
        for signal in (session.review_changed, session.compared, session.runner.drafted):
            signal.connect(self.redraw)

    def compose(self, scan: Scan) -> QImage:
        session, self._outlines = self.session, []
        if session.review and not session.view.overlays_hidden:
            own = label_outlines(self.plane(session.review.labels), session.structures, 1.3)
            self._outlines = self.other_outlines() + own
        return grey_picture(self.plane(scan.voxels), session.view.levels)

    def annotate(self, painter: QPainter, to_device: QTransform, area: QRectF) -> None:
        view = self.session.view
        draw_outlines(painter, to_device, self._outlines)
        if not view.overlays_hidden:
            x, y = self.to_position((view.slice_index, view.place[self.axes[1]])).toTuple()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            painter.setPen(QPen(CUT_LINE, 1))
            painter.drawLine(QPointF(x, 0), QPointF(x, self.height()))
            painter.setPen(QPen(SLICE_LINE, 1))
            painter.drawLine(QPointF(0, y), QPointF(self.width(), y))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        name = "Coronal" if self.axis == CORONAL else "Sagittal"
        write(painter, area, Align.AlignLeft | Align.AlignTop, name, MUTED)

    def _follow(self) -> None:
        view = self.session.view
        shown = self.index, view.place[self.axes[1]], view.levels, view.overlays_hidden
        if shown != self._shown:
            self.redraw()
        elif view.slice_index != self._place[0]:
            # Only the line has moved.
            for index in (self._place[0], view.slice_index):
                y = round(self.to_position((index, 0)).y())
                self.viewport().update(0, y - 2, self.width(), 4)
        self._shown, self._place = shown, view.place
