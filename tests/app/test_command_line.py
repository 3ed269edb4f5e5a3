import json
import os
import re
import subprocess
import sys
from itertools import pairwise

import nibabel
import numpy as np
import pydicom
import pytest
from PySide6.QtGui import QImage

from tests.support.data import COHORT, DICOM, REPOSITORY, as_nibabel, make_grid
from tests.support.dicom import rectangle, write_series, write_structure_set
from tests.support.network import storescp, storescu
from uqviewer import api
from uqviewer.cases.sources import read_cases
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.imaging.scan import Scan
from uqviewer_app.cli import main


def run(*arguments):
    return main([str(argument) for argument in arguments])


def segment(source, out, *options):
    assert run("segment", source, "--out", out, *options) == 0
    return nibabel.load(out / "labels.nii.gz"), json.loads((out / "result.json").read_text())


@pytest.mark.parametrize(
    ("order", "slice_axis"), [([[0, -1], [1, -1], [2, -1]], 2), ([[1, 1], [2, -1], [0, 1]], 0)]
)
def test_results_follow_the_order_of_the_input_file(
    pelvis, prediction, model, tmp_path, order, slice_axis
):
    stored = as_nibabel(pelvis.voxels, pelvis.grid).as_reoriented(order)
    nibabel.save(stored, tmp_path / "in.nii")
    labels, result = segment(tmp_path / "in.nii", tmp_path / "out", "--model", "prostate-t2")
    maps = prediction.maps
    for name, volume in (
        ("labels", prediction.labels),
        ("entropy", maps.entropy_volume()),
        ("mutual_information", maps.mutual_information_volume()),
    ):
        written = nibabel.load(tmp_path / "out" / f"{name}.nii.gz")
        assert np.allclose(written.affine, stored.affine, atol=1e-4)
        expected = as_nibabel(volume, pelvis.grid).as_reoriented(order)
        assert np.array_equal(written.dataobj, expected.dataobj)

    assert (result["format_version"], result["passes"], result["seed"]) == (1, 50, 0)
    assert result["model"] == {"name": "prostate-t2", "sha256": model.settings.weights_sha256}
    assert (result["ood"]["verdict"], result["ood"]["reasons"]) == ("in_distribution", [])
    assert result["ood"]["mean_mi"] == pytest.approx(written.get_fdata().mean(), rel=0.03)
    assert result["slice_axis"] == slice_axis
    ctv, mask = result["structures"]["CTV"], np.moveaxis(labels.get_fdata() == 1, slice_axis, 0)
    assert ctv["volume_ml"] == pytest.approx(mask.sum() * 3 * 0.75**2 / 1000)
    scores = np.array(ctv["slice_scores"])
    assert ctv["flagged_slices"] == np.flatnonzero(scores > ctv["slice_threshold"]).tolist()
    present = np.flatnonzero(mask.any(axis=(1, 2)))
    assert {present[0] - 1, present[-1] + 1} <= set(ctv["flagged_slices"])
    assert mask.sum(axis=(1, 2)).argmax() not in ctv["flagged_slices"]


