"""Outlines of masks."""

import contourpy
import numpy as np

from uqviewer.imaging.arrays import Array, Mask


def outlines(mask: Mask) -> list[Array]:
    """Closed (row, column) polygons that run halfway between inside and outside pixel centres."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return []
    # The border closes outlines that touch the image's edge.
    box = np.pad(mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    lines = contourpy.contour_generator(z=box, line_type="Separate").lines(0.5)
    corner = np.array([rows[0] - 1, columns[0] - 1])
    return [np.asarray(line)[:, ::-1] + corner for line in lines]
