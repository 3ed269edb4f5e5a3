"""One row of slices per structure, showing which are flagged. Click or drag to go to one."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import MUTED, TEXT, TRACK, WARNING

Align = Qt.AlignmentFlag
NAME_WIDTH, SCORE_WIDTH, MARGIN, ROW = 72, 150, 8, 15
BACKGROUND, CONTOURED = "#14181e", "#566070"
CELL_COLOURS = np.array([QColor(each).rgb() for each in (TRACK, CONTOURED, WARNING)], np.uint32)
KEY = ((WARNING, "Flagged"), (CONTOURED, "Contoured"), (TEXT, "Edited"))
# Narrower cells run together.
SEPARATED_WIDTH = 7


class FlagStrip(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        #: (structure, slice): 1 where the review has a contour.
        self._contoured = np.zeros((1, 1), np.uint8)
        self._edited: list[set[int]] = []
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        session.display_changed.connect(self.update)
        session.review_changed.connect(self._measure)

    def cell(self, row: int, index: int) -> QRectF:
        width = self._cell_width()
        return QRectF(NAME_WIDTH + index * width, MARGIN + row * ROW, width, ROW - 3)

    def score_text(self, row: int) -> str:
        """The slice's expected Dice loss."""
        session = self._session
        if not session.assessment:
            return ""
        structure = session.assessment.structures[session.structures[row].name]
        return f"{structure.slice_scores[session.view.slice_index]:.3f}"

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._session.go_to_slice(int((event.position().x() - NAME_WIDTH) // self._cell_width()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._session.step_slice(int(np.sign(event.angleDelta().y())))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(BACKGROUND))
            rows, slices = self._contoured.shape
            for row in range(len(self._edited)):
                self._paint_row(painter, row)
            cells = self.cell(0, 0) | self.cell(rows - 1, slices - 1)
            if self._cell_width() > SEPARATED_WIDTH:
                painter.setPen(QPen(QColor(BACKGROUND), 2))
                lefts = (round(self.cell(0, n).left()) for n in range(1, slices))
                painter.drawLines([QLineF(x, cells.top(), x, cells.bottom()) for x in lefts])
            self._paint_key(painter, QRectF(cells.left(), cells.bottom() + 4, cells.width(), ROW))
            index = self._session.view.slice_index
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(TEXT), 1.5))
            frame = (self.cell(0, index) | self.cell(rows - 1, index)).adjusted(0, -2, 0, 2)
            painter.drawRoundedRect(frame, 2, 2)
            painter.setPen(QPen(QColor(TEXT), 5, c=Qt.PenCapStyle.RoundCap))
            for row, edited in enumerate(self._edited):
                painter.drawPoints([self.cell(row, n).center() for n in edited])

    def _measure(self) -> None:
        review, rows = self._session.review, len(self._session.structures)
        self.setFixedHeight((rows + 1) * ROW + MARGIN + 6)
        self._contoured = np.zeros((rows, review.grid.shape[0] if review else 1), np.uint8)
        self._edited = []
        for label in range(1, rows + 1) if review else ():
            assert review
            box = review.box(label)
            self._contoured[label - 1, box[0]] = (review.labels[box] == label).any(axis=(1, 2))
            self._edited.append(review.edited_slices(label))

    def _paint_row(self, painter: QPainter, row: int) -> None:
        session, structure = self._session, self._session.structures[row]
        cells = self.cell(row, 0) | self.cell(row, self._contoured.shape[1] - 1)
        left = QRectF(MARGIN + 2, cells.top() - 2, NAME_WIDTH - 2 * MARGIN, ROW)
        painter.setPen(QColor(structure.colour))
        name = self.fontMetrics().elidedText(structure.name, Qt.TextElideMode.ElideRight, 58)
        painter.drawText(left, Align.AlignVCenter, name)
        kinds = self._contoured[row].copy()
        if session.assessment:
            flagged = session.assessment.structures[structure.name].flagged_slices
            kinds[list(flagged)] = 2
            right = QRectF(cells.right() + MARGIN, left.top(), SCORE_WIDTH - 2 * MARGIN, ROW)
            painter.setPen(QColor(WARNING if session.view.slice_index in flagged else TEXT))
            painter.drawText(right, Align.AlignVCenter, self.score_text(row))
            painter.setPen(QColor(MUTED))
            count = f"{len(flagged)} flagged"
            painter.drawText(right, Align.AlignVCenter | Align.AlignRight, count)
        colours = CELL_COLOURS[kinds]
        painter.drawImage(cells, QImage(colours.data, len(kinds), 1, QImage.Format.Format_RGB32))

    def _paint_key(self, painter: QPainter, area: QRectF) -> None:
        painter.setPen(QColor(MUTED))
        painter.drawText(area, Align.AlignLeft, "Feet")
        painter.drawText(area, Align.AlignRight, "Head")
        if self._session.assessment:
            heading = QRectF(area.right() + MARGIN, area.top(), SCORE_WIDTH, ROW)
            painter.drawText(heading, "↑ expected Dice loss")
        for n, (colour, name) in enumerate(KEY):
            corner = QPointF(area.center().x() + 88 * n - 126, area.top())
            side = 4 if colour == TEXT else 8
            mark = QRectF(0, 0, side, side)
            mark.moveCenter(corner + QPointF(4, 7))
            painter.fillRect(mark, QColor(colour))
            painter.drawText(QRectF(corner.x() + 13, corner.y(), 80, ROW), name)

    def _cell_width(self) -> float:
        return float(max(1, self.width() - NAME_WIDTH - SCORE_WIDTH) / self._contoured.shape[1])
