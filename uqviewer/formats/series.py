"""One series on disk, known by its headers alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from uqviewer.errors import UQViewerError
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Acquisition, Identity, Scan


@dataclass(frozen=True)
class Source:
    """Where a usable volume lies, in its stored axis order, and how to read it."""

    grid: Grid
    read: Callable[[], Scan] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Series:
    """`source` is either the way to the voxels or a sentence on why there is none.

    A series of several volumes (echoes, b-values, time points, planes) has them as `parts`.
    """

    identity: Identity
    acquisition: Acquisition
    plane: str
    source: Source | str
    number: int | None = None
    #: What `--series` takes: "4", or "4b" where two share a number, or "4.2" for a part.
    id: str = ""
    parts: tuple["Series", ...] = ()

    @property
    def grid(self) -> Grid | None:
        return None if isinstance(self.source, str) else self.source.grid

    @property
    def problem(self) -> str | None:
        return self.source if isinstance(self.source, str) else None

    @property
    def volumes(self) -> tuple["Series", ...]:
        return self.parts or (self,)

    @property
    def title(self) -> str:
        return f"{self.id} ({self.identity.description})" if self.identity.description else self.id

    def load(self) -> Scan:
        if isinstance(self.source, str):
            raise UQViewerError(self.source)
        return self.source.read()


def assemble(volumes: Sequence[Series], id: str) -> Series:
    """One series from the volumes that it holds."""
    if len(volumes) == 1:
        return replace(volumes[0], id=id)
    parts = tuple(replace(volume, id=f"{id}.{n}") for n, volume in enumerate(volumes, start=1))
    planes = {part.plane for part in parts}
    return replace(
        parts[0],
        id=id,
        plane=planes.pop() if len(planes) == 1 else "mixed",
        source=f"Series {id} holds {len(parts)} volumes; choose one, {id}.1 to {parts[-1].id}.",
        parts=parts,
    )
