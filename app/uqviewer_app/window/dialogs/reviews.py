"""The stored reviews: to reopen, and to delete."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QHeaderView,
    QLineEdit,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from uqviewer.errors import UQViewerError
from uqviewer.review.summary import ReviewSummary
from uqviewer_app import wording
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import button, confirm, plain_label, row


class ReviewList(QTreeWidget):
    #: A review has been asked to open.
    opening = Signal()

    def __init__(self, session: Session, files: ScanOpener) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self._session, self._files = session, files
        self.summaries: list[ReviewSummary] = []
        #: Why the store cannot be read.
        self.problem = ""
        self.setHeaderLabels(wording.REVIEW_HEADINGS)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        for column in (0, 2):
            self.header().setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)

    @property
    def chosen(self) -> ReviewSummary | None:
        items = [item for item in self.selectedItems() if not item.isHidden()]
        return self.summaries[self.indexOfTopLevelItem(items[0])] if items else None

    def reload(self, most: int | None = None) -> None:
        self.clear()
        try:
            self.summaries, self.problem = self._session.store.summaries(most), ""
        except UQViewerError as error:
            self.summaries, self.problem = [], str(error)
        self.addTopLevelItems([QTreeWidgetItem(wording.review_cells(s)) for s in self.summaries])

    def open_chosen(self) -> None:
        summary = self.chosen
        if not summary:
            return
        if summary.synthetic:
            self._files.open_demo()
        elif summary.source:
            self._files.open_path(Path(summary.source), summary.series_id or None)
        else:
            message = "It does not say where its scan lies; open the scan, and the review follows."
            self._session.refused.emit("Cannot open this review", message)
        self.opening.emit()


class ReviewsDialog(Sheet):
    def __init__(self, parent: QWidget, session: Session, files: ScanOpener) -> None:
        super().__init__(parent, "Stored reviews")
        self._session = session
        self.resize(940, 520)
        self.list = ReviewList(session, files)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.textChanged.connect(self._filter)
        self.delete, self._open = button("Delete…", self._ask_to_delete), QPushButton("Open")
        self._note = plain_label(role="small", wrap=True)
        self._open.clicked.connect(self.list.open_chosen)
        self.list.itemDoubleClicked.connect(self.list.open_chosen)
        self.list.opening.connect(self.accept)
        self.list.itemSelectionChanged.connect(self._refresh)
        self._reload()
        self.fill(row(self.search, self.delete), self.list, self._note, verb=self._open)

    def _reload(self) -> None:
        self.list.reload()
        self._note.setText(self.list.problem or f"Kept in {self._session.store.database.path}")
        self._filter()

    def _filter(self) -> None:
        wanted = self.search.text().casefold()
        for n, summary in enumerate(self.list.summaries):
            text = " ".join(wording.review_cells(summary)).casefold()
            self.list.setRowHidden(n, self.list.rootIndex(), wanted not in text)
        self._refresh()

    def _refresh(self) -> None:
        for each in (self.delete, self._open):
            each.setEnabled(bool(self.list.chosen))

    def _ask_to_delete(self) -> None:
        if summary := self.list.chosen:
            who = wording.patient(summary.patient_name, summary.patient_id)
            text = (
                f"Delete the review of {who} ({summary.state.lower()})? Its edits and approvals "
                "cannot be brought back. The scan and any exports stay."
            )
            confirm(self, "Delete this review?", text, "Delete", partial(self._delete, summary.key))

    def _delete(self, key: str) -> None:
        session = self._session
        if session.record and session.record.key == key:
            session.close_scan()
        try:
            session.store.delete(key)
        except UQViewerError as error:
            self._note.setText(str(error))
        else:
            self._reload()
