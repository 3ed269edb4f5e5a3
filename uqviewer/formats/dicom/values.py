"""Lenient reading of DICOM files and their values."""

import io
import re
from typing import IO, Any

import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, RTStructureSetStorage

from uqviewer.formats.files import File
from uqviewer.imaging.scan import Identity

# Files without a preamble start with a little-endian tag of group 2 or 8.
BARE_STARTS = (b"\x02\x00", b"\x08\x00")
PREAMBLE_BYTES = 132
UNDEFINED_LENGTH = 0xFFFFFFFF
PIXEL_DATA = 0x7FE00010
LITTLE_ENDIAN = {True: ImplicitVRLittleEndian, False: ExplicitVRLittleEndian}
MODALITY_OF_CLASS = {
    str(RTStructureSetStorage): "RTSTRUCT",
    "1.2.840.10008.5.1.4.1.1.66.4": "SEG",
    "1.2.840.10008.5.1.4.1.1.66.7": "SEG",
}


class Malformed(ValueError):
    """What is wrong in a file, in words that follow its name. Copying it again would not help."""


def starts_like_dicom(start: bytes) -> bool:
    return start[128:PREAMBLE_BYTES] == b"DICM" or (
        start[:2] in BARE_STARTS and start[3:4] == b"\0"
    )


def parse(stream: IO[bytes], stop_before_pixels: bool = False) -> Dataset:
    """With or without a preamble and file meta information."""
    dataset = pydicom.dcmread(stream, stop_before_pixels=stop_before_pixels, force=True)
    # pydicom reads the encoding that it finds, even where the file meta information names another.
    raw = next((each for each in dataset.values() if isinstance(each, RawDataElement)), None)
    implicit = bool(raw.is_implicit_VR if raw else dataset.original_encoding[0])
    if (dataset.file_meta.get("TransferSyntaxUID") or None) in (None, LITTLE_ENDIAN[not implicit]):
        dataset.file_meta.TransferSyntaxUID = LITTLE_ENDIAN[implicit]
        dataset.set_original_encoding(implicit, True)
    return dataset


def read_dataset(file: File) -> Dataset:
    with file.open() as stream:
        dataset = parse(io.BytesIO(stream.read()))
    # pydicom returns what there is of a value that is cut short, even of a sequence of contours.
    last = dataset.get_item(PIXEL_DATA if PIXEL_DATA in dataset else max(dataset.keys()))
    if isinstance(last, RawDataElement) and len(last.value or b"") < last.length < UNDEFINED_LENGTH:
        raise EOFError("the file ends within a value")
    return dataset


def text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword)
    if isinstance(value, MultiValue):
        return "\\".join(map(str, value))
    return "" if value is None else str(value)


def required(dataset: Dataset, keyword: str) -> Any:
    if dataset.get(keyword) is None:
        raise Malformed(f"has no {keyword}, so it is incomplete or truncated")
    return dataset.get(keyword)


def modality_of(dataset: Dataset) -> str:
    """Anonymisers and scripts leave contours with no modality, or with that of their images."""
    return MODALITY_OF_CLASS.get(text(dataset, "SOPClassUID")) or text(dataset, "Modality")


def decimal(value: Any) -> float:
    """Programs that follow the computer's language write a decimal comma."""
    try:
        return float(value.replace(",", ".") if isinstance(value, str) else value)
    except (ValueError, TypeError):
        raise Malformed(f"has {str(value)[:20]!r} where a number belongs") from None


def number(value: Any) -> float | None:
    """The first, where a scanner has written several."""
    if isinstance(value, MultiValue | list):
        value = value[0] if value else None
    return None if value is None or value == "" else decimal(value)


def numbers(values: Any, count: int) -> tuple[float, ...] | None:
    if not isinstance(values, MultiValue | list) or len(values) != count or "" in values:
        return None
    return tuple(map(decimal, values))


def optional_number(dataset: Dataset, keyword: str) -> float | None:
    """For a value that places no voxel, so that nonsense in it need not spoil the file."""
    try:
        return number(dataset.get(keyword))
    except ValueError:
        return None


def frame_value(dataset: Dataset, index: int, macro: str, keyword: str) -> Any:
    """From the frame's own functional group, the shared one, or the classic place."""
    groups = list(dataset.get("SharedFunctionalGroupsSequence") or ())
    if "PerFrameFunctionalGroupsSequence" in dataset:
        groups.insert(0, dataset.PerFrameFunctionalGroupsSequence[index])
    for group in groups:
        if (items := group.get(macro)) and keyword in items[0]:
            return items[0].get(keyword)
    return dataset.get(keyword)


def identity_of(dataset: Dataset) -> Identity:
    prefix = "Series" if dataset.get("SeriesDate") else "Study"
    date, time = (text(dataset, prefix + part) for part in ("Date", "Time"))
    acquired = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date)
    if date:
        acquired += re.sub(r"^(\d\d)(\d\d).*|.*", lambda m: f" {m[1]}:{m[2]}" if m[1] else "", time)
    description = text(dataset, "SeriesDescription") or text(dataset, "StructureSetLabel")
    return Identity(
        patient_name=" ".join(text(dataset, "PatientName").replace("^", " ").split()),
        patient_id=text(dataset, "PatientID"),
        acquired=acquired,
        description=" ".join(description.split()),
        series_uid=text(dataset, "SeriesInstanceUID"),
    )
