"""Each receiver holds a file lock for as long as it lives, so others can tell that it has died."""

from filelock import FileLock, Timeout

from uqviewer.exchange.ledger import Ledger

FOLDER = "locks"


def lock_of(ledger: Ledger, owner: str) -> FileLock:
    return FileLock(ledger.own_file(FOLDER, _file_name(owner)), blocking=False, thread_local=False)


def has_stopped(ledger: Ledger, owner: str) -> bool:
    if not (ledger.folder / FOLDER / _file_name(owner)).exists():
        return True
    try:
        with lock_of(ledger, owner):
            return True
    except Timeout:
        return False


def _file_name(owner: str) -> str:
    return f"receiver-{owner}.lock"
