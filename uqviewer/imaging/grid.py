"""Where each voxel lies in the patient."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array

Vector = tuple[float, float, float]
Shape = tuple[int, int, int]

MAX_VOXELS = 2**28
# Headers round their direction cosines; anything past this is real shear.
MAX_SHEAR_DEGREES = 0.1
#: Of a unit cube.
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T


@dataclass(frozen=True)
class Grid:
    """A box of voxels in LPS millimetres. Every triple is in (slice, row, column) order.

    `origin_mm` is the centre of voxel (0, 0, 0); `steps_mm` holds the move that one step along
    each array axis makes.
    """

    shape: Shape
    origin_mm: Vector
    steps_mm: tuple[Vector, Vector, Vector]

    def __post_init__(self) -> None:
        if min(self.shape) < 1 or not np.isfinite(self.affine).all() or min(self.spacing_mm) <= 0:
            raise UQViewerError(
                "The image's size, spacing or position is zero or not a number; export it again."
            )
        if math.prod(self.shape) > MAX_VOXELS:
            raise UQViewerError(
                f"The image has {math.prod(self.shape):,} voxels and the limit is "
                f"{MAX_VOXELS:,}; crop it to the pelvis."
            )
        cosines = self.directions @ self.directions.T - np.eye(3)
        shear_degrees = math.degrees(math.asin(min(1.0, np.abs(cosines).max())))
        if shear_degrees > MAX_SHEAR_DEGREES:
            raise UQViewerError(
                f"The image's axes are sheared by {shear_degrees:.1f}°; "
                "resample it onto a right-angled grid."
            )

    @classmethod
    def from_affine(cls, shape: tuple[int, ...], affine: Array) -> Self:
        """From a 4 x 4 matrix that takes (slice, row, column, 1) to LPS millimetres."""
        slices, rows, columns = map(int, shape)
        *steps, origin = [(float(x), float(y), float(z)) for x, y, z in affine[:3].T]
        return cls((slices, rows, columns), origin, (steps[0], steps[1], steps[2]))

    @property
    def affine(self) -> Array:
        return np.vstack([np.array([*self.steps_mm, self.origin_mm]).T, [0, 0, 0, 1]])

    @property
    def spacing_mm(self) -> Vector:
        between_slices, between_rows, between_columns = (math.hypot(*s) for s in self.steps_mm)
        return between_slices, between_rows, between_columns

    @property
    def directions(self) -> Array:
        """One unit vector per array axis, as rows."""
        return np.asarray(np.divide(self.steps_mm, np.array(self.spacing_mm)[:, None]))

    @property
    def voxel_ml(self) -> float:
        return math.prod(self.spacing_mm) / 1000

    @property
    def plane(self) -> str:
        """The anatomical plane nearest to that of the slices."""
        return plane_of(self.steps_mm[0])

    def to_patient_mm(self, indices: ArrayLike) -> Array:
        """LPS positions of (..., 3) voxel indices. Whole numbers are voxel centres."""
        return np.asarray(np.asarray(indices) @ np.array(self.steps_mm) + self.origin_mm)

    def to_indices(self, positions_mm: ArrayLike) -> Array:
        """The inverse of `to_patient_mm`, unrounded."""
        offsets_mm = np.asarray(positions_mm) - self.origin_mm
        return np.asarray(offsets_mm @ np.linalg.inv(self.steps_mm))

    def part(self, corner: ArrayLike, shape: ArrayLike) -> "Grid":
        """A box of the same voxels that starts at the index `corner`. It may reach outside."""
        affine = self.affine
        affine[:3, 3] = self.to_patient_mm(corner)
        return Grid.from_affine(tuple(np.asarray(shape)), affine)

    def matches(self, other: "Grid", tolerance_mm: float = 0.05) -> bool:
        """Whether both have the same voxels in the same places."""
        corners = CORNERS * (np.array(self.shape) - 1)
        distance_mm = np.abs(self.to_patient_mm(corners) - other.to_patient_mm(corners)).max()
        return self.shape == other.shape and bool(distance_mm <= tolerance_mm)


def plane_of(normal: ArrayLike) -> str:
    return ("sagittal", "coronal", "transverse")[int(np.abs(np.asarray(normal)).argmax())]
