"""Contouring received scans into the review store while another scan is on show."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from uqviewer.imaging.scan import Scan
from uqviewer.inference.prediction import Prediction
from uqviewer.review.record import ReviewRecord
from uqviewer.selection.companions import load_scan
from uqviewer.triage.findings.finding import Finding
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.model_run import ModelRun
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run

if TYPE_CHECKING:
    from uqviewer.exchange.arrivals import Arrival


class BackgroundContouring(QObject):
    """It has a worker process of its own, which lives only while there is work."""

    failed = Signal(str)

    def __init__(self, parent: QObject, session: Session) -> None:
        super().__init__(parent)
        self._session = session
        #: The first is being worked on.
        self.queue: list[Arrival] = []
        self._runner: ModelRun | None = None
        self._record: ReviewRecord | None = None
        self._job = LatestJob(self)
        self._job.failed.connect(self._fail)
        session.model_changed.connect(self._start_over)

    def add(self, arrival: "Arrival") -> None:
        self.queue.append(arrival)
        if len(self.queue) == 1:
            self._begin()

    def drop(self, arrival: "Arrival") -> None:
        """The window is about to contour it itself."""
        if arrival in self.queue[1:]:
            self.queue.remove(arrival)
        elif arrival in self.queue:
            self._next()

    def close(self) -> None:
        self._job.abandon()
        runner, self._runner = self._runner, None
        if runner:
            runner.close()
            runner.deleteLater()

    def _start_over(self) -> None:
        self.close()
        self._begin()

    def _next(self, _: object = None) -> None:
        del self.queue[0]
        if self._runner:
            self._runner.stop(None)
        self._begin()

    def _begin(self) -> None:
        self._record = None
        if not self.queue:
            self.close()
            return
        first, wanted = self.queue[0], self._session.model.settings.input
        self._job.start(partial(load_scan, first.study, first.series, wanted), self._run)

    def _run(self, scan: Scan) -> None:
        session = self._session
        self._record = ReviewRecord(scan, session.model.settings.structures, session.model_profile)
        if not self._runner:
            self._runner = ModelRun(self, session.model, session.device)
            self._runner.finished.connect(self._finish)
            self._runner.changed.connect(self._check)
        self._runner.start(scan)

    def _finish(self, prediction: Prediction, doubts: list[Finding]) -> None:
        if self._record:
            scan, profile = self._record.scan, self._record.default_profile
            work = partial(self._session.store.keep_prediction, scan, prediction, profile)
            self._job.start(work, self._next)

    def _check(self) -> None:
        if self._runner and self._runner.state is Run.FAILED:
            self._fail(self._runner.failure)

    def _fail(self, message: str) -> None:
        self.failed.emit(f"Series {self.queue[0].series.id} was not contoured yet. {message}")
        self._next()
