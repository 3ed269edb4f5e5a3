"""Our RTSTRUCT and SEG files, as other programs read them."""

import subprocess
from dataclasses import replace
from datetime import datetime

import nibabel
import numpy as np
import pydicom
import pytest
from scipy import ndimage

from tests.support.checkers import dciodvfy_errors, highdicom_masks, plastimatch_masks
from tests.support.data import ALL_48_ORDERS, COHORT, DICOM, make_grid, needs
from tests.support.dicom import dicom_scan, load_only, write_enhanced, write_series
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.contours.regions import AUTOMATIC, MANUAL, Remarks
from uqviewer.formats.study import open_study
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructure
from uqviewer.review.export import Export
from uqviewer.review.template import starting_set
from uqviewer.settings import Site

NAMES = ("CTV", "Bladder", "Rectum")
STRUCTURES = [ModelStructure(name=name, colour="#ff8000") for name in NAMES]
# Frames of 23 x 37 bits do not end on a byte.
GRID = make_grid((7, 23, 37), (3, 0.7, 0.9), (18.5, -4, 2))
BOTH = pytest.mark.parametrize("name", ["rtstruct.dcm", "seg.dcm"])


def awkward_labels(shape, seed=0):
    """Holes, islands in holes, single voxels, diagonal contacts, and contact with every edge."""
    rng = np.random.default_rng(seed)
    smooth = ndimage.gaussian_filter(rng.random(shape), (0, 1.5, 1.5))
    labels = np.digitize(smooth, np.quantile(smooth, [0.2, 0.6, 0.8])).astype(np.uint8)
    speckle = rng.random(shape) < rng.uniform(0.02, 0.4, (shape[0], 1, 1))
    labels[speckle] = rng.integers(0, 4, speckle.sum())
    labels[1] = np.indices(shape[1:]).sum(axis=0) % 2
    labels[2] = 0
    labels[3, :9, :9] = 2 * (np.abs(np.indices((9, 9)) - 4).max(axis=0) % 2 == 0)
    return labels


def save(path, scan, labels, remarks=None, site=None, algorithms=None):
    structures = [
        replace(each, mask=BoxedMask.of(labels == each.id))
        for each in starting_set(tuple(STRUCTURES), Site())
    ]
    Export(scan, structures, STRUCTURES, remarks or Remarks(), algorithms or {}).save(
        path, site=site
    )
    return path


def assert_masks(masks, labels):
    for label, name in enumerate(NAMES, start=1):
        assert np.count_nonzero(masks[name] != (labels == label)) == 0


@pytest.fixture
def scan(tmp_path):
    return dicom_scan(tmp_path / "images", GRID)


@needs("plastimatch")
@pytest.mark.parametrize("seed", range(4))
def test_plastimatch_fills_random_masks_back_exactly_under_both_rules(tmp_path, seed):
    tilt = np.random.default_rng(seed).uniform(-25, 25, 3) * (seed > 0)
    scan = dicom_scan(tmp_path / "images", make_grid(GRID.shape, GRID.spacing_mm, tilt))
    labels = awkward_labels(GRID.shape, seed)
    path = save(tmp_path / "rtstruct.dcm", scan, labels)
    for xor in (True, False):
        assert_masks(plastimatch_masks(path, scan.grid, tmp_path / str(xor), xor), labels)


@pytest.mark.parametrize("seed", range(4))
def test_highdicom_reads_random_masks_back_exactly(tmp_path, scan, seed):
    labels = awkward_labels(GRID.shape, seed)
    assert_masks(highdicom_masks(save(tmp_path / "seg.dcm", scan, labels), scan.grid), labels)


@pytest.mark.real_data
@needs("plastimatch")
@needs("dciodvfy")
def test_the_tilted_t2_makes_both_round_trips_exactly(tmp_path):
    scan = open_study(DICOM / "prostatex_0000").find(4).load()
    labels = load_only(COHORT / "labels" / "prostatex-0000.nii.gz").voxels.astype(np.uint8)
    rtstruct, seg = (save(tmp_path / name, scan, labels) for name in ("rtstruct.dcm", "seg.dcm"))
    assert_masks(plastimatch_masks(rtstruct, scan.grid, tmp_path / "out"), labels)
    assert_masks(highdicom_masks(seg, scan.grid), labels)
    assert dciodvfy_errors(rtstruct) == dciodvfy_errors(seg) == []


