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
from uqviewer.formats.contours.regions import Layer, Patch, Remarks
from uqviewer.formats.contours.rtstruct_in import CONTOUR_DATA
from uqviewer.imaging.boxes import box_grid
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.polygons import keyhole_outlines
from uqviewer.imaging.provenance import DicomSource
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ROI_TYPES

# The retired Detached Study Management class, which planning systems still write and expect.
STUDY_CLASS_UID = "1.2.840.10008.3.1.2.3.1"
LABELS = {"out_of_distribution": f"{PRODUCT} OOD", "caution": f"{PRODUCT} CAUTION"}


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
        dataset.ReviewerName = shortened(reviewer.replace("=", " ").replace("^", " "), 64)
        dataset.ReviewDate, dataset.ReviewTime = when.strftime("%Y%m%d %H%M%S").split()
    for roi, patch in layers:
        dataset.StructureSetROISequence.append(
            item(
                ROINumber=roi.number,
                ReferencedFrameOfReferenceUID=scan.frame_uid,
                ROIName=shortened(roi.title, 64),
                ROIGenerationAlgorithm=roi.algorithm,
            )
        )
        drawn = item(ReferencedROINumber=roi.number)
        if roi.colour:
            drawn.ROIDisplayColor = list(bytes.fromhex(roi.colour[1:]))
        if patch.mask.size:
            drawn.ContourSequence = list(_contours(patch, scan.grid, source))
        dataset.ROIContourSequence.append(drawn)
        dataset.RTROIObservationsSequence.append(
            item(
                ObservationNumber=roi.number,
                ReferencedROINumber=roi.number,
                RTROIInterpretedType=roi.kind if roi.kind in ROI_TYPES else "",
                ROIInterpreter="",
            )
        )
    # With explicit VR, a contour over 64 kB would have to be written as UN.
    save(dataset, path, source, remarks, ImplicitVRLittleEndian)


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
            # Implicit VR names no type, so finished text can pass as bytes, and far more quickly.
            contour.add_new(CONTOUR_DATA, "OB", (values + " " * (len(values) % 2)).encode())
            yield contour
