"""Reading other programs' contours onto a scan."""

import shutil
from dataclasses import replace

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom.sr.coding import Code
from pydicom.uid import RLELossless, generate_uid

from tests.support.checkers import plastimatch_masks
from tests.support.data import ALL_48_ORDERS, DICOM, REPOSITORY, as_nibabel, make_grid, needs
from tests.support.dicom import dicom_scan, rectangle, write_structure_set
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.contours.regions import PlaceInDoubt
from uqviewer.formats.study import open_study
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Scan

GRID = make_grid((8, 20, 24), (3, 0.7, 0.9), (18.5, -4, 2))
LABELS = np.zeros(GRID.shape, np.uint8)
LABELS[2:5, 3:9, 4:15], LABELS[5, 10:18, 2:5], LABELS[1, 12:14, 20:23] = 1, 2, 3
ROIS = {
    7: ("Prostate", [rectangle(GRID, n, (3, 9), (4, 15)) for n in (2, 3, 4)]),
    2: ("RECTUM", [rectangle(GRID, 1, (12, 14), (20, 23))]),
    40: ("bladder", [rectangle(GRID, 5, (10, 18), (2, 5))]),
    3: ("Empty", []),
}


@pytest.fixture
def scan(tmp_path):
    return dicom_scan(tmp_path / "images", GRID)


def masks_of(path, scan):
    """By name, and all the notes."""
    contours, masks, notes = open_contours(path), {}, []
    for region in contours.regions:
        labels, said = contours.labels(scan, {1: [region]}, by_position=True)
        masks[region.title] = labels > 0
        notes += said
    return masks, notes


def blank_scan(shape, origin_mm, spacing_mm):
    steps = tuple(map(tuple, (np.eye(3)[::-1] * np.array(spacing_mm)[:, None]).tolist()))
    return Scan.from_array(np.zeros(shape), Grid(shape, origin_mm, steps))


def test_rois_join_on_their_numbers_and_match_by_name_on_a_tilted_scan(tmp_path, scan):
    path = write_structure_set(tmp_path / "any name", ROIS, series_uid="1.9")
    labels, notes = api.read_labels(path, scan)
    assert np.array_equal(labels, LABELS)
    assert notes == []


def test_nested_contours_are_holes_and_islands(tmp_path, scan):
    rings = [rectangle(GRID, 3, (n, 20 - n), (n, 20 - n)) for n in (5, 1, 8)]
    labels, _ = api.read_labels(write_structure_set(tmp_path / "a", {1: ("CTV", rings)}), scan)
    assert labels.sum() == labels[3].sum() == 18**2 - 10**2 + 4**2


def test_contours_without_area_or_outside_the_image_are_reported(tmp_path, scan):
    square = rectangle(GRID, 3, (2, 6), (2, 6))
    outside = [rectangle(GRID, 4, (-9, 3), (20, 99)), rectangle(GRID, 12, (2, 6), (2, 6))]
    rois = {1: ("CTV", [square[:1], square[:2], square, *outside])}
    labels, notes = api.read_labels(write_structure_set(tmp_path / "a", rois), scan)
    assert labels.sum(axis=(1, 2)).tolist() == [0, 0, 0, 16, 12, 0, 0, 0]
    assert notes == [
        "CTV: skipped 2 contours with no area in a slice.",
        "CTV: cut 2 contours at the edge of the scan.",
    ]
    with pytest.raises(UQViewerError, match="covers a voxel of this scan"):
        api.read_labels(write_structure_set(tmp_path / "b", {1: ("CTV", outside[1:])}), scan)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"PatientID": "P2"}, "another patient's"),
        ({"PatientName": "Other^Patient"}, "another patient's"),
        ({"frame_uid": "1.2.3.6"}, "another frame of reference"),
    ],
)
def test_other_patients_and_frames_are_refused_whatever_is_asked(tmp_path, scan, change, reason):
    with pytest.raises(UQViewerError, match=reason):
        api.read_labels(write_structure_set(tmp_path / "a", ROIS, **change), scan, by_position=True)


@pytest.mark.parametrize("name", ["PATIENT^TEST", "Test^Patient^Middle", "Tést^Patient", ""])
def test_a_name_as_another_system_writes_it_is_the_same_patient(tmp_path, scan, name):
    path = write_structure_set(tmp_path / "a", ROIS, PatientName=name)
    assert np.array_equal(api.read_labels(path, scan)[0], LABELS)


