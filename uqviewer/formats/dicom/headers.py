"""What one DICOM file holds, read without its pixels."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset
from pydicom.uid import UID

from uqviewer.formats.dicom.contrast import contrast_of
from uqviewer.imaging.scan import Acquisition, Identity

# Files without a preamble start with a little-endian tag of group 2 or 8.
BARE_STARTS = (b"\x02\x00", b"\x08\x00")


@dataclass(frozen=True)
class Frame:
    """One slice. `geometry` is None when the header does not place it in the patient."""

    path: Path
    index: int
    instance_uid: str
    instance_number: int
    acquisition: Acquisition
    #: What tells volumes with the same positions apart: echo, time point, b-value, image type.
    volume_key: tuple[float, float, float, str]
    slope: float
    intercept: float
    geometry: "Geometry | None"


@dataclass(frozen=True)
class Geometry:
    shape: tuple[int, int]
    #: Between rows, then between columns.
    spacing_mm: tuple[float, ...]
    #: The direction in which the column index grows, then that of the row index.
    orientation: tuple[float, ...]
    position_mm: tuple[float, ...]
    thickness_mm: float | None


@dataclass(frozen=True)
class Header:
    path: Path
    series_uid: str = ""
    series_number: int | None = None
    frame_of_reference_uid: str = ""
    identity: Identity = field(default_factory=Identity)
    modality: str = ""
    frames: tuple[Frame, ...] = ()
    #: Why the file is no use although it is whole, such as "holds colour images".
    unusable: str = ""
    damaged: bool = False


def read_header(path: Path) -> Header | None:
    """None for a file that is not DICOM, or is a DICOMDIR."""
    dataset = Dataset()
    try:
        with path.open("rb") as file:
            start = file.read(132)
            if start[128:] != b"DICM" and not (start[:2] in BARE_STARTS and start[3:4] == b"\0"):
                return None
            file.seek(0)
            dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            bytes_left = os.fstat(file.fileno()).st_size - file.tell()
        return _describe(path, dataset, bytes_left)
    except Exception:
        # pydicom has no common type for the errors that damaged files raise.
        return Header(path, _series_uid_if_any(dataset), damaged=True)


def _describe(path: Path, dataset: Dataset, bytes_left: int) -> Header | None:
    if "DirectoryRecordSequence" in dataset:
        return None
    series_uid, modality = str(dataset.SeriesInstanceUID), str(dataset.get("Modality") or "")
    is_image = "BitsAllocated" in dataset or "Image Storage" in UID(dataset.SOPClassUID).name
    unusable = ""
    frames: tuple[Frame, ...] = ()
    if not is_image or modality in ("SEG", "RTDOSE"):
        unusable = f"holds {modality or 'other'} objects, not images"
    elif _is_cut_short(dataset, bytes_left):
        return Header(path, series_uid, damaged=True)
    elif dataset.get("SamplesPerPixel", 1) != 1:
        unusable = "holds colour images"
    elif "MOSAIC" in (dataset.get("ImageType") or ()):
        unusable = "holds mosaics of slices"
    else:
        frames = tuple(_frame(path, dataset, n) for n in range(_frame_count(dataset)))
    number = _number(dataset.get("SeriesNumber"))
    return Header(
        path,
        series_uid,
        None if number is None else int(number),
        str(dataset.get("FrameOfReferenceUID") or ""),
        _identity(dataset),
        modality,
        frames,
        unusable,
    )


def _series_uid_if_any(dataset: Dataset) -> str:
    element = dataset.get_item("SeriesInstanceUID")
    value = element.value if element is not None else ""
    return (value.decode("ascii", "replace") if isinstance(value, bytes) else str(value)).strip(
        "\0 "
    )


def _frame_count(dataset: Dataset) -> int:
    if "PerFrameFunctionalGroupsSequence" in dataset:
        return len(dataset.PerFrameFunctionalGroupsSequence)
    return 1


def _is_cut_short(dataset: Dataset, bytes_left: int) -> bool:
    bits = dataset.Rows * dataset.Columns * dataset.BitsAllocated * _frame_count(dataset)
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if syntax and (syntax.is_private or syntax.is_compressed or syntax.is_deflated):
        # The size is unknown until the pixels are decoded, which is checked too.
        return False
    return bool(bytes_left < bits / 8)


def _frame(path: Path, dataset: Dataset, index: int) -> Frame:
    groups = list(dataset.get("SharedFunctionalGroupsSequence") or ())
    if "PerFrameFunctionalGroupsSequence" in dataset:
        groups.insert(0, dataset.PerFrameFunctionalGroupsSequence[index])

    def value(macro: str, keyword: str) -> Any:
        """From the frame's own functional group, the shared one, or the classic place."""
        for group in groups:
            if group.get(macro) and keyword in group[macro][0]:
                return group[macro][0].get(keyword)
        return dataset.get(keyword)

    spacing = _numbers(value("PixelMeasuresSequence", "PixelSpacing"), 2)
    orientation = _numbers(value("PlaneOrientationSequence", "ImageOrientationPatient"), 6)
    position = _numbers(value("PlanePositionSequence", "ImagePositionPatient"), 3)
    geometry = None
    # Without functional groups, frames after the first have no position.
    if spacing and orientation and position and (groups or _single_frame(dataset)):
        thickness_mm = _number(value("PixelMeasuresSequence", "SliceThickness"))
        shape = (dataset.Rows, dataset.Columns)
        geometry = Geometry(shape, spacing, orientation, position, thickness_mm)

    echo_ms = _number(value("MREchoSequence", "EffectiveEchoTime") or dataset.get("EchoTime"))
    repetition_ms = _number(value("MRTimingAndRelatedParametersSequence", "RepetitionTime"))
    time_point = value("FrameContentSequence", "TemporalPositionIndex") or dataset.get(
        "TemporalPositionIdentifier"
    )
    modality = str(dataset.get("Modality") or "")
    contrast = contrast_of(dataset, echo_ms, repetition_ms) if modality == "MR" else ""
    # In MONOCHROME1 low values are white.
    sign = -1 if dataset.get("PhotometricInterpretation") == "MONOCHROME1" else 1
    return Frame(
        path,
        index,
        str(dataset.get("SOPInstanceUID") or ""),
        int(_number(dataset.get("InstanceNumber")) or 0),
        Acquisition(modality, contrast),
        (
            echo_ms or 0,
            _number(time_point) or 0,
            _number(value("MRDiffusionSequence", "DiffusionBValue")) or 0,
            str(value("MRImageFrameTypeSequence", "FrameType") or dataset.get("ImageType")),
        ),
        sign * (_number(value("PixelValueTransformationSequence", "RescaleSlope")) or 1),
        sign * (_number(value("PixelValueTransformationSequence", "RescaleIntercept")) or 0),
        geometry,
    )


def _single_frame(dataset: Dataset) -> bool:
    return (_number(dataset.get("NumberOfFrames")) or 1) == 1


def _identity(dataset: Dataset) -> Identity:
    prefix = "Series" if dataset.get("SeriesDate") else "Study"
    date, time = (str(dataset.get(prefix + part) or "") for part in ("Date", "Time"))
    acquired = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date)
    if date:
        acquired += re.sub(r"^(\d\d)(\d\d).*|.*", lambda m: f" {m[1]}:{m[2]}" if m[1] else "", time)
    return Identity(
        patient_name=" ".join(str(dataset.get("PatientName") or "").replace("^", " ").split()),
        patient_id=str(dataset.get("PatientID") or ""),
        acquired=acquired,
        description=" ".join(str(dataset.get("SeriesDescription") or "").split()),
    )


def _number(value: Any) -> float | None:
    return None if value is None or value == "" else float(value)


def _numbers(values: Any, count: int) -> tuple[float, ...] | None:
    if not hasattr(values, "__len__") or len(values) != count:
        return None
    return tuple(float(value) for value in values)
