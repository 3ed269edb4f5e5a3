"""The part of a site's settings that says where DICOM comes from and where it goes."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from uqviewer.documents import Document


def _ae_title(typed: str) -> str:
    title = typed.strip()
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable()) or "\\" in title:
        raise ValueError("an AE title has 1 to 16 ASCII characters, and no backslash")
    return title


def listed(value: object) -> object:
    """Where a list is expected, one value may stand alone."""
    return [value] if isinstance(value, str | dict) else value


def _titles(value: object) -> object:
    """One text may hold several with commas between them, as in the settings dialog."""
    return value.split(",") if isinstance(value, str) else value


AETitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(str.strip), Field(pattern=r"^[\w.:%-]+$")]


class Certificates(Document):
    """PEM files for TLS, in which both ends prove who they are."""

    certificate: Path
    key: Path
    #: The certificates of the other systems, or of the authorities that signed them.
    trusted: Path


class Listener(Document):
    host: Host = "127.0.0.1"
    #: 0 takes any free port.
    port: int = Field(default=11112, ge=0, le=65535)
    #: The AE titles that may send. Nobody else can.
    accept: Annotated[tuple[AETitle, ...], BeforeValidator(_titles)] = ()
    tls: bool = False
    #: Whether the window starts to receive when it opens.
    start_with_window: bool = False
    #: How long a series must have been silent after its sender has hung up.
    quiet_seconds: float = Field(default=3, gt=0, le=3600)
    #: How long it must have been silent if its sender keeps the connection open.
    idle_seconds: float = Field(default=20, gt=0, le=3600)
    #: Whether such a series may also be forwarded, although its sender could be stuck.
    forward_when_idle: bool = False
    inbox: Path | None = None
    #: How long a patient's images are kept after the last of them came. None keeps them for ever.
    keep_days: float | None = Field(default=None, gt=0)


class Destination(Document):
    name: str = ""
    ae_title: AETitle
    host: Host
    port: int = Field(ge=1, le=65535)
    tls: bool = False
    #: The name in its certificate, where that is not `host`.
    certificate_name: Annotated[str, AfterValidator(str.strip)] = ""
    #: It takes no tilted contours, so a review goes to it as the transverse export.
    transverse: bool = False

    @property
    def title(self) -> str:
        return f"{self.name or self.ae_title} ({self.host}:{self.port})"

    def is_same_system(self, other: "Destination") -> bool:
        """A named destination stays the same one when its address is corrected."""
        if self.name and self.name.casefold() == other.name.casefold():
            return True
        return (self.ae_title, self.host, self.port) == (other.ae_title, other.host, other.port)
