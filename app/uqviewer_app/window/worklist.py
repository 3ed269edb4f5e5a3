"""The searchable list of arrivals and reviews: to open, annotate and delete them."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QHeaderView, QLineEdit, QTreeView, QWidget

from uqviewer.exchange.ledger import Ledger
from uqviewer.imaging.counting import counted
from uqviewer.review.store.database import Database
from uqviewer.workflows.worklist import Stage, WorkItem, Worklist, read_worklist
from uqviewer_app import wording
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.patient_note import NoteDialog
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import Choice, Line, button, column, confirm, plain_label, row
from uqviewer_app.window.worklist_table import COLUMNS, WorklistTable

FILTERS = {
    "All": tuple(Stage),
    "To review": (Stage.ARRIVED, Stage.CONTOURED),
    "Approved, not sent": (Stage.APPROVED,),
    "Sent": (Stage.SENT,),
}
# This often, it looks whether another window or the DICOM service has changed anything.
WATCH_MS = 2000


class WorklistView(QWidget):
    #: A scan has been asked to open.
    opening = Signal()
    #: The list has been read again.
    loaded = Signal()

    def __init__(self, session: Session, files: ScanOpener) -> None:
        super().__init__()
        self._session, self._files = session, files
        self.worklist = Worklist()
        self._stamps: object = None
        self.reading, self._deleting = LatestJob(self), LatestJob(self)
        self._watch = QTimer(self, interval=WATCH_MS)
        self._watch.timeout.connect(self._reload_if_changed)
        self._watch.start()

        self.search = QLineEdit(placeholderText="Search by name, ID, date or note")
        self.search.setClearButtonEnabled(True)
        self.search.installEventFilter(self)
        self.stage = Choice()
        self.stage.addItems(list(FILTERS))
        self.count = plain_label(role="muted")
        self.table = WorklistTable(self)
        self.list = _list_of(self.table)
        self.problem = plain_label(role="muted", wrap=True)
        self.details = Line("muted")
        self.annotate = button("Note…", self._ask_for_note)
        self.delete = button("Delete…", self._ask_to_delete)
        self.open = button("Open", self.open_chosen)
        top = row(self.search, self.stage, self.count)
        top.setStretch(0, 1)
        bottom = row(self.details, self.annotate, self.delete, self.open)
        self.setLayout(column(top, self.list, self.problem, bottom))

        self.search.textChanged.connect(self._filter)
        self.stage.currentIndexChanged.connect(self._filter)
        self.list.activated.connect(self.open_chosen)
        self.list.selectionModel().selectionChanged.connect(self._show_chosen)
        self.table.modelReset.connect(self._show_chosen)
        self.reading.failed.connect(self._say)
        self.reading.progressed.connect(self._say)
        self._deleting.failed.connect(partial(session.refuse, "Cannot delete this review"))
        self._say("")
        self._show_chosen()

    @property
    def chosen(self) -> WorkItem | None:
        rows = self.list.selectionModel().selectedRows()
        return self.table.items[rows[0].row()] if rows else None

    def reload(self) -> None:
        session = self._session

        def read() -> tuple[object, Worklist]:
            session.autosave.wait_for_writes()
            stamps = self._present_stamps()
            return stamps, read_worklist(session.store, self._report_upgrade)

        self.reading.start(read, lambda found: self._take(*found))

    def open_chosen(self) -> None:
        if not (item := self.chosen):
            return
        # Reception asks first about a series that may be incomplete.
        if item.entry and (item.entry.has_work or not item.arrival_id):
            self._files.open_review(item.entry)
        else:
            self._files.reception.open_arrival(item.arrival_id)
        self.opening.emit()

    def showEvent(self, event: QShowEvent) -> None:
        self.search.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The arrows and Enter work on the list while the search is being typed."""
        if not isinstance(event, QKeyEvent) or event.key() not in LIST_KEYS:
            return False
        if event.type() is QEvent.Type.ShortcutOverride:
            event.accept()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            QApplication.sendEvent(self.list, event)
        elif event.type() is QEvent.Type.KeyPress:
            self.open_chosen()
        return True

    def _present_stamps(self) -> object:
        store = self._session.store
        return store.database.stamp(), Database(Ledger(store.folder).path).stamp()

    def _reload_if_changed(self) -> None:
        # An empty worklist is hidden, and must still hear of the first arrival.
        on_show = (self.parentWidget() or self).isVisible()
        if on_show and not self.reading.busy and self._present_stamps() != self._stamps:
            self.reload()

    def _report_upgrade(self, done: int, total: int) -> None:
        self.reading.report(f"Upgrading the stored reviews, once only: {done:,} of {total:,}…")

    def _take(self, stamps: object, worklist: Worklist) -> None:
        self._stamps, self.worklist = None if worklist.problems else stamps, worklist
        chosen, scrolled = self.chosen, self.list.verticalScrollBar().value()
        self._say(" ".join(worklist.problems))
        self._filter()
        # The list moves as scans arrive, and the choice must stay with its patient.
        self.list.clearSelection()
        for number, item in enumerate(self.table.items[: self.table.rowCount()]):
            if chosen and item.id == chosen.id:
                self.list.setCurrentIndex(self.table.index(number, 0))
        self.list.verticalScrollBar().setValue(scrolled)
        self.loaded.emit()

    def _filter(self) -> None:
        items = self.worklist.matching(self.search.text(), FILTERS[self.stage.currentText()])
        self.table.fill(items)
        total = counted(len(self.worklist.items), "scan")
        self.count.setText(
            total if len(items) == len(self.worklist.items) else f"{len(items):,} of {total}"
        )
        if len(items) == 1:
            self.list.setCurrentIndex(self.table.index(0, 0))

    def _say(self, text: str) -> None:
        self.problem.setText(text)
        self.problem.setVisible(bool(text))

    def _show_chosen(self) -> None:
        item = self.chosen
        self.open.setEnabled(bool(item))
        self.annotate.setEnabled(bool(item and item.patient.id_key))
        self.delete.setEnabled(bool(item and item.entry))
        facts = (item.description, item.remark) if item else ()
        self.details.setText(" · ".join(filter(None, facts)))

    def _ask_for_note(self) -> None:
        if item := self.chosen:
            dialog = NoteDialog(self, self._session.store, item.patient, item.note)
            dialog.accepted.connect(self.reload)

    def _ask_to_delete(self) -> None:
        if (item := self.chosen) and (entry := item.entry):
            who = wording.patient(item.patient.name, item.patient.id)
            text = (
                f"Delete the review of {who} ({entry.state.lower()})? Its edits and approvals "
                "cannot be brought back. With a patient's last review go the note and the pinned "
                "reference. The scan and any exports stay."
            )
            confirm(self, "Delete this review?", text, "Delete", partial(self._delete, entry.key))

    def _delete(self, key: str) -> None:
        session = self._session
        if session.record and session.record.key == key:
            session.close_scan()

        def delete() -> None:
            session.autosave.wait_for_writes()
            session.store.delete(key)

        self._deleting.start(delete, lambda _: self.reload())


LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Return, Qt.Key.Key_Enter)


def _list_of(table: WorklistTable) -> QTreeView:
    view = QTreeView(rootIsDecorated=False, uniformRowHeights=True, itemsExpandable=False)
    view.setModel(table)
    view.sortByColumn(len(COLUMNS) - 1, Qt.SortOrder.DescendingOrder)
    view.setSortingEnabled(True)
    header = view.header()
    header.setStretchLastSection(False)
    header.setMinimumSectionSize(70)
    for number, each in enumerate(COLUMNS):
        if each.width:
            header.resizeSection(number, each.width)
        else:
            header.setSectionResizeMode(number, QHeaderView.ResizeMode.Stretch)
    return view
