"""Growing and shrinking a mask by true millimetres in the patient's six directions."""

from collections import defaultdict
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from uqviewer.documents import Document
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import Box, copy_into, grown, shared_box, whole_box
from uqviewer.imaging.grid import Grid, Vector
from uqviewer.imaging.masks import BoxedMask

LARGEST_MARGIN_MM = 100
#: For each LPS axis, the direction in which it falls and that in which it rises.
DIRECTIONS = (("right", "left"), ("anterior", "posterior"), ("inferior", "superior"))
# The margin's rounded shape is bounded by this many planes, which is true to 0.1%.
BOUNDING_PLANES = 3000

Millimetres = Annotated[float, Field(ge=-LARGEST_MARGIN_MM, le=LARGEST_MARGIN_MM)]
#: In the order of DIRECTIONS.
Reach = tuple[tuple[float, ...], ...]


class Margin(Document):
    """Positive is outward. A direction that is left out takes `all`. A bare number is `all`."""

    all: Millimetres = 0
    left: Millimetres | None = None
    right: Millimetres | None = None
    anterior: Millimetres | None = None
    posterior: Millimetres | None = None
    superior: Millimetres | None = None
    inferior: Millimetres | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, content: Any) -> Any:
        return {"all": content} if isinstance(content, int | float | str) else content

    def towards(self, direction: str) -> float:
        own: float | None = getattr(self, direction)
        return self.all if own is None else own

    @property
    def text(self) -> str:
        """Such as "5 mm (posterior 3)", or "" if there is no margin."""
        names = [name for pair in DIRECTIONS for name in pair if self.towards(name) != self.all]
        others = ", ".join(f"{name} {self.towards(name):g}" for name in names)
        return f"{self.all:g} mm ({others})" if others else f"{self.all:g} mm" * bool(self.all)


def with_margin(mask: BoxedMask, grid: Grid, margin: Margin) -> BoxedMask:
    """Outward parts come first. A structure does not shrink from where the scan cuts it off."""
    values = [[margin.towards(name) for name in pair] for pair in DIRECTIONS]
    outward = tuple(tuple(max(mm, 0) for mm in pair) for pair in values)
    # To shrink from one side, the outside grows towards the other.
    inward = tuple(tuple(max(-mm, 0) for mm in pair[::-1]) for pair in values)
    if mask and np.any(outward):
        voxels, box = _dilated(mask.voxels, mask.box, _runs(grid.steps_mm, outward))
        in_scan = shared_box(box, whole_box(grid.shape))
        mask = BoxedMask.of(copy_into(in_scan, voxels, box), in_scan)
    if mask and np.any(inward):
        runs = _runs(grid.steps_mm, inward)
        around = grown(mask.box, _extent(runs), grid.shape)
        outside, box = _dilated(~mask.within(around), around, runs)
        mask = BoxedMask.of(mask.voxels > copy_into(mask.box, outside, box), mask.box)
    return mask


@lru_cache(maxsize=64)
def _runs(steps_mm: tuple[Vector, ...], reach_mm: Reach) -> Array:
    """The offsets that a margin reaches, as rows of (slice, row, first column, last column).

    The margin is an eighth of an ellipsoid in each octant. It starts from the middle of a voxel's
    faces, where the contour lies. From the voxel's centre, 5 mm would be one 3 mm slice, not two.
    """
    steps, reach = np.array(steps_mm), np.array(reach_mm)
    normals = _directions(steps)
    along = normals @ steps.T
    radii = np.where(normals < 0, reach[:, 0], reach[:, 1])
    bounds = np.linalg.norm(radii * normals, axis=1) + np.abs(along).max(axis=1) / 2 + 1e-6
    most = np.ceil(reach.max() / np.linalg.norm(steps, axis=1) + 0.5).astype(int)
    rows, runs = np.arange(-most[1], most[1] + 1), []
    rising, falling = along[:, 2] > 1e-9, along[:, 2] < -1e-9
    for slices in range(-most[0], most[0] + 1):
        room = bounds - slices * along[:, 0] - rows[:, None] * along[:, 1]
        first = np.ceil((room[:, falling] / along[falling, 2]).max(axis=1))
        last = np.floor((room[:, rising] / along[rising, 2]).min(axis=1))
        reached = (first <= last) & (room[:, ~(rising | falling)] >= 0).all(axis=1)
        runs.append(np.column_stack([np.full(len(rows), slices), rows, first, last])[reached])
    return np.concatenate(runs).astype(int)


def _directions(steps: Array) -> Array:
    """Evenly spread unit vectors, with the patient's and the grid's own axes among them."""
    turns = np.arange(BOUNDING_PLANES) * np.pi * (3 - np.sqrt(5))
    height = np.linspace(-1, 1, BOUNDING_PLANES)
    width = np.sqrt(1 - height**2)
    axes = np.vstack([np.eye(3), steps / np.linalg.norm(steps, axis=1, keepdims=True)])
    spiral = np.column_stack([width * np.cos(turns), width * np.sin(turns), height])
    return np.vstack([spiral, axes, -axes])


def _extent(runs: Array) -> list[int]:
    slices, rows, *columns = np.abs(runs).max(axis=0).tolist()
    return [slices, rows, max(columns)]


def _dilated(voxels: Mask, box: Box, runs: Array) -> tuple[Mask, Box]:
    """Each run is one shifted copy, which is far quicker than a general dilation."""
    extent = _extent(runs)
    slices, rows, columns = voxels.shape
    result = np.zeros(np.add(voxels.shape, np.multiply(extent, 2)), bool)
    by_length = defaultdict(list)
    for down, across, first, last in runs.tolist():
        by_length[last - first].append(np.add((down, across, first), extent))
    smeared = np.zeros((slices, rows, columns + max(by_length)), bool)
    for length in range(max(by_length) + 1):
        smeared[:, :, length : length + columns] |= voxels
        part = smeared[:, :, : length + columns]
        for z, y, x in by_length[length]:
            result[z : z + slices, y : y + rows, x : x + length + columns] |= part
    return result, tuple(slice(s.start - n, s.stop + n) for s, n in zip(box, extent, strict=True))
