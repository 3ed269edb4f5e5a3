"""Slow file work off the window's thread."""

import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from uqviewer.errors import UQViewerError

Value = TypeVar("Value")


class _Superseded(Exception):
    pass


class LatestJob(QObject):
    """Runs jobs on threads, and reports on the window's thread the outcome of the newest only."""

    failed = Signal(str)
    #: Follows the outcome of a job that succeeded or failed.
    idle = Signal()
    #: What the newest job has said with `report`.
    progressed = Signal(str)
    _ended = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._current: threading.Thread | None = None
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._current is not None

    def start(self, work: Callable[[], Value], then: Callable[[Value], object]) -> None:
        self._current = threading.Thread(target=self._run, args=(work, then), daemon=True)
        self._current.start()

    def abandon(self) -> None:
        self._current = None

    def report(self, text: str) -> None:
        """For a job to call. It ends here if it has been abandoned or has a successor."""
        if self._current is not threading.current_thread():
            raise _Superseded
        self.progressed.emit(text)

    def _run(self, work: Callable[[], Any], then: Callable[[Any], object]) -> None:
        try:
            value = work()
        except UQViewerError as error:
            value, then = str(error), self.failed.emit
        except _Superseded:
            return
        except MemoryError:
            value = "The computer ran out of memory; close other programs and try again."
            then = self.failed.emit
        except Exception as error:
            # The window must not wait for ever. The error's text could name a patient.
            traceback.print_tb(error.__traceback__)
            value = f"That failed unexpectedly ({type(error).__name__}); nothing was changed."
            then = self.failed.emit
        if self._current is threading.current_thread():
            # The job's window may have been deleted meanwhile.
            with suppress(RuntimeError):
                self._ended.emit(threading.current_thread(), lambda: then(value))

    def _deliver(self, thread: threading.Thread, outcome: Callable[[], object]) -> None:
        if thread is self._current:
            self._current = None
            outcome()
            self.idle.emit()
