"""What the window shows while no scan is open."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from uqviewer_app.window.dialogs.reviews import ReviewList
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import button, column, icon, plain_label, row

RECENT, WIDTH = 6, 860


class Welcome(QWidget):
    def __init__(self, session: Session, files: ScanOpener, show_all: Callable[[], object]) -> None:
        super().__init__()
        logo = plain_label()
        logo.setPixmap(icon("uqviewer").pixmap(64))
        purpose = plain_label("Review automatic contours where the model is in doubt", "muted")
        words = column(None, plain_label("UQViewer", "name"), purpose, None, spacing=0)

        folder = button("Open a DICOM folder…", files.ask_for_folder)
        folder.setProperty("next", True)
        folder.setIcon(icon("folder"))
        others = (
            button("Open a file…", files.ask_for_file),
            button("Try the synthetic pelvis", files.open_demo),
        )
        invitation = plain_label("Drop an MR study here", "title")
        kinds = plain_label("A DICOM folder or zip, or a NIfTI, NRRD or MetaImage file", "muted")
        for label in (invitation, kinds):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        drop = QFrame()
        drop.setObjectName("drop")
        buttons = row(None, folder, *others, None, margins=(0, 14, 0, 0))
        drop.setLayout(column(invitation, kinds, buttons, spacing=4, margins=(20, 34, 20, 34)))

        self.recent = ReviewList(session, files)
        self.recent.itemActivated.connect(self.recent.open_chosen)
        self.recent.setCursor(Qt.CursorShape.PointingHandCursor)
        self.recent.itemClicked.connect(self.recent.open_chosen)
        self.note = plain_label(role="muted", wrap=True)
        self._all = button("All reviews…", show_all, "link")
        content = QWidget()
        content.setMaximumWidth(WIDTH)
        content.setLayout(
            column(
                row(logo, words, None, spacing=16),
                drop,
                row(plain_label("RECENT REVIEWS", "heading"), None, self._all),
                self.recent,
                self.note,
                spacing=14,
            )
        )
        centred = row(None, content, None, margins=(24, 0, 24, 0))
        centred.setStretch(1, 100)
        self.setLayout(column(None, centred, None))

    def reload(self) -> None:
        recent = self.recent
        recent.reload(RECENT)
        count = len(recent.summaries)
        rows = count * recent.sizeHintForRow(0)
        recent.setFixedHeight(rows + recent.header().sizeHint().height() + 4)
        self.note.setText(recent.problem or "None yet. Each review is saved as you work.")
        self.note.setVisible(not count)
        for widget in (recent, self._all):
            widget.setVisible(bool(count))
