"""Keeping the open review in the store, and knowing when it is not."""

import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from uqviewer.errors import UQViewerError
from uqviewer.review.record import ReviewRecord
from uqviewer.review.snapshot import RecordSnapshot
from uqviewer.review.store.database import OpenElsewhere, Stamp
from uqviewer.review.store.store import Store

# A slider makes many changes a second, and none of them is an edit.
PAUSE_MS = 1000
# This often, a failed save is tried again, and a store that has been replaced is noticed.
WATCH_MS = 2000
CLOSING_SECONDS = 2.0


class _OnDisk(NamedTuple):
    snapshot: RecordSnapshot
    stamp: Stamp


class HeldReview:
    """A scan's review, read from the store and held against other windows until it is dropped."""

    def __init__(self, store: Store, record: ReviewRecord, key: str | None = None) -> None:
        """Fills a new record. Raises OpenElsewhere."""
        #: What it was opened for.
        self.request = _request(record)
        self.record, self.writer, self.problem = record, store.writer(), ""
        #: Only the newest snapshot is worth writing.
        self.waiting: deque[RecordSnapshot] = deque(maxlen=1)
        self.on_disk: _OnDisk | None = None
        structures, profile = record.model_structures, record.default_profile
        try:
            self.writer.open(record, key)
        except OpenElsewhere:
            raise
        except UQViewerError as error:
            self.writer.close()
            self.problem = str(error)
            self.record = ReviewRecord(record.scan, structures, profile, record.site)
        #: Whether the store has held work of this review, which would return if left there.
        self.has_stored_work = self.record.has_work

    def write(self) -> None:
        """On the writer's thread."""
        if not self.waiting:
            return
        snapshot = self.waiting.pop()
        try:
            self.on_disk = _OnDisk(snapshot, self.writer.save(snapshot))
            self.problem, self.has_stored_work = "", snapshot.state.has_work
        except UQViewerError as error:
            self.problem, self.on_disk = str(error), None
        except Exception as error:
            # It must never pass for saved. The error's text could name a patient.
            traceback.print_tb(error.__traceback__)
            self.problem, self.on_disk = f"Saving failed ({type(error).__name__}).", None


class Autosave(QObject):
    """One thread does all the writing. A failure never stops the review."""

    #: `problem` or `is_saved` may have changed.
    changed = Signal()
    _written = Signal()

    def __init__(self, parent: QObject, store: Store) -> None:
        super().__init__(parent)
        self._store = store
        self._held: HeldReview | None = None
        #: Read ahead on another thread, for `take` to use.
        self.offered: HeldReview | None = None
        self._thread = ThreadPoolExecutor(1, "review-writer")
        self._last_job: Future[None] | None = None
        self._afterwards: list[Callable[[], object]] = []
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self.save)
        self._watch = QTimer(self, interval=WATCH_MS)
        self._watch.timeout.connect(self._save_if_behind)
        self._written.connect(self._report, Qt.ConnectionType.QueuedConnection)

    @property
    def problem(self) -> str:
        """Why the last save failed, or ""."""
        return self._held.problem if self._held else ""

    @property
    def is_saved(self) -> bool:
        """Whether the store's file holds the review as it stands.

        Which slices have been looked at may lag by a moment, or scrolling would never show it.
        """
        held = self._held
        if not (held and (stored := self._stored())) or held.record.review.is_editing:
            return False
        return replace(held.record.snapshot(), seen_slices=stored.seen_slices) == stored

    @property
    def work_at_risk(self) -> bool:
        """Whether leaving now would lose work, or bring back work that was taken back."""
        held = self._held
        return bool(held and (held.record.has_work or held.has_stored_work) and not self.is_saved)

    def read_ahead(self, record: ReviewRecord, key: str | None = None) -> HeldReview | None:
        """The slow part of `take`, for any thread. Set `offered` to what it returns."""
        self.wait_for_writes()
        with suppress(OpenElsewhere):
            return HeldReview(self._store, record, key)
        return None

    def take(self, record: ReviewRecord, key: str | None = None) -> ReviewRecord:
        """Leave the last review and hold this scan's. Returns the record to use.

        That may be a review by a model with other structures, unless `key` says which is wanted.
        Raises OpenElsewhere, and then keeps the last review.
        """
        held, self.offered = self.offered, None
        if held and held.request != _request(record):
            held.writer.close()
            held = None
        if not held:
            last = self._held.record if self._held else None
            if last and last.scan.ref == record.scan.ref and key in (None, last.key):
                last.scan = record.scan
                return last
            self.wait_for_writes()
            held = HeldReview(self._store, record, key)
        self.release()
        self._held = held
        self._watch.start()
        self.save()
        return held.record

    def save(self) -> None:
        """Returns at once. `changed` follows when it has succeeded or failed."""
        self._pause.stop()
        if held := self._held:
            held.waiting.append(held.record.snapshot())
            self._submit(held.write)
            self.changed.emit()

    def save_soon(self) -> None:
        self._pause.start()
        self.changed.emit()

    def after_saving(self, then: Callable[[], object]) -> None:
        """Call `then` once the review is saved or is known not to be, which may be now."""
        if not self.work_at_risk or self.problem:
            then()
        else:
            self._afterwards = [then]
            self.save()

    def flush(self) -> None:
        """Save, and wait for the outcome."""
        if not self.is_saved:
            self.save()
        self.wait_for_writes()

    def wait_for_writes(self) -> None:
        """Any thread may call this."""
        wait(filter(None, [self._last_job]))

    def release(self) -> None:
        """The last changes are still written, and only then is the review let go."""
        if held := self._held:
            self.save()
            self._submit(held.writer.close)
        self._held, self._afterwards = None, []
        self._watch.stop()

    def close(self) -> None:
        """If the store is locked, the window goes, and the process waits for the last save."""
        self.release()
        self._thread.shutdown(wait=False)
        wait(filter(None, [self._last_job]), CLOSING_SECONDS)

    def _stored(self) -> RecordSnapshot | None:
        """What the file is known to hold."""
        on_disk = self._held.on_disk if self._held else None
        is_unchanged = on_disk and on_disk.stamp == self._store.database.stamp()
        return on_disk.snapshot if on_disk and is_unchanged else None

    def _is_writing(self) -> bool:
        return bool(self._last_job and not self._last_job.done())

    def _save_if_behind(self) -> None:
        if self._held and not self._is_writing() and self._stored() != self._held.record.snapshot():
            self.save()

    def _submit(self, job: Callable[[], None]) -> None:
        self._last_job = self._thread.submit(job)
        self._last_job.add_done_callback(partial(_emit, self))

    def _report(self) -> None:
        self.changed.emit()
        if self._afterwards and (self.problem or not self._is_writing()):
            self._afterwards.pop()()


def _request(record: ReviewRecord) -> tuple[object, ...]:
    return record.scan, record.model_structures, record.default_profile, record.site


def _emit(autosave: Autosave, _: object) -> None:
    # The window may have been deleted meanwhile.
    with suppress(RuntimeError):
        autosave._written.emit()
