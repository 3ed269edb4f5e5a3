"""One image volume, and who and what it shows."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.orientation import AxisOrder


@dataclass(frozen=True)
class Identity:
    """Whose scan this is. Names stay out of `repr`, and so out of logs and tracebacks."""

    patient_name: str = field(default="", repr=False)
    patient_id: str = field(default="", repr=False)
    acquired: str = field(default="", repr=False)
    description: str = field(default="", repr=False)
    synthetic: bool = False
    #: The path that was opened and the series' id there, by which the scan can be opened again.
    source: str = field(default="", repr=False)
    series_id: str = ""


@dataclass(frozen=True)
class Acquisition:
    """What the header says about the contrast. Empty means that it does not say."""

    modality: str = ""
    contrast: str = ""


@dataclass(frozen=True, eq=False)
class Scan:
    """Read-only voxels in transverse order. `to_file_order` restores the source file's axes."""

    voxels: Floats = field(repr=False)
    grid: Grid
    identity: Identity = field(default_factory=Identity)
    acquisition: Acquisition = field(default_factory=Acquisition)
    to_file_order: AxisOrder = field(default_factory=AxisOrder)

    def __post_init__(self) -> None:
        if self.voxels.shape != self.grid.shape:
            raise ValueError(f"voxels {self.voxels.shape} do not fill the grid {self.grid.shape}")
        # Each axis must point its own way; on a steep tilt more than one order can do so.
        if np.diag(self.grid.directions[:, ::-1]).min() <= 0:
            raise ValueError("the grid is not in transverse order; use Scan.from_array")
        if not np.isfinite([self.voxels.min(), self.voxels.max()]).all():
            raise UQViewerError(
                f"The image has {np.count_nonzero(~np.isfinite(self.voxels)):,} voxels that are "
                "not finite numbers; export it again without NaN or infinite values."
            )
        self.voxels.flags.writeable = False

    @classmethod
    def from_array(
        cls,
        voxels: Array,
        grid: Grid,
        identity: Identity | None = None,
        acquisition: Acquisition | None = None,
    ) -> Self:
        """From voxels in any axis order, which `grid` describes. The voxels are copied."""
        order = AxisOrder.to_transverse(grid)
        return cls(
            np.array(order.apply(voxels), dtype=np.float32, order="C"),
            order.apply_to_grid(grid),
            identity or Identity(),
            acquisition or Acquisition(),
            order.inverse(),
        )
