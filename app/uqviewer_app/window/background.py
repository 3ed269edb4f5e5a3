"""Slow file work off the window's thread."""

import threading
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from uqviewer.errors import UQViewerError

Value = TypeVar("Value")


class LatestJob(QObject):
    """Runs jobs on threads, and reports on the window's thread the outcome of the newest only."""

    failed = Signal(str)
    #: Follows the outcome of a job that succeeded or failed.
    idle = Signal()
    _ended = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._current: threading.Thread | None = None
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._current is not None

    def start(self, work: Callable[[], Value], then: Callable[[Value], None]) -> None:
        self._current = threading.Thread(target=self._run, args=(work, then), daemon=True)
        self._current.start()

    def abandon(self) -> None:
        self._current = None

    def _run(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        try:
            value = work()
        except UQViewerError as error:
            value, then = str(error), self.failed.emit
        except Exception as error:
            # The window must not wait for ever. The error's text could name a patient.
            traceback.print_tb(error.__traceback__)
            value = f"That failed unexpectedly ({type(error).__name__}); nothing was changed."
            then = self.failed.emit
        if self._current is threading.current_thread():
            self._ended.emit(threading.current_thread(), lambda: then(value))

    def _deliver(self, thread: threading.Thread, outcome: Callable[[], None]) -> None:
        if thread is self._current:
            self._current = None
            outcome()
            self.idle.emit()
