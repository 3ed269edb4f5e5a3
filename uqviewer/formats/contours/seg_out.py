"""Writing a binary DICOM Segmentation."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from uqviewer.formats.contours.context import (
    PRODUCT,
    SERIES_NUMBER,
    description,
    item,
    reference_to,
    references_to_files,
    require_dicom,
    save,
    shortened,
)
from uqviewer.formats.contours.names import structures_named
from uqviewer.formats.contours.regions import MANUAL, SEMIAUTOMATIC, Patch, Remarks, Roi, RoiLayer
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.provenance import DicomSource, ImageReference
from uqviewer.imaging.scan import Scan

ANATOMY, TISSUE = Code("91723000", "SCT", "Anatomical Structure"), Code("85756007", "SCT", "Tissue")
ORGANS = {
    "Prostate": Code("41216001", "SCT", "Prostate"),
    "Bladder": Code("89837001", "SCT", "Bladder"),
    "Rectum": Code("34402009", "SCT", "Rectum"),
    "SeminalVes": Code("64739004", "SCT", "Seminal vesicle"),
    "Urethra": Code("13648007", "SCT", "Urethra"),
}
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
UNKNOWN = Code("261665006", "SCT", "Unknown")
STAND_IN_UID = "2.25.{}"


def write_seg(path: Path, scan: Scan, layers: Sequence[RoiLayer], remarks: Remarks) -> list[str]:
    source = require_dicom(scan.dicom)
    grid = source.to_stored_order.apply_to_grid(scan.grid)
    slices, pixels = _drawn_slices(scan, source, [patch for _, patch in layers])
    dataset = highdicom.seg.Segmentation(
        [_stand_in(grid, index) for index in slices],
        pixels,
        "BINARY",
        [_segment(n, roi, remarks) for n, (roi, _) in enumerate(layers, start=1)],
        series_instance_uid=generate_uid(None),
        series_number=SERIES_NUMBER,
        sop_instance_uid=generate_uid(None),
        instance_number=1,
        manufacturer=PRODUCT,
        manufacturer_model_name=PRODUCT,
        software_versions=version("uqviewer"),
        device_serial_number="0",
        content_label=PRODUCT.upper(),
        content_description=shortened(description(remarks), 64),
        omit_empty_frames=bool(pixels.any()),
    )
    dataset.ImageComments = description(remarks)
    dataset.LossyImageCompression = (
        "01" if source.attributes["LossyImageCompression"] == "01" else "00"
    )
    _refer_to_images(
        dataset, source, {STAND_IN_UID.format(n + 1): source.images[n] for n in slices}
    )
    return save(dataset, path, source, remarks, ExplicitVRLittleEndian)


def _drawn_slices(
    scan: Scan, source: DicomSource, patches: Sequence[Patch]
) -> tuple[list[int], Array]:
    """The stored slices that hold anything, and their (slice, row, column, segment) masks."""
    masks = []
    for patch in patches:
        mask = np.zeros(scan.grid.shape, np.uint8)
        mask[patch.box] = patch.mask
        masks.append(source.to_stored_order.apply(mask))
    slices = np.flatnonzero(np.any([mask.any(axis=(1, 2)) for mask in masks], axis=0)).tolist() or [
        0
    ]
    return slices, np.moveaxis(np.stack([mask[slices] for mask in masks]), 0, -1)


def _stand_in(grid: Grid, index: int) -> Dataset:
    """highdicom wants source images. These have the geometry, and nothing that it could refuse."""

    def decimals(*values: float) -> list[str]:
        return [f"{value:.9g}" for value in values]

    blank = ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber")
    return item(
        **dict.fromkeys((*blank, "StudyID", "StudyDate", "StudyTime")),
        **dict.fromkeys(("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"), "2.25.0"),
        SOPClassUID=MRImageStorage,
        SOPInstanceUID=STAND_IN_UID.format(index + 1),
        Modality="MR",
        Rows=grid.shape[1],
        Columns=grid.shape[2],
        PixelSpacing=decimals(*grid.spacing_mm[1:]),
        SliceThickness=decimals(grid.spacing_mm[0]),
        SpacingBetweenSlices=decimals(grid.spacing_mm[0]),
        ImageOrientationPatient=decimals(*grid.directions[2], *grid.directions[1]),
        ImagePositionPatient=decimals(*grid.to_patient_mm((index, 0, 0))),
    )


def _refer_to_images(
    dataset: Dataset, source: DicomSource, images: dict[str, ImageReference]
) -> None:
    # Frames of one slice share an item, so all are looked up before any is changed.
    sources = [
        (each, images[each.ReferencedSOPInstanceUID])
        for group in dataset.PerFrameFunctionalGroupsSequence
        for derivation in group.DerivationImageSequence
        for each in derivation.SourceImageSequence
    ]
    for each, image in sources:
        each.update(reference_to(image))
    dataset.SourceImageSequence = references_to_files(images.values())
    dataset.ReferencedSeriesSequence = [
        item(
            SeriesInstanceUID=source.attributes["SeriesInstanceUID"],
            ReferencedInstanceSequence=references_to_files(images.values()),
        )
    ]


def _segment(number: int, roi: Roi, remarks: Remarks) -> highdicom.seg.SegmentDescription:
    # SEG must name a type. This one claims neither that a person drew it all nor that none did.
    algorithm = roi.algorithm or SEMIAUTOMATIC
    tool = highdicom.AlgorithmIdentificationSequence(
        shortened(remarks.model, 64) or "Not recorded",
        ARTIFICIAL_INTELLIGENCE if remarks.model else UNKNOWN,
        version("uqviewer") if remarks.model else "Not recorded",
    )
    organ = next(iter(structures_named(roi.name, list(ORGANS))), None)
    rgb = bytes.fromhex(roi.colour[1:])
    return highdicom.seg.SegmentDescription(
        number,
        shortened(roi.title, 64),
        ANATOMY if organ else TISSUE,
        ORGANS[organ] if organ else TISSUE,
        algorithm,
        None if algorithm == MANUAL else tool,
        display_color=highdicom.color.CIELabColor.from_rgb(*rgb) if rgb else None,
    )
