"""Opening a chart's point in the main window."""

from pathlib import Path

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QMainWindow

from uqviewer.commissioning.charts import Place
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session


class ChartPointOpener(QObject):
    def __init__(self, window: QMainWindow, session: Session) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self._wanted: Place | None = None
        # Queued, so that it follows whatever else a new scan sets off.
        session.scan_changed.connect(self._arrive, Qt.ConnectionType.QueuedConnection)

    def open(self, place: Place) -> None:
        self._wanted = place
        if self._is_open(place):
            self._arrive()
        elif files := self._window.findChild(ScanOpener):
            files.open_path(place.scan.image, place.scan.series)

    def _is_open(self, place: Place) -> bool:
        scan = self._session.scan
        return (
            scan is not None
            and Path(scan.identity.source).resolve() == place.scan.image
            and place.scan.series == scan.identity.series_id
        )

    def _arrive(self) -> None:
        place, self._wanted = self._wanted, None
        # The user may have opened something else instead.
        if place and self._is_open(place):
            self._session.show(structure_id=place.label)
            self._session.go_to_slice(place.slice_index)
            self._window.activateWindow()
