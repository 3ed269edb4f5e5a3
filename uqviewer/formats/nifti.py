"""NIfTI in and out. Files are (column, row, slice) in RAS; the engine is the reverse, in LPS."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from gzip import BadGzipFile
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from isal import igzip, isal_zlib
from nibabel.nifti1 import Nifti1Extension, Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError
from numpy.typing import DTypeLike

from uqviewer.errors import UQViewerError
from uqviewer.formats.files import File, unreadable
from uqviewer.formats.kinds import NIFTI_ENDINGS
from uqviewer.formats.series import LABEL_MAP, UNCERTAINTY_MAP, Series, Source, series_of_file
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Scan

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
REVERSE_AXES = [2, 1, 0, 3]
#: By the low three bits of xyzt_units: metres and micrometres.
MM_PER_UNIT = {1: 1000.0, 3: 0.001}
GZIP_START = b"\x1f\x8b"
MAX_VOLUMES = 1000
LABEL_INTENT = 1002
UNCERTAINTY_INTENT_NAME = b"uncertainty"
PLACEMENT_FIELDS = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z", "pixdim", "xyzt_units"),
)
HEADER_FAULTS = (HeaderDataError, WrapStructError, KeyError, ValueError, OverflowError)
CHECK_FAULTS: tuple[Any, ...] = (zlib.error, isal_zlib.error, zipfile.BadZipFile, BadGzipFile)
_open_gzip: Callable[..., IO[bytes]] = igzip.open


def is_nifti(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(NIFTI_ENDINGS)


def nifti_volumes(file: File) -> list[Series]:
    """One series for each volume in the file."""
    header = _read_header(file)
    contrast = LABEL_MAP if header["intent_code"] == LABEL_INTENT else ""
    if header["intent_name"] == UNCERTAINTY_INTENT_NAME:
        contrast = UNCERTAINTY_MAP
    return series_of_file(file, _sources(file, header), contrast)


def nifti_sources(file: File) -> list[Source]:
    return _sources(file, _read_header(file))


def nifti_extensions(file: File) -> list[bytes]:
    return [each.content for each in _read_header(file).extensions]


def write_nifti(
    path: Path, volume: Array, scan: Scan, description: str = "", contrast: str = ""
) -> None:
    """Write a volume that lies on the scan's grid, in the axis order of the scan's own file."""
    stored = scan.to_file_order.apply(volume)
    grid = scan.to_file_order.apply_to_grid(scan.grid)
    write_planes(
        path, stored, grid, volume.dtype, description, like=scan.nifti_header, contrast=contrast
    )


def write_planes(
    path: Path,
    planes: Iterable[Array],
    grid: Grid,
    dtype: DTypeLike,
    description: str = "",
    *,
    volumes: int = 1,
    like: bytes = b"",
    contrast: str = "",
    comment: bytes = b"",
) -> None:
    """Write the slices of `grid`, one volume after another, and read them back to compare.

    `like` is a header whose qform and sform are copied: tools differ on which of them they trust.
    """
    header = _new_header(grid, dtype, volumes, like)
    header["descrip"] = description.encode("ascii")
    if contrast == LABEL_MAP:
        header["intent_code"] = LABEL_INTENT
    elif contrast == UNCERTAINTY_MAP:
        header["intent_name"] = UNCERTAINTY_INTENT_NAME
    if comment:
        header.extensions.append(Nifti1Extension("comment", comment))
    start = io.BytesIO()
    header.write_to(start)
    checksum = 0
    # isal compresses several times faster than zlib does at its fastest.
    with _open_gzip(path, "wb", 1) if _is_gzipped(path.name) else path.open("wb") as stream:
        stream.write(start.getvalue())
        for plane in planes:
            content = np.ascontiguousarray(plane, dtype).tobytes()
            checksum = isal_zlib.crc32(content, checksum)
            stream.write(content)

    file, read_checksum = File(str(path)), 0
    written = _read_header(file)
    for plane in _raw_planes(file, written, range(volumes * grid.shape[0])):
        read_checksum = isal_zlib.crc32(plane.data, read_checksum)
    if not (_grid_of(written, path.name).matches(grid) and read_checksum == checksum):
        raise UQViewerError(f"{path.name} did not read back as written; export to another disk.")


def _new_header(grid: Grid, dtype: DTypeLike, volumes: int, like: bytes) -> Nifti1Header:
    header = Nifti1Header()
    header.set_data_dtype(dtype)
    header.set_data_shape(grid.shape[::-1] + (volumes,) * (volumes > 1))
    header.set_slope_inter(1, 0)
    if like:
        model = Nifti1Header(like) if len(like) == Nifti1Header.sizeof_hdr else Nifti2Header(like)
        for name in PLACEMENT_FIELDS:
            header[name] = model[name]
    else:
        affine = RAS_TO_LPS @ grid.affine[:, REVERSE_AXES]
        header.set_qform(affine, code="scanner")
        header.set_sform(affine, code="scanner")
        header.set_xyzt_units("mm")
    return header


def _read_header(file: File) -> Nifti1Header:
    with _opened(file) as stream:
        start = stream.read(Nifti2Header.sizeof_hdr)
        second_version = Nifti2Header.may_contain_header(start)
        if len(start) < Nifti1Header.sizeof_hdr:
            raise EOFError
        if not (second_version or Nifti1Header.may_contain_header(start)):
            raise UQViewerError(f"{file.name} does not start as a NIfTI file does; check its name.")
        stream.seek(0)
        header = (Nifti2Header if second_version else Nifti1Header).from_fileobj(stream)
        # These raise for values that no whole file has.
        header.get_slope_inter(), header.get_best_affine()
    return cast(Nifti1Header, header)


def _sources(file: File, header: Nifti1Header) -> list[Source]:
    shape = header.get_data_shape()
    volumes = int(np.prod(shape[3:], dtype=object))
    if len(shape) < 3 or min(shape) < 1 or sum(size > 1 for size in shape[3:]) > 1:
        raise UQViewerError(f"{file.name} has shape {shape}; open a 3D or 4D image.")
    if volumes > MAX_VOLUMES:
        raise UQViewerError(
            f"{file.name} holds {volumes:,} volumes and the limit is {MAX_VOLUMES:,}; "
            "save the one to use alone."
        )
    if header.get_data_dtype().kind not in "iuf":
        raise UQViewerError(f"{file.name} holds colour or complex values; open a magnitude image.")
    grid = _grid_of(header, file.name)
    return [
        Source(grid, partial(_planes, file, header, n * shape[2]), nifti_header=header.binaryblock)
        for n in range(volumes)
    ]


def _grid_of(header: Nifti1Header, name: str) -> Grid:
    if header["sform_code"] == 0 and header["qform_code"] == 0:
        raise UQViewerError(
            f"{name} does not say how it is oriented in the patient (no sform or qform); "
            "convert it again from the DICOM files."
        )
    affine = RAS_TO_LPS @ header.get_best_affine()[:, REVERSE_AXES]
    affine[:3] *= MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    grid = Grid.from_affine(header.get_data_shape()[2::-1], affine)
    if header["sform_code"] and header["qform_code"] and not _forms_point_alike(header):
        raise UQViewerError(
            f"The sform and qform of {name} turn or mirror the patient differently, so its "
            "sides are in doubt; convert it again from the DICOM files."
        )
    return grid


def _forms_point_alike(header: Nifti1Header) -> bool:
    """Whether each axis differs by under 45°, as it does after a registration."""
    try:
        forms = header.get_qform()[:3, :3], header.get_sform()[:3, :3]
    except (ValueError, HeaderDataError):
        return False
    qform, sform = (form / np.linalg.norm(form, axis=0) for form in forms)
    return bool((qform * sform).sum(axis=0).min() > np.sqrt(0.5))


def _planes(file: File, header: Nifti1Header, first: int, wanted: range) -> Iterator[Array]:
    slope, intercept = header.get_slope_inter()
    for plane in _raw_planes(file, header, range(first + wanted.start, first + wanted.stop)):
        yield plane if slope is None or (slope, intercept) == (1, 0) else plane * slope + intercept


def _raw_planes(file: File, header: Nifti1Header, wanted: range) -> Iterator[Array]:
    columns, rows, slices = header.get_data_shape()[:3]
    dtype = header.get_data_dtype()
    size = rows * columns * dtype.itemsize
    with _opened(file) as stream:
        stream.seek((header.get_data_offset() or header.single_vox_offset) + wanted.start * size)
        for _ in wanted:
            if len(content := stream.read(size)) < size:
                raise EOFError
            yield np.frombuffer(content, dtype).reshape(rows, columns)
        # gzip and zip verify their checksums only on reaching the end.
        while len(wanted) >= slices and stream.read(2**22):
            pass


def _is_gzipped(name: str) -> bool:
    return name.lower().endswith(".gz")


@contextmanager
def _opened(file: File) -> Iterator[IO[bytes]]:
    try:
        with file.open() as stream:
            # Browsers unpack a download and keep its name, and people rename files.
            is_packed = stream.read(len(GZIP_START)) == GZIP_START
            stream.seek(0)
            yield _open_gzip(stream) if is_packed else stream
    except EOFError as error:
        raise UQViewerError(f"{file.name} is truncated; copy or export it again.") from error
    except CHECK_FAULTS as error:
        raise UQViewerError(
            f"{file.name} is damaged: its compressed data fail their check; copy it again."
        ) from error
    except OSError as error:
        raise unreadable(file, error) from error
    except HEADER_FAULTS as error:
        raise UQViewerError(
            f"The header of {file.name} is not valid NIfTI ({error}); export it again."
        ) from error
