"""The product as users get it, far from the checkout. No command may touch the network unasked."""

import json
import os
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK
from pynetdicom import AE, AllStoragePresentationContexts, evt
from PySide6.QtGui import QImage

from tests.support.cases import save
from tests.support.data import REPOSITORY, needs
from tests.support.dicom import write_series
from tests.support.programs import run_watched
from uqviewer import api
from uqviewer.networks.folder import shipped_names
from uqviewer.synthetic.pelvis import synthetic_pelvis

BUNDLE = REPOSITORY / "dist" / "UQViewer"
WAYS = {"wheel": pytest.mark.install, "git": pytest.mark.install, "bundle": pytest.mark.bundle}


def installed_from(*ways):
    marked = [pytest.param(way, marks=WAYS[way]) for way in ways]
    return pytest.mark.parametrize("program", marked, indirect=True, scope="module")


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """One serves both ways of installing, as its libraries take most of the time."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / ("Scripts" if os.name == "nt" else "bin")


@pytest.fixture(scope="module")
def program(request):
    if request.param == "bundle":
        return BUNDLE / "uqviewer"
    given = request.getfixturevalue
    source = given("wheel") if request.param == "wheel" else f"git+{given('clone').as_uri()}"
    pip = [given("environment") / "python", "-m", "pip", "--quiet"]
    pins = REPOSITORY / "packaging" / "constraints.txt"
    subprocess.run([*pip, "uninstall", "--yes", "uqviewer"], check=True, capture_output=True)
    subprocess.run([*pip, "install", "--no-compile", "-c", pins, source], check=True)
    return given("environment") / "uqviewer"


@pytest.fixture
def offline(program, tmp_path):
    def run(*arguments):
        printed, addresses = run_watched([program, *arguments], tmp_path)
        assert addresses == set()
        return printed

    return run


@pytest.fixture(scope="session")
def study(pelvis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_series(folder, pelvis.voxels, pelvis.grid)
    return folder


@installed_from("wheel", "git", "bundle")
def test_the_demo_opens_the_window_and_its_worker_contours_the_scan(offline, tmp_path):
    offline("demo", "--screenshot", "demo.png")
    picture = QImage(str(tmp_path / "demo.png"))
    assert len({picture.pixel(x, picture.height() // 2) for x in range(picture.width())}) > 50


@installed_from("wheel", "git", "bundle")
@pytest.mark.parametrize("model", shipped_names())
def test_each_shipped_model_draws_what_it_draws_in_the_checkout(offline, study, model, tmp_path):
    options = ("--model", model, "--passes", 2, "--device", "cpu")
    offline("segment", study, "--out", "out", "--format", "nifti,rtstruct,seg", *options)
    expected = api.segment(study, model=model, passes=2, device="cpu").prediction.labels
    drawn = np.asarray(nibabel.load(tmp_path / "out/labels.nii.gz").dataobj).T
    assert drawn.any()
    assert np.count_nonzero(drawn != expected) <= np.count_nonzero(expected) / 1000
    assert json.loads((tmp_path / "out/result.json").read_text())["model"]["name"] == model
    assert {"rtstruct.dcm", "seg.dcm"} <= {file.name for file in (tmp_path / "out").iterdir()}


@installed_from("wheel", "bundle")
@needs("dcmcjpeg")
def test_formats_whose_readers_load_late_are_read(offline, study, pelvis, tmp_path):
    voxels = pelvis.voxels.astype(np.uint16)
    for compress in ("dcmcjpeg", "dcmcjpls"):
        (tmp_path / compress).mkdir()
        for file in study.iterdir():
            subprocess.run([compress, file, tmp_path / compress / file.name], check=True)
    (tmp_path / "itk").mkdir()
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(voxels), tmp_path / "itk/scan.mha")
    for source in ("dcmcjpeg", "dcmcjpls", "itk"):
        offline("convert", source, "--out", f"{source}.nii")
        assert np.array_equal(nibabel.load(tmp_path / f"{source}.nii").get_fdata().T, voxels)


@installed_from("wheel", "bundle")
def test_a_site_can_train_and_evaluate_with_no_internet(offline, tmp_path):
    rows = ["patient,split,image,label"]
    for seed, split in enumerate(["train", *["validation"] * 3, "test"]):
        scan, labels = synthetic_pelvis(seed)
        save(tmp_path / f"{seed}.nii", scan.voxels, grid=scan.grid)
        save(tmp_path / f"{seed}-labels.nii", labels, grid=scan.grid)
        rows.append(f"{seed},{split},{seed}.nii,{seed}-labels.nii")
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    offline("train", ".", "--out", "own", "--steps", 2)
    offline("evaluate", ".", "--model", "own", "--out", "report", "--passes", 2)
    assert "<img" in (tmp_path / "report/report.html").read_text("utf-8")


@installed_from("wheel", "bundle")
@needs("strace")
def test_sending_reaches_the_address_that_was_asked_for_and_no_other(program, study, tmp_path):
    """This also shows that the watch, on which the other tests rely, sees a connection."""
    received, peer = [], AE("PEER")
    peer.supported_contexts = AllStoragePresentationContexts
    handlers = [(evt.EVT_C_STORE, lambda event: received.append(event.dataset.Modality) or 0)]
    server = peer.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers)
    try:
        port = server.server_address[1]
        command = [program, "send", min(study.iterdir()), "--to", f"PEER@127.0.0.1:{port}"]
        _, addresses = run_watched(command, tmp_path)
    finally:
        server.shutdown()
    assert received == ["MR"]
    # Port 0 is its own end of that connection.
    assert {address for address in addresses if address[1]} == {("127.0.0.1", port)}


@pytest.mark.bundle
def test_the_bundle_carries_a_licence_for_everything_that_it_lists():
    folder = BUNDLE / "third-party-licences"
    listed = (folder / "README.txt").read_text("utf-8").rpartition("\n\n")[2].splitlines()
    names = {line.split()[0] for line in listed}
    assert {"torch", "PySide6_Essentials", "pydicom", "Python", "Inter"} <= names
    assert [name for name in names if not any((folder / name).iterdir())] == []