@pytest.mark.parametrize(
    ("spacing_mm", "tilt"),
    [((1, 1, 1), (0, 0, 0)), ((2, 1, 1), (0, 90, 0)), ((0.4, 1, 1), (18.5, -4, 2))],
)
def test_a_box_drawn_on_another_series_holds_the_voxels_inside_it(tmp_path, scan, spacing_mm, tilt):
    other = make_grid((1, 1, 1), spacing_mm, tilt)
    other = replace(other, origin_mm=tuple(GRID.to_patient_mm((2.13, 4.2, 9.3))))
    rois = {1: ("CTV", [rectangle(other, n, (0, 7), (-3, 6)) for n in range(9)])}
    path = write_structure_set(tmp_path / "a", rois, series_uid="1.9")
    places = other.to_indices(GRID.to_patient_mm(np.moveaxis(np.indices(GRID.shape), 0, -1)))
    depth = np.minimum(places - (-0.5, -0.5, -3.5), (8.5, 6.5, 5.5) - places).min(axis=-1)
    labels, notes = api.read_labels(path, scan)
    assert labels.sum() > 50
    # The file's coordinates are rounded to 0.01 mm.
    assert np.array_equal(labels[abs(depth) > 0.03] > 0, depth[abs(depth) > 0.03] > 0)
    assert "CTV was drawn on other slices, and is resampled onto these." in notes
    with pytest.raises(PlaceInDoubt, match="no frame of reference"):
        api.read_labels(path, replace(scan, dicom=None))


def test_contours_on_every_other_slice_fill_between_only_if_drawn_on_thicker_ones(tmp_path, scan):
    rois = {1: ("CTV", [rectangle(GRID, n, (3, 9), (4, 15)) for n in (2, 4, 6)])}
    for series_uid, slices in ((scan.identity.series_uid, [2, 4, 6]), ("1.9", [1, 2, 3, 4, 5, 6])):
        path = write_structure_set(tmp_path / "a", rois, series_uid=series_uid)
        assert np.flatnonzero(api.read_labels(path, scan)[0].any(axis=(1, 2))).tolist() == slices


def test_unclear_names_are_left_to_the_user_and_overlap_is_reported(tmp_path, scan):
    rois = ROIS | {8: ("CTV_6000", ROIS[40][1]), 9: ("Boost", ROIS[7][1][:1])}
    path = write_structure_set(tmp_path / "a", rois)
    with pytest.raises(UQViewerError, match=r"Prostate \(7\), CTV_6000 \(8\) .* each be the CTV"):
        api.read_labels(path, scan)
    labels, notes = api.read_labels(path, scan, names={"ctv": "7", "Rectum": "boost"})
    assert np.array_equal(labels, LABELS * (LABELS < 3))
    assert notes == ["Boost gave up 66 voxels that another structure holds."]


def test_a_mask_is_placed_by_its_affine_in_all_48_orders_even_when_cropped(tmp_path, scan):
    whole = as_nibabel(LABELS, GRID)
    for order in ALL_48_ORDERS:
        nibabel.save(whole.slicer[1:, 2:, 1:7].as_reoriented(order), tmp_path / "a.nii")
        labels, notes = api.read_labels(tmp_path / "a.nii", scan)
        assert np.array_equal(labels, LABELS)
        assert notes[1:] == []


def test_a_mask_that_reaches_past_the_scan_is_cut_and_counted(tmp_path, scan):
    nibabel.save(as_nibabel(LABELS, GRID.part((-3, 0, 12), GRID.shape)), tmp_path / "a.nii")
    labels, notes = api.read_labels(tmp_path / "a.nii", scan)
    assert np.array_equal(labels, np.pad(LABELS[3:, :, :12], ((0, 3), (0, 0), (12, 0))))
    assert notes[1:] == [
        *(f"Label {n}: cut {cut} voxels outside the scan." for n, cut in ((1, 102), (3, 6))),
        "Label 3 is empty.",
    ]


