"""A dose distribution that a planning system calculated. UQViewer calculates none."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Identity

NOT_RECALCULATED = "This is the reference dose on today's anatomy. It is not recalculated."


@dataclass(frozen=True)
class DoseSource:
    """Where a dose was read. Its hash tells whether another has taken that place since."""

    path: str = field(repr=False)
    sha256: str


@dataclass(frozen=True, eq=False)
class Dose:
    #: In gray, unless `in_gray` is false. None is negative.
    values: Floats = field(repr=False)
    grid: Grid
    name: str
    in_gray: bool = True
    #: False for one beam or one session.
    whole_plan: bool = True
    #: Sentences that have to be shown with every figure from this dose.
    remarks: tuple[str, ...] = ()
    #: What the file calls it, if anything.
    title: str = field(default="", repr=False)
    #: The SOP Instance UID of an RTDOSE.
    uid: str = field(default="", repr=False)
    #: None for a file that names no patient.
    identity: Identity | None = field(default=None, repr=False)
    frame_uid: str = field(default="", repr=False)

    @property
    def unit(self) -> str:
        return "Gy" if self.in_gray else "relative"

    @cached_property
    def sha256(self) -> str:
        """Of its values and their place."""
        digest = hashlib.sha256(np.ascontiguousarray(self.values).data)
        digest.update(np.rint(self.grid.affine * 1000).astype("<i8").tobytes())
        return digest.hexdigest()

    @cached_property
    def highest(self) -> float:
        return float(self.values.max())

    @cached_property
    def highest_on_border(self) -> float:
        """Dose falls off outwards, so this is taken as the most there can be beyond the grid."""
        return max(float(self.values.take([0, -1], axis).max()) for axis in range(3))

    def at(self, positions_mm: Array) -> Floats:
        """Interpolated linearly at (point, 3) LPS positions. NaN beyond the grid's voxels."""
        return self.at_indices(self.grid.to_indices(positions_mm).T)

    def at_indices(self, indices: Array) -> Floats:
        """As `at`, for (3, point) unrounded indices of the dose's own grid."""
        values = ndimage.map_coordinates(self.values, indices, np.float32, order=1, mode="nearest")
        for along, size in zip(indices, self.grid.shape, strict=True):
            values[np.abs(along - (size - 1) / 2) > size / 2 + 1e-3] = np.nan
        return np.asarray(values)

    def carried(self, transform: Array, frame_uid: str) -> "Dose":
        """Moved rigidly into today's frame by a 4 x 4 matrix in LPS millimetres."""
        grid = Grid.from_affine(self.grid.shape, transform @ self.grid.affine)
        remarks = (NOT_RECALCULATED, *self.remarks)
        return replace(self, grid=grid, frame_uid=frame_uid, remarks=remarks)
