"""Received files on disk.

Folders and files are named by hashes, so no received text ever becomes part of a path. A file is
first written to its series' spare folder. Once the series is quiet, one file for each slot (a
place in the series) moves into the study's folder, which so never holds a slice twice.
"""

import hashlib
import io
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydicom import Dataset

from uqviewer.formats.dicom.values import identity_of, numbers, optional_number, parse, text
from uqviewer.formats.output import flush_to_disk, staged
from uqviewer.imaging.scan import Identity
from uqviewer.review.store.access import make_folder

IMAGE_MODALITIES = ("MR", "CT")
#: With its position, these tell one image of a series from another, whatever its UID.
SLOT_KEYWORDS = ("InstanceNumber", "NumberOfFrames", "EchoTime", "TemporalPositionIdentifier")
SIEMENS_SLICES = re.compile(rb"sSliceArray\.lSize\s*=\s*(\d{1,4})\b")
# A Siemens protocol comes before the pixels, and is far shorter than this.
HEADER_BYTES = 2**20


@dataclass(frozen=True)
class Instance:
    """What is needed of a received object's header."""

    identity: Identity = field(repr=False)
    study_hash: str
    series_hash: str
    slot: str
    uid_hash: str
    series_number: int | None
    modality: str
    number: int | None
    #: The least number of images that the series has, where the header says, and otherwise 0.
    expected_images: int

    @classmethod
    def of(cls, content: bytes) -> Self:
        """Raises ValueError if it is no DICOM object."""
        try:
            header = parse(io.BytesIO(content), stop_before_pixels=True)
            identity, uid = identity_of(header), text(header, "SOPInstanceUID")
            made = cls(
                identity,
                hashed(identity.patient_id, text(header, "StudyInstanceUID")),
                hashed(identity.series_uid),
                _slot(header) or hashed(uid),
                hashed(uid),
                _whole_number(header, "SeriesNumber"),
                text(header, "Modality"),
                _whole_number(header, "InstanceNumber"),
                _expected_images(header, content),
            )
        except Exception as error:
            raise ValueError("the object cannot be parsed") from error
        if not (identity.series_uid and uid):
            raise ValueError("the object has no series or instance UID")
        return made

    def folder_in(self, inbox: Path) -> Path:
        return inbox / self.study_hash / self.series_hash


def file_name(slot: str, uid_hash: str) -> str:
    return f"{slot}-{uid_hash}.dcm"


def spare_folder(folder: Path) -> Path:
    """For a series' new files, and for those that a resend has replaced."""
    return folder.parent.with_name(f"{folder.parent.name}.spare") / folder.name


def write(folder: Path, name: str, content: bytes) -> None:
    """Returns once the file is on the disk."""
    _make_folder(spare := spare_folder(folder))
    with staged(spare, overwrite=True) as scratch:
        (scratch / name).write_bytes(content)


def arrange(folder: Path, preferred: Sequence[str]) -> list[str]:
    """Put one file for each slot and each UID into the series' folder, and return their names.

    Of the `preferred` names the last wins. It may be run again after a crash at any point.
    """
    spare = spare_folder(folder)
    _make_folder(folder)
    _make_folder(spare)
    # Release 0.1.0 named files by their UID alone.
    for path in folder.glob(f"{'?' * 20}.dcm"):
        with suppress(ValueError):
            instance = Instance.of(path.read_bytes())
            path.replace(folder / file_name(instance.slot, instance.uid_hash))
    present, new = ({path.name for path in each.glob("*-*.dcm")} for each in (folder, spare))
    ranks = {name: rank for rank, name in enumerate(preferred)}
    chosen, slots, uids = set(), set(), set()
    for name in sorted(present | new, key=lambda n: (-ranks.get(n, -1), n not in present, n)):
        slot, _, uid = name.partition("-")
        if slot not in slots and uid not in uids:
            chosen.add(name)
            slots.add(slot)
            uids.add(uid)
    for name in present - chosen:
        (folder / name).replace(spare / name)
    for name in chosen & new:
        (spare / name).replace(folder / name)
    with suppress(OSError):
        flush_to_disk(folder)
    return sorted(chosen)


def count_slots(folder: Path) -> int:
    paths = (path for each in (folder, spare_folder(folder)) for path in each.glob("*-*.dcm"))
    return len({path.name.partition("-")[0] for path in paths})


def delete(folder: Path) -> None:
    for each in (folder, spare_folder(folder)):
        with suppress(FileNotFoundError):
            shutil.rmtree(each)
        with suppress(OSError):
            each.parent.rmdir()


def hashed(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        make_folder(folder)
        # A new folder's own name must survive a power cut too, where the drive allows it.
        with suppress(OSError):
            flush_to_disk(folder.parent)
            flush_to_disk(folder.parent.parent)


def _slot(header: Dataset) -> str:
    """The same for an image that is sent again under a new UID. Other objects have none."""
    if text(header, "Modality") not in IMAGE_MODALITIES:
        return ""
    try:
        position = numbers(header.get("ImagePositionPatient"), 3) or ()
    except ValueError:
        return ""
    if not (position or "NumberOfFrames" in header):
        return ""
    # Adding zero turns -0.0 into 0.0.
    place = [round(value, 2) + 0.0 for value in position]
    return hashed(place, *(optional_number(header, keyword) for keyword in SLOT_KEYWORDS))


def _whole_number(header: Dataset, keyword: str) -> int | None:
    value = optional_number(header, keyword)
    return int(value) if value is not None and abs(value) < 2**31 else None


def _expected_images(header: Dataset, content: bytes) -> int:
    kind = text(header, "ImageType")
    # A derived series keeps the count of the one that it was made from.
    if not kind.startswith("ORIGINAL") or "MOSAIC" in kind or "NumberOfFrames" in header:
        return 0
    if count := _whole_number(header, "ImagesInAcquisition"):
        return count
    with suppress(KeyError, TypeError, ValueError):
        return int(header.private_block(0x2001, "Philips Imaging DD 001")[0x18].value)
    # In a 3D acquisition Siemens counts slabs.
    found = SIEMENS_SLICES.search(content, 0, HEADER_BYTES)
    return int(found[1]) if found and text(header, "MRAcquisitionType") == "2D" else 0
