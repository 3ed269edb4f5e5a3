"""`uqviewer evaluate` in a process of its own, which keeps torch out of the window's."""

import hashlib
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QObject, QProcess, QProcessEnvironment, Signal

from uqviewer.networks.folder import Model
from uqviewer.settings import data_folder

PROGRESS = re.compile(r"Run (\d+) of (\d+) ")
DIED = (
    "The evaluation stopped, perhaps for lack of memory; run it again, and it goes on from where "
    "it was."
)


class EvaluationJob(QObject):
    #: Runs done, and runs in all.
    progressed = Signal(int, int)
    #: With the folder that holds the results.
    succeeded = Signal(Path)
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.process = QProcess(self)
        self._out: Path | None = None
        environment = QProcessEnvironment.systemEnvironment()
        environment.insert("PYTHONIOENCODING", "utf-8")
        self.process.setProcessEnvironment(environment)
        self.process.readyReadStandardOutput.connect(self._read)
        self.process.finished.connect(self._end)
        self.process.errorOccurred.connect(self._end_if_never_started)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.stop)

    @property
    def busy(self) -> bool:
        return self._out is not None

    def start(self, cases: str, model: Model, options: Sequence[str]) -> None:
        """The same cases and model always use the same folder, so a stopped run resumes."""
        key = hashlib.sha256(repr((cases, model.settings.weights_sha256)).encode()).hexdigest()
        self._out = data_folder() / "workbench" / key[:16]
        # A desktop bundle's executable is the command line itself.
        launch = [] if getattr(sys, "frozen", False) else ["-P", "-m", "uqviewer_app"]
        models = [f"--model={member.folder}" for member in model.members or [model]]
        arguments = [
            "evaluate",
            f"--out={self._out}",
            "--overwrite",
            *models,
            *options,
            "--",
            cases,
        ]
        self.process.start(sys.executable, [*launch, *arguments])

    def stop(self) -> None:
        self._out = None
        self.process.kill()
        self.process.waitForFinished()

    def _read(self) -> None:
        while self.process.canReadLine():
            if found := PROGRESS.match(self.process.readLine().toStdString()):
                self.progressed.emit(*map(int, found.groups()))

    def _end_if_never_started(self, error: QProcess.ProcessError) -> None:
        if error is QProcess.ProcessError.FailedToStart:
            self._end(-1, QProcess.ExitStatus.CrashExit)

    def _end(self, code: int, status: QProcess.ExitStatus) -> None:
        out, self._out = self._out, None
        said = self.process.readAllStandardError().toStdString().splitlines()
        if out and (code, status) == (0, QProcess.ExitStatus.NormalExit):
            self.succeeded.emit(out)
        elif out:
            self.failed.emit(
                said[-1] if said and status is QProcess.ExitStatus.NormalExit else DIED
            )
