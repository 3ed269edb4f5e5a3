"""The voxels behind a text header, as NRRD and MetaImage files keep them."""

import bz2
import math
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from isal import isal_zlib

from uqviewer.errors import UQViewerError
from uqviewer.formats.files import File, unreadable
from uqviewer.formats.nifti import MAX_VOLUMES
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import MAX_VOXELS, Grid

MAX_HEADER_BYTES = 2**24
# Takes both a zlib and a gzip stream, and verifies the checksum of either.
ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


@dataclass(frozen=True)
class Raster:
    """What a header says of its voxels."""

    grid: Grid
    #: Of every axis, the fastest first, as both formats list them.
    sizes: tuple[int, ...]
    #: Which of those axes are the columns, the rows and the slices.
    spatial_axes: tuple[int, ...]
    dtype: np.dtype[np.generic]
    #: "raw", "deflate", "bzip2", "text" or "hex".
    encoding: str
    #: Each file that holds a share of the voxels, and how many bytes of header it starts with.
    parts: tuple[tuple[File, int], ...]
    fields: dict[str, str]
    skipped_lines: int = 0
    #: After decompression. -1 means that the voxels are the last bytes.
    skipped_bytes: int = 0

    @property
    def volumes(self) -> int:
        return math.prod(self.sizes) // math.prod(self.grid.shape)

    def read(self) -> Array:
        """(volume, slice, row, column)"""
        count = math.prod(self.sizes) // len(self.parts)
        shares = [self._share(file, start, count) for file, start in self.parts]
        voxels = shares[0] if len(shares) == 1 else np.concatenate(shares)
        last = len(self.sizes) - 1
        moved = [last - axis for axis in self.spatial_axes]
        ordered = np.moveaxis(voxels.reshape(self.sizes[::-1]), moved, [-1, -2, -3])
        return ordered.reshape(-1, *self.grid.shape)

    def _share(self, file: File, start: int, count: int) -> Array:
        size = count * self.dtype.itemsize
        with reading(file) as stream:
            stream.seek(start)
            for _ in range(self.skipped_lines):
                stream.readline()
            content = stream.read()
        if self.encoding == "text":
            voxels = np.array(content.replace(b",", b" ").split()[:count], float).astype(self.dtype)
        else:
            if self.encoding == "hex":
                content = bytes.fromhex(content.decode())
            elif self.encoding != "raw":
                limit = size + max(self.skipped_bytes, 0)
                content = _decompressed(file, content, self.encoding, limit)
            first = max(0, len(content) - size if self.skipped_bytes < 0 else self.skipped_bytes)
            # A line ending may follow. Anything more means that the header has the wrong sizes.
            if len(content) - first > size + 2:
                raise _overfull(file)
            held = (len(content) - first) // self.dtype.itemsize
            voxels = np.frombuffer(content, self.dtype, min(count, held), first)
        if len(voxels) < count:
            raise UQViewerError(
                f"{file.name} is truncated: it holds {len(voxels):,} of {count:,} voxels; "
                "copy or export it again."
            )
        return voxels


def require_volumes(file: File, sizes: Sequence[int], spatial_axes: Sequence[int]) -> None:
    others = [size for axis, size in enumerate(sizes) if axis not in spatial_axes]
    if len(spatial_axes) != 3 or min(sizes) < 1 or sum(size > 1 for size in others) > 1:
        raise UQViewerError(f"{file.name} has shape {tuple(sizes)}; open a 3D or 4D image.")
    if math.prod(others) > MAX_VOLUMES or math.prod(sizes) > MAX_VOXELS:
        raise UQViewerError(
            f"{file.name} holds {math.prod(sizes):,} voxels in {math.prod(others):,} volumes, and "
            f"the limit is {MAX_VOXELS:,} in {MAX_VOLUMES:,}; save the part to use alone."
        )


def grid_with(sizes: Sequence[int], steps_mm: Array, origin_mm: Array) -> Grid:
    """From the sizes and LPS steps of the columns, the rows and the slices, in that order."""
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = steps_mm[::-1].T, origin_mm
    return Grid.from_affine(tuple(sizes[::-1]), affine)


def unoriented(file: File, lack: str) -> UQViewerError:
    return UQViewerError(
        f"{file.name} does not say how it is oriented in the patient ({lack}); "
        "convert it again from the DICOM files."
    )


def header_lines(stream: IO[bytes]) -> Iterator[str]:
    while stream.tell() < MAX_HEADER_BYTES and (line := stream.readline(MAX_HEADER_BYTES)):
        yield line.decode(errors="replace").rstrip("\r\n")


def data_files(header: File, entry: str, listed: Iterator[str]) -> list[File]:
    """`entry` is a name, a numbered pattern such as "s%03d.raw 1 20 1", or LIST."""
    if entry.split()[:1] == ["LIST"]:
        names = [line.strip() for line in listed if line.strip()]
    elif numbered := re.fullmatch(r"(.*%\d*d\S*) +(\d{1,5}) +(\d{1,5}) +(-?\d+)( +\d)?", entry):
        first, last, step = map(int, numbered.group(2, 3, 4))
        names = [numbered[1] % n for n in range(first, last + np.sign(step), step)]
    else:
        names = [entry]
    if not names:
        raise ValueError("an empty list of data files")
    return [_beside(header, name) for name in names]


@contextmanager
def reading(file: File) -> Iterator[IO[bytes]]:
    try:
        with file.open() as stream:
            yield stream
    except OSError as error:
        raise unreadable(file, error) from error
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UQViewerError(f"{file.name} is damaged in its zip; copy the zip again.") from error


def _beside(header: File, name: str) -> File:
    path = Path(header.path).parent / name
    if header.member:
        archive, member = header.member
        inside = posixpath.normpath(posixpath.join(posixpath.dirname(member.filename), name))
        if inside in archive.namelist():
            return File(str(path), (archive, archive.getinfo(inside)))
    elif path.is_file():
        return File(str(path))
    raise UQViewerError(
        f"{header.name} keeps its voxels in {name[:80]!r}, which is missing; put that file beside "
        "it, under that name."
    )


def _decompressed(file: File, content: bytes, encoding: str, size: int) -> bytes:
    """Never much more than `size` bytes, whatever the stream holds."""
    pieces, room = [], size + 1
    # A file may be several streams, one after another.
    while content and room > 1:
        stream = (
            bz2.BZ2Decompressor() if encoding == "bzip2" else isal_zlib.decompressobj(ZLIB_OR_GZIP)
        )
        try:
            pieces.append(stream.decompress(content, room))
        except (isal_zlib.error, OSError) as error:  # type: ignore[misc]
            raise UQViewerError(
                f"{file.name} is damaged: its compressed voxels fail their check; copy or export "
                "it again."
            ) from error
        if not (room := room - len(pieces[-1])):
            raise _overfull(file)
        if not stream.eof:
            raise UQViewerError(
                f"{file.name} is truncated: its compressed voxels end early; copy or export it "
                "again."
            )
        content = stream.unused_data
    return b"".join(pieces)


def _overfull(file: File) -> UQViewerError:
    return UQViewerError(
        f"{file.name} holds more voxels than its header says, so one of the two is damaged; "
        "export it again."
    )
