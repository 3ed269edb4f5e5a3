"""What the window shows before a scan is open."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QVBoxLayout, QWidget

from uqviewer_app.window.files import Files
from uqviewer_app.window.widgets import icon, plain_label


class Welcome(QWidget):
    def __init__(self, files: Files) -> None:
        super().__init__()
        logo = plain_label()
        logo.setPixmap(icon("uqviewer").pixmap(96))
        widgets: list[QWidget] = [
            logo,
            plain_label("UQViewer", "name"),
            plain_label("Open an MR study, or drop its folder here.", "muted"),
        ]
        for text, run in (
            ("Open a DICOM folder…", files.ask_for_folder),
            ("Open a file…", files.ask_for_file),
            ("Try the synthetic pelvis", files.open_demo),
        ):
            widgets.append(button := QPushButton(text))
            button.setMinimumWidth(260)
            button.clicked.connect(run)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addStretch()
        for widget in widgets:
            layout.addWidget(widget, alignment=Qt.AlignmentFlag.AlignHCenter)
        layout.addStretch()
