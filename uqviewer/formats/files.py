"""The files under a path, in a folder tree or a zip. A zip is read in place, never unpacked."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.scratch import PREFIX as SCRATCH_PREFIX

MAX_FILES = 50_000
MAX_UNZIPPED_BYTES = 8 * 2**30
ENCRYPTED = 1
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
#: What to do with the files that people most often open by mistake, by their endings.
OTHER_FILES = {
    (".gz", ".tgz", ".tar", ".bz2", ".xz", ".7z", ".rar"): "is packed; unpack it first",
    (".raw", ".zraw", ".raw.gz"): "holds bare voxels; open the .mhd or .nhdr file beside it",
    (".hdr", ".img", ".img.gz"): "is half of an Analyze or NIfTI pair; save it as one .nii file",
}


class File(NamedTuple):
    """Paths are text here, as making thousands of Path objects takes as long as listing."""

    #: For a member of a zip, the zip's path followed by the member's name.
    path: str
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    def __str__(self) -> str:
        return self.path

    @property
    def folder(self) -> str:
        return self.path.rpartition(os.sep)[0]

    @property
    def name(self) -> str:
        return self.path.rpartition(os.sep)[2]

    def open(self, buffering: int = -1) -> IO[bytes]:
        if self.member:
            return self.member[0].open(self.member[1])
        return open(self.path, "rb", buffering)  # noqa: PTH123

    def size(self, opened: IO[bytes]) -> int:
        return self.member[1].file_size if self.member else os.fstat(opened.fileno()).st_size


def unreadable(path: object, error: OSError) -> UQViewerError:
    return UQViewerError(f"Cannot read {path} ({os_reason(error)}); check the path.")


def other_file(name: str) -> str:
    """Such as "is packed; unpack it first", or "" if the name's ending says nothing."""
    remedies = (why for ends, why in reversed(OTHER_FILES.items()) if name.lower().endswith(ends))
    return next(remedies, "")


def is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def files_in_folder(folder: Path, deep: bool = True) -> list[File]:
    return _limited(_walk(str(folder), deep), folder)


def files_in_zip(path: Path) -> list[File]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UQViewerError(f"The zip {path} is truncated or damaged; copy it again.") from error
    members = [member for member in archive.infolist() if not member.is_dir()]
    unzipped = sum(member.file_size for member in members)
    if unzipped > MAX_UNZIPPED_BYTES:
        raise UQViewerError(
            f"The zip {path} unpacks to {unzipped / 2**30:,.1f} GiB and the limit is "
            f"{MAX_UNZIPPED_BYTES / 2**30:g} GiB; zip one study at a time."
        )
    if any(m.flag_bits & ENCRYPTED or m.compress_type not in ZIP_METHODS for m in members):
        raise UQViewerError(
            f"The zip {path} has a password or an unusual compression; unzip it and open the "
            "folder."
        )
    files = (
        File(f"{path}{os.sep}{member.filename.replace('/', os.sep)}", (archive, member))
        for member in members
    )
    return _limited((file for file in files if _is_data(file.name)), path)


def _walk(top: str, deep: bool) -> Iterator[File]:
    waiting, visited = [top], set()
    while waiting:
        folder = waiting.pop()
        # Links are followed, so a folder can turn up twice, or inside itself.
        if (real := os.path.realpath(folder)) in visited:
            continue
        visited.add(real)
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    # A broken link may have been a slice, so it is listed, and fails on reading.
                    if entry.is_file() or not os.path.exists(entry):  # noqa: PTH110
                        if _is_data(entry.name):
                            yield File(entry.path)
                    elif deep and entry.is_dir() and not entry.name.startswith(SCRATCH_PREFIX):
                        waiting.append(entry.path)
        except OSError:
            # Drives have locked system folders, which hold no scans.
            if folder == top:
                raise


def _is_data(name: str) -> bool:
    """macOS leaves a "._" twin beside each file on other systems' drives."""
    return not name.startswith(("._", SCRATCH_PREFIX))


def _limited(files: Iterable[File], place: Path) -> list[File]:
    listed = list(islice(files, MAX_FILES + 1))
    if len(listed) > MAX_FILES:
        raise UQViewerError(f"{place} holds over {MAX_FILES:,} files; open one study's folder.")
    return sorted(listed, key=lambda file: file.path)
