"""The worker's side: it keeps one scan, answers requests on it, and ends when its parent does."""

import os
import queue
import signal
import threading
import time
from contextlib import suppress
from functools import cached_property
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan
from uqviewer.inference.messages import (
    Failed,
    Finished,
    Load,
    Predict,
    Progressed,
    Provisional,
    Refine,
    Refined,
    Reply,
    Request,
    receive,
    send,
)
from uqviewer.networks.folder import Model

if TYPE_CHECKING:
    from uqviewer.inference.predictor import Predictor
    from uqviewer.inference.refiner import NetworkRefiner

PROGRESS_STEP = 0.02
NICENESS = 5
OUT_OF_MEMORY = "The computer ran out of memory; close other programs and run again."


class Superseded(Exception):
    """A newer request has made this one pointless."""


class _Inbox:
    """Requests in their order of arrival."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[tuple[Request, int]] = queue.SimpleQueue()
        self._arrivals = 0
        self._newest: dict[type[Request], int] = {}
        self._taken: tuple[type[Request], int] = (Load, 0)

    def listen(self, requests: Connection) -> None:
        try:
            while True:
                request = receive(requests)
                self._arrivals += 1
                self._newest[type(request)] = self._arrivals
                self._waiting.put((request, self._arrivals))
        except (EOFError, OSError):
            os._exit(0)

    def take(self) -> Request:
        request, arrival = self._waiting.get()
        self._taken = type(request), arrival
        return request

    def stop_if_superseded(self) -> None:
        """Raises if another scan, or another request like the one last taken, has come since."""
        kind, arrival = self._taken
        if max(self._newest[kind], self._newest.get(Load, 0)) > arrival:
            raise Superseded


def serve(requests: Connection, replies: Connection, model: Model, device: str) -> None:
    # Ctrl+C reaches the whole process group, and it is the parent that decides.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        # The window gets a core whenever it wants one.
        os.nice(NICENESS)
    inbox = _Inbox()
    threading.Thread(target=inbox.listen, args=(requests,), daemon=True).start()
    server = _Server(replies, inbox, model, device)
    try:
        server.run()
    except ConnectionError:
        os._exit(0)


class _Server:
    def __init__(self, replies: Connection, inbox: _Inbox, model: Model, device: str) -> None:
        self._replies, self._inbox, self._model, self._device = replies, inbox, model, device
        self._scan: Scan | None = None

    def run(self) -> None:
        # A failure to load is met again, and reported, when there is a request to answer.
        with suppress(UQViewerError):
            _ = self._predictor
        while True:
            self._handle(self._inbox.take())

    @cached_property
    def _predictor(self) -> "Predictor":
        # Imported here because the window's process imports this module, and must not load torch.
        from uqviewer.inference.predictor import Predictor

        return Predictor(self._model, self._device)

    @cached_property
    def _refiner(self) -> "NetworkRefiner":
        from uqviewer.inference.refiner import NetworkRefiner

        return NetworkRefiner.of(self._model)

    def _handle(self, request: Request) -> None:
        if isinstance(request, Load):
            self._scan = request.scan
            return
        try:
            self._inbox.stop_if_superseded()
            if self._scan is None:
                raise UQViewerError("No scan is open; open one first.")
            reply = self._answer(request, self._scan)
        except Superseded:
            return
        except UQViewerError as error:
            reply = Failed(request.id, str(error))
        except MemoryError:
            reply = Failed(request.id, OUT_OF_MEMORY)
        send(self._replies, reply)

    def _answer(self, request: Predict | Refine, scan: Scan) -> Reply:
        if isinstance(request, Refine):
            return Refined(request.id, self._refiner.refine(scan, request.task))
        return self._predict(request.id, scan)

    def _predict(self, id: int, scan: Scan) -> Reply:
        reported = -1.0

        def progress(fraction: float) -> None:
            nonlocal reported
            self._inbox.stop_if_superseded()
            if abs(fraction - reported) >= PROGRESS_STEP:
                reported = fraction
                send(self._replies, Progressed(id, fraction))

        def provisional(labels: Labels) -> None:
            send(self._replies, Provisional(id, labels))

        progress(0.0)
        predictor, started = self._predictor, time.perf_counter()
        prediction = predictor.predict(scan, progress=progress, provisional=provisional)
        return Finished(id, prediction, time.perf_counter() - started)