def test_a_blank_scan_exits_0_with_a_warning_and_is_not_replaced_unasked(tmp_path, capsys):
    grid = make_grid((12, 32, 32), (3, 1, 1))
    write_series(tmp_path / "in", np.zeros(grid.shape), grid)
    _, result = segment(tmp_path / "in", tmp_path / "out", "--passes", 20, "--seed", 4)
    assert (result["passes"], result["seed"]) == (20, 4)
    assert result["ood"]["verdict"] == "out_of_distribution"
    assert "Out of distribution" in capsys.readouterr().out
    assert run("segment", tmp_path / "in", "--out", tmp_path / "out") == 1
    assert segment(tmp_path / "in", tmp_path / "out", "--overwrite")[1]["passes"] == 50


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["empty"], "is empty"),
        (["absent"], "no such file"),
        (["gap"], "missing a slice"),
        (["cut"], "is truncated"),
        (["cut.nii.gz"], "is truncated"),
        (["whole", "--series", "9"], "no series 9"),
        (["whole", "--passes", "1"], "number of passes"),
        (["whole", "--seed", "-1"], "seed is -1"),
        (["whole", "--format", "stl"], "no format stl"),
        (["whole", "--maps", "doubt"], "map doubt is unknown"),
        (["whole", "--companion", "1"], "reads no other series"),
        (["whole", "--site", "absent.toml"], "Cannot read absent.toml"),
        (["nan.nii"], "1 voxel that is not finite"),
        (["nan.nii", "--format", "rtstruct"], "this scan is not DICOM"),
        (["kilometres.nii"], "mm can be contoured"),
        (["microns.nii"], "mm can be contoured"),
        (["whole", "--model", "empty"], "no model at empty"),
        (["whole", "--profile", "absent.json"], "Cannot read absent.json"),
    ],
)
def test_unusable_input_gets_one_sentence_and_no_output(
    tmp_path, monkeypatch, capfd, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    grid, voxels = make_grid(), np.random.default_rng(0).integers(0, 999, (6, 10, 8), np.int16)
    (tmp_path / "empty").mkdir()
    write_series(tmp_path / "whole", voxels, grid)
    write_series(tmp_path / "gap", voxels, grid)[2].unlink()
    nibabel.save(as_nibabel(voxels, grid), "cut.nii.gz")
    nibabel.save(as_nibabel(np.where(voxels == voxels.max(), np.nan, voxels), grid), "nan.nii")
    for name, spacing_mm in (("kilometres.nii", 1e6), ("microns.nii", 1e-3)):
        nibabel.save(as_nibabel(voxels, make_grid(spacing_mm=[spacing_mm] * 3)), name)
    for path in (write_series(tmp_path / "cut", voxels, grid)[0], tmp_path / "cut.nii.gz"):
        path.write_bytes(path.read_bytes()[:-40])
    assert run("segment", *arguments, "--out", "out") == 1
    printed = capfd.readouterr()
    assert re.fullmatch(rf"[^\n]*{cause}[^\n]*; [^\n]+\.\n", printed.err)
    assert not printed.out
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kind", ["negative", "constant", "one slice", "labels"])
def test_odd_scans_get_finite_maps_and_no_all_clear(tmp_path, kind):
    grid = make_grid((1 if kind == "one slice" else 12, 32, 32), (3, 1, 1))
    noise = np.random.default_rng(0).random(grid.shape, np.float32)
    voxels = {"negative": -noise, "constant": noise * 0 + 7.5, "labels": noise.round()}
    nibabel.save(as_nibabel(voxels.get(kind, noise), grid), tmp_path / "in.nii")
    _, result = segment(tmp_path / "in.nii", tmp_path / "out", "--passes", 20)
    assert result["ood"]["verdict"] == "out_of_distribution"
    assert np.isfinite(nibabel.load(tmp_path / "out" / "entropy.nii.gz").get_fdata()).all()


def test_an_unusable_output_place_is_refused_before_anything_is_read(tmp_path, capsys):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "out" / "result.json").mkdir(parents=True)
    for out, cause in (
        ("file", "not a folder"),
        ("file/in", "not a folder"),
        ("out", "is a folder"),
    ):
        assert run("segment", tmp_path / "absent", "--out", tmp_path / out, "--overwrite") == 1
        assert cause in capsys.readouterr().err


def test_all_formats_and_maps_of_a_scan_stored_sagittally_agree(pelvis, tmp_path):
    order = AxisOrder(((1, -1), (2, 1), (0, -1)))
    voxels, grid = pelvis.voxels.round(), pelvis.grid
    write_series(tmp_path / "in", order.apply(voxels), order.apply_to_grid(grid), number=4)
    out = tmp_path / "out"
    labels, result = segment(tmp_path / "in", out, "--format", "nifti,RTSTRUCT, seg", "--maps")
    assert result["series"]["id"] == "4"
    expected = api.segment(Scan.from_array(voxels, grid)).prediction.labels
    assert np.array_equal(np.asarray(labels.dataobj).T, expected)
    assert expected.max() == 4
    for name in ("rtstruct.dcm", "seg.dcm"):
        assert np.array_equal(
            api.read_labels(out / name, api.open_scan(tmp_path / "in"))[0], expected
        )
    assert 0.4 < nibabel.load(out / "least_confidence.nii.gz").get_fdata().max() <= 0.75