@pytest.mark.real_data
@needs("dciodvfy")
@BOTH
@pytest.mark.parametrize(
    "folder",
    [
        "ge_phantom/dicom/06_Ax_fMRI_HF_I11.1_S15.9",
        "philips_enhanced_vs_classic/dicom/enhanced",
        "philips_enhanced_vs_classic/dicom/classic",
        "rs_raystation_phantom",
        "seg_dcmqi/dicom/23x38x3",
        "sts001_mr_t2_mim",
    ],
)
def test_exports_on_other_scanners_images_are_valid(tmp_path, folder, name):
    scan = next(volume for volume in open_study(DICOM / folder).volumes if volume.grid).load()
    labels = np.zeros(scan.grid.shape, np.uint8)
    labels[1:3, 5:12, 6:15] = 1
    assert dciodvfy_errors(save(tmp_path / name, scan, labels)) == []


@BOTH
@pytest.mark.parametrize("moves", ALL_48_ORDERS[::7])
def test_each_contour_and_frame_lies_on_the_image_that_it_names(tmp_path, moves, name):
    order = AxisOrder(tuple(map(tuple, moves)))
    grid = make_grid((7, 9, 11), (1, 0.7, 0.9), (18.5, -4, 2))
    paths = write_series(tmp_path, order.apply(np.ones(grid.shape)), order.apply_to_grid(grid))
    images = {image.SOPInstanceUID: image for image in map(pydicom.dcmread, paths)}
    scan, labels = open_study(tmp_path).series[0].load(), awkward_labels(grid.shape)
    labels[0] = labels[:, 0] = labels[:, :, 0] = 0
    dataset = pydicom.dcmread(path := save(tmp_path / name, scan, labels))
    if name == "seg.dcm":
        assert_masks(highdicom_masks(path, scan.grid), labels)
        placed = [
            (
                g.DerivationImageSequence[0].SourceImageSequence[0],
                g.PlanePositionSequence[0].ImagePositionPatient,
            )
            for g in dataset.PerFrameFunctionalGroupsSequence
        ]
    else:
        contours = [c for roi in dataset.ROIContourSequence for c in roi.ContourSequence]
        placed = [(c.ContourImageSequence[0], c.ContourData) for c in contours]
    assert len(placed) > 10
    for reference, points in placed:
        image = images[reference.ReferencedSOPInstanceUID]
        normal = np.cross(*np.reshape(image.ImageOrientationPatient, (2, 3)))
        heights = (np.reshape(points, (-1, 3)) - image.ImagePositionPatient) @ normal
        assert np.abs(heights).max() < 1e-3


@needs("dciodvfy")
@BOTH
def test_contours_on_enhanced_mr_name_their_frames(tmp_path, name):
    volumes = np.ones((2, *GRID.shape))
    frames = write_enhanced(tmp_path / "mr", volumes, GRID, echoes_ms=(10, 100))
    labels = np.zeros(GRID.shape, np.uint8)
    labels[4, 3:6, 3:6] = 1
    path = save(tmp_path / name, open_study(tmp_path).find("1.2").load(), labels)
    dataset = pydicom.dcmread(path)
    (drawn,) = dataset.get("PerFrameFunctionalGroupsSequence") or dataset.ROIContourSequence[:1]
    numbers = [e.value for e in drawn.iterall() if e.keyword == "ReferencedFrameNumber"]
    assert numbers == [frames.index((1, 4)) + 1]
    assert dciodvfy_errors(path) == []


def test_the_set_is_tied_to_every_image_and_has_its_own_uids(tmp_path, scan):
    images = [pydicom.dcmread(path) for path in (tmp_path / "images").iterdir()]
    one, two = (
        pydicom.dcmread(save(tmp_path / name, scan, awkward_labels(GRID.shape)))
        for name in ("a.dcm", "b.dcm")
    )
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert one[keyword] == images[0][keyword]
    (study,) = one.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence
    (series,) = study.RTReferencedSeriesSequence
    assert study.ReferencedSOPInstanceUID == images[0].StudyInstanceUID
    assert series.SeriesInstanceUID == images[0].SeriesInstanceUID
    listed = [each.ReferencedSOPInstanceUID for each in series.ContourImageSequence]
    assert sorted(listed) == sorted(image.SOPInstanceUID for image in images)
    uids = [
        d[k].value for d in (one, two, images[0]) for k in ("SOPInstanceUID", "SeriesInstanceUID")
    ]
    assert len(set(uids)) == 6


