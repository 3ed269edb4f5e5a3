"""Writing small MR series."""

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid


def write_series(folder, voxels, grid, number=1, names=None, **attributes):
    """One file per slice. Returns their paths in slice order."""
    folder.mkdir(parents=True, exist_ok=True)
    shared = {
        "SOPClassUID": MRImageStorage,
        "SpecificCharacterSet": "ISO_IR 192",
        "StudyInstanceUID": "1.2.3.4",
        "FrameOfReferenceUID": "1.2.3.5",
        "SeriesInstanceUID": generate_uid(),
        "SeriesNumber": number,
        "SeriesDescription": "pelvis",
        "SeriesDate": "20240131",
        "SeriesTime": "091500",
        "PatientName": "Test^Patient",
        "PatientID": "P1",
        "Modality": "MR",
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "ScanningSequence": "SE",
        "EchoTime": 100,
        "RepetitionTime": 4000,
        # Wrong on purpose: spacing must come from positions.
        "SliceThickness": 1.234,
        "PixelSpacing": _decimals(grid.spacing_mm[1:]),
        "ImageOrientationPatient": _decimals([*grid.directions[2], *grid.directions[1]]),
    }
    paths = []
    for index, plane in enumerate(voxels):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.InstanceNumber = index + 1
        dataset.ImagePositionPatient = _decimals(grid.to_patient_mm((index, 0, 0)))
        dataset.set_pixel_data(np.ascontiguousarray(plane, np.uint16), "MONOCHROME2", 16)
        for keyword, value in {**shared, **attributes}.items():
            setattr(dataset, keyword, value(index) if callable(value) else value)
        paths.append(folder / (names[index] if names else f"{number}-{index:03}.dcm"))
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def _decimals(values):
    return [f"{value:.6f}" for value in values]
