"""Lenient reading of DICOM files and their values."""

import io
import re
from typing import IO, Any

import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from uqviewer.formats.files import File
from uqviewer.imaging.scan import Identity

# Files without a preamble start with a little-endian tag of group 2 or 8.
BARE_STARTS = (b"\x02\x00", b"\x08\x00")
PREAMBLE_BYTES = 132
UNDEFINED_LENGTH = 0xFFFFFFFF


def starts_like_dicom(start: bytes) -> bool:
    return start[128:PREAMBLE_BYTES] == b"DICM" or (
        start[:2] in BARE_STARTS and start[3:4] == b"\0"
    )


def parse(stream: IO[bytes], stop_before_pixels: bool = False) -> Dataset:
    """With or without a preamble and file meta information."""
    dataset = pydicom.dcmread(stream, stop_before_pixels=stop_before_pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def read_dataset(file: File) -> Dataset:
    with file.open() as stream:
        dataset = parse(io.BytesIO(stream.read()))
    # pydicom returns what there is of a value that is cut short, even of a sequence of contours.
    last = dataset.get_item(max(dataset.keys()))
    if isinstance(last, RawDataElement) and len(last.value or b"") < last.length < UNDEFINED_LENGTH:
        raise EOFError("the file ends within a value")
    return dataset


def text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword)
    if isinstance(value, MultiValue):
        return "\\".join(map(str, value))
    return "" if value is None else str(value)


def number(value: Any) -> float | None:
    """The first, where a scanner has written several."""
    if isinstance(value, MultiValue | list):
        value = value[0] if value else None
    return None if value is None or value == "" else float(value)


def numbers(values: Any, count: int) -> tuple[float, ...] | None:
    if not isinstance(values, MultiValue | list) or len(values) != count or "" in values:
        return None
    return tuple(map(float, values))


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
