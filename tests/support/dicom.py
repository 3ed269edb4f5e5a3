"""Writing small MR series and structure sets."""

import shutil

import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import (
    EnhancedMRImageStorage,
    ExplicitVRLittleEndian,
    MRImageStorage,
    RTStructureSetStorage,
    generate_uid,
)

from uqviewer.formats.contours.context import item
from uqviewer.formats.study import open_study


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


def write_enhanced(path, volumes, grid, echoes_ms=(100,), **attributes):
    """One Enhanced MR file with its frames shuffled. Returns each frame's (volume, slice)."""
    (first, *rest) = write_series(path.parent / "classic", volumes[0], grid, **attributes)
    dataset = pydicom.dcmread(first)
    shutil.rmtree(first.parent)
    order = [(v, s) for v in range(len(volumes)) for s in range(1 + len(rest))]
    order = [order[n] for n in np.random.default_rng(0).permutation(len(order))]
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=dataset.PixelSpacing, SliceThickness=1.234)],
            PlaneOrientationSequence=[
                item(ImageOrientationPatient=dataset.ImageOrientationPatient)
            ],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[
                item(ImagePositionPatient=_decimals(grid.to_patient_mm((s, 0, 0))))
            ],
            MREchoSequence=[item(EffectiveEchoTime=echoes_ms[v])],
        )
        for v, s in order
    ]
    for keyword in ("PixelSpacing", "ImageOrientationPatient", "ImagePositionPatient", "EchoTime"):
        delattr(dataset, keyword)
    dataset.SOPClassUID = EnhancedMRImageStorage
    frames = np.array([volumes[v][s] for v, s in order], np.uint16)
    dataset.set_pixel_data(frames, "MONOCHROME2", 16)
    dataset.save_as(path, enforce_file_format=True)
    return order


def write_structure_set(path, rois, frame_uid="1.2.3.5", series_uid=None, **attributes):
    """From {number: (name, polygons in mm)}. Contours are listed in the opposite order."""
    dataset = item(
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID=generate_uid(),
        SeriesInstanceUID=generate_uid(),
        SpecificCharacterSet="ISO_IR 192",
        Modality="RTSTRUCT",
        PatientName="Test^Patient",
        PatientID="P1",
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame_uid)
            for number, (name, _) in rois.items()
        ],
        ROIContourSequence=[
            item(
                ReferencedROINumber=number,
                ContourSequence=[
                    item(
                        ContourGeometricType="CLOSED_PLANAR",
                        NumberOfContourPoints=len(polygon),
                        ContourData=[f"{value:.2f}" for value in np.ravel(polygon)],
                    )
                    for polygon in polygons
                ],
            )
            for number, (_, polygons) in reversed(rois.items())
        ],
    )
    if series_uid:
        study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=series_uid)])
        dataset.ReferencedFrameOfReferenceSequence = [item(RTReferencedStudySequence=[study])]
    dataset.update(attributes)
    dataset.save_as(path, implicit_vr=True, enforce_file_format=True)
    return path


def rectangle(grid, index, rows, columns):
    """A polygon round these ranges of pixels on one slice, along their outer edges."""
    (top, bottom), (left, right) = np.subtract([rows, columns], 0.5)
    corners = [(top, left), (top, right), (bottom, right), (bottom, left)]
    return grid.to_patient_mm([(index, *corner) for corner in corners])


def load_only(path):
    (series,) = open_study(path).series
    return series.load()


def dicom_scan(folder, grid, **attributes):
    write_series(folder, np.random.default_rng(0).integers(0, 999, grid.shape), grid, **attributes)
    return open_study(folder).series[0].load()
