"""The slices from feet to head: which have open findings, and which have been seen."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from uqviewer.imaging.planes import TRANSVERSE
from uqviewer.review.finding_queue import Status
from uqviewer.review.review import Review
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import MUTED, TEXT, TRACK, WARNING

Align = Qt.AlignmentFlag
NAME_WIDTH, SCORE_WIDTH, MARGIN, ROW = 86, 116, 6, 13
BACKGROUND, CONTOURED, SEEN = "#14181e", "#566070", "#4c9f73"
COLOURS = (BACKGROUND, TRACK, CONTOURED, WARNING, SEEN)
KEY = ((WARNING, "Open finding"), (CONTOURED, "Contoured"), (TEXT, "Edited"), (SEEN, "Seen"))
# Narrower cells run together.
SEPARATED_WIDTH = 7


class FlagStrip(QWidget):
    """One row for each of the model's structures, and one for the sweep. A click goes there."""

    def __init__(self, session: Session, navigator: FindingNavigator) -> None:
        super().__init__()
        self._session, self._navigator = session, navigator
        #: (row, slice): a place in COLOURS.
        self._cells = np.zeros((1, 1), np.uint8)
        #: All that stays the same from slice to slice.
        self._backdrop = QPixmap()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        session.display_changed.connect(self.update)
        navigator.changed.connect(self._measure)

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
        self._session.step_plane(TRANSVERSE, int(np.sign(event.angleDelta().y())))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._backdrop.size() != self.size() * self.devicePixelRatioF():
            self._draw_backdrop()
        index, last_row = self._session.view.slice_index, len(self._cells) - 1
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            painter.setPen(QColor(MUTED))
            for row in range(last_row):
                painter.drawText(self._beside(row), Align.AlignVCenter, self.score_text(row))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(TEXT), 1.5))
            frame = (self.cell(0, index) | self.cell(last_row, index)).adjusted(0, -2, 0, 2)
            painter.drawRoundedRect(frame, 2, 2)

    def _measure(self) -> None:
        review, navigator, rows = (
            self._session.review,
            self._navigator,
            len(self._session.structures),
        )
        self.setFixedHeight((rows + 2) * ROW + MARGIN + 6)
        cells = np.full((rows + 1, review.grid.shape[0] if review else 1), COLOURS.index(TRACK))
        for row in range(rows):
            contoured = review.mask(row + 1).indices_along(TRANSVERSE) if review else []
            cells[row, contoured] = COLOURS.index(CONTOURED)
        for finding, status in navigator.queue:
            if status is Status.OPEN and finding.label <= rows and not finding.kind.is_of_whole:
                cells[finding.label - 1, finding.box[0]] = COLOURS.index(WARNING)
        cells[rows] = COLOURS.index(BACKGROUND)
        cells[rows, list(navigator.unseen)] = COLOURS.index(TRACK)
        cells[rows, list(navigator.seen)] = COLOURS.index(SEEN)
        self._cells, self._backdrop = cells, QPixmap()
        self.update()

    def _draw_backdrop(self) -> None:
        self._backdrop = QPixmap(self.size() * self.devicePixelRatioF())
        self._backdrop.setDevicePixelRatio(self.devicePixelRatioF())
        self._backdrop.fill(QColor(BACKGROUND))
        if not (review := self._session.review):
            return
        rows, slices = self._cells.shape
        colours = np.array([QColor(each).rgb() for each in COLOURS], np.uint32)[self._cells]
        area = self.cell(0, 0) | self.cell(rows - 1, slices - 1)
        with QPainter(self._backdrop) as painter:
            painter.setFont(self.font())
            for row, line in enumerate(colours):
                place = self.cell(row, 0) | self.cell(row, slices - 1)
                painter.drawImage(place, QImage(line.data, slices, 1, QImage.Format.Format_RGB32))
            if self._cell_width() > SEPARATED_WIDTH:
                painter.setPen(QPen(QColor(BACKGROUND), 2))
                lefts = (round(self.cell(0, n).left()) for n in range(1, slices))
                painter.drawLines([QLineF(x, area.top(), x, area.bottom()) for x in lefts])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw_names_and_edits(painter, review)
            self._draw_key(painter, QRectF(area.left(), area.bottom() + 4, area.width(), ROW))

    def _draw_names_and_edits(self, painter: QPainter, review: Review) -> None:
        names = [each.name for each in self._session.structures]
        for row, name in enumerate([*names, "Seen"]):
            structure = review.structures.get(row + 1)
            painter.setPen(QColor(structure.colour if structure else MUTED))
            place = QRectF(MARGIN + 4, self.cell(row, 0).top() - 2, NAME_WIDTH - 2 * MARGIN, ROW)
            name, width = structure.name if structure else name, int(place.width())
            name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, width)
            painter.drawText(place, Align.AlignVCenter, name)
            if structure and review.is_edited(structure.id):
                painter.setPen(QPen(QColor(TEXT), 4, c=Qt.PenCapStyle.RoundCap))
                edited = (review.unedited_mask(structure.id) ^ structure.mask).indices_along(
                    TRANSVERSE
                )
                painter.drawPoints([self.cell(row, n).center() for n in edited])
        painter.setPen(QColor(MUTED))
        if self._session.assessment:
            painter.drawText(self._beside(0), Align.AlignVCenter | Align.AlignRight, "Dice at risk")
        if left := len(self._navigator.unseen):
            painter.setPen(QColor(TEXT))
            painter.drawText(self._beside(len(names)), Align.AlignVCenter, f"{left} still to see")

    def _draw_key(self, painter: QPainter, area: QRectF) -> None:
        painter.setPen(QColor(MUTED))
        painter.drawText(area, Align.AlignLeft, "Feet")
        painter.drawText(area, Align.AlignRight, "Head")
        widths = [self.fontMetrics().horizontalAdvance(name) + 32 for _, name in KEY]
        left = area.center().x() - sum(widths) / 2
        for (colour, name), width in zip(KEY, widths, strict=True):
            mark = QRectF(0, 0, *[4 if colour == TEXT else 8] * 2)
            mark.moveCenter(QPointF(left + 4, area.top() + 7))
            painter.fillRect(mark, QColor(colour))
            painter.drawText(QRectF(left + 13, area.top(), width, ROW), name)
            left += width

    def _beside(self, row: int) -> QRectF:
        left = self.width() - SCORE_WIDTH + MARGIN + 2
        return QRectF(left, self.cell(row, 0).top() - 2, SCORE_WIDTH - 3 * MARGIN, ROW)

    def _cell_width(self) -> float:
        return float(max(1, self.width() - NAME_WIDTH - SCORE_WIDTH) / self._cells.shape[1])
