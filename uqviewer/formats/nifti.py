"""NIfTI in and out. Files are (column, row, slice) in RAS; the engine is the reverse, in LPS."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.series import Series, Source
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Acquisition, Identity, Scan

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
REVERSE_AXES = [2, 1, 0, 3]
MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def nifti_volumes(path: Path) -> list[Series]:
    """One series for each volume in the file."""
    identity = Identity(description=path.name)
    try:
        grid, volumes = _read_header(path)
    except UQViewerError as error:
        return [Series(identity, Acquisition(), "", str(error))]
    sources = [Source(grid, partial(_read_scan, path, grid, identity, n)) for n in range(volumes)]
    return [Series(identity, Acquisition(), grid.plane, source) for source in sources]


def read_nifti(path: Path) -> Scan:
    found = nifti_volumes(path)
    if len(found) > 1:
        raise UQViewerError(f"{path.name} holds {len(found)} volumes; save the one to use alone.")
    return found[0].load()


def write_nifti(path: Path, volume: Array, scan: Scan, description: str = "") -> None:
    """Write a volume that lies on the scan's grid, in the axis order of the scan's own file."""
    grid = scan.to_file_order.apply_to_grid(scan.grid)
    affine = RAS_TO_LPS @ grid.affine[:, REVERSE_AXES]
    image = nibabel.Nifti1Image(scan.to_file_order.apply(volume).T, affine)
    image.set_qform(affine, code="scanner")
    image.set_sform(affine, code="scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode("ascii")
    nibabel.save(image, path)


def _read_header(path: Path) -> tuple[Grid, int]:
    with _plain_errors(path):
        image = _open(path)
        unit = image.header.get_xyzt_units()[0]
    header = image.header
    if len(image.shape) < 3 or max(image.shape[4:], default=1) > 1 or 0 in image.shape:
        raise UQViewerError(f"{path.name} has shape {image.shape}; open a 3D or 4D image.")
    if header.get_data_dtype().kind not in "iuf":
        raise UQViewerError(f"{path.name} holds colour or complex values; open a magnitude image.")
    if header["sform_code"] == 0 and header["qform_code"] == 0:
        raise UQViewerError(
            f"{path.name} does not say how it is oriented in the patient (no sform or qform); "
            "convert it again from the DICOM files."
        )
    affine = RAS_TO_LPS @ image.affine[:, REVERSE_AXES]
    affine[:3] *= MM_PER_UNIT.get(unit, 1.0)
    volumes = image.shape[3] if len(image.shape) > 3 else 1
    return Grid.from_affine(image.shape[2::-1], affine), volumes


def _read_scan(path: Path, grid: Grid, identity: Identity, volume: int) -> Scan:
    with _plain_errors(path), ImageOpener(str(path)) as opened:
        image = type(_open(path)).from_stream(opened.fobj)
        voxels = image.dataobj[(..., volume, 0, 0, 0)[: len(image.shape) - 2]]
        # gzip verifies its checksum only on reaching the end.
        while opened.read(2**24):
            pass
    return Scan.from_array(voxels.T, grid, identity)


def _open(path: Path) -> nibabel.Nifti1Image:
    image = nibabel.load(path)
    if not isinstance(image, nibabel.Nifti1Image):
        raise ImageFileError
    return image


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise UQViewerError(f"Cannot read {path} ({os_reason(error)}); check the path.") from error
    except (
        ImageFileError,
        HeaderDataError,
        OSError,
        EOFError,
        KeyError,
        ValueError,
        zlib.error,
    ) as error:
        raise UQViewerError(
            f"{path.name} is truncated, damaged or not NIfTI; copy or export it again."
        ) from error
