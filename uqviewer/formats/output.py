"""Writing files so that a failure leaves nothing half-written and nothing replaced."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.scratch import NEW, OLD, scratch_folder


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

    Files named in `retire` belong to what is being replaced, and go with it.
    """
    require_room(folder, retire, overwrite)
    created = [place for place in (folder, *folder.parents) if not os.path.lexists(place)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder) as scratch:
            new, old = scratch / NEW, scratch / OLD
            new.mkdir()
            old.mkdir()
            yield new
            # Programs take a summary as the sign that the rest is there, so it comes last.
            names = sorted((f.name for f in new.iterdir()), key=lambda n: (n.endswith(".json"), n))
            require_room(folder, [*names, *retire], overwrite)
            for name in names:
                flush_to_disk(new / name)
            # One file replaces another in a single step; of several, the old are first set aside.
            earlier = dict.fromkeys([*names[::-1], *retire]) if retire or len(names) > 1 else ()
            moves = [(folder / n, old / n) for n in earlier if os.path.lexists(folder / n)]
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
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise


def _unwritable(folder: Path, reason: str) -> UQViewerError:
    return UQViewerError(
        f"Cannot write to {folder} ({reason}); choose a folder that is writable and has free space."
    )
