"""What the window shows while no scan is open: the ways to open one, and the worklist."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import button, column, icon, plain_label, row
from uqviewer_app.window.worklist import WorklistView

#: With nothing to list, and with the worklist.
EMPTY_WIDTH, FULL_WIDTH = 860, 1500


class Welcome(QWidget):
    def __init__(self, session: Session, files: ScanOpener) -> None:
        super().__init__()
        logo = plain_label()
        logo.setPixmap(icon("uqviewer").pixmap(64))
        purpose = plain_label("Review automatic contours where the model is in doubt", "muted")
        words = column(None, plain_label("UQViewer", "name"), purpose, None, spacing=0)
        self._buttons = _ways_to_open(files)

        invitation = plain_label("Drop an MR study here", "title")
        kinds = plain_label("A DICOM folder or zip, or a NIfTI, NRRD or MetaImage file", "muted")
        promise = plain_label("Each review is saved as you work, and is listed here.", "muted")
        for label in (invitation, kinds, promise):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._drop = QFrame()
        self._drop.setObjectName("drop")
        buttons = row(None, _ways_to_open(files), None, margins=(0, 14, 0, 14))
        margins = (20, 34, 20, 24)
        self._drop.setLayout(
            column(invitation, kinds, buttons, promise, spacing=4, margins=margins)
        )

        self.worklist = WorklistView(session, files)
        self.worklist.loaded.connect(self._arrange)
        # The first reading may have to upgrade the store, which the worklist reports.
        self.worklist.reading.progressed.connect(lambda: self._arrange(listing=True))
        heading = row(logo, words, None, self._buttons, spacing=16)
        self._content = QWidget()
        self._content.setLayout(parts := column(heading, self._drop, self.worklist, spacing=18))
        parts.setStretch(2, 1)
        centred = row(None, self._content, None, margins=(24, 20, 24, 16))
        centred.setStretch(1, 100)
        self._page = column(None, centred, None, spacing=0)
        self.setLayout(self._page)
        self._arrange()

    def reload(self) -> None:
        self.worklist.reload()

    def _arrange(self, listing: bool = False) -> None:
        found = self.worklist.worklist
        listing = listing or bool(found.items or found.problems)
        self._drop.setVisible(not listing)
        self._buttons.setVisible(listing)
        self.worklist.setVisible(listing)
        self._content.setMaximumWidth(FULL_WIDTH if listing else EMPTY_WIDTH)
        self._page.setStretch(1, int(listing))


def _ways_to_open(files: ScanOpener) -> QWidget:
    folder = button("Open a DICOM folder…", files.ask_for_folder)
    folder.setProperty("next", True)
    folder.setIcon(icon("folder"))
    file = button("Open a file…", files.ask_for_file)
    ways = QWidget()
    ways.setLayout(row(folder, file, button("Try the synthetic pelvis", files.open_demo)))
    return ways
