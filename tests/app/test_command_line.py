import json
import os
import re
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from PySide6.QtGui import QImage
from uqviewer.commissioning.scoring import dice

from tests.support.data import COHORT, DICOM, REPOSITORY, as_nibabel, make_grid
from tests.support.dicom import write_series
from uqviewer.cases.sources import read_cases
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
    labels, result = segment(tmp_path / "in.nii", tmp_path / "out")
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
    for path in (write_series(tmp_path / "cut", voxels, grid)[0], tmp_path / "cut.nii.gz"):
        path.write_bytes(path.read_bytes()[:-40])
    assert run("segment", *arguments, "--out", "out") == 1
    printed = capfd.readouterr()
    assert re.fullmatch(rf"[^\n]*{cause}[^\n]*; [^\n]+\.\n", printed.err)
    assert not printed.out
    assert not (tmp_path / "out").exists()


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
            scores.append([dice(ours == label, reference == label) for label in (1, 2, 3)])
    assert len(scores) == 9
    assert (np.mean(scores, axis=0) >= [0.87, 0.94, 0.92]).all()


def test_with_no_display_the_demo_saves_a_picture_and_never_loads_torch(tmp_path):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    script = (
        "import sys; from uqviewer_app.cli import main\n"
        "assert main([]) == 1 and main(['demo']) == 0\n"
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
    assert re.fullmatch("There is no display[^\n]*\n", done.stderr)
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
