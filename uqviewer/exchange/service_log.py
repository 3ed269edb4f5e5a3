"""What the DICOM service reports, and the log that keeps it. Nothing here names a patient."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Ledger
from uqviewer.imaging.counting import printable


@dataclass(frozen=True)
class Notice:
    text: str
    #: Whether somebody may be waiting for contours that will not come.
    is_fault: bool = False
    #: The calling AE title and its address.
    sender: str = ""
    time: datetime = field(default_factory=lambda: datetime.now().astimezone())

    @property
    def line(self) -> str:
        stamp, level = self.time.isoformat(timespec="seconds"), "FAULT" if self.is_fault else "INFO"
        return printable(f"{stamp} {level} {self.sender or '-'} {self.text}")


class ServiceLog:
    """Writes each notice to the day's file, and passes it on. Any thread may call it."""

    def __init__(
        self, ledger: Ledger, listener: Callable[[Notice], object] = lambda notice: None
    ) -> None:
        self._ledger, self._listener, self._lock = ledger, listener, threading.Lock()

    def __call__(self, notice: Notice) -> None:
        with self._lock:
            # Several programs share the log, and Windows cannot rotate a file that one has open.
            # A full disk is reported through this very call, so it must not stop the listener.
            with suppress(OSError, UQViewerError):
                path = self._ledger.own_file("log", f"{notice.time:%Y-%m-%d}.log")
                with path.open("a", encoding="utf-8") as file:
                    file.write(f"{notice.line}\n")
            self._listener(notice)


def explained(error: Exception) -> str:
    """A sentence for the log. The text of an unforeseen error could name a patient."""
    if isinstance(error, UQViewerError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The computer ran out of memory."
    return f"It failed unexpectedly ({type(error).__name__})."
