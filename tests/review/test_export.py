import errno
import json
import os
from contextlib import contextmanager
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest

from tests.support.data import REPOSITORY, lps_of, make_grid
from tests.support.dicom import dicom_scan
from tests.support.predictions import make_prediction
from tests.support.reviews import imported
from uqviewer.api import Export, Review, assess, export_labels
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours import writing
from uqviewer.formats.contours.regions import RoiLayer
from uqviewer.imaging.scan import Scan
from uqviewer.review.approval import Approval, now
from uqviewer.review.export import file_stem
from uqviewer.review.membership import adopt
from uqviewer.workflows.result import Result

GRID = make_grid(tilt_degrees=(18.5, 5, -3))
LABELS = np.zeros(GRID.shape, np.uint8)
LABELS[4, 7, 1], LABELS[2, 2:5, 2:5], LABELS[1, 6:8, 5] = 2, 1, 3
EACH_FORMAT = pytest.mark.parametrize("name", ["a.nii", "rtstruct.dcm", "seg.dcm"])


@pytest.fixture
def scan(tmp_path_factory):
    return dicom_scan(tmp_path_factory.mktemp("images"), GRID)


@pytest.fixture
def result(model, profile, tmp_path_factory):
    prediction = make_prediction(model, [0.8 * (np.equal(LABELS, n)) for n in (1, 2, 3)])
    scan = dicom_scan(tmp_path_factory.mktemp("images"), prediction.grid, SeriesInstanceUID="1.9")
    maps = prediction.maps.entropy_volume(), prediction.maps.mutual_information_volume()
    return Result(scan, prediction, assess(prediction, profile), *maps, 1.0, 2.0)


@contextmanager
def disk_with_room_for(size):
    """The system itself then fails each longer write."""
    resource = pytest.importorskip("resource", reason="Windows has no limit on a file's size")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_voxel_lands_at_its_patient_position(tmp_path, scan):
    export_labels(tmp_path / "a.nii.gz", scan, LABELS)
    image = nibabel.load(tmp_path / "a.nii.gz")
    (position,) = lps_of(image, np.asarray(image.dataobj) == 2)
    assert position == pytest.approx(GRID.to_patient_mm((4, 7, 1)), abs=1e-3)
    assert image.get_data_dtype() == np.uint8


@EACH_FORMAT
def test_a_file_is_replaced_only_on_request(tmp_path, scan, name):
    (path := tmp_path / name).write_text("earlier work")
    with pytest.raises(UQViewerError, match="already exists"):
        export_labels(path, scan, LABELS)
    assert path.read_text() == "earlier work"
    export_labels(path, scan, LABELS, overwrite=True)
    assert path.stat().st_size > 500


