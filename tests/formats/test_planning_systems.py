"""What planning systems ask of an RTSTRUCT beyond the standard, and the transverse export."""

from datetime import datetime

import numpy as np
import pydicom
import pytest

from tests.support.checkers import dciodvfy_errors, plastimatch_masks
from tests.support.data import make_grid, needs
from tests.support.dicom import dicom_scan, load_only, write_series, write_structure_set
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.contours.regions import NOTHING, Patch, Remarks, Roi, RoiLayer
from uqviewer.formats.contours.transverse import export_transverse
from uqviewer.formats.contours.writing import write_contours
from uqviewer.formats.kinds import Format
from uqviewer.formats.study import open_study
from uqviewer_app.cli import main

GRID = make_grid((12, 40, 44), (3, 1, 1), (18.5, -4, 2))
FLAT = make_grid((3, 6, 6))
CENTRE_MM = GRID.to_patient_mm((5.2, 18, 24))


def positions_mm(grid):
    return grid.to_patient_mm(np.moveaxis(np.indices(grid.shape), 0, -1))


def ball(grid, radius_mm):
    return np.linalg.norm(positions_mm(grid) - CENTRE_MM, axis=-1) <= radius_mm


def export(tmp_path, scan, names=("CTV",), reviewer=None):
    layers = [RoiLayer(Roi(n, name), NOTHING) for n, name in enumerate(names, start=1)]
    remarks = Remarks(approval=reviewer and (reviewer, datetime(2025, 1, 2)))
    notes = write_contours(tmp_path / "rs.dcm", Format.RTSTRUCT, scan, layers, remarks)
    return pydicom.dcmread(tmp_path / "rs.dcm"), notes


@pytest.mark.parametrize(
    ("characters", "patient", "reviewer", "written", "noted"),
    [
        ("ISO_IR 100", "Müller", "O\u2019Neil", "O'Neil", False),
        ("ISO_IR 100", "Müller", "Иванова", "Ivanova", True),
        ("ISO_IR 144", "Иванов", "Иванова", "Иванова", False),
        ("ISO_IR 192", "Müller", "O\u2019Neil", "O\u2019Neil", False),
        ("ISO_IR 100", "Miller", "Щ" * 60, "Щ" * 60, False),
        (["", "ISO 2022 IR 87"], "Yamada=山田", "鈴木", "鈴木", False),
    ],
)
def test_the_patients_name_keeps_the_images_bytes(
    tmp_path, characters, patient, reviewer, written, noted
):
    scan = dicom_scan(tmp_path / "mr", FLAT, PatientName=patient, SpecificCharacterSet=characters)
    dataset, notes = export(tmp_path, scan, reviewer=reviewer)
    image = pydicom.dcmread(next((tmp_path / "mr").iterdir()))
    assert dataset.get_item("PatientName").value == image.get_item("PatientName").value
    assert dataset.SpecificCharacterSet == characters or patient.isascii()
    assert (dataset.ReviewerName, bool(notes)) == (written, noted)


@pytest.mark.parametrize("reviewer", ["\u200b", "Щ" * 65])
def test_no_approval_leaves_without_its_whole_name(tmp_path, reviewer):
    with pytest.raises(UQViewerError, match="reviewer's name"):
        export(tmp_path, dicom_scan(tmp_path / "mr", FLAT), reviewer=reviewer)


def test_every_roi_has_its_own_name_an_algorithm_and_a_type(tmp_path):
    names = ["PTV_60", "Femur", "femur", "BODY", "x" * 70]
    dataset, notes = export(tmp_path, dicom_scan(tmp_path / "mr", FLAT), names)
    rois = dataset.StructureSetROISequence
    assert [roi.ROIName for roi in rois] == ["PTV_60", "Femur", "femur_2", "BODY", "x" * 64]
    assert {roi.ROIGenerationAlgorithm for roi in rois} == {"SEMIAUTOMATIC"}
    kinds = [each.RTROIInterpretedType for each in dataset.RTROIObservationsSequence]
    assert kinds == ["PTV", "ORGAN", "ORGAN", "EXTERNAL", "ORGAN"]
    assert len(notes) == 2


@pytest.mark.parametrize(
    ("tilt", "said"), [((0, 0, 0), ""), ((0, 0.5, 0), "0.5°"), ((0, 90, 0), "90.0°")]
)
def test_tilted_contours_get_a_remark(tmp_path, tilt, said):
    _, notes = export(tmp_path, dicom_scan(tmp_path / "mr", make_grid(tilt_degrees=tilt)))
    assert [f"{said} from transverse" in note for note in notes] == [True] * bool(said)


