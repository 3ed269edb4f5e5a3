"""Writing files so that a failure leaves nothing half-written and nothing replaced."""

import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.scratch import NEW, OLD, files_under, scratch_folder

RETRY_SECONDS = (0.05, 0.15, 0.4, 1.0)


def require_room(folder: Path, names: Sequence[str], overwrite: bool) -> None:
    """Refuse now what would stop these files from being written after long work."""
    nearest = next(
        place for place in (folder, *folder.absolute().parents) if os.path.lexists(place)
    )
    if not os.path.isdir(nearest):  # noqa: PTH112 (Path.is_dir raises on a locked parent)
        raise UQViewerError(f"{nearest} is not a folder; choose another place.")
    if not _is_writable(nearest):
        raise _unwritable(folder, "permission denied")
    for path in (folder / name for name in names):
        if os.path.lexists(path) and not overwrite:
            raise UQViewerError(f"{path} already exists; choose another place or delete it first.")
        if os.path.lexists(path) and path.is_dir():
            raise UQViewerError(f"{path} is a folder; choose another place or remove it first.")


def safe_name(text: str) -> str:
    """Text from a header as part of a file name that every system accepts."""
    return re.sub(r"[^\w-]+", "_", text).strip("_-")[:48]


def flush_to_disk(path: Path) -> None:
    """Of a file, or of a folder's list of names, which only POSIX systems offer."""
    if path.is_dir() and os.name != "posix":
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def staged(folder: Path, overwrite: bool = False, retire: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` only if the block succeeds.

    Files named in `retire` belong to what is being replaced, and go with it. Files, and those
    names, may lie in folders of their own, such as "structures/CTV.nii.gz".
    """
    require_room(folder, retire, overwrite)
    created = _missing(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder) as scratch:
            new, old = scratch / NEW, scratch / OLD
            new.mkdir()
            old.mkdir()
            yield new
            # Programs take a summary as the sign that the rest is there, so it comes last.
            names = sorted(files_under(new), key=lambda name: (name.endswith(".json"), name))
            require_room(folder, [*names, *retire], overwrite)
            for name in names:
                flush_to_disk(new / name)
            # One file replaces another in a single step; of several, the old are first set aside.
            earlier = dict.fromkeys([*names[::-1], *retire]) if retire or len(names) > 1 else ()
            moves = [(folder / n, old / n) for n in earlier if os.path.lexists(folder / n)]
            for name in names:
                created[:0] = _missing((folder / name).parent)
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
            for _, aside in moves:
                aside.parent.mkdir(parents=True, exist_ok=True)
            _move_all(moves + [(new / name, folder / name) for name in names])
            created.clear()
        # Some network drives cannot flush a folder, and the files are whole regardless.
        with suppress(OSError):
            flush_to_disk(folder)
    except OSError as error:
        raise _unwritable(folder, os_reason(error)) from error
    finally:
        for place in created:
            with suppress(OSError):
                place.rmdir()


def _missing(folder: Path) -> list[Path]:
    """The folder and those above it that do not exist yet, the deepest first."""
    return [place for place in (folder, *folder.parents) if not os.path.lexists(place)]


def _is_writable(folder: Path) -> bool:
    if sys.platform != "win32":
        return os.access(folder, os.W_OK | os.X_OK)
    # There os.access ignores access lists, and calls every folder writable.
    try:
        with scratch_folder(folder):
            return True
    except OSError as error:
        return not isinstance(error, PermissionError)


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, target in moves:
            _move(source, target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise


def _move(source: Path, target: Path) -> None:
    """Windows moves no file that is open, and virus scanners open each new one for a moment."""
    for wait_s in RETRY_SECONDS if sys.platform == "win32" else ():
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(wait_s)
    try:
        source.replace(target)
    except PermissionError as error:
        if sys.platform != "win32":
            raise
        raise UQViewerError(
            f"Cannot replace {target.name}, which is read-only or open in another program; "
            "close it there, or choose another name."
        ) from error


def _unwritable(folder: Path, reason: str) -> UQViewerError:
    return UQViewerError(
        f"Cannot write to {folder} ({reason}); choose a folder that is writable and has free space."
    )
