"""The window's handle on a warm worker process. No call here waits for the network."""

import itertools
import multiprocessing
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from uqviewer.imaging.scan import Scan
from uqviewer.inference.messages import (
    Failed,
    Load,
    Predict,
    Refine,
    Reply,
    Request,
    is_sending,
    receive,
    send,
)
from uqviewer.inference.worker_process import serve
from uqviewer.networks.folder import Model
from uqviewer.refinement.task import RefinementTask

DIED = "The contouring process stopped, perhaps for lack of memory; run it again."


class Worker:
    """`on_reply` is called on a background thread. Check `is_current` where the reply is used."""

    def __init__(self, model: Model, device: str, on_reply: Callable[[Reply], None]) -> None:
        self._model, self._device, self._on_reply = model, device, on_reply
        self._ids = itertools.count(1)
        self._newest: dict[type[Request], int] = {}
        # A worker that replaces a dead one is given the scan again.
        self._scan: Scan | None = None
        # Sending blocks until the worker reads, so it has a thread, which also keeps the order.
        self._sender = ThreadPoolExecutor(1, "worker-requests")
        self._lock = threading.Lock()
        self._start()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    def load(self, scan: Scan | None) -> None:
        """Cancel every request, and have the worker keep this scan for those that follow."""
        with self._lock:
            self._scan = scan
            self._newest.clear()
            died = self._died
        if not died:
            self._send(Load(next(self._ids), scan))

    def predict(self) -> int:
        """Run the passes on the loaded scan. Returns the id that the replies will have."""
        return self._ask(Predict(next(self._ids)))

    def refine(self, scan: Scan, task: RefinementTask) -> int:
        """A review that came from the store has run no prediction, so the scan may be new here."""
        if self._scan is None:
            self.load(scan)
        return self._ask(Refine(next(self._ids), task))

    def submit(self, scan: Scan | None) -> None:
        """Load a scan and predict it. None only cancels."""
        self.load(scan)
        if scan is not None:
            self.predict()

    def is_current(self, reply: Reply, kind: type[Request] = Predict) -> bool:
        """Whether it answers the newest request of this kind on the loaded scan."""
        return reply.id == self._newest.get(kind)

    def close(self) -> None:
        with self._lock:
            self._newest.clear()
            self._died = True
            self._process.kill()
        self._receiver.join()
        self._sender.shutdown(cancel_futures=True)
        self._requests.close()

    def _ask(self, request: Request) -> int:
        with self._lock:
            self._newest[type(request)] = request.id
            died = self._died
        if died:
            self._start()
            self._send(Load(next(self._ids), self._scan))
        self._send(request)
        return request.id

    def _send(self, request: Request) -> None:
        self._sender.submit(_deliver, self._requests, request)

    def _start(self) -> None:
        # Forking a process that has Qt's threads, or CUDA, is not safe.
        context = multiprocessing.get_context("spawn")
        # Two-way pipes have the larger buffers.
        their_requests, self._requests = context.Pipe()
        replies, their_replies = context.Pipe()
        self._process = context.Process(
            target=serve,
            args=(their_requests, their_replies, self._model, self._device),
            daemon=True,
        )
        self._process.start()
        their_requests.close()
        their_replies.close()
        self._died = False
        self._receiver = threading.Thread(
            target=self._receive, args=(self._requests, replies, self._process), daemon=True
        )
        self._receiver.start()

    def _receive(self, requests: Connection, replies: Connection, process: BaseProcess) -> None:
        with replies, suppress(EOFError, OSError):
            while is_sending(process, replies):
                self._on_reply(receive(replies))
        if sys.platform == "win32":
            # A request that is on its way to a process that died as it started would never end.
            requests.close()
        with self._lock:
            process.kill()
            process.join()
            closing, self._died = self._died, True
            lost = [] if closing else list(self._newest.values())
        for request_id in lost:
            self._on_reply(Failed(request_id, DIED))


def _deliver(connection: Connection, request: Request) -> None:
    # A dead worker is reported by the receiving thread.
    with suppress(OSError):
        send(connection, request)
