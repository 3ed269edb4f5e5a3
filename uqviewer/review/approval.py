"""Who approved a structure, and exactly which mask they approved."""

import getpass
from dataclasses import dataclass, field
from datetime import UTC, datetime


def now() -> datetime:
    """Local time, with its offset from UTC."""
    return datetime.now(UTC).astimezone().replace(microsecond=0)


def login_name() -> str:
    """The account that this process runs under, or "" where it has no name."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""


@dataclass(frozen=True)
class Signature:
    #: As it was typed.
    reviewer: str = field(repr=False)
    time: datetime
    login: str = field(default="", repr=False)


@dataclass(frozen=True)
class Approval(Signature):
    #: Why it was approved in spite of the concerns. Empty if none was needed.
    reason: str = field(default="", repr=False)
    #: What stood against it at the time, as sentences.
    concerns: tuple[str, ...] = ()
    #: `BoxedMask.sha256`. The approval holds for no other mask.
    mask_sha256: str = ""
    #: Whether the site asked for a second signer at the time.
    needs_second: bool = False
    second: Signature | None = None

    @property
    def is_complete(self) -> bool:
        return bool(self.second) or not self.needs_second
