"""One volume on disk, known by its headers alone."""

from collections.abc import Callable
from dataclasses import dataclass, field

from uqviewer.errors import UQViewerError
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Acquisition, Identity, Scan


@dataclass(frozen=True)
class Source:
    """Where a usable series lies, in its stored axis order, and how to read it."""

    grid: Grid
    read: Callable[[], Scan] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Series:
    """`source` is either the way to the voxels or a sentence on why there is none."""

    #: What `--series` takes: the DICOM series number, with .1, .2, ... where volumes share one.
    id: str
    identity: Identity
    acquisition: Acquisition
    plane: str
    source: Source | str

    @property
    def grid(self) -> Grid | None:
        return None if isinstance(self.source, str) else self.source.grid

    @property
    def problem(self) -> str | None:
        return self.source if isinstance(self.source, str) else None

    @property
    def title(self) -> str:
        return f"{self.id} ({self.identity.description})" if self.identity.description else self.id

    def load(self) -> Scan:
        if isinstance(self.source, str):
            raise UQViewerError(self.source)
        return self.source.read()
