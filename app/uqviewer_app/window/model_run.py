"""The model's run on the open scan, in the worker process."""

from functools import partial

from PySide6.QtCore import QObject, Qt, Signal

from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan
from uqviewer.inference.messages import Failed, Finished, Progressed, Refine, Refined, Reply
from uqviewer.inference.worker import Worker
from uqviewer.networks.folder import Model
from uqviewer.triage.findings.doubts import find_doubts
from uqviewer.triage.findings.finding import Finding
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.state import Run


class ModelRun(QObject):
    #: The state or the progress changed.
    changed = Signal()
    #: `provisional` came or went.
    provisional_changed = Signal()
    #: A Prediction and its doubts.
    finished = Signal(object, object)
    #: The refinement network's mask, for the newest request.
    refined = Signal(object)
    _replied = Signal(object, object)

    def __init__(self, parent: QObject, model: Model, device: str) -> None:
        super().__init__(parent)
        self.state: Run | None = None
        self.progress = 0.0
        self.failure = ""
        #: None for a prediction that came from the store.
        self.seconds: float | None = None
        #: Quick first contours, which are only ever drawn.
        self.provisional: Labels | None = None
        self._device = device
        self._doubting = LatestJob(self)
        self._doubting.failed.connect(self._fail)
        self._replied.connect(self._take_reply, Qt.ConnectionType.QueuedConnection)
        self._start_worker(model)

    def start(self, scan: Scan) -> None:
        self._doubting.abandon()
        self.worker.submit(scan)
        self.progress = 0.0
        self._become(Run.RUNNING)

    def stop(self, state: Run | None) -> None:
        self._doubting.abandon()
        self.worker.submit(None)
        self.seconds = None
        self._become(state)

    def use_model(self, model: Model) -> None:
        self.close()
        self._start_worker(model)

    def close(self) -> None:
        self._doubting.abandon()
        self.worker.close()

    def _start_worker(self, model: Model) -> None:
        # Each worker counts its requests from one, so a reply says whose it is.
        self._whose = object()
        self.worker = Worker(model, self._device, partial(self._replied.emit, self._whose))

    def _take_reply(self, whose: object, reply: Reply) -> None:
        if whose is not self._whose:
            return
        if isinstance(reply, Refined):
            if self.worker.is_current(reply, Refine):
                self.refined.emit(reply.mask)
            return
        if not self.worker.is_current(reply):
            return
        if self.state is not Run.RUNNING or self._doubting.busy:
            return
        if isinstance(reply, Progressed):
            self.progress = reply.fraction
            self.changed.emit()
        elif isinstance(reply, Finished):
            work = partial(find_doubts, reply.prediction)
            self._doubting.start(work, partial(self._finish, reply))
        elif isinstance(reply, Failed):
            self._fail(reply.message)
        else:
            self.provisional = reply.labels
            self.provisional_changed.emit()

    def _finish(self, reply: Finished, doubts: list[Finding]) -> None:
        self.state, self.seconds = Run.FINISHED, reply.seconds
        self.finished.emit(reply.prediction, doubts)
        self._become(Run.FINISHED)

    def _fail(self, message: str) -> None:
        self.failure = message
        self._become(Run.FAILED)

    def _become(self, state: Run | None) -> None:
        self.state = state
        if self.provisional is not None:
            self.provisional = None
            self.provisional_changed.emit()
        self.changed.emit()
