"""Opening scans and exporting masks, with the questions that keep edits from being lost."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.formats.nifti import is_nifti
from uqviewer.formats.series import Series
from uqviewer.formats.study import Study, open_study
from uqviewer.imaging.scan import Scan
from uqviewer.review.export import Export
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer.triage.suitability import ChoiceNeeded, choose_series
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.series_chooser import SeriesChooser
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import message_box

Answer = QMessageBox.StandardButton


class Files(QObject):
    """The open scan stays until its successor has been read, so a failure loses nothing."""

    #: What is going on, for the status bar.
    noted = Signal(str)

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self.study: Study | None = None
        self.reading, self.writing = LatestJob(self), LatestJob(self)
        self.reading.failed.connect(partial(self._complain, "Cannot open this"))
        self.writing.failed.connect(partial(self._complain, "The masks were not exported"))

    def ask_for_folder(self) -> None:
        self._browse("Open a DICOM folder", QFileDialog.FileMode.Directory, self.open_path).open()

    def ask_for_file(self) -> None:
        title = "Open a NIfTI file, or one file of a DICOM series"
        self._browse(title, QFileDialog.FileMode.ExistingFile, self.open_path).open()

    def ask_for_series(self) -> None:
        if self.study:
            self._offer(self.study, "The series in this study")

    def open_path(self, path: Path, series_id: str | None = None) -> None:
        self.noted.emit("Reading…")
        self.reading.start(partial(open_study, path), partial(self._choose, series_id))

    def open_demo(self) -> None:
        self.noted.emit("Drawing the synthetic pelvis…")
        self.reading.start(lambda: synthetic_pelvis()[0], partial(self._replace_scan, None))

    def ask_to_export(self, then: Callable[[], object] = lambda: None) -> None:
        if self.writing.busy:
            # Every export's outcome must be heard, so they run one after another.
            retry = partial(self.ask_to_export, then)
            self.writing.idle.connect(retry, Qt.ConnectionType.SingleShotConnection)
            return
        dialog = self._browse(
            "Export the masks", QFileDialog.FileMode.AnyFile, partial(self._export, then)
        )
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilter("NIfTI (*.nii.gz *.nii)")
        dialog.setDefaultSuffix("nii.gz")
        dialog.selectFile("labels.nii.gz")
        dialog.open()

    def unless_edits_are_lost(self, proceed: Callable[[], object]) -> None:
        """Call `proceed` now if every edit is exported, and otherwise once the user has decided."""
        self._session.end_stroke()
        if not (self._session.review and self._session.review.has_unexported_edits):
            proceed()
            return
        text = "Your corrections have not been exported, and would be lost."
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

    def _browse(
        self, title: str, mode: QFileDialog.FileMode, picked: Callable[[Path], None]
    ) -> QFileDialog:
        dialog = QFileDialog(self._window, title)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setFileMode(mode)
        dialog.accepted.connect(lambda: picked(Path(dialog.selectedFiles()[0])))
        return dialog

    def _choose(self, series_id: str | None, study: Study) -> None:
        try:
            self._load(study, choose_series(study, self._session.model.settings.input, series_id))
        except ChoiceNeeded as need:
            self._offer(study, need.question)
        except UQViewerError as error:
            self._complain("Cannot open this", str(error))

    def _offer(self, study: Study, question: str) -> None:
        self.noted.emit("")
        chooser = SeriesChooser(self._window, study, self._session.model.settings.input, question)
        chooser.chosen.connect(partial(self._load, study))
        chooser.open()

    def _load(self, study: Study, series: Series) -> None:
        self.reading.start(series.load, partial(self._replace_scan, study))

    def _replace_scan(self, study: Study | None, scan: Scan) -> None:
        def replace() -> None:
            self.study = study
            self._session.open(scan)

        self.noted.emit("")
        self.unless_edits_are_lost(replace)

    def _export(self, then: Callable[[], object], path: Path) -> None:
        session = self._session
        if not (session.scan and session.review):
            return
        review = session.review
        verdict = session.assessment.verdict if session.assessment else None
        labels, revision = review.snapshot()
        # The dialog has asked before replacing the name that it returned, and only that name.
        confirmed = is_nifti(path)
        path = path if confirmed else path.with_name(f"{path.name}.nii.gz")

        def done(_: None) -> None:
            review.mark_exported(revision)
            self.noted.emit(f"Exported and checked: {path}")
            then()

        self.noted.emit("Exporting…")
        self.writing.start(
            partial(
                Export.of_review(session.scan, review, session.model.settings, verdict).save,
                path,
                overwrite=confirmed,
            ),
            done,
        )

    def _complain(self, title: str, message: str) -> None:
        self.noted.emit("")
        message_box(self._window, title, message).open()
