"""Received files on disk, and the judgement of when a series is whole. It knows no network."""

import hashlib
import io
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydicom import Dataset

from uqviewer.formats.dicom.values import optional_number, parse, text
from uqviewer.formats.output import flush_to_disk, staged

# A series whose first images have not come is given this many quiet times to bring them.
PATIENCE = 5
# A sender that comes back within this many quiet times is slow, and not sending the series anew.
LONGEST_PAUSE = 10


@dataclass(eq=False)
class Incoming:
    """A series that has had images lately."""

    folder: Path
    uid: str = field(repr=False)
    #: The connections that have brought its images and are still open.
    carriers: set[Hashable] = field(default_factory=set)
    last_heard: float = 0.0
    #: The longest that its sender has stayed away between two connections.
    pause_seconds: float = 0.0
    reported: bool = False
    interrupted: bool = False
    lowest_number: float = float("inf")
    #: How many images the scanner says that there are, where it does.
    expected: int = 0


class Inbox:
    """Folders and files are named by hashes, so no received text ever becomes part of a path."""

    def __init__(self, folder: Path, quiet_seconds: float) -> None:
        self.folder, self._quiet_seconds = folder, quiet_seconds
        self._incoming: dict[Path, Incoming] = {}

    def write(self, content: bytes) -> tuple[Path, Dataset]:
        """Returns once the file is on the disk. Raises ValueError if it is no DICOM object."""
        try:
            header = parse(io.BytesIO(content), stop_before_pixels=True)
            study = _hashed(text(header, "PatientID"), text(header, "StudyInstanceUID"))
            series, instance = text(header, "SeriesInstanceUID"), text(header, "SOPInstanceUID")
        except Exception as error:
            raise ValueError("the object cannot be parsed") from error
        if not (series and instance):
            raise ValueError("the object has no series or instance UID")
        folder = self.folder / study / _hashed(series)
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
            # A new folder's own name must survive a power cut too, where the drive allows it.
            with suppress(OSError):
                flush_to_disk(folder.parent)
                flush_to_disk(self.folder)
        with staged(folder, overwrite=True) as scratch:
            (scratch / f"{_hashed(instance)}.dcm").write_bytes(content)
        return folder, header

    def note(self, folder: Path, header: Dataset, carrier: Hashable) -> None:
        series = self._incoming.setdefault(
            folder, Incoming(folder, text(header, "SeriesInstanceUID"))
        )
        if series.last_heard and not series.carriers:
            series.pause_seconds = max(series.pause_seconds, time.monotonic() - series.last_heard)
        series.carriers.add(carrier)
        series.reported = False
        series.lowest_number = min(
            series.lowest_number, optional_number(header, "InstanceNumber") or 0
        )
        # A derived series keeps the count of the one that it was made from.
        if text(header, "ImageType").startswith("ORIGINAL") and "NumberOfFrames" not in header:
            series.expected = int(optional_number(header, "ImagesInAcquisition") or 0)

    def ended(self, carrier: Hashable, cleanly: bool) -> None:
        for series in self._incoming.values():
            if carrier in series.carriers:
                series.carriers.remove(carrier)
                series.last_heard, series.interrupted = time.monotonic(), not cleanly

    def take_settled(self) -> list[Incoming]:
        """The series whose senders have hung up and stayed away."""
        settled = []
        for series in [each for each in self._incoming.values() if not each.carriers]:
            silent_seconds = time.monotonic() - series.last_heard
            needed_seconds = self._quiet_seconds * (PATIENCE if series.lowest_number > 1 else 1)
            if series.reported and silent_seconds > LONGEST_PAUSE * self._quiet_seconds:
                del self._incoming[series.folder]
            elif not series.reported and silent_seconds >= max(
                needed_seconds, 2 * series.pause_seconds
            ):
                series.reported = True
                settled.append(series)
        return settled


def _hashed(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]
