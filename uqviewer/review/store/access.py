"""Who may read the data folder: its owner alone, unless it has been shared with a group."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from uqviewer.errors import UQViewerError, os_reason

PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600
# The set-group-ID bit gives each new file the folder's group, whichever account makes it.
SHARED_FOLDER, SHARED_FILE = 0o2770, 0o660
#: What reviewers need of a data folder. Anything else there, such as a TLS key, is left as it is.
CONTENTS = ("reviews", "dicom", "inbox", "site.json", "baseline.npz", "last-check.json")


def is_shared(folder: Path) -> bool:
    """No usual umask gives this mode, so a folder is never shared by accident."""
    return stat.S_IMODE(folder.stat().st_mode) == SHARED_FOLDER


def make_folder(folder: Path) -> None:
    """Shared if its parent is, and otherwise private. One that exists stays as it is."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        # On Windows a mode would replace the rights that the folder should inherit.
        folder.mkdir(PRIVATE_FOLDER if os.name == "posix" else 0o777)
        if is_shared(folder.parent):
            folder.chmod(SHARED_FOLDER)


def make_file(path: Path) -> None:
    """Empty, and as shared as its folder. One that exists is not even opened."""
    # Closing any handle on a file would drop this process's SQLite locks on it.
    with suppress(FileExistsError):
        path.touch(PRIVATE_FILE, exist_ok=False)
        if is_shared(path.parent):
            path.chmod(SHARED_FILE)


def share(folder: Path, group: str | None) -> None:
    """Open a data folder and its contents to a group's accounts. None makes it private."""
    if os.name != "posix":
        raise UQViewerError(
            f"On Windows, share {folder} by giving a group the right to modify it, "
            "under Properties > Security."
        )
    try:
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        own = [folder / name for name in CONTENTS if (folder / name).exists()]
        for path in [folder, *own, *(inner for each in own for inner in each.rglob("*"))]:
            # Another account's files cannot be changed. The folders round them decide.
            if path.is_symlink() or (
                path != folder and os.geteuid() not in (0, path.stat().st_uid)
            ):
                continue
            if group is not None:
                shutil.chown(path, group=group)
            if path.is_dir():
                path.chmod(PRIVATE_FOLDER if group is None else SHARED_FOLDER)
            else:
                path.chmod(PRIVATE_FILE if group is None else SHARED_FILE)
    except LookupError:
        raise UQViewerError(f"There is no group named {group}; check its name.") from None
    except OSError as error:
        raise UQViewerError(
            f"Cannot change who may use {folder} ({os_reason(error)}); do it as the folder's "
            "owner, and as a member of the group."
        ) from error
