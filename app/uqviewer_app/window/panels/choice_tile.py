"""A small picture of one other contour that can be taken at a finding."""

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QEnterEvent, QFont, QImage, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QSizePolicy

from uqviewer.review.alternatives import Alternative
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.session import Session
from uqviewer_app.window.views import drawing
from uqviewer_app.window.views.captions import Align, write
from uqviewer_app.window.views.drawing import Outline
from uqviewer_app.window.views.maps import CHOICE_COLOURS, CHOICE_KEYS
from uqviewer_app.window.widgets import MUTED, TEXT

PICTURE_HEIGHT, LINE = 74, 14


class ChoiceTile(QAbstractButton):
    def __init__(self, session: Session, navigator: FindingNavigator, number: int) -> None:
        super().__init__()
        self._session, self._navigator, self._number = session, navigator, number
        self._choice: Alternative | None = None
        self._picture = QImage()
        self._outlines: list[Outline] = []
        self.setFixedHeight(PICTURE_HEIGHT + 2 * LINE + 4)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked.connect(lambda: navigator.take(number))

    def refresh(self) -> None:
        session, navigator, number = self._session, self._navigator, self._number
        choice = navigator.choices[number] if number < len(navigator.choices) else None
        # An empty place keeps the others at their width.
        self.setVisible(bool(navigator.choices))
        self.setEnabled(bool(choice))
        if choice is not self._choice and choice and navigator.current and session.record:
            review, index = session.record.review, navigator.current.slice_index
            self._picture = drawing.grey_picture(
                session.record.scan.voxels[index], session.view.levels
            )
            colour = session.structures[choice.label - 1].colour
            present, other = review.labels[index] == choice.label, choice.on_slice(review, index)
            self._outlines = [
                Outline(drawing.mask_path(present), colour, 1, drawing.DOTTED, halo=False),
                Outline(drawing.mask_path(other), CHOICE_COLOURS[number], 1.4),
            ]
            self.setText(choice.title)
        self._choice = choice
        self.update()

    def enterEvent(self, event: QEnterEvent) -> None:
        if self._choice:
            self._navigator.preview(self._number)

    def leaveEvent(self, event: QEvent) -> None:
        if self._navigator.previewed == self._number:
            self._navigator.preview(None)

    def paintEvent(self, event: QPaintEvent) -> None:
        choice, scan, number = self._choice, self._session.scan, self._number
        if not (choice and scan):
            return
        frame, colour = QRectF(1, 1, self.width() - 2, PICTURE_HEIGHT), CHOICE_COLOURS[number]
        to_device = drawing.fitted(drawing.rect_of(choice.box), scan.grid.spacing_mm, frame)
        with QPainter(self) as painter:
            painter.setClipRect(frame)
            painter.fillRect(frame, Qt.GlobalColor.black)
            drawing.draw_picture(painter, to_device, self._picture)
            drawing.draw_outlines(painter, to_device, self._outlines)
            painter.setClipping(False)
            font = QFont(self.font())
            font.setPixelSize(11)
            font.setWeight(QFont.Weight.DemiBold)
            painter.setFont(font)
            key = CHOICE_KEYS[number] + " ✓" * (self._navigator.taken == number)
            write(painter, frame.adjusted(2, 2, 0, 0), Align.AlignLeft, key, colour)
            if number in (self._navigator.taken, self._navigator.previewed):
                painter.setPen(QPen(QColor(colour), 2))
                painter.drawRoundedRect(frame, 2, 2)
            line = QRectF(1, PICTURE_HEIGHT + 4, self.width() - 1, LINE)
            painter.setPen(QColor(TEXT))
            painter.drawText(line, choice.title)
            font.setWeight(QFont.Weight.Normal)
            painter.setFont(font)
            painter.setPen(QColor(MUTED))
            painter.drawText(line.translated(0, LINE), Qt.TextFlag.TextSingleLine, choice.support)
