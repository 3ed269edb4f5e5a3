"""An ROI as its RTSTRUCT had it, so that one which nobody edits can leave as it came.

The bytes are a small DICOM file with the three sequences of a structure set, holding only this
ROI's items, in the encoding and character set that they arrived in.
"""

import io
from collections import defaultdict

import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from uqviewer.formats.dicom.values import Malformed, parse
from uqviewer.imaging.arrays import Array

CONTOUR_DATA = 0x30060050
#: Each sequence, and the attribute by which its items name their ROI.
SEQUENCES = {
    "StructureSetROISequence": "ROINumber",
    "ROIContourSequence": "ReferencedROINumber",
    "RTROIObservationsSequence": "ReferencedROINumber",
}
#: By (implicit VR, little endian).
SYNTAXES = {
    (True, True): ImplicitVRLittleEndian,
    (False, True): ExplicitVRLittleEndian,
    (False, False): ExplicitVRBigEndian,
}


def originals_in(dataset: Dataset) -> dict[int, bytes]:
    """By ROI number. It is quickest before anything else has looked into the items."""
    items: dict[int, dict[str, list[Dataset]]] = defaultdict(lambda: {key: [] for key in SEQUENCES})
    for sequence, keyword in SEQUENCES.items():
        for each in dataset.get(sequence) or ():
            if each.get(keyword) is not None:
                items[int(each.get(keyword))][sequence].append(each)
    originals = {}
    for number, sequences in items.items():
        alone = Dataset()
        alone.update(sequences)  # type: ignore[arg-type]
        if "SpecificCharacterSet" in dataset:
            alone.SpecificCharacterSet = dataset.SpecificCharacterSet
        implicit, little = dataset.original_encoding
        alone.file_meta, alone.preamble = FileMetaDataset(), bytes(128)
        alone.file_meta.TransferSyntaxUID = SYNTAXES[bool(implicit), bool(little)]
        # Otherwise pydicom would make an object of every coordinate before it writes.
        alone.set_original_encoding(implicit, little, dataset.original_character_set)
        pydicom.dcmwrite(stream := io.BytesIO(), alone)
        originals[number] = stream.getvalue()
    return originals


def open_original(original: bytes) -> Dataset:
    return parse(io.BytesIO(original))


def contours_in(dataset: Dataset) -> list[Dataset]:
    return [c for each in dataset.ROIContourSequence for c in each.get("ContourSequence") or ()]


def coordinate_texts(contour: Dataset) -> list[bytes]:
    """The raw text: pydicom takes twenty times as long to make an object of each number."""
    raw = contour.get_item(CONTOUR_DATA)
    values = bytes(raw.value or b"").strip(b"\0 \\").replace(b",", b".") if raw is not None else b""
    return values.split(b"\\") if values else []


def set_coordinates(contour: Dataset, values: bytes) -> None:
    """Implicit VR names no type, so finished text can pass as bytes, and far more quickly."""
    contour.add_new(CONTOUR_DATA, "OB", values + b" " * (len(values) % 2))


def points_of(contour: Dataset) -> Array:
    """(point, LPS axis), in millimetres."""
    texts = coordinate_texts(contour)
    if len(texts) % 3:
        raise Malformed(
            f"has a contour with {len(texts)} coordinates, where each point needs three"
        )
    try:
        return np.array(texts, float).reshape(-1, 3)
    except ValueError:
        raise Malformed("has a contour with a coordinate that is not a number") from None