@needs("dcmdump")
def test_a_huge_contour_is_implicit_vr_with_short_decimals(tmp_path):
    scan = dicom_scan(tmp_path / "images", make_grid((2, 90, 90), (3, 1 / 3, 1 / 7), (18.5, 3, 1)))
    labels = np.ones(scan.grid.shape, np.uint8)
    labels[:, 1:-1:3, 1:-1:3] = 0
    path = save(tmp_path / "rtstruct.dcm", scan, labels)
    dataset = pydicom.dcmread(path)
    assert dataset.file_meta.TransferSyntaxUID.is_implicit_VR
    raw = dataset.ROIContourSequence[0].ContourSequence[0].get_item("ContourData").value
    assert len(raw) > 2**16
    assert max(map(len, raw.split(b"\\"))) <= 16
    assert "(3006,0050) DS" in subprocess.check_output(["dcmdump", path], text=True)


@needs("dciodvfy")
@needs("dcmdump")
@BOTH
@pytest.mark.parametrize(
    ("patient", "roi", "characters"),
    [
        ("Müller^Jörg", "Vessie_é", "ISO_IR 100"),
        ("Müller^Jörg", "Pęcherz", "ISO_IR 192"),
        ("山田^太郎", "<b>=1+1</b>", "ISO_IR 192"),
    ],
)
def test_accented_names_and_a_sites_styles_survive(tmp_path, name, patient, roi, characters):
    scan = dicom_scan(
        tmp_path / "images", GRID, PatientName=patient, SpecificCharacterSet=characters
    )
    site = Site(structures={"bladder": {"name": roi, "colour": "#00ff00", "type": "avoidance"}})
    path = save(tmp_path / name, scan, awkward_labels(GRID.shape), site=site)
    dump = subprocess.check_output(["dcmdump", "+U8", path], text=True)
    assert f"[{patient}]" in dump
    assert f"[{roi}]" in dump
    assert pydicom.dcmread(path).SpecificCharacterSet == characters
    assert dciodvfy_errors(path) == []
    regions = open_contours(path).regions
    assert [r.name for r in regions] == ["CTV", roi, "Rectum"]
    assert [r.colour for r in regions] == ["#ff8000", "#00ff00", "#ff8000"]
    assert name == "seg.dcm" or [r.kind for r in regions] == ["CTV", "AVOIDANCE", "ORGAN"]


@needs("dciodvfy")
@pytest.mark.filterwarnings("ignore::UserWarning")
@BOTH
@pytest.mark.parametrize("filled", [0, 1])
def test_absent_and_invalid_attributes_are_written_empty(tmp_path, name, filled):
    odd = {"PatientSex": "unknown", "PatientBirthDate": "00000000", "StudyID": "x" * 30}
    scan = dicom_scan(tmp_path / "images", GRID, PatientName=None, **odd)
    path = save(tmp_path / name, scan, np.full(GRID.shape, filled, np.uint8))
    dataset = pydicom.dcmread(path)
    assert all(dataset[k].is_empty for k in (*odd, "AccessionNumber", "ReferringPhysicianName"))
    assert dciodvfy_errors(path) == []


@needs("dciodvfy")
@pytest.mark.parametrize("name", ["rtstruct.dcm", "seg.dcm", "labels.nii.gz"])
def test_the_verdict_and_the_algorithms_travel(tmp_path, scan, name):
    remarks = Remarks(
        "out_of_distribution", ("No Rectum was found.",), "model 1.5", provenance="v1, site 2."
    )
    remarks = remarks._replace(approval=("Ann \\ Lee", datetime(2025, 2, 3, 4, 5, 6)))
    algorithms = {1: AUTOMATIC, 2: MANUAL, 3: "SEMIAUTOMATIC"}
    path = save(tmp_path / name, scan, awkward_labels(GRID.shape), remarks, algorithms=algorithms)
    contours = open_contours(path)
    assert contours.remarks == remarks._replace(approval=None)
    assert [region.algorithm for region in contours.regions] == list(algorithms.values())
    if name.endswith(".dcm"):
        assert pydicom.dcmread(path).SeriesDescription.startswith("OUT OF DISTRIBUTION")
        assert dciodvfy_errors(path) == []
    else:
        assert b"out_of_distribution" in nibabel.load(path).header["descrip"].item()


@BOTH
def test_dicom_export_needs_images_that_can_be_referred_to(tmp_path, name):
    labels = np.ones(GRID.shape, np.uint8)
    with pytest.raises(UQViewerError, match="this scan is not DICOM"):
        save(tmp_path / name, Scan.from_array(labels, GRID), labels)
    with pytest.raises(UQViewerError, match="have no FrameOfReferenceUID"):
        save(tmp_path / name, dicom_scan(tmp_path / "a", GRID, FrameOfReferenceUID=None), labels)
    assert not (tmp_path / name).exists()
