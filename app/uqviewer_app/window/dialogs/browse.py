"""Asking for a file or a folder."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget


def browse(
    parent: QWidget,
    title: str,
    mode: QFileDialog.FileMode,
    picked: Callable[[Path], None],
    kinds: str = "",
    save_as: str = "",
) -> None:
    """With `save_as`, the suggested name, it asks where to write, and before replacing."""
    dialog = QFileDialog(parent, title, filter=kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(mode)
    if save_as:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(save_as.rpartition(".")[2])
        dialog.selectFile(save_as)
    dialog.accepted.connect(lambda: picked(Path(dialog.selectedFiles()[0])))
    dialog.open()
