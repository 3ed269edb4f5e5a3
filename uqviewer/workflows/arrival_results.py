"""The two ways of contouring an arrival: into a folder of files, or into the review store."""

import os
import threading
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import Protocol

from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Arrival
from uqviewer.formats.kinds import Format
from uqviewer.formats.output import require_room, safe_name
from uqviewer.imaging.scan import Scan
from uqviewer.inference.messages import Failed, Finished, Reply
from uqviewer.inference.prediction import Prediction, Sampling
from uqviewer.inference.worker import Worker
from uqviewer.review.store.store import Store
from uqviewer.triage.assessment import assess
from uqviewer.workflows.arrival_progress import Outcome
from uqviewer.workflows.configuration import Configuration
from uqviewer.workflows.prior_files import with_stored_prior
from uqviewer.workflows.result import SUMMARY_FILE, Result


class Interrupted(Exception):
    """The work is no longer wanted, or will be started again."""


class Contourer(Protocol):
    #: Receivers of one kind take over each other's unfinished work.
    kind: str
    configuration: Configuration
    sampling: Sampling

    def prepare(self) -> None:
        """A series has begun to arrive."""

    def has_result(self, arrival: Arrival) -> bool:
        """Whether the arrival's recorded result is still where this would put it."""

    def contour(self, arrival: Arrival, scan: Scan, check: Callable[[], None]) -> Outcome:
        """Calls `check` before it keeps anything, which raises if the scan is outdated."""

    def rest(self) -> None:
        """Nothing has arrived for a while, or the service is closing. Any thread may call it."""


class ResultFolders:
    """Writes what `uqviewer segment` writes, into a new folder for each result."""

    kind = "receive"

    def __init__(
        self,
        configuration: Configuration,
        sampling: Sampling,
        segment: Callable[[Scan], Result],
        out: Path,
        formats: Sequence[str] = (Format.RTSTRUCT,),
        maps: Sequence[str] = (),
    ) -> None:
        require_room(out, [], overwrite=False)
        self.configuration, self.sampling = configuration, sampling
        self.formats = list(dict.fromkeys(map(Format.named, formats)))
        self._segment, self._out, self._maps = segment, out.absolute(), maps

    @property
    def dicom_names(self) -> list[str]:
        return [kind.file_name for kind in self.formats if kind is not Format.NIFTI]

    def prepare(self) -> None:
        """The model stays loaded."""

    def rest(self) -> None:
        """The model stays loaded."""

    def has_result(self, arrival: Arrival) -> bool:
        folder = arrival.result_folder
        if not folder or folder.parent != self._out:
            return False
        return all((folder / name).exists() for name in (SUMMARY_FILE, *self.dicom_names))

    def contour(self, arrival: Arrival, scan: Scan, check: Callable[[], None]) -> Outcome:
        result = with_stored_prior(self._segment(scan), Store())
        check()
        # Folder names reach the log, so they name no patient.
        stem = f"{arrival.study_folder.name[:8]}-series-{safe_name(scan.identity.series_id)}"
        places = (self._out / (stem if n == 1 else f"{stem}-again-{n}") for n in count(1))
        folder = next(filter(_is_free, places))
        result.save(folder, formats=self.formats, maps=self._maps)
        return Outcome(result.prediction, result.assessment, result, folder)


class StoredReviews:
    """Contours in a worker process, and keeps the prediction as a review that opens at once."""

    kind = "window"
    sampling = Sampling()

    def __init__(self, configuration: Configuration, device: str, store: Store) -> None:
        self.configuration, self._device, self._store = configuration, device, store
        self._worker: Worker | None = None
        self._replies: SimpleQueue[Reply | None] = SimpleQueue()
        self._lock = threading.RLock()

    def prepare(self) -> None:
        """The worker starts while the images come, and takes no memory between patients."""
        with self._lock:
            if not self._worker:
                self._replies = SimpleQueue()
                self._worker = Worker(self.configuration.model, self._device, self._replies.put)

    def rest(self) -> None:
        with self._lock:
            worker, self._worker = self._worker, None
            self._replies.put(None)
        if worker:
            worker.close()

    def has_result(self, arrival: Arrival) -> bool:
        return arrival.result_folder is None

    def contour(self, arrival: Arrival, scan: Scan, check: Callable[[], None]) -> Outcome:
        prediction, profile = self._predict(scan, check), self.configuration.profile
        check()
        self._store.keep_prediction(scan, prediction, profile, self.configuration.site)
        return Outcome(prediction, assess(prediction, profile))

    def _predict(self, scan: Scan, check: Callable[[], None]) -> Prediction:
        with self._lock:
            check()
            self.prepare()
            assert self._worker
            worker, replies = self._worker, self._replies
            worker.submit(scan)
        while reply := replies.get():
            if isinstance(reply, Finished) and worker.is_current(reply):
                return reply.prediction
            if isinstance(reply, Failed) and worker.is_current(reply):
                raise UQViewerError(reply.message)
        raise Interrupted


def _is_free(place: Path) -> bool:
    """A receiver that was killed while it wrote leaves a folder with only hidden files."""
    return not os.path.lexists(place) or (place.is_dir() and not any(place.glob("[!.]*")))
