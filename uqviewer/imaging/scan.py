"""One image volume, and who and what it shows."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.counting import counted
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.imaging.patient import Patient, ScanRef
from uqviewer.imaging.provenance import DicomSource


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
    series_uid: str = field(default="", repr=False)

    @cached_property
    def patient(self) -> Patient:
        return Patient(self.patient_id, self.patient_name)

    @property
    def patient_title(self) -> str:
        return self.patient.title

    def may_be_patient_of(self, other: "Identity") -> bool:
        return self.patient.may_be(other.patient)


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
    dicom: DicomSource | None = field(default=None, repr=False)
    #: The header of a NIfTI source, whose two ways of placing the voxels outputs must repeat.
    nifti_header: bytes = field(default=b"", repr=False)
    #: Further contrasts that the model reads, in the order that it names them, on their own grids.
    companions: tuple["Scan", ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.voxels.shape != self.grid.shape:
            raise ValueError(f"voxels {self.voxels.shape} do not fill the grid {self.grid.shape}")
        # Each axis must point its own way; on a steep tilt more than one order can do so.
        if np.diag(self.grid.directions[:, ::-1]).min() <= 0:
            raise ValueError("the grid is not in transverse order; use Scan.from_array")
        if not np.isfinite([self.voxels.min(), self.voxels.max()]).all():
            faulty = int(np.count_nonzero(~np.isfinite(self.voxels)))
            raise UQViewerError(
                f"The image has {counted(faulty, 'voxel')} that {'is' if faulty == 1 else 'are'} "
                "not finite; export it again without NaN or infinite values."
            )
        self.voxels.flags.writeable = False

    @cached_property
    def ref(self) -> ScanRef:
        """Which scan this is. The first use reads every voxel."""
        digest = hashlib.sha256(np.ascontiguousarray(self.voxels, "<f4").data).hexdigest()
        return ScanRef(self.identity.patient, self.identity.series_uid, digest, self.grid)

    @property
    def frame_uid(self) -> str:
        """The DICOM frame of reference, or "" if there is none."""
        return self.dicom.attributes["FrameOfReferenceUID"] if self.dicom else ""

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


def stack_planes(planes: Iterable[Array], grid: Grid) -> tuple[Floats, Grid, AxisOrder]:
    """The slices of `grid` in transverse order, without a second copy; and the way back."""
    order = AxisOrder.to_transverse(grid)
    transverse = order.apply_to_grid(grid)
    voxels = np.empty(transverse.shape, np.float32)
    for place, plane in zip(order.inverse().apply(voxels), planes, strict=True):
        place[:] = plane
    return voxels, transverse, order.inverse()
