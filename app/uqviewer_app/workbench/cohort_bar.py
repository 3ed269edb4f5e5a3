"""Choosing a cohort and running it."""

import shlex
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QLineEdit,
    QProgressBar,
    QWidget,
)

from uqviewer.cases.case import TEST, VALIDATION
from uqviewer.commissioning.cohort import RunProgress
from uqviewer.errors import UQViewerError
from uqviewer.workflows.configuration import Configuration
from uqviewer.workflows.evaluation import Cohort, evaluate_cohort
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.widgets import button, column, row
from uqviewer_app.workbench.job import EvaluationJob

# Tuning on the test split would leave nothing to measure the result on.
SPLITS = {"Validation split, or all if there is none": None, "Test split": TEST, "All cases": "all"}


class CohortBar(QWidget):
    noted = Signal(str)

    def __init__(self, configuration: Callable[[], Configuration], device: str) -> None:
        super().__init__()
        self._configuration, self._device, self.job = configuration, device, EvaluationJob(self)
        self.cases = QLineEdit(placeholderText="Labelled scans: a case list, a folder, or reviews")
        self.names = QLineEdit(placeholderText="Their names, if not the model's: CTV=Prostate")
        self.split = QComboBox()
        self.split.addItems(list(SPLITS))
        self.stress, self.sweep = QCheckBox("Stress test"), QCheckBox("Perturbation sweep")
        self.start = button("Evaluate", self._start_or_stop, "primary")
        self.progress = QProgressBar(textVisible=False)
        from_list = button("List…", lambda: self._browse(QFileDialog.FileMode.ExistingFile))
        from_folder = button("Folder…", lambda: self._browse(QFileDialog.FileMode.Directory))
        options = row(self.names, self.split, self.stress, self.sweep, self.start)
        self.setLayout(column(row(self.cases, from_list, from_folder), options, self.progress))
        self.progress.hide()
        self.job.progressed.connect(self._show_progress)
        self.job.succeeded.connect(self._show_state)
        self.job.failed.connect(self._show_state)

    def stop(self) -> None:
        if self.job.busy:
            self.job.stop()
            self.noted.emit("Stopped. Evaluate goes on from where it was.")
            self._show_state()

    def _browse(self, mode: QFileDialog.FileMode) -> None:
        browse(self, "Labelled scans", mode, lambda path: self.cases.setText(str(path)))

    def _start_or_stop(self) -> None:
        if self.job.busy:
            self.stop()
            return
        # File managers copy a path with quotes round it.
        if not (cases := self.cases.text().strip().strip('"')):
            self.noted.emit("Choose the labelled scans first.")
            return
        try:
            names, configuration = shlex.split(self.names.text()), self._configuration()
        except ValueError:
            self.noted.emit("The names have a quote that is not closed; close it.")
            return
        except UQViewerError as error:
            self.job.failed.emit(str(error))
            return
        cohort = Cohort(cases, names, SPLITS[self.split.currentText()], self._device)
        stress, sweep = self.stress.isChecked(), self.sweep.isChecked()
        self.noted.emit("Starting…")
        self.job.start(
            partial(
                evaluate_cohort,
                cohort,
                configuration,
                usual_split=VALIDATION,
                stress=stress,
                sweep=sweep,
            )
        )
        self._show_state()

    def _show_progress(self, progress: RunProgress) -> None:
        if self.job.busy:
            self.progress.setRange(0, progress.total)
            self.progress.setValue(progress.done)
            self.noted.emit(str(progress))

    def _show_state(self) -> None:
        self.start.setText("Stop" if self.job.busy else "Evaluate")
        self.progress.setRange(0, 0)
        self.progress.setVisible(self.job.busy)
