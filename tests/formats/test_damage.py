"""Damaged copies of our own files give the right answer or a sentence, and nothing else."""

import shutil
import subprocess

import nibabel
import numpy as np
import pytest
import SimpleITK

from tests.support.data import as_nibabel, make_grid, needs
from tests.support.dicom import dicom_scan, write_enhanced, write_series
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.formats.study import open_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GRID = make_grid((4, 10, 8), tilt_degrees=(18.5, -4, 2))
VOXELS = np.random.default_rng(0).integers(0, 999, GRID.shape).astype(np.int16)
LABELS = np.zeros(GRID.shape, np.uint8)
LABELS[1:3, 2:5, 2:6], LABELS[3, 5:9, 1:4], LABELS[0, 7:9, 5:7] = 1, 2, 3
COPIES = 60


def survive(path, read, right):
    """A cut never changes the answer. A changed byte may, as these formats have no checksum."""
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    assert np.array_equal(read(), right)
    for length in rng.integers(0, len(whole), COPIES):
        path.write_bytes(whole[:length])
        try:
            assert np.array_equal(read(), right), length
        except UQViewerError:
            refused += 1
    assert refused > COPIES / 2
    for _ in range(COPIES):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(0, len(whole), 2)] = rng.integers(0, 256, 2)
        path.write_bytes(damaged.tobytes())
        try:
            assert read().ndim == 3
        except UQViewerError as error:
            assert str(error).endswith(".")  # noqa: PT017


def voxels_of(path):
    return lambda: open_study(path).volumes[0].load().voxels


@needs("dcmconv")
@pytest.mark.parametrize(
    "command", ["dcmconv +ti", "dcmconv +td", "dcmcrle", "dcmcjpeg", "dcmcjpls"]
)
def test_the_last_slice_of_a_series(tmp_path, command):
    for path in write_series(tmp_path, VOXELS, GRID):
        subprocess.run([*command.split(), path, path], check=True)
    survive(path, voxels_of(tmp_path), VOXELS)


def test_enhanced_mr(tmp_path):
    write_enhanced(tmp_path / "a.dcm", [VOXELS], GRID)
    survive(tmp_path / "a.dcm", voxels_of(tmp_path / "a.dcm"), VOXELS)


def test_a_zip(tmp_path):
    write_series(tmp_path / "in", VOXELS, GRID)
    shutil.make_archive(tmp_path / "a", "zip", tmp_path / "in")
    survive(tmp_path / "a.zip", voxels_of(tmp_path / "a.zip"), VOXELS)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", ["nii", "nrrd", "mha"])
def test_a_volume_file(tmp_path, suffix, compressed, capfd):
    nibabel.save(as_nibabel(VOXELS, GRID), tmp_path / "in.nii")
    path = tmp_path / (f"a.{suffix}" + ".gz" * (compressed and suffix == "nii"))
    SimpleITK.WriteImage(SimpleITK.ReadImage(tmp_path / "in.nii"), path, compressed)
    survive(path, voxels_of(path), VOXELS)


@needs("dcmconv")
@pytest.mark.parametrize(
    ("name", "encoding"),
    [("a.dcm", "+ti"), ("a.dcm", "+te -e"), ("seg.dcm", "+te"), ("a.nii.gz", ""), ("a.nii", "")],
)
def test_contours(tmp_path, name, encoding):
    scan, path = dicom_scan(tmp_path / "images", GRID), tmp_path / name
    api.export_labels(path, scan, LABELS)
    if encoding:
        subprocess.run(["dcmconv", *encoding.split(), path, path], check=True)
    survive(path, lambda: api.read_labels(path, scan)[0], LABELS)


def test_a_folder_that_vanishes_is_named_and_exports_do_without_it(tmp_path):
    write_series(tmp_path / "in", VOXELS, GRID)
    (series,) = open_study(tmp_path / "in").series
    scan = series.load()
    shutil.rmtree(tmp_path / "in")
    with pytest.raises(UQViewerError, match=r"Cannot read .*1-000\.dcm \(no such file"):
        series.load()
    for name in ("rtstruct.dcm", "seg.dcm"):
        api.export_labels(tmp_path / name, scan, LABELS)
        assert np.array_equal(api.read_labels(tmp_path / name, scan)[0], LABELS)
