"""What a cohort's runs keep on disk, so that a stopped or repeated run need not start again."""

import hashlib
import io
import re
import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.output import require_room, staged
from uqviewer.imaging.arrays import Labels
from uqviewer.settings import data_folder
from uqviewer.software import software_sha256


class RunFailure(UQViewerError):
    """A fault of the model, the device or the disk, for which no case is to blame."""


class Cache:
    """Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder and folder.absolute()
        if folder:
            require_room(folder, (), overwrite=True)

    def read(self, name: str) -> bytes:
        with suppress(OSError):
            return (self.folder / name).read_bytes() if self.folder else b""
        return b""

    def keep(self, name: str, content: Callable[[], bytes]) -> None:
        if self.folder:
            try:
                with staged(self.folder, overwrite=True) as scratch:
                    (scratch / name).write_bytes(content())
            except UQViewerError as error:
                raise RunFailure(str(error)) from error


def default_cache() -> Path:
    """In the data folder, away from any report. What other software kept there is deleted."""
    own = data_folder() / "cohort-cache" / software_sha256()[:16]
    for other in own.parent.glob("*"):
        if other != own and re.fullmatch("[0-9a-f]{16}", other.name):
            shutil.rmtree(other, ignore_errors=True)
    return own


def digest(*parts: object) -> str:
    found = hashlib.sha256()
    for part in parts:
        found.update(part if isinstance(part, memoryview | bytes) else repr(part).encode())
    return found.hexdigest()[:32]


def contour_bytes(drawn: Labels, reference: Labels, fingerprint: str) -> bytes:
    content = io.BytesIO()
    np.savez_compressed(content, drawn=drawn, reference=reference, fingerprint=fingerprint)
    return content.getvalue()


def read_contours(path: Path) -> tuple[Labels, Labels, str]:
    """The model's label map, the reference, and their scan's fingerprint."""
    try:
        with np.load(path) as packed:
            return packed["drawn"], packed["reference"], str(packed["fingerprint"])
    except (OSError, ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise UQViewerError(
            "This scan's contours are no longer in the cache; evaluate it again."
        ) from error
