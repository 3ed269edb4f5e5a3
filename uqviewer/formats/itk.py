"""NRRD and MetaImage files, the formats of ITK's tools.

SimpleITK is not used to read them. It verifies no checksum, guesses at a missing orientation, and
on Windows cannot open a path with letters beyond ASCII.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from uqviewer.errors import UQViewerError
from uqviewer.formats.files import File
from uqviewer.formats.metaimage import read_metaimage_header
from uqviewer.formats.nrrd import read_nrrd_header
from uqviewer.formats.raster import Raster
from uqviewer.formats.series import Series, Source, series_of_file
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid

NRRD_ENDINGS, METAIMAGE_ENDINGS = (".nrrd", ".nhdr"), (".mha", ".mhd")


def is_itk(name: str) -> bool:
    return name.lower().endswith(NRRD_ENDINGS + METAIMAGE_ENDINGS)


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
    with _raster(file) as raster:
        return raster.grid, raster.volumes, raster.fields


def read_itk_volumes(file: File) -> Array:
    """(volume, slice, row, column)"""
    with _raster(file) as raster:
        return raster.read()


@contextmanager
def _raster(file: File) -> Iterator[Raster]:
    is_nrrd = file.name.lower().endswith(NRRD_ENDINGS)
    try:
        yield read_nrrd_header(file) if is_nrrd else read_metaimage_header(file)
    except KeyError as error:
        raise UQViewerError(
            f"The header of {file.name} has no field {error}, so it is incomplete or truncated; "
            "copy or export it again."
        ) from error
    except ValueError as error:
        raise UQViewerError(
            f"{file.name} has a value that cannot be used ({str(error)[:80]!r}); export it again."
        ) from error
