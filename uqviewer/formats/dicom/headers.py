"""What one DICOM file holds, read without its pixels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import IO, NamedTuple

from pydicom import Dataset
from pydicom.uid import UID

from uqviewer.errors import os_reason
from uqviewer.formats.dicom.contrast import CODED_KEYWORDS, contrast_of
from uqviewer.formats.dicom.fast_header import raw_tag, read_fast_header
from uqviewer.formats.dicom.values import (
    PREAMBLE_BYTES,
    Malformed,
    frame_value,
    identity_of,
    modality_of,
    number,
    numbers,
    optional_number,
    parse,
    required,
    starts_like_dicom,
    text,
)
from uqviewer.formats.files import File
from uqviewer.imaging.scan import Acquisition, Identity

CONTOUR_MODALITIES = ("RTSTRUCT", "SEG")
FAST_HEADER_BYTES = 16_384
PIXEL_DATA_TAG, SEQUENCE_END = b"\xe0\x7f\x10\x00", b"\xfe\xff\xdd\xe0"

# A file is described anew unless it equals a known one in everything else that is read of it.
PER_SLICE = tuple(map(raw_tag, ("SOPInstanceUID", "InstanceNumber", "ImagePositionPatient")))
SHARED_KEYWORDS = (
    *CODED_KEYWORDS,
    *("SpecificCharacterSet", "SOPClassUID", "Modality", "PatientName", "PatientID"),
    *("StudyInstanceUID", "StudyDate", "StudyTime", "SeriesDate", "SeriesTime"),
    *("SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "FrameOfReferenceUID"),
    *("EchoTime", "EffectiveEchoTime", "RepetitionTime", "DiffusionBValue", "FrameType"),
    *("TemporalPositionIdentifier", "TemporalPositionIndex", "SliceThickness"),
    *("ImageOrientationPatient", "PixelSpacing", "Rows", "Columns", "NumberOfFrames"),
    *("BitsAllocated", "SamplesPerPixel"),
)
FAST_HEADER_TAGS = frozenset([*PER_SLICE, *map(raw_tag, SHARED_KEYWORDS)])


class Plane(NamedTuple):
    """How a slice lies, apart from its position."""

    shape: tuple[int, int]
    #: Between rows, then between columns.
    spacing_mm: tuple[float, ...]
    #: The direction in which the column index grows, then that of the row index.
    orientation: tuple[float, ...]
    thickness_mm: float | None


class Frame(NamedTuple):
    """One slice. `plane` is None when the header does not place it in the patient."""

    file: File
    #: Its place in a multi-frame file, and None in any other.
    frame_index: int | None
    instance_uid: str
    instance_number: int
    position_mm: tuple[float, ...]
    plane: Plane | None
    acquisition: Acquisition
    #: What tells volumes with the same positions apart: echo, time point, b-value, image type.
    volume_key: tuple[float, float, float, str]


@dataclass(frozen=True, eq=False)
class Header:
    """What the files of a series have in common."""

    identity: Identity
    study_uid: str
    series_number: int | None
    frame_of_reference_uid: str
    class_uid: str
    modality: str
    #: Why the file is no use although it is whole, such as "holds colour images".
    unusable: str

    @cached_property
    def series_key(self) -> tuple[object, ...]:
        """Some anonymisers drop the UID, and some give every patient the same one."""
        identity = self.identity
        stand_in = (self.study_uid, self.series_number, identity.description, self.modality)
        return identity.patient, identity.series_uid or stand_in


class FileEntry(NamedTuple):
    """A file. One that is damaged keeps whatever could still be read of it."""

    file: File
    header: Header | None = None
    frames: tuple[Frame, ...] = ()
    damaged: bool = False
    #: It starts with nothing but zeros, as a DICOM file cut within its preamble does.
    blank: bool = False
    #: What is wrong with a damaged file, where more is known than that it cannot be parsed.
    fault: str = ""


class HeaderReader:
    """Describes files, and remembers them so that the rest of a series is read quickly."""

    def __init__(self) -> None:
        #: By shared values: a file that has them, and how far from its end its pixels are marked.
        self._known: dict[tuple[object, ...], tuple[FileEntry, int]] = {}

    def read(self, file: File) -> FileEntry:
        """The header is None for a DICOMDIR, and for a file that is not DICOM."""
        try:
            with file.open(buffering=0) as stream:
                start = stream.read(FAST_HEADER_BYTES)
                if not starts_like_dicom(start):
                    return FileEntry(file, blank=not any(start[:PREAMBLE_BYTES]))
                values = read_fast_header(start, FAST_HEADER_TAGS) or {}
                own = [values.pop(tag, b"") for tag in PER_SLICE]
                key = tuple(values.items())
                known = self._known.get(key)
                if (
                    known
                    and _is_whole(file, stream, known[1])
                    and (like := _like(known[0], file, *own))
                ):
                    return like
            entry, tail_bytes = _read_fully(file)
        except (PermissionError, FileNotFoundError) as error:
            return FileEntry(file, damaged=True, fault=f"cannot be read ({os_reason(error)})")
        except Exception:
            # pydicom and zipfile have no common type for the errors that damaged files raise.
            return FileEntry(file, damaged=True)
        frame = entry.frames[0] if entry.frames else None
        if values and frame and frame.plane and frame.frame_index is None and not entry.damaged:
            self._known[key] = entry, tail_bytes
        return entry


def _is_whole(file: File, stream: IO[bytes], tail_bytes: int) -> bool:
    if file.member:
        # Seeking would unzip the pixels. A cut that this misses is found when they are read.
        return file.size(stream) > tail_bytes
    stream.seek(max(0, file.size(stream) - tail_bytes))
    return stream.read(4) == (SEQUENCE_END if tail_bytes == 8 else PIXEL_DATA_TAG)


def _like(
    known: FileEntry, file: File, uid: bytes, instance: bytes, position: bytes
) -> FileEntry | None:
    try:
        x, y, z = position.rstrip(b"\0").split(b"\\")
        own = uid.rstrip(b"\0 ").decode(), int(instance or 0), (float(x), float(y), float(z))
    except ValueError:
        return None
    model = known.frames[0]
    frame = Frame(file, None, *own, model.plane, model.acquisition, model.volume_key)
    return FileEntry(file, known.header, (frame,))


def _read_fully(file: File) -> tuple[FileEntry, int]:
    with file.open() as stream:
        dataset = parse(stream, stop_before_pixels=True)
        bytes_left = file.size(stream) - stream.tell()
    if "DirectoryRecordSequence" in dataset:
        return FileEntry(file), 0
    header = _describe(dataset)
    if header.unusable:
        # A file that ends before it names its series may have been anything.
        return FileEntry(file, header, damaged="SeriesInstanceUID" not in dataset), 0
    try:
        frames = _frames(file, dataset, header.modality)
        pixel_bits = math.prod(
            required(dataset, key) for key in ("Rows", "Columns", "BitsAllocated")
        )
        pixel_bytes = pixel_bits * len(frames) // 8
    except Exception as error:
        # A file that ends before its pixels was cut short, whatever its last value looks like.
        fault = str(error) if isinstance(error, Malformed) and bytes_left else ""
        return FileEntry(file, header, damaged=True, fault=fault), 0
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax.is_private or not syntax.is_transfer_syntax or syntax.is_deflated:
        return FileEntry(file, header, frames), 0
    if syntax.is_compressed:
        # The size is unknown until the pixels are decoded, which is checked too.
        return FileEntry(file, header, frames, damaged=not bytes_left), 8
    tail_bytes = pixel_bytes + (8 if dataset.original_encoding[0] else 12)
    return FileEntry(file, header, frames, damaged=bytes_left < tail_bytes), tail_bytes


def _describe(dataset: Dataset) -> Header:
    modality = modality_of(dataset)
    class_uid = text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")
    is_image = "BitsAllocated" in dataset or "Image Storage" in UID(class_uid).name
    unusable = ""
    if not is_image or modality in ("SEG", "RTDOSE"):
        unusable = f"holds {modality or 'other'} objects, not images"
    elif (dataset.get("SamplesPerPixel") or 1) != 1:
        unusable = "holds colour images"
    elif "MOSAIC" in (dataset.get("ImageType") or ()):
        unusable = "holds mosaics of slices"
    series_number = optional_number(dataset, "SeriesNumber")
    return Header(
        identity_of(dataset),
        text(dataset, "StudyInstanceUID"),
        None if series_number is None else int(series_number),
        text(dataset, "FrameOfReferenceUID"),
        class_uid,
        modality,
        unusable,
    )


def _frames(file: File, dataset: Dataset, modality: str) -> tuple[Frame, ...]:
    @cache
    def acquisition(echo_ms: float | None, repetition_ms: float | None) -> Acquisition:
        contrast = contrast_of(dataset, echo_ms, repetition_ms) if modality == "MR" else ""
        return Acquisition(modality, contrast)

    if "PerFrameFunctionalGroupsSequence" not in dataset:
        return (_frame(file, dataset, None, acquisition),)
    count = len(dataset.PerFrameFunctionalGroupsSequence)
    if count != (number(dataset.get("NumberOfFrames")) or count):
        raise Malformed(f"describes {count} frames, which is not its NumberOfFrames")
    return tuple(_frame(file, dataset, index, acquisition) for index in range(count))


def _frame(
    file: File,
    dataset: Dataset,
    index: int | None,
    acquisition: Callable[[float | None, float | None], Acquisition],
) -> Frame:
    value = partial(frame_value, dataset, index or 0)

    def optional(macro: str, keyword: str) -> float | None:
        try:
            return number(value(macro, keyword))
        except ValueError:
            return None

    spacing = numbers(value("PixelMeasuresSequence", "PixelSpacing"), 2)
    orientation = numbers(value("PlaneOrientationSequence", "ImageOrientationPatient"), 6)
    position = numbers(value("PlanePositionSequence", "ImagePositionPatient"), 3)
    plane = None
    # Without functional groups, frames after the first have no position.
    placed = index is not None or (number(dataset.get("NumberOfFrames")) or 1) == 1
    if spacing and orientation and position and placed:
        thickness_mm = optional("PixelMeasuresSequence", "SliceThickness")
        plane = Plane(
            (required(dataset, "Rows"), required(dataset, "Columns")),
            spacing,
            orientation,
            thickness_mm,
        )
    echo_ms = optional("MREchoSequence", "EffectiveEchoTime") or optional_number(
        dataset, "EchoTime"
    )
    time_point = optional("FrameContentSequence", "TemporalPositionIndex") or optional_number(
        dataset, "TemporalPositionIdentifier"
    )
    return Frame(
        file,
        index,
        text(dataset, "SOPInstanceUID"),
        int(optional_number(dataset, "InstanceNumber") or 0),
        position or (),
        plane,
        acquisition(echo_ms, optional("MRTimingAndRelatedParametersSequence", "RepetitionTime")),
        (
            echo_ms or 0,
            time_point or 0,
            optional("MRDiffusionSequence", "DiffusionBValue") or 0,
            str(value("MRImageFrameTypeSequence", "FrameType") or dataset.get("ImageType")),
        ),
    )
