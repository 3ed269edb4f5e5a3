import shutil
import subprocess

import numpy as np
import pydicom
import pytest

from tests.support.cases import PELVIC, WANTED, noise, organs, save, structures
from tests.support.data import DICOM, make_grid, needs
from tests.support.dicom import write_series
from uqviewer.cases.naming import parse_names
from uqviewer.cases.sources import read_cases, structure_names
from uqviewer.errors import UQViewerError

GRID = make_grid(organs().shape, (3, 1, 1))
THEIRS = {"Rectum": 3, "BODY": 0, "Prostate": 1, "bladder": 2}
with_plastimatch = needs("plastimatch")


def export(images, contours, seed, patient, names=THEIRS, **attributes):
    """A series, and an RTSTRUCT on it that plastimatch writes. Returns the RTSTRUCT's path."""
    write_series(images, noise(seed), GRID, seed + 1, PatientID=patient, **attributes)
    masks = contours / "masks"
    for name, value in names.items():
        mask = organs() == value if value else np.pad(np.ones((6, 14, 10), bool), 1)
        save(masks / f"{name}.nii.gz", mask.astype(np.uint8), grid=GRID)
    places = ["--input-prefix", masks, "--referenced-ct", images, "--output-dicom", contours]
    subprocess.run(["plastimatch", "convert", *places], check=True, capture_output=True)
    shutil.rmtree(masks)
    return next(contours.glob("rtss*"))


@with_plastimatch
@pytest.mark.parametrize("layout", ["{patient}/{kind}{n}", "{kind}/{patient}/{n}", "flat"])
def test_contours_find_their_series_wherever_they_lie(tmp_path, layout):
    for n, patient in enumerate("AAB"):
        nested = "{kind}{n}" if layout == "flat" else layout
        images, contours = (
            tmp_path / nested.format(patient=patient, kind=kind, n=n) for kind in ("mr", "rs")
        )
        export(images, contours, n, patient)
    export(tmp_path / "ct", tmp_path / "ct-rs", 5, "A", Modality="CT")
    write_series(tmp_path / "uncontoured", noise(6), GRID, PatientID="C")
    (tmp_path / "notes.txt").write_text("Exported on Monday")
    if layout == "flat":
        for n, file in enumerate(list(tmp_path.glob("*/*.dcm"))):
            file.rename(tmp_path / f"{n}.dcm")
    cases = read_cases(tmp_path)
    loaded = [(case.patient, *case.load(PELVIC, WANTED)) for case in cases]
    assert sorted((patient, scan.voxels.sum()) for patient, scan, _ in loaded) == sorted(
        (patient, noise(n).sum()) for n, patient in enumerate("AAB")
    )
    assert all(np.array_equal(labels, organs()) for *_, labels in loaded)
    assert len({(case.patient, case.split) for case in cases}) == 2
    assert structure_names(cases, ["CTV"]) == ("CTV",)


@with_plastimatch
def test_a_list_needs_no_series_where_the_contours_name_it_and_the_adc_comes_along(tmp_path):
    label = export(tmp_path / "mr", tmp_path / "rs", 0, "A")
    write_series(tmp_path / "mr", noise(1), GRID, 7, PatientID="A")
    write_series(tmp_path / "mr", noise(2), GRID, 8, PatientID="A", SeriesDescription="ADC")
    (tmp_path / "cases.csv").write_text(f"patient,image,label\nA,mr,{label}")
    scan, labels = read_cases(tmp_path)[0].load(PELVIC, WANTED.changed(companions=("ADC",)))
    assert np.array_equal([scan.voxels, scan.companions[0].voxels], [noise(0), noise(2)])
    assert np.array_equal(labels, organs())


@with_plastimatch
def test_patients_whose_series_share_a_folder_may_be_in_different_splits(tmp_path):
    rows = ["patient,split,image,label"]
    for seed, split in enumerate(["train", "test"]):
        label = export(tmp_path / "mr" / split, tmp_path / split, seed, split)
        rows.append(f"{split},{split},mr,{label}")
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    scans = [case.load(PELVIC, WANTED)[0].voxels for case in read_cases(tmp_path)]
    assert np.array_equal(scans, [noise(0), noise(1)])


@with_plastimatch
def test_where_structures_overlap_the_earlier_has_the_voxel(tmp_path):
    export(tmp_path / "mr", tmp_path / "rs", 0, "A")
    _, labels = read_cases(tmp_path)[0].load(structures("CTV", "Body"), WANTED)
    assert np.array_equal(labels == 1, organs() == 1)
    assert np.count_nonzero(labels) == 6 * 14 * 10


@with_plastimatch
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("undrawn", "no structure called Rectum"),
        ("same name", r"Both Rectum #\d and Rectum #\d"),
        ("two sets", "both drawn on one scan"),
        ("no images", "refers to none of the image series"),
        ("truncated", "truncated|damaged"),
        ("other patient", "another patient's"),
    ],
)
def test_an_export_that_would_teach_the_wrong_thing_is_refused(tmp_path, fault, message):
    path = export(tmp_path / "mr", tmp_path / "rs", 0, "A")
    dataset = pydicom.dcmread(path)
    places = {roi.ROIName: n for n, roi in enumerate(dataset.StructureSetROISequence)}
    if fault == "undrawn":
        del dataset.ROIContourSequence[places["Rectum"]].ContourSequence
    elif fault == "same name":
        dataset.StructureSetROISequence[places["BODY"]].ROIName = "Rectum"
    elif fault == "other patient":
        dataset.PatientID = "B"
    dataset.save_as(path)
    if fault == "two sets":
        dataset.SOPInstanceUID = pydicom.uid.generate_uid()
        dataset.save_as(tmp_path / "second.dcm")
    elif fault == "no images":
        shutil.rmtree(tmp_path / "mr")
    elif fault == "truncated":
        path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(UQViewerError, match=message):
        read_cases(tmp_path)[0].load(PELVIC, WANTED)


@pytest.mark.real_data
def test_a_real_export_is_one_case():
    (case,) = read_cases(DICOM / "sts001_mr_t2_mim/dicom", parse_names(["Tumour=GTV_Mass"]))
    scan, labels = case.load(structures("Tumour"), WANTED)
    assert scan.acquisition.modality == "MR"
    # The polygons' areas times their spacing.
    assert labels.sum() * scan.grid.voxel_ml == pytest.approx(364.8, rel=0.03)
