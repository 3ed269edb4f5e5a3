"""Imported points and open contours, such as an isocentre or seeds. They have no mask."""

from functools import lru_cache

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import Box, box_round
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.structures import MOST_STRUCTURES, Structure


def markers_mm(structure: Structure) -> tuple[Array, ...]:
    """Each is (point, LPS axis). They last until the structure is drawn on."""
    imported = structure.imported
    if structure.mask or not (imported and imported.original and structure.is_as_imported):
        return ()
    return _open_contours(imported.original)


def has_content(structure: Structure) -> bool:
    return bool(structure.mask or markers_mm(structure))


def box_of(structure: Structure, grid: Grid) -> Box:
    """Round its mask, or else round its first marker."""
    if markers := markers_mm(structure):
        return box_round(np.rint(grid.to_indices(markers[0])), grid.shape)
    return structure.mask.box


@lru_cache(MOST_STRUCTURES)
def _open_contours(original: bytes) -> tuple[Array, ...]:
    # pydicom would slow the window's start.
    from uqviewer.formats.contours.originals import contours_in, open_original, points_of
    from uqviewer.formats.contours.rtstruct_in import is_closed

    found = (points_of(c) for c in contours_in(open_original(original)) if not is_closed(c))
    return tuple(points for points in found if len(points))
