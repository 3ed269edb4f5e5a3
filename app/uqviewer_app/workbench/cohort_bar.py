"""Choosing a cohort and running it."""

import shlex

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QLineEdit,
    QProgressBar,
    QWidget,
)

from uqviewer.networks.folder import Model
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.widgets import button, column, row
from uqviewer_app.workbench.job import EvaluationJob

SPLITS = {
    "Test split, or all if there is none": [],
    "Validation split": ["--split=validation"],
    "All cases": ["--split=all"],
}


class CohortBar(QWidget):
    noted = Signal(str)

    def __init__(self, model: Model, device: str) -> None:
        super().__init__()
        self._model, self._device, self.job = model, device, EvaluationJob(self)
        self.cases = QLineEdit(placeholderText="Labelled scans: a case list, a folder, or reviews")
        self.names = QLineEdit(placeholderText="Their names, if not the model's: CTV=Prostate")
        self.split = QComboBox()
        self.split.addItems(list(SPLITS))
        self.stress, self.sweep = QCheckBox("Stress test"), QCheckBox("Leousi's sweep")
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
            names = [f"--names={name}" for name in shlex.split(self.names.text())]
        except ValueError:
            self.noted.emit("The names have a quote that is not closed; close it.")
            return
        boxes = {"--stress": self.stress, "--sweep": self.sweep}
        extras = [option for option, box in boxes.items() if box.isChecked()]
        options = [f"--device={self._device}", *SPLITS[self.split.currentText()], *names, *extras]
        self.noted.emit("Starting…")
        self.job.start(cases, self._model, options)
        self._show_state()

    def _show_progress(self, done: int, total: int) -> None:
        self.progress.setRange(0, total)
        self.progress.setValue(done)
        self.noted.emit(f"Run {done} of {total} is done.")

    def _show_state(self) -> None:
        self.start.setText("Stop" if self.job.busy else "Evaluate")
        self.progress.setRange(0, 0)
        self.progress.setVisible(self.job.busy)
