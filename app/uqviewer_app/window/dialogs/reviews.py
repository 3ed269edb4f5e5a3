"""The worklist, while a scan is open."""

from PySide6.QtWidgets import QWidget

from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import plain_label
from uqviewer_app.window.worklist import WorklistView


class ReviewsDialog(Sheet):
    def __init__(self, parent: QWidget, session: Session, files: ScanOpener) -> None:
        super().__init__(parent, "Stored reviews")
        self.resize(min(1280, parent.width()), 600)
        self.worklist = WorklistView(session, files)
        self.worklist.opening.connect(self.accept)
        self.worklist.reload()
        place = plain_label(f"Kept in {session.store.database.path}", "small", wrap=True)
        self.fill(self.worklist, place)
