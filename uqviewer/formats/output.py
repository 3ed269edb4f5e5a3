"""Writing files so that a failure leaves nothing half-written and nothing replaced."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from uqviewer.errors import UQViewerError, os_reason


def refuse_existing(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        if os.path.lexists(folder / name):
            raise UQViewerError(
                f"{folder / name} already exists; choose another place or delete it first."
            )


@contextmanager
def staged(folder: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` only if the block succeeds."""
    created = [place for place in (folder, *folder.parents) if not os.path.lexists(place)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".uqviewer-", dir=folder) as scratch:
            yield Path(scratch)
            files = sorted(Path(scratch).iterdir())
            if not overwrite:
                refuse_existing(folder, [file.name for file in files])
            for file in files:
                with file.open("rb+") as opened:
                    os.fsync(opened.fileno())
            for file in files:
                file.replace(folder / file.name)
            created.clear()
    except OSError as error:
        raise UQViewerError(
            f"Cannot write to {folder} ({os_reason(error)}); choose a folder that is writable "
            "and has free space."
        ) from error
    finally:
        for place in created:
            with suppress(OSError):
                place.rmdir()
