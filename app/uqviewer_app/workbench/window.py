"""The workbench's window: a cohort's results, and the profile that is being tuned on them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QCloseEvent, QShowEvent
from PySide6.QtWidgets import QFileDialog, QLineEdit, QMainWindow, QTabWidget, QVBoxLayout, QWidget

from uqviewer.commissioning import calibration
from uqviewer.commissioning.charts import Place
from uqviewer.commissioning.report.drift import drift_section
from uqviewer.commissioning.report.sections import REPORT_FILE, SECTIONS, facts, save_report
from uqviewer.commissioning.summaries import EVALUATION_FILE, Evaluation
from uqviewer.errors import UQViewerError
from uqviewer.formats.output import safe_name
from uqviewer.review.store.store import Store
from uqviewer.triage.profile import Profile, open_profile, save_profile
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import button, confirm, message_box, plain_label, row
from uqviewer_app.workbench.cohort_bar import CohortBar
from uqviewer_app.workbench.open_chart_point import ChartPointOpener
from uqviewer_app.workbench.section_view import SectionView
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

        self.cohort, self.tabs = CohortBar(self.model, session.device), QTabWidget()
        self.name, self.status = QLineEdit(self.profile.name), plain_label(role="muted", wrap=True)
        self._point_opener = ChartPointOpener(window, session)
        self.reading, self.writing = LatestJob(self), LatestJob(self)
        self.set_limits = button("Set all limits", self._guarded(self._calibrate))
        self.save_report = button("Save report…", self._ask_to_save_report)
        self._lay_out()
        self.cohort.noted.connect(self.status.setText)
        self.cohort.job.succeeded.connect(lambda out: self.open_results(out / EVALUATION_FILE))
        for job in (self.cohort.job, self.reading, self.writing):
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

    def open_results(self, path: Path) -> None:
        def read() -> Evaluation:
            evaluation = Evaluation.read(path)
            if evaluation.model.weights_sha256 != self.model.settings.weights_sha256:
                raise UQViewerError(
                    f"These results are of other weights than those of {self.model.settings.name}; "
                    "open their model first, or evaluate again."
                )
            return evaluation

        self.status.setText("Reading the results…")
        self.reading.start(read, self._show_results)

    def _lay_out(self) -> None:
        self.set_limits.setToolTip("Set the slice thresholds and the verdict from these scans.")
        files = row(
            plain_label("Profile"),
            self.name,
            button("Open profile…", lambda: self._ask("Open a profile", self._open_profile)),
            self.set_limits,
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
        self.tabs.blockSignals(True)
        while page := self.tabs.widget(0):
            self.tabs.removeTab(0)
            page.deleteLater()
        if evaluation:
            self.tuner = Tuner(evaluation, self.profile)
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
            view.draw(drift_section(Store().summaries(), self.model.settings.weights_sha256))
        elif isinstance(view, SectionView) and self.evaluation:
            view.draw(SECTIONS[title](self.evaluation, self.profile))

    def _tuned(self, evaluation: Evaluation, profile: Profile) -> None:
        self.profile = calibration.set_on(profile, evaluation)
        self.status.setText("The profile has changed, and is not saved yet.")

    def _calibrate(self) -> None:
        if self.evaluation:
            self.profile = calibration.calibrated(self.evaluation, self.profile)
            self.status.setText(calibration.what_is_set(self.evaluation))
            self._draw_tab()

    def _visit(self, place: Place) -> None:
        if place.scan.shift:
            self.status.setText(f"Opening that point's scan without its {place.scan.shift.title}.")
        self._point_opener.open(place)

    def _open_profile(self, path: Path) -> None:
        self._use(open_profile(self.model, path))

    def _ask_to_save_profile(self) -> None:
        suggested = f"{safe_name(self.name.text()) or 'profile'}.json"
        self._ask("Save the profile", self._save_profile, Mode.AnyFile, suggested)

    def _save_profile(self, path: Path) -> None:
        profile = self.profile.named(self.name.text(), after=self._saved)
        self._use(save_profile(profile, path, overwrite=True))

    def _take(self, profile: Profile) -> None:
        self._saved = self.profile = profile
        self.name.setText(profile.name)
        self._guarded(self._draw_tab)()

    def _use(self, profile: Profile) -> None:
        self._take(profile)
        self._session.use_profile(profile)
        self.status.setText(f"The main window now uses {profile.title}.")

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
