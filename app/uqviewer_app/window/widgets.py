"""Small helpers that several widgets share."""

import html
from collections.abc import Callable
from importlib.resources import files

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QColor, QIcon, QPainter, QPaintEvent, QPixmap, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

# For widgets that paint themselves; the rest take their colours from theme.qss.
TEXT, MUTED, TRACK, WARNING = "#e3e7ed", "#98a2b1", "#262c36", "#e69f00"
SELECTED, HOVERED, DONE = "#26384a", "#20262f", "#6fcf97"

#: In a row or column: None takes up the spare room.
Part = QWidget | QLayout | None


def icon(name: str) -> QIcon:
    return QIcon(str(files("uqviewer_resources") / "icons" / f"{name}.svg"))


def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(48, 48)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawRoundedRect(6, 6, 36, 36, 9, 9)
    return QIcon(pixmap)


def plain_label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """Qt would otherwise render a name that looks like markup."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


def literal(text: str) -> str:
    """For a menu or a button, where & would mark a key and a tab would start a shortcut."""
    return " ".join(text.replace("&", "&&").split("\t"))


def message_box(parent: QWidget, title: str, text: str) -> QMessageBox:
    box = QMessageBox(QMessageBox.Icon.NoIcon, title, text, parent=parent)
    box.setIconPixmap(icon("warning").pixmap(36))
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box


def confirm(parent: QWidget, title: str, text: str, verb: str, then: Callable[[], object]) -> None:
    answer = QMessageBox.StandardButton
    box = message_box(parent, title, text)
    box.setStandardButtons(answer.Yes | answer.Cancel)
    box.setDefaultButton(answer.Cancel)
    box.button(answer.Yes).setText(verb)
    box.finished.connect(lambda given: given == answer.Yes and then())
    box.open()


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Set a property that theme.qss selects by."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().polish(widget)
        widget.update()


def refuse_focus(parent: QWidget) -> None:
    """The space bar and the arrows then stay with the image, whatever was clicked last."""
    for child in parent.findChildren(QWidget):
        if child.window() is parent.window():
            child.setFocusPolicy(Qt.FocusPolicy.NoFocus)


def button(text: str, run: Callable[[], object], role: str = "") -> QPushButton:
    made = QPushButton(text, autoDefault=False)
    made.setProperty("role", role)
    made.clicked.connect(lambda: run())
    return made


def action_button(action: QAction, role: str, style: Qt.ToolButtonStyle) -> QToolButton:
    made = QToolButton(toolButtonStyle=style)
    made.setDefaultAction(action)
    made.setProperty("role", role)
    return made


def row(*parts: Part, spacing: int = 8, margins: tuple[int, ...] = (0, 0, 0, 0)) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts, spacing, margins)


def column(*parts: Part, spacing: int = 8, margins: tuple[int, ...] = (0, 0, 0, 0)) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, spacing, margins)


def _filled(
    layout: QBoxLayout, parts: tuple[Part, ...], spacing: int, margins: tuple[int, ...]
) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


class Line(QWidget):
    """One line of plain text, cut short with an ellipsis. Changing it moves no other widget."""

    def __init__(self, role: str = "", align: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft):
        super().__init__()
        self._text, self._align = "", align
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def text(self) -> str:
        return self._text

    def setText(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(40, self.fontMetrics().height() + 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self._text, Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            flags = self._align | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
            painter.drawText(self.rect(), flags, text)


class Paragraph(Line):
    """Two lines of plain text, wrapped. Changing it moves no other widget."""

    def sizeHint(self) -> QSize:
        return QSize(40, 2 * self.fontMetrics().lineSpacing() + 1)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(f"<p>{html.escape(text)}</p>")

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.TextFlag.TextWordWrap, self.text())


class Slider(QSlider):
    """Only the user's drags call `moved`. The wheel, which scrolls slices, never moves it."""

    def __init__(self, step: float, moved: Callable[[float], object]) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._step = step
        self.valueChanged.connect(lambda steps: moved(round(steps * step, 6)))

    def display(self, value: float, limits: tuple[float, float]) -> None:
        with QSignalBlocker(self):
            self.setRange(*(int(limit / self._step + 1e-9) for limit in limits))
            self.setValue(round(value / self._step))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Choice(QComboBox):
    """The wheel never changes it."""

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()
