"""Running a workflow in a process of its own, which keeps torch out of the caller's."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from uqviewer.errors import UQViewerError
from uqviewer.inference.messages import is_sending

Value = TypeVar("Value")
DIED = (
    "The work stopped, perhaps for lack of memory; run it again, and it goes on from where it was."
)
NICENESS = 5


class SeparateRun(Generic[Value]):
    """`work` must be picklable. It is given a function to call with its progress."""

    def __init__(self, work: Callable[[Callable[[Any], None]], Value]) -> None:
        # Forking a process that has Qt's threads, or CUDA, is not safe.
        context = multiprocessing.get_context("spawn")
        self._news, theirs = context.Pipe(duplex=False)
        self.process = context.Process(target=_serve, args=(work, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def result(self, progress: Callable[[Any], None]) -> Value:
        """Waits for the work, and passes on its progress and its errors."""
        try:
            with self._news, suppress(EOFError, OSError):
                while is_sending(self.process, self._news):
                    finished, news = self._news.recv()
                    if isinstance(news, UQViewerError):
                        raise news
                    if finished:
                        value: Value = news
                        return value
                    progress(news)
            raise UQViewerError(DIED)
        finally:
            self.process.kill()
            self.process.join()


def _serve(work: Callable[[Callable[[Any], None]], object], news: Connection) -> None:
    # Ctrl+C reaches the whole process group, and it is the parent that decides.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        news.send((True, work(lambda progress: news.send((False, progress)))))
    except UQViewerError as error:
        # Some kinds of it cannot be unpickled.
        news.send((True, UQViewerError(str(error))))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
