"""Small helpers that several widgets share."""

from importlib.resources import files

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QLabel, QMessageBox, QWidget

# For widgets that paint themselves; the rest take their colours from theme.qss.
TEXT, MUTED, TRACK, WARNING = "#e3e7ed", "#98a2b1", "#2a303a", "#e69f00"


def icon(name: str) -> QIcon:
    return QIcon(str(files("uqviewer_resources") / "icons" / f"{name}.svg"))


def plain_label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """Qt would otherwise render a name that looks like markup."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


def message_box(parent: QWidget, title: str, text: str) -> QMessageBox:
    box = QMessageBox(QMessageBox.Icon.Warning, title, text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box