@needs("plastimatch")
@needs("dciodvfy")
def test_the_transverse_export_moves_nothing_in_the_patient(tmp_path):
    ramp = 1000 + (positions_mm(GRID) - CENTRE_MM) @ [3, 5, 7]
    write_series(tmp_path / "mr", ramp.round(), GRID, PatientPosition="HFS")
    scan, out = load_only(tmp_path / "mr"), tmp_path / "out"
    layers = [RoiLayer(Roi(n, f"r{n}"), Patch.of(ball(GRID, n))) for n in (2, 12)]
    notes = export_transverse(out, scan, layers, Remarks(approval=("A", datetime(2025, 1, 2))))

    image, contours = (pydicom.dcmread(out / n) for n in ("transverse-0001.dcm", "rtstruct.dcm"))
    assert image.ImageOrientationPatient == [1, 0, 0, 0, 1, 0]
    assert (image.FrameOfReferenceUID, image.PatientPosition) == (scan.frame_uid, "HFS")
    assert image.SeriesInstanceUID != scan.identity.series_uid
    assert (
        dciodvfy_errors(out / "transverse-0001.dcm") == dciodvfy_errors(out / "rtstruct.dcm") == []
    )
    assert (contours.ApprovalStatus, "leave unapproved" in notes[0]) == ("UNAPPROVED", True)
    assert len(notes) == 1

    resampled = open_study(out).find(901).load()
    grid, near = resampled.grid, ball(resampled.grid, 12)
    expected = 1000 + (positions_mm(grid) - CENTRE_MM) @ [3, 5, 7]
    assert np.abs(resampled.voxels - expected)[near].max() <= 1
    masks = plastimatch_masks(out / "rtstruct.dcm", grid, tmp_path / "masks")
    for roi, patch in layers:
        mask, before = masks[roi.name], patch.boxed.whole(GRID.shape)
        assert mask.sum() * grid.voxel_ml == pytest.approx(before.sum() * GRID.voxel_ml, rel=0.02)
        shift_mm = positions_mm(grid)[mask].mean(axis=0) - positions_mm(GRID)[before].mean(axis=0)
        assert np.linalg.norm(shift_mm) < 0.3
    assert 2 * (masks["r12"] & near).sum() / (masks["r12"].sum() + near.sum()) > 0.95


def test_convert_exports_transverse_keeps_points_and_replaces_an_earlier_export(tmp_path):
    dicom_scan(tmp_path / "mr", GRID)
    square = GRID.to_patient_mm([(5, 9, 9), (5, 9, 20), (5, 20, 20), (5, 20, 9)])
    source = write_structure_set(tmp_path / "a", {1: ("Seed", [[CENTRE_MM]]), 2: ("GTV", [square])})
    dataset = pydicom.dcmread(source)
    dataset.ROIContourSequence[1].ContourSequence[0].ContourGeometricType = "POINT"
    dataset.save_as(source)
    (out := tmp_path / "out").mkdir()
    (out / "transverse-9999.dcm").write_text("earlier")
    command = ["convert", str(source), "--image", str(tmp_path / "mr"), "--out", str(out)]
    assert main([*command, "--transverse"]) == 1
    assert main([*command, "--transverse", "--overwrite"]) == 0
    assert not (out / "transverse-9999.dcm").exists()
    seed, gtv = pydicom.dcmread(out / "rtstruct.dcm").ROIContourSequence
    assert seed.ContourSequence[0].ContourData == pytest.approx(CENTRE_MM, abs=0.01)
    assert all(len(set(contour.ContourData[2::3])) == 1 for contour in gtv.ContourSequence)


def test_segment_adds_the_transverse_export_and_a_new_result_retires_it(tmp_path, pelvis):
    voxels = pelvis.voxels[::2, ::3, ::3]
    grid = make_grid(voxels.shape, np.multiply(pelvis.grid.spacing_mm, (2, 3, 3)), (9, 0, 0))
    write_series(tmp_path / "mr", voxels, grid)
    command = ["segment", str(tmp_path / "mr"), "--out", str(tmp_path / "out"), "--passes", "2"]
    assert main([*command, "--transverse"]) == 0
    resampled = open_study(tmp_path / "out" / "transverse")
    assert [series.acquisition.modality for series in resampled.series] == ["RTSTRUCT", "MR"]
    assert open_contours(tmp_path / "out").name == "labels.nii.gz"
    assert main([*command, "--overwrite"]) == 0
    assert not list((tmp_path / "out").glob("transverse/*"))
