"""An evaluation that runs beside the window."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QCoreApplication, QObject, Signal

from uqviewer.commissioning.cohort import RunProgress
from uqviewer.workflows.evaluation import CohortProgress, Report
from uqviewer.workflows.separate import SeparateRun
from uqviewer_app.window.background import LatestJob


class EvaluationJob(QObject):
    #: With a RunProgress.
    progressed = Signal(object)
    #: With the Evaluation.
    succeeded = Signal(object)
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.run: SeparateRun[Report] | None = None
        self._waiting = LatestJob(self)
        self._waiting.failed.connect(self.failed)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.stop)

    @property
    def busy(self) -> bool:
        return self._waiting.busy

    def start(self, work: Callable[[CohortProgress], Report]) -> None:
        self.run = SeparateRun(work)
        self._waiting.start(
            partial(self.run.result, self._pass_on),
            lambda report: self.succeeded.emit(report.evaluation),
        )

    def stop(self) -> None:
        self._waiting.abandon()
        if self.run:
            self.run.process.kill()

    def _pass_on(self, progress: RunProgress) -> None:
        # The workbench may have been deleted meanwhile.
        with suppress(RuntimeError):
            self.progressed.emit(progress)