def test_a_label_map_on_another_grid_is_taken_only_if_it_covers_the_same_field(tmp_path, scan):
    fine = GRID.affine @ [[1, 0, 0, 0], [0, 0.5, 0, -0.25], [0, 0, 0.5, -0.25], [0, 0, 0, 1]]
    doubled = LABELS.repeat(2, 1).repeat(2, 2)
    nibabel.save(as_nibabel(doubled, Grid.from_affine(doubled.shape, fine)), tmp_path / "a.nii")
    labels, notes = api.read_labels(tmp_path / "a.nii", scan)
    assert np.array_equal(labels, LABELS)
    assert "resampled" in notes[1]
    nibabel.save(as_nibabel(LABELS, GRID.part((1.3, 0.3, 0), GRID.shape)), tmp_path / "b.nii")
    with pytest.raises(PlaceInDoubt, match="names no patient"):
        api.read_labels(tmp_path / "b.nii", scan)
    labels, _ = api.read_labels(tmp_path / "b.nii", scan, by_position=True)
    assert np.array_equal(labels, np.roll(LABELS, 1, axis=0))


@pytest.mark.parametrize(
    ("name", "value", "label"),
    [("case_7_Bladder.nii.gz", 1, 2), ("rectum.nii", 255, 3), ("m.nii", 255, 1), ("m.nii", 2, 2)],
)
def test_a_lone_mask_goes_by_its_file_name(tmp_path, scan, name, value, label):
    nibabel.save(as_nibabel((LABELS == 1) * np.float32(value), GRID), tmp_path / name)
    assert np.array_equal(api.read_labels(tmp_path / name, scan)[0], (LABELS == 1) * label)


def test_slicer_segment_names_are_read(tmp_path, scan):
    nibabel.save(
        as_nibabel(np.choose(LABELS, [0, 3, 1, 2]).astype(np.uint8), GRID), tmp_path / "a.nii"
    )
    image = SimpleITK.ReadImage(tmp_path / "a.nii")
    for n, name in enumerate(["Blase", "Rektum", "Prostata"]):
        for key, value in {"Name": name, "LabelValue": n + 1, "Layer": 0}.items():
            image.SetMetaData(f"Segment{n}_{key}", str(value))
    SimpleITK.WriteImage(image, tmp_path / "a.seg.nrrd")
    assert np.array_equal(api.read_labels(tmp_path / "a.seg.nrrd", scan)[0], LABELS)


def test_an_empty_label_map_and_a_scan_are_no_contours(tmp_path, scan):
    nibabel.save(as_nibabel(LABELS * 0, GRID), tmp_path / "empty.nii")
    nibabel.save(as_nibabel(scan.voxels, GRID), tmp_path / "scan.nii")
    for path, reason in (
        (tmp_path / "empty.nii", "is empty"),
        (tmp_path / "scan.nii", "not a label map"),
        (tmp_path / "images" / "1-000.dcm", "holds no contours"),
        (tmp_path / "images", "must hold one file of contours"),
        (tmp_path / "absent", "no such file"),
    ):
        with pytest.raises(UQViewerError, match=reason):
            api.read_labels(path, scan)


def test_our_label_map_is_in_doubt_on_another_sessions_scan_with_the_same_grid(tmp_path):
    own, path = dicom_scan(tmp_path / "own", GRID), tmp_path / "labels.nii"
    other = dicom_scan(tmp_path / "other", GRID, PatientID="P2", FrameOfReferenceUID="1.2.9")
    api.export_labels(path, own, LABELS)
    assert own.frame_uid.encode() not in path.read_bytes()
    with pytest.raises(PlaceInDoubt, match="another frame of reference"):
        api.read_labels(path, other)
    for scan, by_position in ((own, False), (replace(own, dicom=None), False), (other, True)):
        assert np.array_equal(api.read_labels(path, scan, by_position=by_position)[0], LABELS)