@EACH_FORMAT
def test_a_full_disk_keeps_the_earlier_file_and_leaves_nothing(tmp_path, scan, name):
    (tmp_path / name).write_text("earlier work")
    for path in (tmp_path / name, tmp_path / "new" / "deeper" / name):
        with (
            pytest.raises(UQViewerError, match=r"Cannot write .*too large"),
            disk_with_room_for(400),
        ):
            export_labels(path, scan, LABELS, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier work"]


def test_a_read_only_disk_is_named(tmp_path, scan, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    with monkeypatch.context() as patch, pytest.raises(UQViewerError, match="read-only file"):  # noqa: PT012
        patch.setattr(os, "mkdir", refuse)
        export_labels(tmp_path / "a.dcm", scan, LABELS)


@EACH_FORMAT
def test_a_shifted_file_is_caught_on_reading_back(tmp_path, scan, monkeypatch, name):
    from uqviewer.formats.contours import seg_out

    def shifting(write):
        def moved(layer):
            slices, rows, columns = layer.patch.box
            box = slices, rows, slice(columns.start + 1, columns.stop + 1)
            return RoiLayer(layer.roi, layer.patch._replace(box=box))

        return lambda path, scan, layers, remarks: write(path, scan, [*map(moved, layers)], remarks)

    for module, function in (
        (writing, "write_label_map"),
        (writing, "write_rtstruct"),
        (seg_out, "write_seg"),
    ):
        monkeypatch.setattr(module, function, shifting(getattr(module, function)))
    with pytest.raises(UQViewerError, match="did not read back"):
        export_labels(tmp_path / name, scan, LABELS)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("labels", [LABELS[1:], LABELS * 2, LABELS / 2, -1 * LABELS.astype(int)])
def test_labels_that_do_not_fit_are_refused(tmp_path, scan, labels):
    with pytest.raises(UQViewerError, match="The labels"):
        export_labels(tmp_path / "a.nii", scan, labels)


def test_algorithm_and_approval_follow_the_review(tmp_path, scan, model):
    def exported():
        Export.of_review(scan, review, model.settings, None)[0].save(
            tmp_path / "a.dcm", overwrite=True
        )
        dataset = pydicom.dcmread(tmp_path / "a.dcm")
        rois = dataset.StructureSetROISequence
        return (
            [roi.ROIGenerationAlgorithm for roi in rois],
            dataset.ApprovalStatus,
            dataset.get("ReviewerName"),
        )

    review = Review(scan.grid)
    review.start_from(LABELS * (LABELS < 3))
    review.paint(np.array([0]), 2)
    review.paint(np.array([5]), 3)
    for label in (1, 2):
        review.approve(label, Approval("A. Lee", now()))
    algorithms = ["AUTOMATIC", "SEMIAUTOMATIC", "MANUAL"]
    assert exported() == (algorithms, "UNAPPROVED", None)
    review.approve(3, Approval("A. Lee", now()))
    assert exported() == (algorithms, "APPROVED", "A. Lee")
    review.withdraw_approval(3)
    adopt(review, imported(LABELS)[2:])
    assert exported() == (["AUTOMATIC", "SEMIAUTOMATIC", "SEMIAUTOMATIC"], "UNAPPROVED", None)


def test_file_names_hold_no_path_or_markup(tmp_path):
    scan = dicom_scan(tmp_path, GRID, PatientID="../../<b>=x:y")
    assert file_stem(scan) == "b_x_y_2024-01-31_series_1"
    assert file_stem(Scan.from_array(LABELS, GRID)) == "scan"


def test_a_new_result_leaves_no_file_of_the_old_one(tmp_path, result):
    result.save(tmp_path, formats=["rtstruct", "SEG"], maps=["least_confidence"])
    assert len(list(tmp_path.iterdir())) == 8
    assert nibabel.load(tmp_path / "least_confidence.nii.gz").get_fdata().max() == pytest.approx(
        0.2
    )
    (tmp_path / "notes.txt").write_text("mine")
    result.save(tmp_path, overwrite=True)
    assert sorted(path.name.split(".")[0] for path in tmp_path.iterdir()) == [
        *("entropy", "labels", "mutual_information", "notes", "result", "structures")
    ]


def test_a_result_that_fails_halfway_leaves_the_old_one_whole(tmp_path, result, monkeypatch):
    result.save(tmp_path, formats=["rtstruct"])
    before, replace = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}, Path.replace

    def failing(source, target):
        if (source.parent.name, source.name) == ("new", "result.json"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(UQViewerError, match="no space left"):
        result.save(tmp_path, overwrite=True, formats=["seg"])
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_the_summary_still_has_all_that_the_kept_sample_has(result):
    def outline(value):
        if isinstance(value, dict):
            return {(key, *rest) for key, inner in value.items() for rest in outline(inner)}
        return {(type(value).__name__,)}

    sample = json.loads((REPOSITORY / "tests" / "samples" / "result-v1.json").read_text())
    summary = json.loads(json.dumps(result.summary()))
    assert summary["format_version"] == sample["format_version"]
    assert outline(sample) <= outline(summary)
    assert summary["series"] == {"id": "1", "description": "pelvis", "uid": "1.9"}
    # One pass in five draws nothing.
    assert summary["structures"]["CTV"]["volume_interval_ml"] == pytest.approx([0, 9 * 0.003])
    # By its own probabilities of 0.8 it expects a Dice loss of 1/9, which the profile scales.
    loss = result.assessment.profile.structures["CTV"].dice_loss_factor / 9
    assert summary["structures"]["CTV"]["expected_dice"] == pytest.approx(1 - loss, abs=0.005)
