"""The queue of findings, and what can be done about the one in hand."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import (
    QFrame,
    QListWidget,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from uqviewer.imaging.counting import counted
from uqviewer.review.alternatives import MOST_ALTERNATIVES
from uqviewer.review.finding_queue import Status
from uqviewer.triage.findings.finding import Kind
from uqviewer_app import wording
from uqviewer_app.window.finding_navigator import FindingNavigator
from uqviewer_app.window.panels.choice_tile import ChoiceTile
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run
from uqviewer_app.window.widgets import MUTED, TEXT, WARNING, button, column, plain_label, row

Align = Qt.AlignmentFlag
Index = QModelIndex | QPersistentModelIndex
ROW_HEIGHT = 40
SELECTED, HOVERED, DONE = "#26384a", "#20262f", "#6fcf97"

ADVICE = {
    Kind.EDGE: "Shift+wheel at the contour moves the edge.",
    Kind.SKIPPED_SLICE: "Press I to fill it in from the slices above and below.",
    Kind.ISLAND: "Press A to remove it, or K to keep only the largest part.",
    Kind.CUT_OFF: "Accept it if the part that matters is in the scan.",
}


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
        painter.setBrush(QColor(self._session.structures[finding.label - 1].colour))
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
        if not is_open:
            painter.setPen(QColor(DONE))
            painter.drawText(text, Align.AlignRight, f"✓ {status.value.capitalize()}")
        elif not finding.kind.is_doubt:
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
        self.list.setItemDelegate(_Rows(self, session, navigator))
        self.list.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.list.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.list.clicked.connect(lambda index: navigator.visit(navigator.queue[index.row()][0]))

        self.text, self.advice = plain_label(wrap=True), plain_label(role="small", wrap=True)
        self.tiles = [ChoiceTile(session, navigator, n) for n in range(MOST_ALTERNATIVES)]
        self.accept = button("", self._accept_or_reopen)
        self.next = button("", lambda: navigator.step(1))
        card = QFrame()
        card.setProperty("role", "card")
        card.setLayout(
            column(
                self.text,
                row(*self.tiles, spacing=6),
                self.advice,
                row(self.accept, self.next, spacing=6),
                margins=(10, 9, 10, 10),
            )
        )
        layout = column(card, self.list, spacing=6, margins=(0, 8, 0, 0))
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._current: object = None
        navigator.changed.connect(self._refresh)

    def _accept_or_reopen(self) -> None:
        navigator = self._navigator
        (navigator.reopen if navigator.status is Status.ACCEPTED else navigator.accept)()

    def _refresh(self) -> None:
        navigator, finding = self._navigator, self._navigator.current
        texts = [each.text for each, _ in navigator.queue]
        if texts != [self.list.item(n).text() for n in range(self.list.count())]:
            self.list.clear()
            self.list.addItems(texts)
        self.list.viewport().update()
        if finding and finding is not self._current:
            self.list.scrollToItem(self.list.item([f for f, _ in navigator.queue].index(finding)))
        self._current = finding
        for tile in self.tiles:
            tile.refresh()
        self.accept.setVisible(bool(finding))
        self.accept.setText("Reopen" if navigator.status is Status.ACCEPTED else "Accept  (Enter)")
        self.next.setVisible(bool(finding or navigator.open_count))
        self.next.setText("Next  (Space)" if finding else "Go to the worst  (Space)")
        text, advice = self._words()
        self.text.setText(text)
        self.advice.setText(advice)
        self.advice.setVisible(bool(advice))

    def _words(self) -> tuple[str, str]:
        navigator, finding = self._navigator, self._navigator.current
        if finding:
            advice = ADVICE.get(finding.kind, "Correct it with the tools, or accept it as it is.")
            if navigator.choices and finding.kind.is_doubt:
                advice = "Take one by its key, or move the edge: Shift+wheel."
            return f"{finding.text}.".replace(" mm", "\N{NO-BREAK SPACE}mm"), advice
        if self._session.run is Run.RUNNING and not navigator.queue:
            return "Findings follow when the model has finished.", ""
        if count := navigator.open_count:
            return f"{counted(count, 'open finding')}, worst first.", ""
        return "No finding is open.", wording.UNFLAGGED
