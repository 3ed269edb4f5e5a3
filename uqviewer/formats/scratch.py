"""Temporary folders that are removed even if the program is killed, as they hold patient data.

Each has a lock file beside it, which its process holds, and a note in the user's state folder
that says where it is. A folder whose lock nobody holds is stale.
"""

import os
import re
import shutil
import socket
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir
from typing import IO

from platformdirs import user_state_path

PREFIX = ".uqviewer-"
#: The part of a scratch folder's name that says which computer made it.
HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"
# Release 0.1.0 left out the computer.
NAME = re.compile(rf"{re.escape(PREFIX)}(?:([0-9a-f]{{8}})-)?\w{{8}}")
# Locks do not reach across every network drive, so another computer's folder gets this long.
OTHER_HOST_SECONDS = 24 * 3600
PATIENCE_SECONDS = 3
#: Where an export keeps its new files, and those that they replace, inside its scratch folder.
NEW, OLD = "new", "old"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A new folder in `parent`, or a private one in the system's temporary folder.

    `tempfile` will not do on Windows. Its folders give their files an owner-only access list,
    which they keep when moved, and in a forbidden folder it tries other names for hours.
    """
    place = Path(parent or gettempdir()).absolute()
    remove_stale_in(place)
    folder = place / f"{PREFIX}{HOST}-{os.urandom(4).hex()}"
    note = _notes_folder() / folder.name
    with ExitStack() as cleanup:
        lock = _lock_file(folder).open("xb")
        cleanup.callback(_forget, folder, note)
        cleanup.enter_context(lock)
        with suppress(OSError):
            _hold(lock)
        # Without a home to write in, the next export to the same place still clears up.
        with suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_bytes(os.fsencode(folder))
        folder.mkdir(0o777 if parent else 0o700)
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def remove_stale() -> None:
    """Remove this user's scratch folders that a killed program left, wherever they are."""
    # A network drive that does not answer must not hold up the start.
    removing = threading.Thread(target=_remove_noted, daemon=True)
    removing.start()
    removing.join(PATIENCE_SECONDS)


def files_under(folder: Path) -> list[str]:
    """Their paths within the folder."""
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def _remove_noted() -> None:
    with suppress(OSError):
        for note in list(_notes_folder().iterdir()):
            with suppress(OSError):
                folder = Path(os.fsdecode(note.read_bytes()))
                if folder.name == note.name:
                    _remove_if_stale(folder)


def remove_stale_in(parent: Path) -> None:
    with suppress(OSError):
        for folder in list(parent.glob(f"{PREFIX}*")):
            with suppress(OSError):
                _remove_if_stale(folder)


def _remove_if_stale(folder: Path) -> None:
    named = NAME.fullmatch(folder.name)
    # A drive that is not plugged in may come back.
    if not (named and folder.parent.is_dir()) or folder.is_symlink():
        return
    if named[1] not in (None, HOST) and time.time() - folder.stat().st_mtime < OTHER_HOST_SECONDS:
        return
    with suppress(FileNotFoundError):
        _require_unheld(_lock_file(folder))
    _finish_replacing(folder)
    shutil.rmtree(folder, ignore_errors=True)
    _forget(folder, _notes_folder() / folder.name)


def _finish_replacing(folder: Path) -> None:
    """An export killed after it set old files aside has whole new ones, which take their place."""
    if files_under(folder / OLD):
        for name in files_under(folder / NEW):
            if not os.path.lexists(target := folder.parent / name):
                (folder / NEW / name).rename(target)


def _forget(folder: Path, note: Path) -> None:
    with suppress(OSError):
        _lock_file(folder).unlink()
    with suppress(OSError):
        if not folder.exists():
            note.unlink()


def _lock_file(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lock")


def _notes_folder() -> Path:
    return user_state_path("UQViewer", appauthor=False) / "scratch"


if sys.platform == "win32":

    def _hold(lock: IO[bytes]) -> None:
        """Having the file open is enough: Windows then refuses to delete it."""

    def _require_unheld(path: Path) -> None:
        path.unlink()

else:
    import fcntl

    def _hold(lock: IO[bytes]) -> None:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _require_unheld(path: Path) -> None:
        with path.open("r+b") as lock:
            _hold(lock)
