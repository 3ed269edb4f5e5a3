"""Opening scans, with the question that keeps edits from being lost."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QFileDialog, QMainWindow, QMessageBox

from uqviewer.errors import UQViewerError
from uqviewer.formats.series import Series, Study
from uqviewer.imaging.scan import Scan
from uqviewer.selection.companions import find_companions, load_scan
from uqviewer.selection.suitability import ChoiceNeeded, choose_series
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.exchange.exporter import Exporter
from uqviewer_app.window.exchange.importer import Importer
from uqviewer_app.window.exchange.reception import Reception
from uqviewer_app.window.series_chooser import SeriesChooser
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import message_box

Answer = QMessageBox.StandardButton


class ScanOpener(QObject):
    """The open scan stays until its successor has been read, so a failure loses nothing."""

    #: What is going on, for the status bar.
    noted = Signal(str)

    def __init__(self, window: QMainWindow, session: Session) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self.study: Study | None = None
        self.reading = LatestJob(self)
        self.reading.progressed.connect(self.noted)
        self.reading.failed.connect(self._complain)
        self.exporter = Exporter(window, session, self.noted.emit)
        self.writing, self.ask_to_export = self.exporter.writing, self.exporter.ask_to_export
        self.importer = Importer(window, session, self.noted.emit)
        self.reception = Reception(window, session, self.reading, self.open_series)
        self.reception.noted.connect(self.noted)
        # Queued, since the scan is closed for a moment when the new model has other structures.
        session.model_changed.connect(self._fetch_companions, Qt.ConnectionType.QueuedConnection)

    def close(self) -> None:
        self.reading.abandon()
        self.reception.close()

    def ask_for_folder(self) -> None:
        browse(self._window, "Open a DICOM folder", QFileDialog.FileMode.Directory, self.open_path)

    def ask_for_file(self) -> None:
        title = "Open an image, a zip, or one file of a DICOM series"
        browse(self._window, title, QFileDialog.FileMode.ExistingFile, self.open_path)

    def ask_for_series(self) -> None:
        if self.study:
            self._offer(self.study, "The series in this study")

    def open_path(self, path: Path, series_id: str | None = None) -> None:
        def list_series() -> Study:
            from uqviewer.formats.study import open_study

            report = self.reading.report
            return open_study(path, lambda done, of: report(f"Reading {done:,} of {of:,} files…"))

        self.noted.emit("Reading…")
        self.reading.start(list_series, partial(self._choose, series_id))

    def open_series(self, study: Study, series: Series, *companions: Series) -> None:
        """Contours are laid beside the open scan instead."""
        if series.contour_files and self._session.scan:
            self.importer.read(series.contour_files[0], adopt=False)
            return
        wanted, ids = self._session.model.settings.input, [each.id for each in companions]
        try:
            if len(ids) < len(wanted.companions):
                rest = wanted.changed(companions=wanted.companions[len(ids) :])
                ids += [each.id for each in find_companions(study, series, rest)]
        except ChoiceNeeded:
            contrast = wanted.companions[len(ids)]
            chooser = SeriesChooser(
                self._window,
                study,
                wanted.changed(contrast=contrast),
                f"Which series is the {contrast} that the model also reads?",
            )
            chooser.chosen.connect(partial(self.open_series, study, series, *companions))
        except UQViewerError as error:
            self._complain(str(error))
        else:
            self.noted.emit("Reading…")
            work = partial(load_scan, study, series, wanted, ids)
            self.reading.start(work, partial(self._replace_scan, study))

    def open_demo(self) -> None:
        def draw() -> Scan:
            from uqviewer.synthetic.pelvis import synthetic_pelvis

            return synthetic_pelvis()[0]

        self.noted.emit("Drawing the synthetic pelvis…")
        self.reading.start(draw, partial(self._replace_scan, None))

    def unless_edits_are_lost(self, proceed: Callable[[], object]) -> None:
        """Call `proceed` now if every edit is safe, and otherwise once the user has decided."""
        self._session.end_stroke()
        if not self._session.edits_at_risk:
            proceed()
            return
        text = "Your corrections could not be saved, have not been exported, and would be lost."
        box = message_box(self._window, "Export your corrections?", text)
        box.setStandardButtons(Answer.Save | Answer.Discard | Answer.Cancel)
        box.setDefaultButton(Answer.Save)
        box.button(Answer.Save).setText("Export…")
        box.button(Answer.Discard).setText("Discard")

        def decided(answer: int) -> None:
            if answer == Answer.Save:
                self.ask_to_export(partial(self.unless_edits_are_lost, proceed))
            elif answer == Answer.Discard:
                proceed()

        box.finished.connect(decided)
        box.open()

    def _choose(self, series_id: str | None, study: Study) -> None:
        try:
            series = choose_series(study, self._session.model.settings.input, series_id)
        except ChoiceNeeded as need:
            self._offer(study, need.question)
        except UQViewerError as error:
            self._complain(str(error))
        else:
            self.open_series(study, series)

    def _offer(self, study: Study, question: str) -> None:
        self.noted.emit("")
        wanted, has_scan = self._session.model.settings.input, bool(self._session.scan)
        chooser = SeriesChooser(self._window, study, wanted, question, takes_contours=has_scan)
        chooser.chosen.connect(partial(self.open_series, study))

    def _replace_scan(self, study: Study | None, scan: Scan) -> None:
        session = self._session

        def replace() -> None:
            record, earlier, self.study = session.record, self.study, study
            held = _companions(session.scan) if session.scan else []
            if not session.open(scan):
                self.study = earlier
            # The same scan may have been read again, with other companions than the model has seen.
            again = record and record is session.record and not record.has_work
            if again and scan is session.scan and _companions(scan) != held:
                session.start_run()

        self.noted.emit("")
        self.unless_edits_are_lost(replace)

    def _fetch_companions(self) -> None:
        scan, wanted = self._session.scan, self._session.model.settings.input
        if scan and self.study and wanted.companions and not scan.companions:
            self.open_series(self.study, self.study.find(scan.identity.series_id))

    def _complain(self, message: str) -> None:
        self.noted.emit("")
        self._session.refused.emit("Cannot open this", message)


def _companions(scan: Scan) -> list[object]:
    return [(each.identity.series_uid, each.grid.shape) for each in scan.companions]
