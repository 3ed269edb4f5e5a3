"""The workbench's window: a cohort's results, and the profile that is being tuned on them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QCloseEvent, QShowEvent
from PySide6.QtWidgets import QFileDialog, QLineEdit, QMainWindow, QTabWidget, QVBoxLayout, QWidget

from uqviewer.cases.case import TEST
from uqviewer.commissioning import calibration
from uqviewer.commissioning.charts import Place
from uqviewer.commissioning.report.sections import SECTIONS, facts
from uqviewer.commissioning.report.writing import REPORT_FILE, save_report
from uqviewer.commissioning.sharing import with_sources
from uqviewer.commissioning.summaries import EVALUATION_FILE, Evaluation
from uqviewer.errors import UQViewerError
from uqviewer.formats.output import safe_name
from uqviewer.settings import open_site
from uqviewer.triage.profile import Profile, open_profile, save_profile
from uqviewer.workflows.calibration import set_limits
from uqviewer.workflows.configuration import Configuration, commission, require_site_fits
from uqviewer.workflows.drift import drift_on_this_computer
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import button, confirm, message_box, plain_label, row
from uqviewer_app.workbench.cohort_bar import CohortBar
from uqviewer_app.workbench.section_view import SectionView
from uqviewer_app.workbench.slice_viewer import SliceViewer
from uqviewer_app.workbench.tuner import Tuner

DRIFT = "Drift"
Mode = QFileDialog.FileMode


def open_workbench(window: QMainWindow, session: Session) -> "Workbench":
    """Each model has one. Closing only hides it, so a profile that is being tuned stays."""
    benches = [each for each in window.findChildren(Workbench) if each.model == session.model]
    bench = benches[0] if benches else Workbench(window, session)
    bench.show()
    bench.raise_()
    bench.activateWindow()
    return bench


class Workbench(QWidget):
    def __init__(self, window: QMainWindow, session: Session) -> None:
        super().__init__(window, Qt.WindowType.Window)
        self._session, self.model = session, session.model
        self.evaluation: Evaluation | None = None
        self.tuner: Tuner | None = None
        #: As it was last opened or saved, and as it has been tuned since.
        self._saved = self.profile = session.model_profile
        self.setWindowTitle(f"Workbench: {self.model.settings.name}")
        self.resize(QSize(1240, 840).boundedTo(self.screen().availableSize()))

        self.cohort, self.tabs = CohortBar(self._configuration, session.device), QTabWidget()
        self.name = QLineEdit(self._own_name(self.profile), placeholderText="A name of your own")
        self.status, self.viewer = plain_label(role="muted", wrap=True), SliceViewer(self)
        self._before_limits: Profile | None = None
        self.undo_limits = button("Undo", self._undo_limits)
        self.reading, self.writing = LatestJob(self), LatestJob(self)
        self.set_limits = button("Set all limits", self._guarded(self._calibrate))
        self.save_report = button("Save report…", self._ask_to_save_report)
        self._lay_out()
        self.cohort.noted.connect(self.status.setText)
        self.cohort.job.succeeded.connect(self._show_results)
        for job in (self.cohort.job, self.reading, self.writing, self.viewer.reading):
            job.failed.connect(self._complain)
        self.tabs.currentChanged.connect(lambda: self._guarded(self._draw_tab)())
        self._show_results(None)

    def showEvent(self, event: QShowEvent) -> None:
        """Follow a profile that was loaded in the main window, unless tuning would be lost."""
        current = self._session.model_profile
        if self.profile == self._saved != current and self._session.model == self.model:
            self._take(current)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.cohort.stop()
        self.viewer.close()

    def open_results(self, path: Path) -> None:
        def read() -> Evaluation:
            evaluation = Evaluation.read(path)
            if evaluation.model.weights_sha256 != self.model.settings.weights_sha256:
                raise UQViewerError(
                    f"These results are of other weights than those of {self.model.settings.name}; "
                    "open their model first, or evaluate again."
                )
            return with_sources(evaluation)

        self.status.setText("Reading the results…")
        self.reading.start(read, self._show_results)

    def _configuration(self) -> Configuration:
        require_site_fits(site := open_site(), self.model.settings)
        return Configuration(site, self.model, self.profile)

    def _own_name(self, profile: Profile) -> str:
        """Other thresholds must not go by the name of the model's own profile."""
        return "" if profile.name == open_profile(self.model).name else profile.name

    def _lay_out(self) -> None:
        self.set_limits.setToolTip("Set every limit that you have not tuned from these scans.")
        self.undo_limits.setToolTip("Take back Set all limits.")
        self.undo_limits.setEnabled(False)
        files = row(
            plain_label("Profile"),
            self.name,
            button("Open profile…", lambda: self._ask("Open a profile", self._open_profile)),
            self.set_limits,
            self.undo_limits,
            button("Save and use profile…", self._ask_to_save_profile),
            button(
                "Open results…", lambda: self._ask(f"Open an {EVALUATION_FILE}", self.open_results)
            ),
            self.save_report,
        )
        layout = QVBoxLayout(self)
        layout.addWidget(self.cohort)
        layout.addWidget(self.tabs, stretch=1)
        layout.addLayout(files)
        layout.addWidget(self.status)

    def _show_results(self, evaluation: Evaluation | None) -> None:
        self.evaluation = evaluation
        tuned = self.tuner.tuned if self.tuner else set()
        self.tabs.blockSignals(True)
        while page := self.tabs.widget(0):
            self.tabs.removeTab(0)
            page.deleteLater()
        if evaluation:
            self.tuner = Tuner(evaluation, self.profile)
            self.tuner.tuned = tuned & set(self.tuner.titles)
            self.tuner.turned.connect(partial(self._tuned, evaluation))
            self.tuner.picked.connect(self._visit)
            self.tabs.addTab(self.tuner, "Tune")
        for title in [*(SECTIONS if evaluation else ()), DRIFT]:
            self.tabs.addTab(view := SectionView(), title)
            view.picked.connect(self._visit)
        self.tabs.blockSignals(False)
        for needs_results in (self.set_limits, self.save_report):
            needs_results.setEnabled(evaluation is not None)
        self.status.setText(
            f"{facts(evaluation, self.profile)['Cohort']}."
            if evaluation
            else "Evaluate labelled scans to measure the model and tune its thresholds."
        )
        self._guarded(self._draw_tab)()

    def _draw_tab(self) -> None:
        view, title = self.tabs.currentWidget(), self.tabs.tabText(self.tabs.currentIndex())
        if isinstance(view, Tuner):
            view.show_profile(self.profile)
        elif isinstance(view, SectionView) and title == DRIFT:
            view.draw(drift_on_this_computer(self.model.settings))
        elif isinstance(view, SectionView) and self.evaluation:
            view.draw(SECTIONS[title](self.evaluation, self.profile))

    def _tuned(self, evaluation: Evaluation, profile: Profile) -> None:
        self.profile = calibration.set_on(profile, evaluation)
        self.undo_limits.setEnabled(False)
        spent = " These test scans can no longer measure it." if evaluation.split == TEST else ""
        self.status.setText(f"The profile has changed, and is not saved yet.{spent}")

    def _calibrate(self) -> None:
        if self.evaluation and self.tuner:
            self.tuner.show_profile(self.profile)
            profile, notes = set_limits(self.evaluation, self.profile)
            self._before_limits, self.profile = self.profile, self.tuner.keeping_tuned(profile)
            if self.tuner.tuned:
                notes.append(f"Kept as you tuned them: {'; '.join(sorted(self.tuner.tuned))}.")
            self.undo_limits.setEnabled(True)
            self.status.setText(" ".join(notes))
            self._draw_tab()

    def _undo_limits(self) -> None:
        self.profile = self._before_limits or self.profile
        self.undo_limits.setEnabled(False)
        self.status.setText("The limits are as they were before Set all limits.")
        self._guarded(self._draw_tab)()

    def _visit(self, place: Place) -> None:
        if self.evaluation:
            self.viewer.open(self.evaluation, place)

    def _open_profile(self, path: Path) -> None:
        self._take(open_profile(self.model, path))
        self.status.setText(f"Tuning goes on from {self.profile.title}.")

    def _ask_to_save_profile(self) -> None:
        suggested = f"{safe_name(self.name.text()) or 'site-profile'}.json"
        self._ask("Save the profile", self._save_profile, Mode.AnyFile, suggested)

    def _save_profile(self, path: Path) -> None:
        typed = self.profile.named(self.name.text().strip() or path.stem)
        profile = self.profile.named(self._own_name(typed) or path.stem, after=self._saved)
        self._take(save_profile(profile, path, overwrite=True))
        commission([each.folder for each in self.model.members or [self.model]], path)
        if self._session.model == self.model:
            self._session.use_profile(self.profile)
        self.status.setText(
            f"{self.profile.title} is now commissioned on this computer. Keep {path} where it is, "
            "and restart any running receiver."
        )

    def _take(self, profile: Profile) -> None:
        self._saved = self.profile = profile
        self.name.setText(self._own_name(profile))
        self.undo_limits.setEnabled(False)
        if self.tuner:
            self.tuner.tuned.clear()
        self._guarded(self._draw_tab)()

    def _ask_to_save_report(self) -> None:
        self._ask("A folder for the report", self._write_report, Mode.Directory)

    def _write_report(self, folder: Path, overwrite: bool = False) -> None:
        if (folder / REPORT_FILE).exists() and not overwrite:
            replace = partial(self._write_report, folder, True)
            confirm(self, "Replace the report?", f"{folder} holds a report.", "Replace", replace)
        elif self.evaluation and not self.writing.busy:
            profile = self.profile
            if profile != self._saved:
                # A report must not give a saved profile's name to other thresholds.
                profile = profile.named(f"Unsaved changes to {self._saved.name}")
            self.status.setText("Writing the report…")
            self.writing.start(
                partial(save_report, folder, self.evaluation, profile, overwrite),
                lambda page: self.status.setText(f"The report is {page}."),
            )

    def _ask(
        self,
        title: str,
        picked: Callable[[Path], None],
        mode: Mode = Mode.ExistingFile,
        save_as: str = "",
    ) -> None:
        kinds = "" if mode is Mode.Directory else "JSON (*.json)"
        browse(
            self, title, mode, lambda path: self._guarded(partial(picked, path))(), kinds, save_as
        )

    def _guarded(self, action: Callable[[], None]) -> Callable[[], None]:
        def run() -> None:
            try:
                action()
            except UQViewerError as error:
                self._complain(str(error))

        return run

    def _complain(self, message: str) -> None:
        self.status.setText(message)
        message_box(self, "That did not work", message).open()
