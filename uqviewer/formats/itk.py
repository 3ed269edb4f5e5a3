"""NRRD and MetaImage files, read by SimpleITK, which is imported only once one is met."""

import os
import shutil
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.files import File, unreadable
from uqviewer.formats.nifti import MAX_VOLUMES
from uqviewer.formats.scratch import scratch_folder
from uqviewer.formats.series import Series, Source, series_of_file
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import MAX_VOXELS, Grid

READERS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}
_reading = threading.Lock()


def is_itk(name: str) -> bool:
    return name.lower().endswith(tuple(READERS))


def itk_volumes(file: File) -> list[Series]:
    grid, count, _ = read_itk_header(file)
    # The file can only be read whole, so all of its volumes are looked at in one reading.
    held = dict(enumerate(read_itk_volumes(file)))

    def planes(volume: int, wanted: range) -> Iterator[Array]:
        voxels = held[volume] if held else read_itk_volumes(file)[volume]
        yield from voxels[wanted.start : wanted.stop]

    found = series_of_file(file, [Source(grid, partial(planes, n)) for n in range(count)])
    held.clear()
    return found


def read_itk_header(file: File) -> tuple[Grid, int, dict[str, str]]:
    """The grid, the number of volumes, and the header's text fields."""
    with _reader(file) as reader:
        fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    size, rank = reader.GetSize(), reader.GetDimension()
    if rank not in (3, 4):
        raise UQViewerError(f"{file.name} has shape {size}; open a 3D or 4D image.")
    if reader.GetImageIO() == "NrrdImageIO" and "-" not in fields.get("NRRD_space", "")[:6]:
        raise UQViewerError(
            f"{file.name} does not say how it is oriented in the patient (no anatomical space); "
            "convert it again from the DICOM files."
        )
    steps = np.reshape(reader.GetDirection(), (rank, rank)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = steps[:3, 2::-1], reader.GetOrigin()[:3]
    grid = Grid.from_affine(size[2::-1], affine)
    count = int(np.prod(size[3:])) * reader.GetNumberOfComponents()
    if count > MAX_VOLUMES or count * np.prod(grid.shape) > MAX_VOXELS:
        raise UQViewerError(
            f"{file.name} holds {count:,} volumes, too many to read at once; "
            "save the one to use alone."
        )
    return grid, count, fields


def read_itk_volumes(file: File) -> Array:
    """(volume, slice, row, column)"""
    import SimpleITK

    with _reader(file) as reader:
        voxels = SimpleITK.GetArrayFromImage(reader.Execute())
    if voxels.dtype.kind not in "iuf":
        raise UQViewerError(f"{file.name} holds complex values; open a magnitude image.")
    if reader.GetNumberOfComponents() > 1:
        voxels = np.moveaxis(voxels, -1, 0)
    return np.asarray(voxels.reshape(-1, *reader.GetSize()[2::-1]))


@contextmanager
def _reader(file: File) -> Iterator[Any]:
    import SimpleITK

    try:
        file.open().close()
        with _on_disk(file) as path, _complaints_are_errors():
            reader = SimpleITK.ImageFileReader()
            reader.SetImageIO(READERS[Path(path).suffix.lower()])
            reader.SetFileName(path)
            reader.ReadImageInformation()
            yield reader
    except OSError as error:
        raise unreadable(file, error) from error
    except (RuntimeError, TypeError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UQViewerError(
            f"{file.name} is truncated or damaged, or its data file is missing; "
            "copy or export it again."
        ) from error


@contextmanager
def _complaints_are_errors() -> Iterator[None]:
    """MetaIO tells of damaged data only by printing, and then returns voxels all the same."""
    with _reading, tempfile.TemporaryFile() as printed:
        standard_error = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
        printed.seek(0)
        if b"ncompress failed" in printed.read(4096):
            raise RuntimeError("the data did not decompress")


@contextmanager
def _on_disk(file: File) -> Iterator[str]:
    """SimpleITK reads only from disk. A zipped header takes its like-named data file along."""
    if not file.member:
        yield file.path
        return
    archive, member = file.member
    wanted = PurePosixPath(member.filename)
    with scratch_folder() as scratch:
        for other in archive.infolist():
            name = PurePosixPath(other.filename)
            beside = name.parent == wanted.parent and name.name.startswith(f"{wanted.stem}.")
            if beside and Path(name.name).name == name.name and not other.is_dir():
                with archive.open(other) as source, Path(scratch, name.name).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
        yield str(Path(scratch, wanted.name))
