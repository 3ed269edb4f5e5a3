"""Writing an RT Structure Set that planning systems attach to its images."""

from collections.abc import Iterator, Sequence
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
from uqviewer.formats.contours.originals import (
    CONTOUR_DATA,
    contours_in,
    coordinate_texts,
    open_original,
    points_of,
)
from uqviewer.formats.contours.placing import ROUNDING_MM
from uqviewer.formats.contours.regions import Layer, Patch, Remarks, Roi, united
from uqviewer.formats.contours.reviewer import NAME_LIMIT, checked_reviewer, visible_name
from uqviewer.formats.contours.rtstruct_in import CLOSED, draw_alone
from uqviewer.formats.dicom.values import text
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import box_grid
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.polygons import keyhole_outlines
from uqviewer.imaging.provenance import DicomSource
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ROI_TYPES

# The retired Detached Study Management class, which planning systems still write and expect.
STUDY_CLASS_UID = "1.2.840.10008.3.1.2.3.1"
LABELS = {"out_of_distribution": f"{PRODUCT} OOD", "caution": f"{PRODUCT} CAUTION"}
DECIMAL_LIMIT = 16
# These name other ROIs and observations by numbers that no longer hold.
CROSS_REFERENCES = ("RTRelatedROISequence", "RelatedRTROIObservationsSequence")


def write_rtstruct(path: Path, scan: Scan, layers: Sequence[Layer], remarks: Remarks) -> None:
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
    for roi, patch in layers:
        items = _kept_items(roi.original, scan) if roi.original else _new_items(patch, scan)
        _add_roi(dataset, roi, items, scan.frame_uid)
    # With explicit VR, a contour over 64 kB would have to be written as UN.
    save(dataset, path, source, remarks, ImplicitVRLittleEndian)


def original_holds(layer: Layer, scan: Scan) -> bool:
    """Whether the layer's original contours, on this scan, still show the layer's mask."""
    original = open_original(layer.roi.original)
    frame_uid = text(original.StructureSetROISequence[0], "ReferencedFrameOfReferenceUID")
    if frame_uid not in ("", scan.frame_uid):
        return False
    contours = contours_in(original)
    drawn = draw_alone(contours, scan)
    sizes = [np.count_nonzero(p.mask) for p in (drawn, layer.patch, united([drawn, layer.patch]))]
    # How thick a plane between the slices is drawn depends on the rest of the file that it was in.
    return bool(sizes[2] == (min(sizes) if _on_images(contours, scan) else max(sizes[:2])))


def original_is_on_images(roi: Roi, scan: Scan) -> bool:
    return _on_images(contours_in(open_original(roi.original)), scan)


def _on_images(contours: Sequence[Dataset], scan: Scan) -> bool:
    """Whether every closed contour lies in the plane of a stored slice, or of one past the end."""
    grid = require_dicom(scan.dicom).to_stored_order.apply_to_grid(scan.grid)
    closed = (points_of(c) for c in contours if text(c, "ContourGeometricType") in CLOSED)
    return all(_slice_under(points, grid) is not None for points in closed if len(points))


def _slice_under(points_mm: Array, grid: Grid) -> int | None:
    along = grid.to_indices(points_mm)[:, 0]
    index = round(float(along.mean()))
    return index if np.abs(along - index).max() * grid.spacing_mm[0] <= ROUNDING_MM else None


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


def _kept_items(original: bytes, scan: Scan) -> Dataset:
    """Each contour refers to the image of this scan that it lies on, or else to none."""
    source, items = require_dicom(scan.dicom), open_original(original)
    grid = source.to_stored_order.apply_to_grid(scan.grid)
    contours = [contour for contour in contours_in(items) if coordinate_texts(contour)]
    for contour in contours:
        points_mm = points_of(contour)
        contour.NumberOfContourPoints = len(points_mm)
        contour.pop("ContourImageSequence", None)
        index = _slice_under(points_mm, grid)
        if index is not None and 0 <= index < len(source.images):
            contour.ContourImageSequence = [reference_to(source.images[index])]
        _set_coordinates(contour, b"\\".join(map(_within_limit, coordinate_texts(contour))))
    drawn = next(iter(items.ROIContourSequence), Dataset())
    drawn.pop("ContourSequence", None)
    if contours:
        drawn.ContourSequence = contours
    items.ROIContourSequence = [drawn]
    for observation in items.RTROIObservationsSequence:
        for keyword in CROSS_REFERENCES:
            observation.pop(keyword, None)
    items.decode()
    return items


def _within_limit(decimal: bytes) -> bytes:
    """Some programs write longer numbers than DICOM allows, which planning systems refuse."""
    return decimal if len(decimal) <= DECIMAL_LIMIT else b"%.9f" % float(decimal)


def _add_roi(dataset: Dataset, roi: Roi, items: Dataset, frame_uid: str) -> None:
    """`items` has the three sequences of one ROI. What they already say of its origin stays."""
    described, drawn = items.StructureSetROISequence[0], items.ROIContourSequence[0]
    renamed = text(described, "ROIName") != roi.title
    described.ROINumber = drawn.ReferencedROINumber = roi.number
    described.ReferencedFrameOfReferenceUID = frame_uid
    described.ROIName = shortened(roi.title, 64)
    described.ROIGenerationAlgorithm = text(described, "ROIGenerationAlgorithm") or roi.algorithm
    if roi.colour:
        drawn.ROIDisplayColor = list(bytes.fromhex(roi.colour[1:]))
    dataset.StructureSetROISequence.append(described)
    dataset.ROIContourSequence.append(drawn)
    for observation in items.RTROIObservationsSequence or [Dataset()]:
        observation.ObservationNumber = len(dataset.RTROIObservationsSequence) + 1
        observation.ReferencedROINumber = roi.number
        kind = roi.kind if roi.kind in ROI_TYPES else ""
        observation.RTROIInterpretedType = text(observation, "RTROIInterpretedType") or kind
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
            _set_coordinates(contour, values.encode())
            yield contour


def _set_coordinates(contour: Dataset, values: bytes) -> None:
    # Implicit VR names no type, so finished text can pass as bytes, and far more quickly.
    contour.add_new(CONTOUR_DATA, "OB", values + b" " * (len(values) % 2))
