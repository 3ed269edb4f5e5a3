"""Made-up RTDOSE and RTSTRUCT files, and the public dose sets with their right answers."""

import csv
import re

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, RTDoseStorage, RTStructureSetStorage, generate_uid

from tests.support.data import SHARED
from uqviewer.triage.profile import Calibration

ANALYTIC, ECLIPSE = SHARED / "dose" / "analytic", SHARED / "dose" / "eclipse_prostate"
FIGURES = ("volume_ml", "mean_gy", "d95_gy", "d5_gy")
FRAME_UID = "1.2.826.0.1.3680043.8.498.1"


def with_band(profile, reach):
    """Every structure gets a band of this reach; or with None, no band."""
    calibration = reach and Calibration(band_reach=reach, volume_reach=0.6, patients=50)
    structures = {n: s.changed(calibration=calibration) for n, s in profile.structures.items()}
    return profile.changed(format_version=2, structures=structures)


def analytic_cases():
    """(RTSTRUCT, RTDOSE, the exact FIGURES)"""
    with (ANALYTIC / "expected.csv").open() as table:
        return [
            (
                ANALYTIC / "structures" / row["structures"],
                ANALYTIC / "dose" / row["dose"],
                [float(row[name]) for name in FIGURES],
            )
            for row in csv.DictReader(table)
        ]


def published_curves(system):
    """By the structure's name without spaces: (doses, percentages)."""
    with (ECLIPSE / f"EclipseProstate_DvhTable_{system}.csv").open() as table:
        head, *rows = csv.reader(table)
    curves = {}
    for n in range(0, len(head) - 1, 2):
        curve = np.array([row[n : n + 2] for row in rows if len(row) > n and row[n]], float).T
        # Eclipse's table has a garbled row, whose dose is out of order.
        in_order = curve[0] == np.maximum.accumulate(curve[0])
        curves[re.sub(r"(_DvhArray)? Dose.*| ", "", head[n])] = curve[:, in_order]
    return curves


def distance_from_eclipse(curves):
    """For each structure, the mean and the largest difference in percentage points."""
    found = {}
    for name, (doses, percent) in published_curves("Eclipse").items():
        apart = np.abs(np.interp(doses, *curves[name], right=0) - percent)
        found[name] = apart.mean(), apart.max()
    return found


def _saved(path, modality, class_uid, values):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    usual = {
        "Modality": modality,
        "SOPClassUID": class_uid,
        "SOPInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "StudyInstanceUID": FRAME_UID,
        "PatientName": "Phantom^Dose",
        "PatientID": "D-1",
    }
    for keyword, value in (usual | values).items():
        if value is not None:
            setattr(dataset, keyword, value)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_rtdose(
    path,
    dose_at,
    origin=(-40, -40, -40),
    across=(1, 0, 0),
    down=(0, 1, 0),
    offsets=range(0, 81, 4),
    first_offset=0,
    **values,
):
    """`dose_at` gives the gray at x, y and z. Rows are 2 mm apart, and columns 2.5 mm."""
    along, rows, columns = np.meshgrid(
        offsets, np.arange(41) * 2, np.arange(33) * 2.5, indexing="ij"
    )
    positions = np.stack([along, rows, columns], -1) @ [np.cross(across, down), down, across]
    gray = dose_at(*np.moveaxis(positions + origin, -1, 0)) + np.zeros(rows.shape)
    usual = {
        "FrameOfReferenceUID": FRAME_UID,
        "ImagePositionPatient": [round(float(each), 4) for each in origin],
        "ImageOrientationPatient": [round(float(each), 8) for each in (*across, *down)],
        "PixelSpacing": [2, 2.5],
        "GridFrameOffsetVector": [first_offset + offset for offset in offsets],
        "NumberOfFrames": len(gray),
        "Rows": 41,
        "Columns": 33,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 32,
        "BitsStored": 32,
        "HighBit": 31,
        "PixelRepresentation": 0,
        "DoseUnits": "GY",
        "DoseType": "PHYSICAL",
        "DoseSummationType": "PLAN",
        "DoseGridScaling": 1e-6,
        "PixelData": np.rint(gray.clip(min=0) * 1e6).astype("<u4").tobytes(),
    }
    return _saved(path, "RTDOSE", RTDoseStorage, usual | values)


def write_rtstruct(path, rois, frame_uid=FRAME_UID, **values):
    """From (name, polygons) pairs. It refers to no image."""

    def item(**fields):
        dataset = Dataset()
        dataset.update(fields)
        return dataset

    described = [
        item(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=frame_uid)
        for n, (name, _) in enumerate(rois, start=1)
    ]
    drawn = [
        item(
            ReferencedROINumber=n,
            ContourSequence=[
                item(
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(polygon),
                    ContourData=np.round(polygon, 3).ravel().tolist(),
                )
                for polygon in polygons
            ],
        )
        for n, (_, polygons) in enumerate(rois, start=1)
    ]
    sequences = {"StructureSetROISequence": described, "ROIContourSequence": drawn}
    return _saved(path, "RTSTRUCT", RTStructureSetStorage, sequences | values)


def rectangle(half_x, half_y, z):
    return np.array([[x * half_x, y * half_y, z] for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))])


def ellipse(half_x, half_y, z):
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    return np.column_stack([half_x * np.cos(angles), half_y * np.sin(angles), np.full(90, z)])
