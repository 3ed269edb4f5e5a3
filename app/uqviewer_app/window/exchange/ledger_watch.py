"""Keeping up with the ledger, which other programs write too, and serving the outbox."""

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Dispatch, Ledger, State
from uqviewer.exchange.service_log import Notice, ServiceLog
from uqviewer.settings import Site, open_site
from uqviewer_app.window.background import LatestJob

if TYPE_CHECKING:
    from uqviewer.exchange.courier import Courier
    from uqviewer.workflows.arrival_list import LedgerEntry

POLL_MS = 250


class LedgerWatch(QObject):
    """The network's libraries are imported only once there is something to send."""

    changed = Signal()
    #: A Notice of the courier's.
    heard = Signal(object)
    _reported = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.ledger = Ledger()
        self.unfinished: list[LedgerEntry] = []
        self.waiting: list[Dispatch] = []
        self._courier: Courier | None = None
        self._modified_ns = 0
        self._reading = LatestJob(self)
        self._reading.failed.connect(lambda text: self.heard.emit(Notice(text, is_fault=True)))
        self._reported.connect(self.heard, Qt.ConnectionType.QueuedConnection)
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()

    def refresh(self) -> None:
        if self._timer.isActive():
            self._reading.start(_read, self._take)

    def close(self) -> None:
        self._timer.stop()
        self._reading.abandon()
        courier, self._courier = self._courier, None
        if courier:
            courier.close()

    def _poll(self) -> None:
        with suppress(OSError):
            modified_ns = self.ledger.path.stat().st_mtime_ns
            if modified_ns != self._modified_ns and not self._reading.busy:
                self._modified_ns = modified_ns
                self.refresh()

    def _take(self, found: "tuple[list[LedgerEntry], list[Dispatch], Site]") -> None:
        self.unfinished, self.waiting, site = found
        if self.waiting:
            from uqviewer.exchange.courier import Courier
            from uqviewer.exchange.outbox import Outbox

            log = ServiceLog(self.ledger, self._report)
            self._courier = self._courier or Courier(Outbox(self.ledger), site, log)
            self._courier.site = site
            self._courier.wake()
        self.changed.emit()

    def _report(self, notice: Notice) -> None:
        # An attempt can outlast the window.
        with suppress(RuntimeError):
            self._reported.emit(notice)


def _read() -> "tuple[list[LedgerEntry], list[Dispatch], Site]":
    from uqviewer.workflows.arrival_decisions import UNFINISHED
    from uqviewer.workflows.arrival_list import list_entries

    with Ledger().reading() as ledger:
        waiting, site = ledger.dispatches(State.SENDING), Site()
    if waiting:
        # Here the slow imports do not stall the window.
        import_module("uqviewer.exchange.courier")
        import_module("uqviewer.workflows.review_sending")
        # Each dispatch has its own copy of the settings that it needs.
        with suppress(UQViewerError):
            site = open_site()
    return list_entries(*UNFINISHED), waiting, site
