"""The queue of findings, and what can be done about the one in hand."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import (
    QListWidget,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from uqviewer.review.finding_queue import Status
from uqviewer_app import wording
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.panels.finding_card import FindingCard
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import DONE, HOVERED, MUTED, SELECTED, TEXT, WARNING, column

Align = Qt.AlignmentFlag
Index = QModelIndex | QPersistentModelIndex
ROW_HEIGHT = 38


class _Rows(QStyledItemDelegate):
    def __init__(self, parent: QWidget, session: Session, navigator: FindingNavigator) -> None:
        super().__init__(parent)
        self._session, self._navigator = session, navigator

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, ROW_HEIGHT)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        finding, status = self._navigator.queue[index.row()]
        area, is_open = QRectF(option.rect).adjusted(0, 1, -2, -1), status is Status.OPEN
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        is_current = finding is self._navigator.current
        if is_current or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setBrush(QColor(SELECTED if is_current else HOVERED))
            painter.drawRoundedRect(area, 5, 5)
        painter.setBrush(QColor(self._session.colour_of(finding.label)))
        painter.setOpacity(1 if is_open else 0.35)
        painter.drawRoundedRect(
            QRectF(area.left() + 7, area.top() + 6, 3, area.height() - 12), 1, 1
        )
        painter.setOpacity(1)
        text, font = area.adjusted(18, 3, -8, -3), QFont(option.font)
        font.setWeight(QFont.Weight.DemiBold)
        font.setPixelSize(12)
        painter.setFont(font)
        painter.setPen(QColor(TEXT if is_open else MUTED))
        self._write(painter, text.adjusted(0, 0, -80, 0), Align.AlignTop, finding.place)
        font.setWeight(QFont.Weight.Normal)
        painter.setFont(font)
        painter.setPen(QColor(MUTED))
        self._write(painter, text, Align.AlignBottom, wording.sentence(finding.matter))
        if status is Status.DISTANT:
            painter.drawText(text, Align.AlignRight, "Far off")
        elif not is_open:
            painter.setPen(QColor(DONE))
            painter.drawText(text, Align.AlignRight, f"✓ {status.value.capitalize()}")
        elif (record := self._session.record) and record.finding_queue.needs_answer(finding):
            painter.setPen(QColor(WARNING))
            painter.drawText(text, Align.AlignRight, "Check")
        painter.restore()

    def _write(self, painter: QPainter, area: QRectF, align: Align, text: str) -> None:
        elide = painter.fontMetrics().elidedText
        painter.drawText(area, align, elide(text, Qt.TextElideMode.ElideRight, int(area.width())))


class FindingsPanel(QWidget):
    def __init__(self, session: Session, navigator: FindingNavigator) -> None:
        super().__init__()
        self._session, self._navigator = session, navigator
        self.list = QListWidget()
        self.list.setMouseTracking(True)
        self.list.setUniformItemSizes(True)
        self.list.setItemDelegate(_Rows(self, session, navigator))
        self.list.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.list.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.list.clicked.connect(lambda index: navigator.visit(navigator.queue[index.row()][0]))

        self.card = FindingCard(session, navigator)
        layout = column(self.card, self.list, spacing=6, margins=(0, 6, 0, 0))
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._current: object = None
        navigator.changed.connect(self._fill)
        navigator.moved.connect(self._follow)

    def _fill(self) -> None:
        texts = [each.text for each, _ in self._navigator.queue]
        if texts != [self.list.item(n).text() for n in range(self.list.count())]:
            self.list.clear()
            self.list.addItems(texts)
            self._current = None
        self.list.viewport().update()

    def _follow(self) -> None:
        finding, findings = self._navigator.current, [each for each, _ in self._navigator.queue]
        if finding is not self._current:
            self._current = finding
            if finding:
                self.list.scrollToItem(self.list.item(findings.index(finding)))
            self.list.viewport().update()
