"""Opening scans, with the question that keeps edits from being lost."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QFileDialog, QMainWindow, QMessageBox

from uqviewer.errors import UQViewerError
from uqviewer.formats.series import Series, Study
from uqviewer.imaging.scan import Scan
from uqviewer.review.store.listing import DAMAGED, NEWER, Entry
from uqviewer.selection.companions import find_companions, load_scan
from uqviewer.selection.suitability import ChoiceNeeded, choose_series
from uqviewer_app.window.autosave import HeldReview
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.exchange.exporter import Exporter
from uqviewer_app.window.exchange.importer import Importer
from uqviewer_app.window.exchange.reception import Reception
from uqviewer_app.window.series_chooser import SeriesChooser
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import message_box

Answer = QMessageBox.StandardButton
UNREADABLE = {
    NEWER: "This review comes from a newer release; update UQViewer.",
    DAMAGED: "This review is damaged; restore the store from a backup, or open its scan.",
}


class ScanOpener(QObject):
    """The open scan stays until its successor has been read, so a failure loses nothing."""

    #: What is going on, for the status bar.
    noted = Signal(str)
    #: A Path or a File with a dose, to lay on the open scan.
    dose_chosen = Signal(object)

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

    def open_path(self, path: Path, series_id: str | None = None, of: Entry | None = None) -> None:
        """With `of`, it must be the scan of that stored review."""

        def list_series() -> Study:
            from uqviewer.formats.study import open_study

            report = self.reading.report
            return open_study(path, lambda done, n: report(f"Reading {done:,} of {n:,} files…"))

        self.noted.emit("Reading…")
        self.reading.start(list_series, partial(self._choose, series_id, of))

    def open_review(self, entry: Entry) -> None:
        summary = entry.summary
        if not summary:
            self._complain(UNREADABLE[entry.problem])
        elif summary.synthetic:
            self.open_demo(entry)
        elif summary.source and not os.path.exists(summary.source):  # noqa: PTH110 (it never raises)
            self._complain(
                f"Its scan is no longer in {summary.source}. The review is kept: open the scan "
                "from its new place, and the review follows."
            )
        elif summary.source:
            self.open_path(Path(summary.source), summary.series_id or None, entry)
        else:
            self._complain(
                "It does not say where its scan lies; open the scan, and the review follows."
            )

    def open_series(
        self, study: Study, series: Series, *companions: Series, of: Entry | None = None
    ) -> None:
        """Contours and doses are laid on the open scan instead."""
        if series.dose_files and self._session.scan and not of:
            self.dose_chosen.emit(series.dose_files[0])
            return
        if series.contour_files and self._session.scan and not of:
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
            chooser.chosen.connect(partial(self.open_series, study, series, *companions, of=of))
        except UQViewerError as error:
            self._complain(str(error))
        else:
            self.noted.emit("Reading…")
            self.open_scan(partial(load_scan, study, series, wanted, ids), study, of)

    def open_demo(self, of: Entry | None = None) -> None:
        def draw() -> Scan:
            from uqviewer.synthetic.course import fraction_number, synthetic_fraction

            return synthetic_fraction(fraction_number(of.acquired) if of else 1)[0]

        self.noted.emit("Drawing the synthetic pelvis…")
        self.open_scan(draw, None, of)

    def open_scan(
        self, read: Callable[[], Scan], study: Study | None = None, of: Entry | None = None
    ) -> None:
        """The scan and its stored review are both read off the window's thread."""
        session, key = self._session, of.key if of else None

        def work() -> tuple[Scan, HeldReview | None]:
            scan = read()
            if of:
                of.require_scan(scan)
            self.reading.report("Looking for its review…")
            return scan, session.autosave.read_ahead(session.new_record(scan), key)

        self.reading.start(work, lambda found: self._replace_scan(study, key, *found))

    def unless_edits_are_lost(self, proceed: Callable[[], object]) -> None:
        """Call `proceed` once all work is on disk, or else once the user has decided."""
        self._session.end_stroke()
        self._session.autosave.after_saving(partial(self._ask_if_unsaved, proceed))

    def _ask_if_unsaved(self, proceed: Callable[[], object]) -> None:
        session = self._session
        if not (session.review and session.autosave.work_at_risk):
            proceed()
            return
        if not session.autosave.problem:
            # It changed again while it was being saved.
            self.unless_edits_are_lost(proceed)
            return
        review = session.review
        text = (
            "Your latest changes could not be saved and would be lost; the review would reopen "
            f"as it was last saved. {session.autosave.problem}"
        )
        box = message_box(self._window, "Leave without saving?", text)
        box.setStandardButtons(Answer.Save | Answer.Discard | Answer.Cancel)
        box.setDefaultButton(Answer.Save)
        box.button(Answer.Save).setText("Export…")
        box.button(Answer.Discard).setText("Discard")

        def exported() -> None:
            if review.has_unexported_edits:
                self.unless_edits_are_lost(proceed)
            else:
                proceed()

        def decided(answer: int) -> None:
            if answer == Answer.Save:
                self.ask_to_export(exported)
            elif answer == Answer.Discard:
                proceed()

        box.finished.connect(decided)
        box.open()

    def _choose(self, series_id: str | None, of: Entry | None, study: Study) -> None:
        only_doses = study.dose_files and not any(volume.grid for volume in study.volumes)
        if only_doses and self._session.scan and not of:
            self.noted.emit("")
            self.dose_chosen.emit(study.path)
            return
        try:
            series = choose_series(study, self._session.model.settings.input, series_id)
        except UQViewerError as error:
            if of:
                self._complain(f"The scan that was reviewed is no longer there. {error}")
            elif isinstance(error, ChoiceNeeded):
                self._offer(study, error.question)
            else:
                self._complain(str(error))
        else:
            self.open_series(study, series, of=of)

    def _offer(self, study: Study, question: str) -> None:
        self.noted.emit("")
        wanted, has_scan = self._session.model.settings.input, bool(self._session.scan)
        chooser = SeriesChooser(self._window, study, wanted, question, takes_contours=has_scan)
        chooser.chosen.connect(partial(self.open_series, study))

    def _replace_scan(
        self, study: Study | None, key: str | None, scan: Scan, review: HeldReview | None
    ) -> None:
        session, ahead = self._session, [review]

        def replace() -> None:
            record, earlier, self.study = session.record, self.study, study
            held = _companions(session.scan) if session.scan else []
            session.autosave.offered = ahead.pop()
            if not session.open(scan, key):
                self.study = earlier
            session.autosave.offered = None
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
        self._session.refuse("Cannot open this", message)


def _companions(scan: Scan) -> list[object]:
    return [(each.identity.series_uid, each.grid.shape) for each in scan.companions]
