"""The worker's side: it predicts the newest request, and ends when its parent does."""

import os
import queue
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from uqviewer.errors import UQViewerError
from uqviewer.imaging.scan import Scan
from uqviewer.inference.messages import (
    Draft,
    Failed,
    Finished,
    Progress,
    Reply,
    Request,
    receive,
    send,
)
from uqviewer.networks.folder import Model

if TYPE_CHECKING:
    from uqviewer.inference.predictor import Predictor

PROGRESS_STEP = 0.02
NICENESS = 5


class Superseded(Exception):
    """A newer request is waiting."""


def serve(requests: Connection, replies: Connection, model: Model, device: str) -> None:
    # Ctrl+C reaches the whole process group, and it is the parent that decides.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        # The window gets a core whenever it wants one.
        os.nice(NICENESS)
    inbox: queue.SimpleQueue[Request] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    server = _Server(replies, inbox, model, device)
    try:
        server.run()
    except ConnectionError:
        os._exit(0)


def _listen(requests: Connection, inbox: "queue.SimpleQueue[Request]") -> None:
    try:
        while True:
            inbox.put(receive(requests))
    except (EOFError, OSError):
        os._exit(0)


class _Server:
    def __init__(
        self, replies: Connection, inbox: "queue.SimpleQueue[Request]", model: Model, device: str
    ) -> None:
        self._replies, self._inbox, self._model, self._device = replies, inbox, model, device
        self._predictor: Predictor | None = None

    def run(self) -> None:
        # A failure to load is met again, and reported, when there is a request to answer.
        with suppress(UQViewerError):
            self._loaded()
        while True:
            self._handle(self._inbox.get())

    def _handle(self, request: Request) -> None:
        if request.scan and (reply := self._answer(request.id, request.scan)):
            send(self._replies, reply)

    def _loaded(self) -> "Predictor":
        # Imported here because the window's process imports this module, and must not load torch.
        from uqviewer.inference.predictor import Predictor

        self._predictor = self._predictor or Predictor(self._model, self._device)
        return self._predictor

    def _answer(self, id: int, scan: Scan) -> Reply | None:
        reported = -1.0

        def progress(fraction: float) -> None:
            nonlocal reported
            if not self._inbox.empty():
                raise Superseded
            if abs(fraction - reported) >= PROGRESS_STEP:
                reported = fraction
                send(self._replies, Progress(id, fraction))

        try:
            progress(0.0)
            predictor, started = self._loaded(), time.perf_counter()
            prediction = predictor.predict(
                scan, progress=progress, draft=lambda labels: send(self._replies, Draft(id, labels))
            )
            return Finished(id, prediction, time.perf_counter() - started)
        except Superseded:
            return None
        except UQViewerError as error:
            return Failed(id, str(error))
        except MemoryError:
            return Failed(id, "The computer ran out of memory; close other programs and run again.")
