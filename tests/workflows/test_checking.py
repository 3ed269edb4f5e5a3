import hashlib
import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import safetensors.torch

from tests.support.data import as_nibabel
from uqviewer.commissioning.baseline import Snapshot, compare
from uqviewer.inference.predictor import Predictor
from uqviewer.networks.folder import open_model
from uqviewer.workflows.configuration import commission, configure
from uqviewer.workflows.last_check import check_notice
from uqviewer_app.cli import main


def check(*arguments):
    return main(["check", *map(str, arguments)])


def notice():
    return check_notice(configure().provenance)


@pytest.fixture
def instant(monkeypatch, prediction, pelvis_and_labels):
    """The network's answer, without running it again."""
    monkeypatch.setattr(Predictor, "predict", lambda *_: prediction)
    monkeypatch.setattr("uqviewer.workflows.checking.synthetic_pelvis", lambda: pelvis_and_labels)


def test_the_real_model_matches_its_baseline_after_both_have_moved(tmp_path, pelvis, capsys):
    (old := tmp_path / "old").mkdir()
    part = pelvis.grid.part((8, 0, 0), (6, 256, 256))
    nibabel.save(as_nibabel(pelvis.voxels[8:14], part), old / "scan.nii")
    assert check(old / "baseline.npz", "--scan", old / "scan.nii") == 0
    assert "Nothing was compared" in capsys.readouterr().out
    new = old.rename(tmp_path / "new")
    assert check(new / "baseline.npz") == 0
    assert "Passed." in capsys.readouterr().out
    assert check(new / "baselin.npz") == 1
    assert check(new / "scan.nii") == 1
    assert "not a baseline" in capsys.readouterr().err


@pytest.mark.usefixtures("instant")
def test_one_changed_threshold_fails_and_the_window_is_told(tmp_path, profile, capsys, monkeypatch):
    profile.write(path := tmp_path / "ours.json")
    commission(profile=path)
    assert (notice(), check(), check(), notice()) == ("", 0, 0, "")
    with monkeypatch.context() as patch:
        patch.setattr("uqviewer.workflows.last_check.software_sha256", lambda: "another build")
        assert "software has changed" in notice()
    moved = profile.structures["Rectum"].slice_threshold + 0.001
    profile.with_slice_threshold("Rectum", moved).write(path)
    assert "not the one that was checked" in notice()
    assert check() == 3
    assert "structures.Rectum.slice_threshold" in capsys.readouterr().err
    assert "did not pass" in notice()


@pytest.mark.usefixtures("instant")
def test_one_changed_weight_fails_even_if_the_hashes_are_made_to_fit(tmp_path, model, monkeypatch):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    commission(folder)
    assert check() == 0
    weights = safetensors.torch.load((folder / "weights.safetensors").read_bytes())
    next(each for each in weights.values() if each.ndim == 4).view(-1)[0] += 0.01
    (folder / "weights.safetensors").write_bytes(content := safetensors.torch.save(weights))
    assert (check(), "did not pass" in notice()) == (1, True)
    for file in (folder / "model.json", folder / "profile.json"):
        old, new = model.settings.weights_sha256, hashlib.sha256(content).hexdigest()
        file.write_text(file.read_text().replace(old, new))
    prediction = replace(Predictor.predict(), model=open_model(folder).settings)
    monkeypatch.setattr(Predictor, "predict", lambda *_: prediction)
    assert check() == 3


def test_moved_contours_maps_and_verdicts_are_each_caught(prediction, profile):
    old = Snapshot.of(prediction, profile)

    def failures(**changes):
        return [
            each.what for each in compare(old, old._replace(**changes), profile) if not each.passed
        ]

    assert failures() == []
    assert "CTV Dice" in failures(labels=np.roll(old.labels, 1, axis=2))
    brighter = old.maps | {"entropy": old.maps["entropy"] * 1.1}
    assert failures(maps=brighter) == ["Change in the entropy map"]
    assert failures(outcome=old.outcome.changed(verdict="another")) == ["Verdict"]
    shifted = old.outcome.grid.part((0, 0.5, 0), old.labels.shape)
    assert failures(outcome=old.outcome.changed(grid=shifted)) == ["Position and size of the image"]


@pytest.mark.usefixtures("instant")
def test_the_gpu_is_compared_with_the_cpu_and_a_failure_shows_its_cause(monkeypatch, capsys):
    def failing(*_):
        raise RuntimeError("CUDA error: no kernel image is available")

    commission("prostate-t2")
    monkeypatch.setattr(Predictor, "__init__", lambda *_: None)
    assert check("--device", "cuda") == 0
    said = capsys.readouterr().out
    assert (said.count("the first time"), "GPU agrees" in said) == (2, True)
    monkeypatch.setattr(Predictor, "predict", failing)
    assert check("--device", "cuda") == 3
    assert "no kernel image" in capsys.readouterr().err
