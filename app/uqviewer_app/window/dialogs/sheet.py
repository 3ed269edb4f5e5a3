"""The frame that the window's dialogs share."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from uqviewer_app.window.widgets import Part, column, row


class Sheet(QDialog):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def fill(self, *parts: Part, leave: str = "Close", verb: QPushButton | None = None) -> None:
        """Lay the parts out above the buttons, and show the dialog."""
        self.leave = close = QPushButton(leave, autoDefault=False)
        close.clicked.connect(self.reject)
        (verb or close).setDefault(True)
        buttons = row(None, close, *filter(None, [verb]), margins=(0, 8, 0, 0))
        self.setLayout(column(*parts, buttons, spacing=10, margins=(22, 18, 22, 18)))
        self.open()
