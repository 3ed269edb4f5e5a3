"""What a source has drawn on one scan, under the source's own names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.files import File
from uqviewer.formats.study import file_volumes
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.scan import Scan

#: Each structure's name, and the label values that make it up.
Numbering = Mapping[str, tuple[int, ...]]

# nnU-Net's name for voxels that nobody looked at.
UNLABELLED = "ignore"


@dataclass(frozen=True)
class Drawing:
    """Masks are made on request, as a structure set holds many that nobody wants here."""

    masks: Mapping[str, Callable[[], Mask]]
    #: False where the names are only label values: "1", "2" and so on.
    named: bool = True


def read_drawing(path: Path, scan: Scan, numbering: Numbering) -> Drawing:
    drawn = file_volumes(File(str(path)))[0].load()
    if not scan.grid.matches(drawn.grid):
        raise UQViewerError(
            f"The labels in {path} are not on the grid of the image; export them on its grid."
        )
    return from_values(drawn.voxels, numbering)


def drawn_names(path: Path) -> list[str]:
    return []


def from_values(labels: Array, numbering: Numbering) -> Drawing:
    found = np.unique(labels[labels != 0])
    if (found != np.rint(found)).any() or (found < 0).any():
        raise UQViewerError(
            "Its labels are not all whole numbers from 0 up; export them without interpolation."
        )
    present = set(map(int, found))
    if not numbering:
        return Drawing({str(n): partial(np.equal, labels, n) for n in sorted(present)}, False)
    if unnamed := present.difference(*numbering.values()):
        raise UQViewerError(
            f"Its labels have the value {min(unnamed)}, which the source does not name; name it."
        )
    if present.intersection(numbering.get(UNLABELLED, ())):
        raise UQViewerError("Part of it is labelled 'ignore'; label it whole, or leave it out.")
    return Drawing(
        {
            name: partial(np.isin, labels, values)
            for name, values in numbering.items()
            if name != UNLABELLED
        }
    )
