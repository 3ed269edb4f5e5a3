"""Scans that arrive over DICOM. None ever takes the place of a scan that is being reviewed."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu, QPushButton

from uqviewer.errors import UQViewerError
from uqviewer.formats.series import Series, Study
from uqviewer.imaging.counting import counted
from uqviewer.settings import Site, open_site
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.exchange.background_contouring import BackgroundContouring
from uqviewer_app.window.exchange.site_sheet import SiteSheet
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import literal, restyle

if TYPE_CHECKING:
    from uqviewer.exchange.arrivals import Arrival, Notice
    from uqviewer.exchange.receiving import Receiver

FAULTS_KEPT = 20


class Reception(QObject):
    noted = Signal(str)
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
        self.receiver: Receiver | None = None
        self.waiting: list[Arrival] = []
        self.faults: list[str] = []
        self.background = BackgroundContouring(self, session)
        self.background.failed.connect(self._note_fault)
        self.button = QPushButton(window)
        self.button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.button.setMenu(QMenu(self.button))
        window.statusBar().addPermanentWidget(self.button)
        self._heard.connect(self._take, Qt.ConnectionType.QueuedConnection)
        session.model_changed.connect(self._follow_model)
        self._show()

    @property
    def is_on(self) -> bool:
        return self.receiver is not None

    def toggle(self) -> None:
        if self.is_on:
            self._stop()
            self._show()
        elif site := self._site():
            if site.receive.accept:
                self._start(site)
            else:
                hint = "To receive scans, list the AE titles that may send."
                SiteSheet(self._window, site, self._session.structures, hint).saved.connect(
                    self._start
                )

    def ask_for_settings(self) -> None:
        if site := self._site():
            SiteSheet(self._window, site, self._session.structures).saved.connect(self._restart)

    def close(self) -> None:
        self._stop()
        self.background.close()

    def _site(self) -> Site | None:
        try:
            return open_site()
        except UQViewerError as error:
            self._session.refused.emit("Cannot read the site settings", str(error))
            return None

    def _start(self, site: Site) -> None:
        from uqviewer.exchange.receiving import Receiver

        try:
            self.receiver = Receiver(site, self._session.model.settings.input, self._heard.emit)
        except UQViewerError as error:
            self._session.refused.emit("Cannot receive", str(error))
        self._show()
        # The menu's tick follows the session's signals.
        self._session.run_changed.emit()

    def _stop(self) -> None:
        receiver, self.receiver = self.receiver, None
        if receiver:
            receiver.close()

    def _restart(self, site: Site) -> None:
        old = self.receiver.site if self.receiver else site
        if (old.ae_title, old.receive) != (site.ae_title, site.receive):
            self._stop()
            self._start(site)

    def _follow_model(self) -> None:
        if self.receiver:
            self.receiver.sorter.wanted = self._session.model.settings.input

    def _take(self, news: "Arrival | Notice") -> None:
        from uqviewer.exchange.arrivals import Notice

        if isinstance(news, Notice):
            (self._note_fault if news.is_fault else self.noted.emit)(news.text)
            return
        record, identity = self._session.record, news.series.identity
        self.waiting = [each for each in self.waiting if each.series.identity != identity]
        self.waiting.append(news)
        has_grown = record and record.scan.identity == identity
        is_busy = self._reading.busy or QApplication.activeModalWidget()
        if not is_busy and (not record or (has_grown and not record.has_work)):
            self._open(news)
            return
        self.background.add(news)
        if has_grown:
            self._note_fault("The open series has been sent again, and may now have more slices.")
        self.noted.emit(f"Series {news.series.id} has arrived; open it from the status bar.")
        self._show()

    def _open(self, arrival: "Arrival") -> None:
        self.waiting.remove(arrival)
        self.background.drop(arrival)
        self._show()
        self._open_series(arrival.study, arrival.series)

    def _note_fault(self, text: str) -> None:
        self.faults = [*(each for each in self.faults if each != text), text][-FAULTS_KEPT:]
        self.noted.emit(text)
        self._show()

    def _read_faults(self) -> None:
        self._session.refused.emit("Problems in receiving", "\n\n".join(self.faults))
        self.faults = []
        self._show()

    def _show(self) -> None:
        menu = self.button.menu()
        for action in menu.actions():
            menu.removeAction(action)
            action.deleteLater()
        parts = [f"Receiving as {self.receiver.title}"] if self.receiver else []
        for arrival in self.waiting:
            identity = arrival.series.identity
            facts = (identity.patient_title, arrival.series.title)
            title = ", ".join(filter(None, [*facts, identity.acquired]))
            menu.addAction(literal(f"Open {title}"), partial(self._open, arrival))
        if self.waiting:
            parts.append(f"{counted(len(self.waiting), 'scan')} waiting")
        if self.faults:
            parts.append(counted(len(self.faults), "problem"))
            menu.addAction("Read the problems…", self._read_faults)
        if self.receiver:
            menu.addAction("Site settings…", self.ask_for_settings)
        self.button.setText(literal("  ·  ".join(parts)))
        restyle(self.button, "next", bool(self.waiting or self.faults))
        self.button.setVisible(bool(parts))
