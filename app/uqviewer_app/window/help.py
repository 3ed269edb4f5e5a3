"""The list of keys and mouse gestures."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from uqviewer_app.window.mouse import MOUSE_HELP
from uqviewer_app.window.widgets import plain_label


def show_help(parent: QWidget, keys: list[tuple[str, str]]) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle("Keys and mouse")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    layout = QGridLayout(dialog)
    layout.setContentsMargins(20, 16, 20, 16)
    layout.setHorizontalSpacing(24)
    entries = [*MOUSE_HELP, *keys]
    for n, (gesture, meaning) in enumerate(entries):
        column, row = divmod(n, math.ceil(len(entries) / 2))
        layout.addWidget(plain_label(gesture, "muted"), row, 2 * column)
        layout.addWidget(plain_label(meaning), row, 2 * column + 1)
    dialog.open()
