"""Shapes as approximate signed distances in mm: negative inside, positive outside."""

from collections.abc import Mapping, Sequence

import numpy as np

from uqviewer.imaging.arrays import Array

# A shape's numbers at a few heights, in rising order of height in mm.
Sections = Mapping[int, Sequence[float]]


def section_at(sections: Sections, z_mm: float) -> list[float]:
    """The numbers between the given heights. The end sections carry on unchanged."""
    columns = zip(*sections.values(), strict=True)
    return [float(np.interp(z_mm, list(sections), column)) for column in columns]


def ramp(value: Array | float, zero_at: float, one_at: float) -> Array:
    return np.asarray(np.clip((value - zero_at) / (one_at - zero_at), 0, 1), dtype=np.float32)


def ellipsoid(offsets_mm: Sequence[Array | float], radii_mm: Sequence[Array | float]) -> Array:
    """In two or three dimensions, from each point's offsets from the centre."""
    squares = [(offset / radius) ** 2 for offset, radius in zip(offsets_mm, radii_mm, strict=True)]
    level = np.sqrt(sum(squares) + 1e-6)
    slope = np.sqrt(sum((s + 1e-6) / r**2 for s, r in zip(squares, radii_mm, strict=True)))
    return np.asarray(level * (level - 1) / slope)


def spindle(x_mm: Array, y_mm: Array, numbers_mm: Sequence[float]) -> Array:
    """A rod with round ends: x and y of each end, then the radius at start, middle and end.

    Negative radii make it vanish, which is how a structure fades out between sections.
    """
    start_x, start_y, end_x, end_y, first, middle, last = numbers_mm
    run_x, run_y = end_x - start_x, end_y - start_y
    x, y = x_mm - start_x, y_mm - start_y
    along = ((x * run_x + y * run_y) / (run_x**2 + run_y**2)).clip(0, 1)
    belly = 4 * middle - 2 * (first + last)
    radius = first + along * (last - first + belly * (1 - along))
    return np.asarray(np.sqrt((x - along * run_x) ** 2 + (y - along * run_y) ** 2) - radius)


def merge(first_mm: Array, second_mm: Array, fillet_mm: float) -> Array:
    """Both shapes, with the crease between them filled."""
    overlap = np.maximum(fillet_mm - np.abs(first_mm - second_mm), 0)
    return np.asarray(np.minimum(first_mm, second_mm) - overlap**2 / (4 * fillet_mm))


def carve(shape_mm: Array, hole_mm: Array, fillet_mm: float) -> Array:
    """The shape less the hole, with the rim rounded."""
    return -merge(-shape_mm, hole_mm, fillet_mm)
