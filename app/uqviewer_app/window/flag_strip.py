"""One row of slices per structure, showing which are flagged. Click or drag to go to one."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import MUTED, TEXT, TRACK, WARNING

NAME_WIDTH, COUNT_WIDTH, MARGIN = 96, 100, 8
CONTOURED = "#566070"


class FlagStrip(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._structures = session.model.settings.structures
        self._row = self.fontMetrics().height() + 3
        self.setFixedHeight((len(self._structures) + 1) * self._row + 2 * MARGIN)
        session.display_changed.connect(self.update)
        session.masks_changed.connect(self.update)

    def cell(self, row: int, index: int) -> QRectF:
        width = self._cell_width()
        gap = 2 if width > 8 else 0
        return QRectF(
            NAME_WIDTH + index * width, MARGIN + row * self._row, width - gap, self._row - 3
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._session.go_to_slice(int((event.position().x() - NAME_WIDTH) // self._cell_width()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        session = self._session
        if not session.review:
            return
        with QPainter(self) as painter:
            for row in range(len(self._structures)):
                self._paint_row(painter, row)
            rows = len(self._structures)
            painter.setPen(QColor(MUTED))
            key = self._across(rows, NAME_WIDTH, self.width() - NAME_WIDTH - COUNT_WIDTH)
            key.translate(0, 4)
            painter.drawText(key, Qt.AlignmentFlag.AlignLeft, "Feet")
            painter.drawText(key, Qt.AlignmentFlag.AlignRight, "Head")
            painter.drawText(
                key,
                Qt.AlignmentFlag.AlignHCenter,
                "Amber: flagged   ·   Grey: contoured by the model   ·   Dot: edited",
            )
            index = session.view.slice_index
            painter.setPen(QColor(TEXT))
            painter.drawRect(
                (self.cell(0, index) | self.cell(rows - 1, index)).adjusted(-1, -2, 0, 1)
            )
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setBrush(QColor(TEXT))
            for index in session.review.edited_slices(session.view.label):
                painter.drawEllipse(QPointF(self.cell(0, index).center().x(), 3), 2, 2)

    def _paint_row(self, painter: QPainter, row: int) -> None:
        session, structure = self._session, self._structures[row]
        painter.setPen(QColor(structure.colour))
        name = self._across(row, MARGIN, NAME_WIDTH - 2 * MARGIN)
        painter.drawText(name, Qt.AlignmentFlag.AlignVCenter, structure.name)
        contoured = session.prediction.slices.contoured_mm2[row] if session.prediction else None
        for index in range(self._slices()):
            colour = CONTOURED if contoured is not None and contoured[index] else TRACK
            painter.fillRect(self.cell(row, index), QColor(colour))
        if session.assessment:
            flagged = session.assessment.structures[structure.name].flagged_slices
            for index in flagged:
                painter.fillRect(self.cell(row, index), QColor(WARNING))
            painter.setPen(QColor(WARNING if flagged else MUTED))
            count = self._across(row, self.width() - COUNT_WIDTH + MARGIN, COUNT_WIDTH)
            painter.drawText(count, Qt.AlignmentFlag.AlignVCenter, f"{len(flagged)} flagged")

    def _across(self, row: int, left: float, width: float) -> QRectF:
        return QRectF(left, MARGIN + row * self._row - 1, width, self._row - 1)

    def _slices(self) -> int:
        return self._session.scan.grid.shape[0] if self._session.scan else 1

    def _cell_width(self) -> float:
        return max(1, self.width() - NAME_WIDTH - COUNT_WIDTH) / self._slices()