class TestConvert:
    GRID = make_grid((6, 20, 24), (3, 0.7, 0.9), (18.5, 0, 0))

    @pytest.fixture(autouse=True)
    def files(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        self.voxels = np.random.default_rng(0).integers(0, 999, self.GRID.shape, np.int16)
        write_series(tmp_path / "study", self.voxels, self.GRID, 2, SeriesInstanceUID="1.9")
        write_series(tmp_path / "study", self.voxels + 1, self.GRID, 3)
        boxes = {
            5: ("BODY", (0, 20), (0, 24)),
            8: ("bladder", (1, 4), (2, 9)),
            9: ("GTV", (9, 12), (3, 5)),
        }
        rois = {n: (name, [rectangle(self.GRID, 2, *box)]) for n, (name, *box) in boxes.items()}
        write_structure_set(tmp_path / "rs", rois, series_uid="1.9")

    def test_a_series_becomes_nifti(self, capsys):
        assert run("convert", "study", "--out", "a.nii.gz") == 1
        assert "--series: 2 (pelvis), 3 (pelvis)" in capsys.readouterr().err
        assert run("convert", "study", "--series", 2, "--out", "a.nii.gz") == 0
        image = nibabel.load("a.nii.gz")
        assert np.array_equal(image.get_fdata().T, self.voxels)
        assert np.allclose(image.affine, as_nibabel(self.voxels, self.GRID).affine, atol=1e-3)

    def test_overlapping_contours_go_through_every_format_without_loss(self):
        names = ["rs", "a.nii.gz", "seg.dcm", "b.dcm", "c.nii"]
        for source, out in pairwise(names):
            assert run("convert", source, "--image", "study", "--series", 2, "--out", out) == 0
        volumes = np.asarray(nibabel.load("c.nii").dataobj).T
        assert [(v.max(), np.count_nonzero(v)) for v in volumes] == [(2, 21), (5, 480), (6, 6)]
        dataset = pydicom.dcmread("b.dcm")
        assert [roi.ROIName for roi in dataset.StructureSetROISequence] == [
            "bladder",
            "BODY",
            "GTV",
        ]

    @pytest.mark.parametrize(
        ("options", "counts"),
        [
            (["--flatten"], {2: 21, 5: 453, 6: 6}),
            (["--only", "gtv"], {1: 6}),
            (["--only", "gtv", "--only", "8", "--structure", "Rectum=GTV"], {2: 21, 3: 6}),
        ],
    )
    def test_a_3d_label_map_on_request(self, options, counts):
        assert run("convert", "rs", "--image", "study", "--out", "a.nii", *options) == 0
        values, found = np.unique(nibabel.load("a.nii").dataobj, return_counts=True)
        assert dict(zip(values[1:], found[1:], strict=True)) == counts

    def test_a_bare_label_map_gets_the_sites_names(self, tmp_path):
        nibabel.save(as_nibabel((self.voxels % 6).astype(np.uint8), self.GRID), "a.nii")
        (tmp_path / "site.toml").write_text("[structures.CTV]\nname = 'CTV_Prostate'")
        options = "--series", 3, "--to", "rtstruct", "--site", "site.toml"
        assert run("convert", "a.nii", "--image", "study", "--out", "SET", *options) == 0
        names = [roi.ROIName for roi in pydicom.dcmread("SET").StructureSetROISequence]
        assert names == ["CTV_Prostate", "Bladder", "Rectum", "SeminalVes", "Label 5"]

    @pytest.mark.parametrize(
        ("arguments", "cause"),
        [
            ("rs --out a.nii", "give their scan with --image"),
            ("study --out a.dcm", "with --image"),
            ("rs --image study --out a.txt", "does not suit any format"),
            ("rs --image study --out a.nii --to seg", "does not suit seg"),
            ("rs --image study --out rs --to seg", "already exists"),
            ("rs --image study --out a.nii --only liver", "no single structure liver"),
            ("rs --image study --out a.nii --structure Liver=GTV", "no structure Liver"),
        ],
    )
    def test_refusals(self, tmp_path, capsys, arguments, cause):
        assert run("convert", *arguments.split()) == 1
        assert cause in capsys.readouterr().err
        assert sorted(path.name for path in tmp_path.iterdir()) == ["rs", "study"]


def test_a_scan_sent_to_receive_comes_out_as_contours_at_the_destination(pelvis, tmp_path):
    paths = write_series(tmp_path / "in", pelvis.voxels, pelvis.grid, number=4)
    with storescp(tmp_path / "tps") as port:
        command = [sys.executable, "-m", "uqviewer_app", "receive", "--out", tmp_path / "out"]
        command += (
            f"--accept SCANNER --port 0 --quiet-seconds 0.1 --to TPS@127.0.0.1:{port}".split()
        )
        with subprocess.Popen([*command, "--once"], stdout=subprocess.PIPE, text=True) as receiver:
            try:
                storescu(re.search(r":(\d+);", receiver.stdout.readline())[1], *paths)
                printed = receiver.communicate(timeout=200)[0]
            finally:
                receiver.kill()
    assert receiver.returncode == 0
    assert "rtstruct.dcm: success" in printed
    (delivered,), (written,) = (tmp_path / "tps").iterdir(), tmp_path.glob("out/*/labels.nii.gz")
    labels, _ = api.read_labels(delivered, api.open_scan(tmp_path / "in"))
    assert np.array_equal(labels, np.asarray(nibabel.load(written).dataobj).T)
    assert labels.max() == 4
    assert pydicom.dcmread(delivered).ApprovalStatus == "UNAPPROVED"


def test_a_series_that_stops_within_the_target_is_not_sent_on(pelvis_and_labels, tmp_path):
    pelvis, labels = pelvis_and_labels
    paths = write_series(tmp_path / "in", pelvis.voxels, pelvis.grid)
    middle = int(np.nonzero(labels == 1)[0].mean())
    with storescp(tmp_path / "tps") as port:
        command = [sys.executable, "-m", "uqviewer_app", "receive", "--out", tmp_path / "out"]
        command += (
            f"--accept SCANNER --port 0 --quiet-seconds 0.1 --to TPS@127.0.0.1:{port}".split()
        )
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen([*command, "--once"], text=True, **pipes) as receiver:
            try:
                storescu(re.search(r":(\d+);", receiver.stdout.readline())[1], *paths[: middle + 1])
                complaint = receiver.communicate(timeout=200)[1]
            finally:
                receiver.kill()
    assert receiver.returncode == 1
    assert "The result was not sent" in complaint
    assert list(tmp_path.glob("out/*/rtstruct.dcm"))
    assert not list((tmp_path / "tps").iterdir())


@pytest.mark.real_data
def test_two_fitting_series_are_listed_and_neither_is_chosen(tmp_path, capsys):
    assert run("segment", DICOM / "prostatex_0001", "--out", tmp_path / "out") == 1
    assert "--series: 6 (t2_tse_tra), 10 (t2_tse_tra)." in capsys.readouterr().err


@pytest.mark.real_data
def test_time_points_convert_to_the_reference_4d_file(tmp_path):
    root = DICOM / "ge_phantom"
    assert run("convert", root / "dicom", "--series", 2, "--out", tmp_path / "a.nii") == 0
    ours, theirs = (
        nibabel.as_closest_canonical(nibabel.load(path))
        for path in (tmp_path / "a.nii", root / "ref" / "GE_1486_2_Ax_fMRI.nii")
    )
    assert np.array_equal(ours.get_fdata(), theirs.get_fdata())
    assert np.allclose(ours.affine, theirs.affine, atol=0.01)


@pytest.mark.real_data
def test_series_lists_the_seven_and_marks_the_t2(capsys):
    assert run("series", DICOM / "prostatex_0000", "--json") == 0
    listed = json.loads(capsys.readouterr().out)
    assert [(x["number"], x["chosen"]) for x in listed] == [(n, n == 4) for n in range(3, 10)]
    assert listed[1]["shape"] == [19, 384, 384]
    assert [volume["id"] for volume in listed[3]["volumes"]] == ["6.1", "6.2", "6.3"]
    assert run("series", DICOM / "prostatex_0000") == 0
    assert re.search(r"^4 +t2_tse_tra .* Yes$", capsys.readouterr().out, re.MULTILINE)


@pytest.mark.real_data
def test_dice_on_the_test_split(tmp_path):
    scores = []
    for case in read_cases(COHORT):
        if case.split == "test":
            ours = segment(case.image, tmp_path / case.patient)[0].get_fdata()
            reference = nibabel.load(case.label).get_fdata()
            masks = [(ours == label, reference == label) for label in (1, 2, 3)]
            scores.append([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in masks])
    assert len(scores) == 9
    assert (np.mean(scores, axis=0) >= [0.87, 0.94, 0.92]).all()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_the_demo_saves_a_picture_and_never_loads_torch(tmp_path):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    for arguments, status, said in (([], 1, "There is no display[^\n]*\n"), (["demo"], 0, "")):
        script = (
            "import sys; from uqviewer_app.cli import main\n"
            f"assert main({arguments}) == {status}\n"
            "assert not {'torch', 'monai'} & set(sys.modules)"
        )
        done = subprocess.run(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env={name: value for name, value in os.environ.items() if name not in hidden},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert re.fullmatch(said, done.stderr)
    picture = QImage(str(tmp_path / "demo.png")).copy(300, 200, 500, 500)
    blue, _, red = np.array(picture.constBits()).reshape(-1, 4).T[:3].astype(int)
    assert (red - blue > 120).sum() > 100


def test_the_python_examples_in_the_docs_run(pelvis, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_series(tmp_path / "study", pelvis.voxels, pelvis.grid, number=4)
    page = (REPOSITORY / "docs" / "python.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    corrected, drawn = (nibabel.load(x) for x in ("corrected.nii.gz", "result/labels.nii.gz"))
    assert (corrected.get_fdata() != drawn.get_fdata()).any()
