"""Keeping the open review in the store, and knowing when it is not."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from PySide6.QtCore import QObject, QTimer, Signal

from uqviewer.errors import UQViewerError
from uqviewer.review.dossier import Dossier
from uqviewer.review.store.database import OpenElsewhere
from uqviewer.review.store.store import Keeper, Store

# A slider makes many changes a second, and none of them is an edit.
SETTLING_MS = 1000


class Autosave(QObject):
    """A failure never stops the review: `problem` names it until a save succeeds."""

    changed = Signal()

    def __init__(self, parent: QObject, store: Store) -> None:
        super().__init__(parent)
        self.problem = ""
        self._store = store
        self._dossier: Dossier | None = None
        self._keeper: Keeper | None = None
        self._archivist = ThreadPoolExecutor(1, "store-predictions")
        self._archiving: Future[None] | None = None
        self._timer = QTimer(self, singleShot=True, interval=SETTLING_MS)
        self._timer.timeout.connect(self.save)

    def take(self, dossier: Dossier) -> Dossier:
        """Leave the last review and hold this one, filled from the store if it is there.

        Raises OpenElsewhere, and then keeps the last review.
        """
        keeper, problem = None, ""
        try:
            keeper = Keeper(self._store, dossier)
        except OpenElsewhere:
            raise
        except UQViewerError as error:
            # It may have been filled in part.
            dossier = Dossier(dossier.scan, dossier.structures, dossier.default_profile)
            problem = str(error)
        self.release()
        self._dossier, self._keeper = dossier, keeper
        self._report(problem)
        return dossier

    def save(self) -> None:
        """Edits are on the disk when this returns."""
        self._timer.stop()
        dossier = self._dossier
        if not dossier or dossier.review.is_editing:
            return
        try:
            if not self._keeper:
                self._keeper = Keeper(self._store, dossier, resume=False)
            self._keeper.save()
        except UQViewerError as error:
            self._report(str(error))
            return
        self._report("")
        if work := self._keeper.archiving():
            self._archiving = self._archivist.submit(work)

    def save_soon(self) -> None:
        self._timer.start()

    def release(self) -> None:
        if self._keeper:
            self.save()
            if self._archiving:
                # The contours are saved. Without its prediction, a review offers a new run.
                with suppress(UQViewerError):
                    self._archiving.result()
            self._keeper.close()
        self._dossier = self._keeper = self._archiving = None

    def close(self) -> None:
        self.release()
        self._archivist.shutdown()

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            self.problem = problem
            self.changed.emit()
