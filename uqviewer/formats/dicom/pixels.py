"""Reading a stack's voxels, and what exports need to know of its files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

import numpy as np
from pydicom import Dataset
from pydicom.pixels.decoders.base import get_decoder

from uqviewer.errors import UQViewerError
from uqviewer.formats.dicom.decoders import CODECS, PLUGIN, decode_frame, needs_own_decoder
from uqviewer.formats.dicom.headers import Frame
from uqviewer.formats.dicom.values import Malformed, frame_value, number, parse, read_dataset, text
from uqviewer.formats.files import File, unreadable
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.imaging.provenance import DicomSource, ImageReference

KEPT_KEYWORDS = (
    *("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "StudyDescription"),
    *("AccessionNumber", "ReferringPhysicianName", "SeriesInstanceUID", "Modality"),
    *("FrameOfReferenceUID", "PositionReferenceIndicator", "LossyImageCompression"),
    *("SpecificCharacterSet", "PatientPosition", "ScanningSequence", "SequenceVariant"),
    *("ScanOptions", "MRAcquisitionType", "EchoTime", "RepetitionTime", "InversionTime"),
    *("EchoTrainLength", "MagneticFieldStrength"),
)


def damaged_message(file: File, fault: str = "") -> str:
    if fault:
        return f"The file {file} {fault}; export it again from the program that made it."
    return f"The file {file} is truncated or damaged; copy or export the series again."


@contextmanager
def plain_errors(file: File) -> Iterator[None]:
    try:
        yield
    except (UQViewerError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise unreadable(file, error) from error
    except Malformed as error:
        raise UQViewerError(damaged_message(file, str(error))) from error
    except Exception as error:
        # pydicom has no common type for the errors that damaged files raise.
        raise UQViewerError(damaged_message(file)) from error


def read_planes(frames: Sequence[Frame], wanted: range) -> Iterator[Array]:
    for file, of_file in groupby(frames[wanted.start : wanted.stop], lambda frame: frame.file):
        with plain_errors(file):
            dataset = read_dataset(file)
            for frame in of_file:
                _require_unchanged(dataset, frame)
                index = frame.frame_index or 0
                yield _rescaled(dataset, index, stored_frame(dataset, index, file))


def stored_frame(dataset: Dataset, index: int, file: File) -> Array:
    syntax = dataset.file_meta.TransferSyntaxUID
    if needs_own_decoder(dataset):
        return decode_frame(dataset, index)
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise UQViewerError(
            f"The file {file} is compressed as {syntax.name}, which cannot be decoded here; "
            "export the series uncompressed."
        ) from None
    plugin = PLUGIN if syntax in CODECS else ""
    try:
        return decoder.as_array(dataset, index=index, decoding_plugin=plugin)[0]
    except AttributeError as error:
        # pydicom's words name the attribute that is missing.
        raise Malformed(f"does not describe its pixels fully ({error})") from error


def dicom_source(frames: Sequence[Frame], grid: Grid, class_uid: str) -> DicomSource:
    first = frames[0]
    with plain_errors(first.file), first.file.open() as stream:
        dataset = parse(stream, stop_before_pixels=True)
        _require_unchanged(dataset, first)
        attributes = {keyword: text(dataset, keyword) for keyword in KEPT_KEYWORDS}
    images = tuple(
        ImageReference(
            class_uid, f.instance_uid, None if f.frame_index is None else f.frame_index + 1
        )
        for f in frames
    )
    return DicomSource(attributes, AxisOrder.to_transverse(grid).inverse(), images)


def _require_unchanged(dataset: Dataset, frame: Frame) -> None:
    if text(dataset, "SOPInstanceUID") != frame.instance_uid:
        raise UQViewerError(f"The file {frame.file} changed after it was listed; open it again.")


def _rescaled(dataset: Dataset, index: int, pixels: Array) -> Array:
    slope, intercept = (
        number(frame_value(dataset, index, "PixelValueTransformationSequence", keyword))
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    if (slope or 1) != 1 or intercept:
        pixels = pixels * np.float32(slope or 1) + np.float32(intercept or 0)
    # In MONOCHROME1 low values are white.
    inverted = dataset.get("PhotometricInterpretation") == "MONOCHROME1"
    return -pixels.astype(np.float32) if inverted else pixels
