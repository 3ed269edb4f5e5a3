"""Writing an RT Structure Set that planning systems attach to its images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from uqviewer.formats.contours.context import (
    PRODUCT,
    description,
    item,
    reference_to,
    require_dicom,
    save,
    shortened,
)
from uqviewer.formats.contours.names import standard_name
from uqviewer.formats.contours.originals import contours_in, set_coordinates
from uqviewer.formats.contours.pass_through import kept_items
from uqviewer.formats.contours.regions import SEMIAUTOMATIC, Patch, Remarks, Roi, RoiLayer
from uqviewer.formats.contours.reviewer import NAME_LIMIT, checked_reviewer, visible_name
from uqviewer.formats.dicom.values import text
from uqviewer.imaging.boxes import box_grid
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.polygons import keyhole_outlines
from uqviewer.imaging.provenance import DicomSource
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ROI_TYPES, target_type

# The retired Detached Study Management class, which planning systems still write and expect.
STUDY_CLASS_UID = "1.2.840.10008.3.1.2.3.1"
LABELS = {"out_of_distribution": f"{PRODUCT} OOD", "caution": f"{PRODUCT} CAUTION"}
NAME_BYTES = 64
#: IHE-RO's limit for an image to count as transverse.
TRANSVERSE_RADIANS = 0.001


def write_rtstruct(
    path: Path, scan: Scan, layers: Sequence[RoiLayer], remarks: Remarks
) -> list[str]:
    """Returns notes for the user."""
    source = require_dicom(scan.dicom)
    date, time = datetime.now().strftime("%Y%m%d %H%M%S").split()
    dataset = item(
        SOPClassUID=RTStructureSetStorage,
        Modality="RTSTRUCT",
        OperatorsName="",
        StructureSetLabel=LABELS.get(remarks.verdict, PRODUCT),
        StructureSetDescription=description(remarks),
        StructureSetDate=date,
        StructureSetTime=time,
        ReferencedFrameOfReferenceSequence=[_frame_of_reference(source)],
        StructureSetROISequence=[],
        ROIContourSequence=[],
        RTROIObservationsSequence=[],
        ApprovalStatus="APPROVED" if remarks.approval else "UNAPPROVED",
    )
    if remarks.approval:
        reviewer, when = remarks.approval
        dataset.ReviewerName = _reviewer_name(reviewer)
        dataset.ReviewDate, dataset.ReviewTime = when.strftime("%Y%m%d %H%M%S").split()
    names, notes = _distinct_names([roi.title for roi, _ in layers])
    for (roi, patch), name in zip(layers, names, strict=True):
        items = kept_items(roi.original, scan) if roi.original else _new_items(patch, scan)
        _add_roi(dataset, replace(roi, name=name), items, scan.frame_uid)
    # With explicit VR, a contour over 64 kB would have to be written as UN.
    notes += save(dataset, path, source, remarks, ImplicitVRLittleEndian)
    return [*notes, *filter(None, [tilt_remark(scan)])]


def tilt_remark(scan: Scan) -> str:
    """A sentence if the scan's stored images are not transverse, and otherwise ""."""
    if not scan.dicom:
        return ""
    directions = scan.dicom.to_stored_order.apply_to_grid(scan.grid).directions
    cosines = np.abs([directions[0, 2], *np.abs(directions[1:, :2]).max(axis=1)])
    radians = float(np.arccos(min(1.0, cosines.min())))
    if radians <= TRANSVERSE_RADIANS:
        return ""
    return (
        f"The contours lie in the images' planes, {np.degrees(radians):.1f}° from transverse. "
        "If your planning system refuses them, use the transverse export."
    )


def _distinct_names(titles: Sequence[str]) -> tuple[list[str], list[str]]:
    """Names that fit and differ by more than case, and notes on those that had to change."""
    names: dict[str, str] = {}
    notes = []
    for title in titles:
        name, repeat = shortened(title, NAME_BYTES), 1
        while not name or name.casefold() in names:
            repeat += 1
            name = f"{shortened(title, NAME_BYTES - 4)}_{repeat}"
        names[name.casefold()] = name
        if name != title:
            notes.append(
                f"{title} is written as {name}, since ROI names must be short and distinct."
            )
    return list(names.values()), notes


