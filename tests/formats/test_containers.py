"""Zips, DICOMDIRs, links, NRRD and MetaImage; and the limits on all of them."""

import shutil
import subprocess
import sys
import zipfile

import nibabel
import numpy as np
import pytest
import SimpleITK

from tests.support.data import ALL_48_ORDERS, as_nibabel, make_grid, needs
from tests.support.dicom import write_series
from uqviewer.errors import UQViewerError
from uqviewer.formats import files
from uqviewer.formats.study import open_study

GRID = make_grid(tilt_degrees=(18.5, -4, 2))
VOXELS = np.random.default_rng(0).integers(0, 999, GRID.shape).astype(np.int16)


def assert_opens(path):
    (series,) = open_study(path).series
    scan = series.load()
    assert np.array_equal(scan.voxels, VOXELS)
    assert scan.grid.matches(GRID, 1e-3)
    assert open_study(scan.identity.source).find(scan.identity.series_id).grid == series.grid


def test_a_zip_is_read_in_place_whatever_its_members_are_called(tmp_path):
    names = ["../../up", "/root/a", "Åsa/b.dcm", "c", "d\\e", "f.DCM"]
    with zipfile.ZipFile(tmp_path / "study.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, path in zip(names, write_series(tmp_path / "in", VOXELS, GRID), strict=True):
            archive.writestr(name, path.read_bytes())
        archive.writestr("__MACOSX/._c", b"\0\5\26\7")
    before = set(tmp_path.rglob("*"))
    assert_opens(tmp_path / "study.ZIP")
    assert set(tmp_path.rglob("*")) == before


@needs("dcmmkdir")
def test_a_dicomdir_opens_its_tree(tmp_path):
    write_series(tmp_path / "IMAGES", VOXELS, GRID, names=[f"IM{n}" for n in range(6)])
    subprocess.run(
        ["dcmmkdir", "+r", "+I", "-Nxc", "IMAGES"], cwd=tmp_path, check=True, capture_output=True
    )
    assert_opens(tmp_path / "DICOMDIR")
    assert_opens(tmp_path)


def test_linked_folders_are_followed_once(tmp_path):
    write_series(tmp_path / "elsewhere", VOXELS, GRID)
    (tmp_path / "study").mkdir()
    try:
        (tmp_path / "study" / "t2").symlink_to(tmp_path / "elsewhere")
    except OSError:
        pytest.skip("Windows lets only administrators and developers make links")
    if not (tmp_path / "study" / "t2").exists():
        pytest.skip("Wine reports a link as made, and makes none")
    (tmp_path / "elsewhere" / "loop").symlink_to(tmp_path / "study")
    assert_opens(tmp_path / "study")


@pytest.mark.parametrize("suffix", ["nrrd", "nhdr", "mha", "mhd"])
def test_nrrd_and_metaimage_in_any_axis_order_and_in_a_zip(tmp_path, suffix):
    (folder := tmp_path / "bild å").mkdir()
    for order in ALL_48_ORDERS[::5]:
        nibabel.save(as_nibabel(VOXELS, GRID).as_reoriented(order), tmp_path / "a.nii")
        SimpleITK.WriteImage(
            SimpleITK.ReadImage(tmp_path / "a.nii"), tmp_path / f"a.{suffix}", True
        )
        # On Windows, SimpleITK cannot write to this folder.
        for path in set(tmp_path.glob("a.*")) - {tmp_path / "a.nii"}:
            path.replace(folder / path.name)
        assert_opens(folder / f"a.{suffix}")
    assert_opens(shutil.make_archive(tmp_path / "all", "zip", folder))


def test_listing_reports_progress_and_reads_no_pixels(tmp_path, monkeypatch):
    grid = make_grid((3, 512, 512))
    paths = write_series(tmp_path, np.ones(grid.shape), grid)
    monkeypatch.setattr("uqviewer.formats.study.FILES_PER_REPORT", 2)
    heard, opened, read = [], files.File.open, []

    class Counting:
        def __init__(self, stream):
            self.stream = stream

        def __getattr__(self, name):
            return getattr(self.stream, name)

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self.stream.close()

        def read(self, size=-1):
            read.append(len(data := self.stream.read(size)))
            return data

    monkeypatch.setattr(files.File, "open", lambda *a, **k: Counting(opened(*a, **k)))
    (series,) = open_study(tmp_path, lambda *counts: heard.append(counts)).series
    assert series.grid.shape == grid.shape
    assert heard == [(0, 3), (2, 3), (3, 3)]
    assert 0 < sum(read) < paths[0].stat().st_size / 5


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    write_series(tmp_path / "in", VOXELS, GRID)
    monkeypatch.setattr(files, "MAX_FILES", 5)
    for path in (tmp_path / "in", shutil.make_archive(tmp_path / "a", "zip", tmp_path / "in")):
        with pytest.raises(UQViewerError, match="holds over 5 files"):
            open_study(path)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    header = as_nibabel(VOXELS, GRID).header
    header.set_data_shape((4000, 4000, 4000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    (tmp_path / "a.mha").write_text(
        "NDims = 3\nDimSize = 4000 4000 4000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("big", b"")
        archive.filelist[0].file_size = 2**40
    for path in write_series(tmp_path / "dicom", VOXELS, GRID, Rows=60_000, Columns=60_000):
        # Sparse, so it takes no room.
        with path.open("ab") as file:
            file.truncate(2 * 60_000**2 + 10_000)
    with (tmp_path / "big.dcm").open("wb") as file:
        file.write(path.open("rb").read(2000))
        file.truncate(2**33)
    script = (
        "import resource, sys; from uqviewer_app.cli import main\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))\n"
        "for path in sys.argv[1:]: assert main(['segment', path, '--out', 'out']) == 1\n"
        "assert main(['convert', 'big.dcm', '--image', 'dicom', '--out', 'x.nii']) == 1\n"
        "assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-c", script, "a.nii", "a.mha", "a.zip", "dicom"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ["the limit is" in line for line in done.stderr.splitlines()] == [True] * 5
