"""What the DICOM service reports, and the log that keeps it. Nothing here names a patient."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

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

    def __init__(self, ledger: Ledger, listener: Callable[[Notice], object]) -> None:
        self.folder: Path = ledger.folder / "log"
        self._listener, self._lock = listener, threading.Lock()

    def __call__(self, notice: Notice) -> None:
        with self._lock:
            # Several programs share the log, and Windows cannot rotate a file that one has open.
            # A full disk is reported through this very call, so it must not stop the listener.
            with suppress(OSError):
                self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.folder.mkdir(exist_ok=True)
                with (self.folder / f"{notice.time:%Y-%m-%d}.log").open("a", encoding="utf-8") as f:
                    f.write(f"{notice.line}\n")
            self._listener(notice)


def explained(error: Exception) -> str:
    """A sentence for the log. The text of an unforeseen error could name a patient."""
    if isinstance(error, UQViewerError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The computer ran out of memory."
    return f"It failed unexpectedly ({type(error).__name__})."
