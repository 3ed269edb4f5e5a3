"""Synthetic cases on which to rehearse commissioning. They belong to nobody."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from uqviewer.cases.case import FOREIGN, TEST, VALIDATION
from uqviewer.cases.sources import LIST_FILE
from uqviewer.commissioning.shifts import Shift
from uqviewer.formats.nifti import write_nifti
from uqviewer.formats.output import require_room, staged
from uqviewer.imaging.scan import Scan
from uqviewer.synthetic.pelvis import synthetic_pelvis

PATIENTS_PER_SPLIT = 10
FOREIGN_SHIFTS = (Shift("inverted contrast", 1), Shift("noise", 0.7), Shift("front-back flip", 1))
DICOM_FOLDER = "new-patient"


def write_practice_cases(
    folder: Path, progress: Callable[[int, int], None] = lambda done, total: None
) -> None:
    """A case list with its scans and labels, and one more patient as a DICOM series."""
    require_room(folder, [LIST_FILE, DICOM_FOLDER], overwrite=False)
    splits = [VALIDATION, TEST] * PATIENTS_PER_SPLIT + [FOREIGN] * len(FOREIGN_SHIFTS)
    lines, shifts = ["patient,split,image,label,structures,scanner"], iter(FOREIGN_SHIFTS)
    with staged(folder) as scratch:
        for number, split in enumerate(splits, start=1):
            scan, labels = synthetic_pelvis(number)
            patient, scanner = f"P{number:02}", "A" if number <= PATIENTS_PER_SPLIT else "B"
            image, label = f"{patient}.nii.gz", f"{patient}-labels.nii.gz"
            if split == FOREIGN:
                scan, _ = next(shifts).apply(scan, labels)
                lines.append(f"{patient},{split},{image},,,")
            else:
                write_nifti(scratch / label, labels, scan, "Synthetic labels")
                lines.append(f"{patient},{split},{image},{label},CTV;Bladder;Rectum,{scanner}")
            write_nifti(scratch / image, scan.voxels, scan, "Synthetic pelvis")
            progress(number, len(splits))
        (scratch / LIST_FILE).write_text("\n".join(lines) + "\n", encoding="utf-8")
    with staged(folder / DICOM_FOLDER) as scratch:
        _write_series(scratch, synthetic_pelvis(len(splits) + 1)[0])


def _write_series(folder: Path, scan: Scan) -> None:
    grid, image = scan.grid, Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    attributes: dict[str, object] = {
        **dict.fromkeys(("PatientBirthDate", "ReferringPhysicianName", "AccessionNumber"), ""),
        **dict.fromkeys(("Manufacturer", "PositionReferenceIndicator", "ScanOptions"), ""),
        **{f"{each}UID": generate_uid() for each in ("StudyInstance", "SeriesInstance")},
        "FrameOfReferenceUID": generate_uid(),
        "SOPClassUID": MRImageStorage,
        "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"],
        "PatientName": "Synthetic^Practice",
        "PatientID": "PRACTICE",
        "PatientSex": "M",
        "PatientPosition": "HFS",
        "BodyPartExamined": "PELVIS",
        "StudyDate": "20000101",
        "StudyTime": "120000",
        "StudyID": "1",
        "Modality": "MR",
        "SeriesNumber": 1,
        "SeriesDescription": "Synthetic T2",
        "ScanningSequence": "SE",
        "SequenceVariant": "SK",
        "MRAcquisitionType": "2D",
        "RepetitionTime": 4000,
        "EchoTime": 100,
        "EchoTrainLength": 25,
        "ImagesInAcquisition": grid.shape[0],
        "SliceThickness": grid.spacing_mm[0],
        "PixelSpacing": list(grid.spacing_mm[1:]),
        "ImageOrientationPatient": grid.directions[[2, 1]].ravel().tolist(),
    }
    for keyword, value in attributes.items():
        setattr(image, keyword, value)
    for index, plane in enumerate(scan.voxels):
        image.InstanceNumber = index + 1
        image.ImagePositionPatient = grid.to_patient_mm((index, 0, 0)).tolist()
        image.set_pixel_data(plane.astype(np.uint16), "MONOCHROME2", 16)
        image.save_as(folder / f"{index + 1:02}.dcm", enforce_file_format=True)
