"""`segment --prior`, and the stored prior of a scan that is contoured without a window."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from tests.support.data import as_nibabel
from tests.support.dicom import write_series
from tests.support.fractions import ball
from uqviewer import api
from uqviewer.adaptation.regions import Placed
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.dose import Dose
from uqviewer.imaging.masks import BoxedMask
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store.store import Store
from uqviewer.synthetic.later_fraction import later_fraction
from uqviewer.workflows.prior_files import with_stored_prior
from uqviewer.workflows.stored_priors import find_prior
from uqviewer_app.cli import main


@pytest.fixture(scope="module")
def course(pelvis_and_labels, tmp_path_factory):
    """As files. The prior's masks are a folder, with a lesion that the model does not know."""
    (first, labels), folder = pelvis_and_labels, tmp_path_factory.mktemp("course")
    masks = {name: labels == n for n, name in enumerate(("Prostate", "Bladder", "Rectum"), start=1)}
    later = later_fraction(first, *masks.values(), seed=11)
    centre_mm = Placed(BoxedMask.of(masks["Prostate"]), first.grid).centre_mm
    masks["Lesion"] = ball(first.grid, centre_mm + 6, 7).whole(first.grid.shape)
    (folder / "contours").mkdir()
    for name, mask in masks.items():
        as_nibabel(mask.astype(np.uint8), first.grid).to_filename(folder / f"contours/{name}.nii")
    as_nibabel(first.voxels, first.grid).to_filename(folder / "first.nii")
    as_nibabel(later.scan.voxels, later.scan.grid).to_filename(folder / "today.nii")
    as_nibabel(first.voxels[:, ::-1], first.grid).to_filename(folder / "other.nii")
    return folder, later, masks


def segment(folder, out, *options):
    arguments = ["segment", folder / "today.nii", "--out", out, "--passes", 4, *options]
    arguments += ["--model", "prostate-t2"]
    return main(list(map(str, arguments)))


def read(path):
    return np.asarray(nibabel.load(path).dataobj).T


def test_segment_writes_carried_and_derived_structures(course, tmp_path, capsys):
    folder, later, masks = course
    (site := tmp_path / "site.toml").write_text(
        '[derived.PTV]\nfrom = "CTV"\nmargin_mm = {all = 5}'
    )
    prior = "--prior", folder / "first.nii", "--prior-contours", folder / "contours"
    out = tmp_path / "out"
    assert segment(folder, out, *prior, "--carry", "lesion=Rigid", "--site", site) == 0
    assert "started from the prior" in capsys.readouterr().out
    said = json.loads((out / "result.json").read_text())["prior"]
    assert (said["used"], said["reasons"], said["methods"]["Lesion"]) == (True, [], "rigid")
    target = read(out / "labels.nii.gz") == 1
    assert volume_dice(target, later.moved(masks["Prostate"])) > 0.95
    assert (
        volume_dice(read(out / "structures/Lesion.nii.gz") > 0, later.moved(masks["Lesion"])) > 0.8
    )
    assert read(out / "structures/PTV.nii.gz")[target].all()

    scan = api.open_scan(folder / "today.nii")
    report = api.dvh(out, Dose(np.full(scan.grid.shape, 40, np.float32), scan.grid, "Even"))
    volume_ml = np.count_nonzero(read(out / "structures/PTV.nii.gz")) * scan.grid.voxel_ml
    assert report.structures["PTV"].dvh.volume_ml == pytest.approx(volume_ml, rel=0.001)

    next_prior, _ = api.read_prior(folder / "today.nii", out)
    assert {"CTV", "Lesion", "PTV"} <= {each.name for each in next_prior.structures}
    assert np.array_equal(next_prior.approved_mask(1).whole(target.shape), target)


def test_a_refused_prior_leaves_the_models_contours(course):
    folder, *_ = course
    prior = {"prior": folder / "other.nii", "prior_contours": folder / "contours"}
    result = api.segment(folder / "today.nii", passes=4, **prior)
    said = result.summary()["prior"]
    assert not said["used"]
    assert "do not match" in said["reasons"][0]
    assert np.array_equal(result.review().labels, result.prediction.labels)
    assert "Lesion" not in result.structures


@pytest.mark.parametrize("given", ["--prior", "--prior-contours"])
def test_half_a_prior_is_an_error(course, tmp_path, capsys, given):
    assert segment(course[0], tmp_path / "out", given, course[0] / "first.nii") != 0
    assert "give both" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_received_scan_starts_from_the_store_once_a_target_is_approved(
    course, pelvis, prediction, profile
):
    store, result = Store(), api.segment(course[1].scan, passes=4)
    assert with_stored_prior(result, store) is result
    record = ReviewRecord(pelvis, prediction.model.structures, profile)
    with closing(store.writer()) as writer:
        writer.open(record, record.key)
        record.take_prediction(prediction, profile)
        writer.save(record.snapshot())
        assert with_stored_prior(result, store) is result
        record.approve([1], "A Doctor", "fine")
        writer.save(record.snapshot())
    methods = with_stored_prior(result, store).adaptation.use.methods
    assert (methods["CTV"], methods["Bladder"]) == ("deformable", "afresh")


def test_a_prior_from_before_images_were_stored_is_read_from_its_files(
    pelvis, prediction, profile, tmp_path, monkeypatch
):
    write_series(tmp_path / "first", pelvis.voxels, pelvis.grid)
    first, store = api.open_scan(tmp_path / "first"), Store()
    record = ReviewRecord(first, prediction.model.structures, profile)
    with closing(store.writer()) as writer:
        writer.open(record, record.key)
        record.take_prediction(prediction, profile)
        record.approve([1], "A Doctor", "fine")
        writer.save(record.snapshot())
    without_image = replace(store.prior(record.key), image=None)
    monkeypatch.setattr(store, "prior_for", lambda scan: without_image)
    assert np.array_equal(find_prior(store, pelvis).image.voxels, first.voxels)

    shutil.rmtree(tmp_path / "first")
    write_series(tmp_path / "first", pelvis.voxels[::-1], pelvis.grid)
    assert "open its scan once" in find_prior(store, pelvis).text