def _roi_type(roi: Roi, items: Dataset) -> str:
    """IHE-RO wants one for every ROI."""
    if roi.kind in ROI_TYPES:
        return roi.kind
    if {text(contour, "ContourGeometricType") for contour in contours_in(items)} == {"POINT"}:
        return "ISOCENTER" if "iso" in roi.name.casefold() else "MARKER"
    standard = standard_name(roi.name)
    return (
        "EXTERNAL"
        if standard == "Body"
        else target_type(roi.name) or target_type(standard) or "ORGAN"
    )


def _reviewer_name(reviewer: str) -> str:
    """Approvals stored by release 0.1.0 were not checked. One that the standard allows is kept."""
    name = visible_name(reviewer)
    return (
        name if any(map(str.isalnum, name)) and len(name) <= NAME_LIMIT else checked_reviewer(name)
    )


def _new_items(patch: Patch, scan: Scan) -> Dataset:
    drawn = Dataset()
    if patch.mask.size:
        drawn.ContourSequence = list(_contours(patch, scan.grid, require_dicom(scan.dicom)))
    return item(
        StructureSetROISequence=[Dataset()],
        ROIContourSequence=[drawn],
        RTROIObservationsSequence=[],
    )


def _add_roi(dataset: Dataset, roi: Roi, items: Dataset, frame_uid: str) -> None:
    """`items` has the three sequences of one ROI. What they already say of its origin stays."""
    described, drawn = items.StructureSetROISequence[0], items.ROIContourSequence[0]
    renamed = text(described, "ROIName") != roi.name
    described.ROINumber = drawn.ReferencedROINumber = roi.number
    described.ReferencedFrameOfReferenceUID = frame_uid
    described.ROIName = roi.name
    # IHE-RO wants one. This claims neither that a person drew it all nor that none did.
    algorithm = roi.algorithm or SEMIAUTOMATIC
    described.ROIGenerationAlgorithm = text(described, "ROIGenerationAlgorithm") or algorithm
    if roi.colour:
        drawn.ROIDisplayColor = list(bytes.fromhex(roi.colour[1:]))
    dataset.StructureSetROISequence.append(described)
    dataset.ROIContourSequence.append(drawn)
    for observation in items.RTROIObservationsSequence or [Dataset()]:
        observation.ObservationNumber = len(dataset.RTROIObservationsSequence) + 1
        observation.ReferencedROINumber = roi.number
        kind = text(observation, "RTROIInterpretedType") or _roi_type(roi, items)
        observation.RTROIInterpretedType = kind
        observation.setdefault("ROIInterpreter", "")
        if renamed:
            # Some systems show this second name in place of the first.
            observation.pop("ROIObservationLabel", None)
        dataset.RTROIObservationsSequence.append(observation)


def _frame_of_reference(source: DicomSource) -> Dataset:
    series = item(
        SeriesInstanceUID=source.attributes["SeriesInstanceUID"],
        ContourImageSequence=[reference_to(image) for image in source.images],
    )
    study = item(
        ReferencedSOPClassUID=STUDY_CLASS_UID,
        ReferencedSOPInstanceUID=source.attributes["StudyInstanceUID"],
        RTReferencedSeriesSequence=[series],
    )
    frame_uid = source.attributes["FrameOfReferenceUID"]
    return item(FrameOfReferenceUID=frame_uid, RTReferencedStudySequence=[study])


def _contours(patch: Patch, grid: Grid, source: DicomSource) -> Iterator[Dataset]:
    """In the planes of the stored images, which need not be the transverse ones."""
    order = source.to_stored_order
    part = order.apply_to_grid(box_grid(grid, patch.box))
    first = round(order.apply_to_grid(grid).to_indices(part.origin_mm)[0])
    for index, plane in enumerate(order.apply(patch.mask)):
        for polygon in keyhole_outlines(plane):
            points_mm = part.to_patient_mm(np.insert(polygon, 0, index, axis=1))
            contour = item(
                ContourImageSequence=[reference_to(source.images[first + index])],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(polygon),
            )
            values = "\\".join(map("{:.4f}".format, points_mm.ravel().tolist()))
            set_coordinates(contour, values.encode())
            yield contour
