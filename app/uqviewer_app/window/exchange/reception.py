"""Scans that arrive over DICOM. None ever takes the place of a scan that is being reviewed."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu, QPushButton

from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Arrival, State
from uqviewer.exchange.service_log import Notice
from uqviewer.formats.series import Series, Study
from uqviewer.imaging.counting import counted
from uqviewer.settings import Site, open_site
from uqviewer.workflows.arrival_progress import Contoured
from uqviewer.workflows.configuration import Configuration
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.exchange.ledger_watch import LedgerWatch
from uqviewer_app.window.exchange.site_sheet import SiteSheet
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import confirm, literal, restyle

if TYPE_CHECKING:
    from uqviewer.workflows.arrival_list import Opening
    from uqviewer.workflows.arrival_results import Contourer, StoredReviews
    from uqviewer.workflows.arrivals import ArrivalService

FAULTS_KEPT = 20
UNFINISHED_WORDS = {
    State.RECEIVED: "arriving",
    State.HELD: "held",
    State.FAILED: "failed",
    State.SENDING: "not sent yet",
}


class Reception(QObject):
    noted = Signal(str)
    #: The ledger has changed, or receiving has started.
    changed = Signal()
    _heard = Signal(object)

    def __init__(
        self,
        window: QMainWindow,
        session: Session,
        reading: LatestJob,
        open_series: Callable[[Study, Series], None],
    ) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self._reading, self._open_series = reading, open_series
        self.service: ArrivalService | None = None
        #: Contoured while another scan was open.
        self.waiting: list[Arrival] = []
        self.faults: list[str] = []
        self.watch = LedgerWatch(self)
        self.watch.heard.connect(self._take)
        self.watch.changed.connect(self._show)
        self.watch.changed.connect(self.changed)
        self.button = QPushButton(window)
        self.button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.button.setMenu(QMenu(self.button))
        window.statusBar().addPermanentWidget(self.button)
        self._heard.connect(self._take, Qt.ConnectionType.QueuedConnection)
        session.model_changed.connect(self._follow_session)
        session.run_changed.connect(self._follow_session)
        self._withdrawing = LatestJob(self)
        self._withdrawing.failed.connect(self._note_fault)
        for signal in (session.review_changed, self.watch.changed):
            signal.connect(self._withdraw_outdated)
        session.scan_changed.connect(self._forget_open_scan)
        QTimer.singleShot(0, self, self._start_if_wanted)
        self._show()

    @property
    def is_on(self) -> bool:
        return self.service is not None

    def toggle(self) -> None:
        if self.is_on:
            self._stop()
            self._show()
        elif site := self._site():
            if site.receive.accept:
                self._start(site)
            else:
                hint = "To receive scans, list the AE titles that may send."
                self._sheet(site, hint).saved.connect(self._start)

    def ask_for_settings(self) -> SiteSheet | None:
        return self._sheet(site) if (site := self._site()) else None

    def show_arrivals(self) -> None:
        from uqviewer_app.window.exchange.arrivals_sheet import ArrivalsSheet

        ArrivalsSheet(self._window, self.watch, self.open_arrival)

    def open_arrival(self, id: str) -> None:
        """If its scan may lack slices, the user is asked first."""
        wanted = self._session.model.settings.input

        def find() -> "Opening":
            from uqviewer.workflows.arrival_list import opening

            return opening(id, wanted)

        def proceed(found: "Opening") -> None:
            open_it = partial(self._open_series, found.study, found.series)
            if found.warning:
                text = f"{found.warning}\n\nContours on a scan that lacks slices are cut short."
                confirm(self._window, "This scan may be incomplete", text, "Open anyway", open_it)
            else:
                open_it()

        self._reading.start(find, proceed)

    def close(self) -> None:
        self._stop()
        self.watch.close()

    def _site(self) -> Site | None:
        try:
            return open_site()
        except UQViewerError as error:
            self._session.refuse("Cannot read the site settings", str(error))
            return None

    def _sheet(self, site: Site, hint: str = "") -> SiteSheet:
        sheet = SiteSheet(self._window, site, self._session.model.settings, hint)
        sheet.saved.connect(self._use_site)
        return sheet

    def _start_if_wanted(self) -> None:
        # Settings that cannot be read are reported where they are first needed.
        with suppress(UQViewerError):
            if (site := open_site()).receive.start_with_window:
                self._start(site)

    def _start(self, site: Site) -> None:
        from uqviewer.workflows.arrivals import ArrivalService

        try:
            self.service = ArrivalService(
                site, self._contourer(site), self._heard.emit, renewed=self._renewed
            )
        except UQViewerError as error:
            self._session.refuse("Cannot receive", str(error))
        else:
            threading.Thread(target=self.service.run, daemon=True).start()
        self._show()
        self.changed.emit()

    def _stop(self) -> None:
        service, self.service = self.service, None
        if service:
            service.close()

    def _use_site(self, site: Site) -> None:
        if not self.service:
            return
        old = self.service.site
        if (old.ae_title, old.receive, old.tls) != (site.ae_title, site.receive, site.tls):
            self._stop()
            self._start(site)
        else:
            self.service.use(self._contourer(site))

    def _contourer(self, site: Site) -> "StoredReviews":
        from uqviewer.workflows.arrival_results import StoredReviews

        session = self._session
        configuration = Configuration(site, session.model, session.model_profile)
        return StoredReviews(configuration, session.device, session.store)

    def _renewed(self, used: "Contourer") -> "Contourer":
        """Another program may have changed the settings. This runs on the service's thread."""
        site = open_site()
        return used if site == used.configuration.site else self._contourer(site)

    def _follow_session(self) -> None:
        if self.service:
            used, session = self.service.contourer.configuration, self._session
            if used.model is not session.model or used.profile is not session.model_profile:
                self.service.use(self._contourer(used.site))

    def _take(self, notice: Notice) -> None:
        from uqviewer.exchange.courier import Attempted

        if notice.is_fault:
            self.faults = [*(e for e in self.faults if e != notice.text), notice.text]
            del self.faults[:-FAULTS_KEPT]
        if isinstance(notice, Attempted) and notice.dispatch.review and not notice.is_fault:
            self.noted.emit(notice.dispatch.reason)
        elif notice.is_fault or type(notice) is not Notice:
            self.noted.emit(notice.text)
        if isinstance(notice, Contoured):
            self._offer(notice.arrival)
        self.watch.refresh()
        self._show()

    def _note_fault(self, text: str) -> None:
        self._take(Notice(text, is_fault=True))

    def _withdraw_outdated(self) -> None:
        record = self._session.record
        if not (record and self.watch.waiting) or self._withdrawing.busy or self._session.gesture:
            return
        from uqviewer.workflows.review_sending import outdated, withdraw

        def tell(sentences: list[str]) -> None:
            if sentences:
                self._session.refuse("The contours were not sent", "\n\n".join(sentences))

        if dispatches := outdated(self.watch.waiting, record):
            self.watch.waiting = [each for each in self.watch.waiting if each not in dispatches]
            self._withdrawing.start(partial(withdraw, dispatches), tell)

    def _offer(self, arrival: Arrival) -> None:
        record = self._session.record
        if record and record.scan.ref.key == arrival.scan_key:
            return
        self.waiting = [*(each for each in self.waiting if each.id != arrival.id), arrival]
        has_grown = record and record.scan.identity.series_uid == arrival.identity.series_uid
        is_busy = self._reading.busy or QApplication.activeModalWidget()
        if not is_busy and (not record or (has_grown and not record.has_work)):
            self.open_arrival(arrival.id)
        elif has_grown:
            self._note_fault("The open series has been sent again, and has changed.")
        else:
            self.noted.emit("A scan has arrived and is contoured; open it from the status bar.")

    def _forget_open_scan(self) -> None:
        if self.waiting and (scan := self._session.scan):
            self.waiting = [each for each in self.waiting if each.scan_key != scan.ref.key]
            self._show()

    def _read_faults(self) -> None:
        self._session.refuse("Problems in receiving and sending", "\n\n".join(self.faults))
        self.faults = []
        self._show()

    def _show(self) -> None:
        menu = self.button.menu()
        for action in menu.actions():
            menu.removeAction(action)
            action.deleteLater()
        parts = [f"Receiving as {self.service.receiver.title}"] if self.service else []
        for arrival in self.waiting:
            identity = arrival.identity
            facts = (identity.patient_title, identity.description, identity.acquired)
            title = literal(f"Open {', '.join(filter(None, facts))}")
            menu.addAction(title, partial(self.open_arrival, arrival.id))
        if self.waiting:
            parts.append(f"{counted(len(self.waiting), 'scan')} waiting")
        states = Counter(entry.state for entry in self.watch.unfinished)
        parts += [f"{states[s]} {words}" for s, words in UNFINISHED_WORDS.items() if states[s]]
        if self.faults:
            parts.append(counted(len(self.faults), "problem"))
            menu.addAction("Read the problems…", self._read_faults)
        menu.addAction("Arrivals and sends…", self.show_arrivals)
        menu.addAction("Site settings…", self.ask_for_settings)
        self.button.setText(literal("  ·  ".join(parts)))
        restyle(self.button, "next", bool(self.waiting or self.faults or states[State.SENDING]))
        self.button.setVisible(bool(parts))
