"""The list of arrivals and waiting sends, with what a person can decide about each."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QPushButton, QTreeWidget, QTreeWidgetItem, QWidget

from uqviewer.exchange.ledger import State
from uqviewer.workflows import arrival_decisions as decisions
from uqviewer.workflows.arrival_list import LedgerEntry, list_entries
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.exchange.ledger_watch import LedgerWatch
from uqviewer_app.window.widgets import button, confirm, plain_label, row

HEADINGS = ("Time", "Patient", "What", "Sender", "State")
FINISHED_SHOWN = 300


class ArrivalsSheet(Sheet):
    def __init__(
        self, parent: QWidget, watch: LedgerWatch, open_arrival: Callable[[str], None]
    ) -> None:
        super().__init__(parent, "Arrivals and sends")
        self.resize(980, 520)
        self._watch, self._open_arrival = watch, open_arrival
        self.entries: list[LedgerEntry] = []
        self.list = QTreeWidget()
        self.list.setRootIsDecorated(False)
        self.list.setUniformRowHeights(True)
        self.list.setHeaderLabels(HEADINGS)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.list.itemSelectionChanged.connect(self._refresh)
        self.list.itemDoubleClicked.connect(self._open)
        self.reason, self.outcome = plain_label(wrap=True), plain_label(role="notice", wrap=True)
        self.reason.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.release = button("Release…", self._ask_to_release)
        self.retry = button("Try again", partial(self._decide, decisions.retry))
        self.cancel = button("Cancel it…", self._ask_to_cancel)
        self.verb = QPushButton("Open")
        self.verb.clicked.connect(self._open)
        self._reading, self._deciding = LatestJob(self), LatestJob(self)
        for job in (self._reading, self._deciding):
            job.failed.connect(self.outcome.setText)
        watch.changed.connect(self._reload)
        self._reload()
        self._refresh()
        self.fill(
            self.list,
            self.reason,
            row(self.release, self.retry, self.cancel, None),
            self.outcome,
            plain_label(f"The log is in {watch.ledger.folder / 'log'}", "small", wrap=True),
            verb=self.verb,
        )

    @property
    def chosen(self) -> LedgerEntry | None:
        items = self.list.selectedItems()
        return self.entries[self.list.indexOfTopLevelItem(items[0])] if items else None

    def _reload(self) -> None:
        self._reading.start(list_entries, self._show)

    def _show(self, entries: list[LedgerEntry]) -> None:
        chosen = self.chosen
        self.list.clear()
        unfinished = [entry for entry in entries if entry.can_cancel]
        self.entries = unfinished + [e for e in entries if not e.can_cancel][:FINISHED_SHOWN]
        for entry in self.entries:
            cells = [entry.time_text, entry.identity.patient_title, entry.what, entry.sender]
            item = QTreeWidgetItem(self.list, [*cells, entry.state.capitalize()])
            if entry.id == (chosen or self.entries[0]).id:
                self.list.setCurrentItem(item)
        self._refresh()

    def _refresh(self) -> None:
        entry = self.chosen
        self.reason.setText(entry.reason if entry else "" if self.entries else "Nothing is listed.")
        self.release.setEnabled(bool(entry and entry.can_release))
        self.retry.setEnabled(bool(entry and entry.can_retry))
        self.cancel.setEnabled(bool(entry and entry.can_cancel))
        self.verb.setEnabled(bool(entry and entry.arrival and entry.state is not State.RECEIVED))

    def _open(self) -> None:
        if (entry := self.chosen) and self.verb.isEnabled():
            self.accept()
            self._open_arrival(entry.id)

    def _ask_to_release(self) -> None:
        if entry := self.chosen:
            text = (
                f"{entry.identity.patient_title}, {entry.what}. {entry.reason}\n\nRelease it only "
                "if you have checked it. Its contours may then be forwarded unreviewed."
            )
            decide = partial(self._decide, decisions.release, entry)
            confirm(self, "Release this series?", text, "Release", decide)

    def _ask_to_cancel(self) -> None:
        if entry := self.chosen:
            text = (
                f"{entry.identity.patient_title}, {entry.what}. Nothing more will be contoured "
                "or sent for it. Its images and its review stay."
            )
            decide = partial(self._decide, decisions.cancel, entry)
            confirm(self, "Stop work on this?", text, "Stop", decide)

    def _decide(self, decision: Callable[[str], str], entry: LedgerEntry | None = None) -> None:
        def done(text: str) -> None:
            self.outcome.setText(text)
            self._watch.refresh()

        if entry := entry or self.chosen:
            self._deciding.start(partial(decision, entry.id), done)
