"""Keeping the open review in the store, and knowing when it is not."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from PySide6.QtCore import QObject, QTimer, Signal

from uqviewer.errors import UQViewerError
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store.database import OpenElsewhere
from uqviewer.review.store.store import ReviewWriter, Store

# A slider makes many changes a second, and none of them is an edit.
SETTLING_MS = 1000


class Autosave(QObject):
    """A failure never stops the review: `problem` names it until a save succeeds."""

    changed = Signal()

    def __init__(self, parent: QObject, store: Store) -> None:
        super().__init__(parent)
        self.problem = ""
        self._store = store
        self._record: ReviewRecord | None = None
        self._writer: ReviewWriter | None = None
        self._archivist = ThreadPoolExecutor(1, "store-predictions")
        self._archiving: Future[None] | None = None
        self._timer = QTimer(self, singleShot=True, interval=SETTLING_MS)
        self._timer.timeout.connect(self.save)

    def take(self, record: ReviewRecord) -> ReviewRecord:
        """Leave the last review and hold this one, filled from the store if it is there.

        Raises OpenElsewhere, and then keeps the last review.
        """
        writer, problem = None, ""
        try:
            writer = ReviewWriter(self._store, record)
        except OpenElsewhere:
            raise
        except UQViewerError as error:
            # It may have been filled in part.
            record = ReviewRecord(record.scan, record.structures, record.default_profile)
            problem = str(error)
        self.release()
        self._record, self._writer = record, writer
        self._report(problem)
        return record

    def save(self) -> None:
        """Edits are on the disk when this returns."""
        self._timer.stop()
        record = self._record
        if not record or record.review.is_editing:
            return
        try:
            if not self._writer:
                self._writer = ReviewWriter(self._store, record, resume=False)
            self._writer.save()
        except UQViewerError as error:
            self._report(str(error))
            return
        self._report("")
        if work := self._writer.archiving():
            self._archiving = self._archivist.submit(work)

    def save_soon(self) -> None:
        self._timer.start()

    def release(self) -> None:
        if self._writer:
            self.save()
            if self._archiving:
                # The contours are saved. Without its prediction, a review offers a new run.
                with suppress(UQViewerError):
                    self._archiving.result()
            self._writer.close()
        self._record = self._writer = self._archiving = None

    def close(self) -> None:
        self.release()
        self._archivist.shutdown()

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            self.problem = problem
            self.changed.emit()