def test_the_kept_sample_of_our_label_map_opens():
    contours = open_contours(REPOSITORY / "tests" / "samples" / "labels-v1.nii")
    assert [(r.number, r.name) for r in contours.regions] == [
        (1, "CTV"),
        (2, "Bladder"),
        (3, "Rectum"),
    ]
    assert contours.remarks.verdict == "caution"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_each_kind_of_seg_that_highdicom_writes_is_read(tmp_path, kind):
    blank = ("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate")
    scan = dicom_scan(tmp_path / "images", GRID, **dict.fromkeys((*blank, "StudyTime")))
    tissue = Code("85756007", "SCT", "Tissue")
    highdicom.seg.Segmentation(
        [pydicom.dcmread(path) for path in sorted((tmp_path / "images").iterdir())][::-1],
        LABELS[::-1],
        kind,
        [
            highdicom.seg.SegmentDescription(n, name, tissue, tissue, "MANUAL")
            for n, name in enumerate(["prostate", "Urinary bladder", "Rectum"], start=1)
        ],
        *(generate_uid(), 1, generate_uid(), 1, "a", "b", "c", "d"),
        **({} if kind == "BINARY" else {"transfer_syntax_uid": RLELossless}),
    ).save_as(tmp_path / "a")
    labels, notes = api.read_labels(tmp_path / "a", scan)
    assert np.array_equal(labels, LABELS)
    assert notes == []


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("seg", "images", "references"),
    [
        ("23x38x3/seg/label.seg", "23x38x3/image", ["label"]),
        ("ct/liver.dcm", "ct/ct-3slice", ["liver_seg"]),
        ("ct/partial_overlaps.dcm", "ct/ct-3slice", [f"partial_overlaps-{n}" for n in (1, 2, 3)]),
    ],
)
def test_dcmqi_segmentations_match_their_references(seg, images, references):
    root = DICOM / "seg_dcmqi"
    scan = open_study(root / "dicom" / images).series[0].load()
    ours, notes = masks_of(root / "dicom" / seg, scan)
    theirs = []
    for name in references:
        reference = open_study(root / "ref" / f"{name}.nrrd").series[0].load()
        assert reference.grid.matches(scan.grid)
        theirs += [reference.voxels == value for value in np.unique(reference.voxels)[1:]]
    assert sorted(m.tobytes() for m in ours.values()) == sorted(m.tobytes() for m in theirs)
    assert notes == []


@pytest.mark.real_data
@needs("plastimatch")
@pytest.mark.parametrize(
    ("folder", "note"), [("sts001_mr_t2_mim", ""), ("rs_raystation_phantom", "External: cut")]
)
def test_mim_and_raystation_contours_fill_as_plastimatch_fills_them(tmp_path, folder, note):
    study = open_study(DICOM / folder)
    scan = next(volume for volume in study.volumes if volume.grid).load()
    ours, notes = masks_of(DICOM / folder, scan)
    shutil.copy(study.contour_files[0].path, tmp_path / "rs.dcm")
    theirs = plastimatch_masks(tmp_path / "rs.dcm", scan.grid, tmp_path / "out")
    assert ours.keys() == theirs.keys()
    for name, mask in ours.items():
        print(name, mask.sum(), np.count_nonzero(mask != theirs[name]))
        assert np.count_nonzero(mask != theirs[name]) <= 2e-4 * mask.sum() > 0
    assert "".join(notes).startswith(note)
    assert bool(notes) == bool(note)


@pytest.mark.real_data
@needs("plastimatch")
def test_eclipse_shells_keep_their_holes_and_their_names(tmp_path):
    root = DICOM / "rs_eclipse_shapes" / "dicom"
    path = root / "RS.GJS_Struct_Tests.Surrounding.dcm"
    scan = blank_scan((201, 110, 110), (-109.013, -109.017, -100), (1, 2, 2))
    ours, theirs = masks_of(path, scan)[0], plastimatch_masks(path, scan.grid, tmp_path / "out")
    assert len(ours) == 7
    for name, mask in ours.items():
        assert np.count_nonzero(mask != theirs[name]) <= 2e-4 * mask.sum() > 0
    assert not ours["Surrounds"][100, 54, 54]
    regions = open_contours(root / "RS.GJS_Struct_Tests.ResolutionChecks.dcm").regions
    assert [(r.number, r.name) for r in regions][1:3] == [
        (12, "LowResCircle"),
        (13, "HighResSquare"),
    ]


@pytest.mark.real_data
def test_monaco_contours_open_without_a_preamble():
    scan = blank_scan((90, 100, 100), (-49.73, -289.73, -40), (1, 1, 1))
    masks, notes = masks_of(DICOM / "rs_monaco_phantom", scan)
    assert [int(mask.any(axis=(1, 2)).sum()) for mask in masks.values()] == [70, 3, 3, 10, 10]
    assert notes == []
