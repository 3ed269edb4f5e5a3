import shutil
import subprocess

import numpy as np
import pydicom
import pytest

from tests.support.data import ALL_48_ORDERS, make_grid, needs
from tests.support.dicom import write_series
from uqviewer.errors import UQViewerError
from uqviewer.formats import study as study_module
from uqviewer.formats.dicom.contrast import contrast_of
from uqviewer.formats.study import open_study
from uqviewer.imaging.orientation import AxisOrder

GRID = make_grid(tilt_degrees=(18.5, -4, 2))
VOXELS = np.random.default_rng(0).integers(0, 999, GRID.shape)


def load_only(path):
    (series,) = open_study(path).series
    return series.load()


def assert_is_the_original(scan):
    assert np.array_equal(scan.voxels, VOXELS)
    assert scan.grid.matches(GRID, 1e-3)


def test_all_48_ways_of_storing_a_tilted_volume_read_alike(tmp_path):
    for n, moves in enumerate(ALL_48_ORDERS):
        order = AxisOrder(tuple(map(tuple, moves)))
        write_series(tmp_path / str(n), order.apply(VOXELS), order.apply_to_grid(GRID))
        assert_is_the_original(load_only(tmp_path / str(n)))


def test_names_numbers_copies_and_stray_files_do_not_matter(tmp_path):
    folder = tmp_path / "Åsa ö" / "a"
    paths = write_series(
        folder,
        VOXELS,
        GRID,
        names=list("fbdace"),
        InstanceNumber=lambda index: index * 5 % 6,
        AcquisitionNumber=lambda index: index % 2,
    )
    shutil.copy(paths[2], folder / "copy")
    for stray in ("notes.txt", ".DS_Store", "._a.dcm"):
        (folder / stray).write_text("not an image")
    assert_is_the_original(load_only(tmp_path))


def test_one_file_opens_its_own_series(tmp_path):
    write_series(tmp_path, VOXELS + 1, GRID, number=2)
    assert_is_the_original(load_only(write_series(tmp_path, VOXELS, GRID, number=3)[4]))


def test_each_slice_has_its_own_rescale(tmp_path):
    write_series(tmp_path, VOXELS, GRID, RescaleSlope=lambda n: n + 1, RescaleIntercept=-7)
    assert np.array_equal(load_only(tmp_path).voxels, VOXELS * np.arange(1, 7)[:, None, None] - 7)


def test_identity_is_read(tmp_path):
    write_series(tmp_path, VOXELS, GRID, PatientName="Müller^Jörg")
    identity = load_only(tmp_path).identity
    assert (identity.patient_name, identity.acquired) == ("Müller Jörg", "2024-01-31 09:15")


def test_echoes_become_separate_volumes_with_their_own_contrast(tmp_path):
    write_series(tmp_path / "late", VOXELS, GRID, SeriesInstanceUID="1.9")
    write_series(tmp_path / "early", VOXELS + 1, GRID, SeriesInstanceUID="1.9", EchoTime=12)
    (series,) = open_study(tmp_path).series
    assert [part.acquisition.contrast for part in series.parts] == ["proton-density", "T2"]
    assert_is_the_original(series.parts[1].load())


def test_repeats_with_an_image_missing_are_refused(tmp_path):
    write_series(tmp_path / "a", VOXELS, GRID, SeriesInstanceUID="1.9")[0].unlink()
    write_series(tmp_path / "b", VOXELS, GRID, SeriesInstanceUID="1.9")
    with pytest.raises(UQViewerError, match="missing or doubled"):
        load_only(tmp_path)


def test_series_that_share_a_number_get_distinct_ids(tmp_path):
    write_series(tmp_path / "a", VOXELS + 1, GRID, number=4, PatientID="A")
    write_series(tmp_path / "b", VOXELS, GRID, number=4, PatientID="B")
    study = open_study(tmp_path)
    assert_is_the_original(study.find("4B").load())
    with pytest.raises(UQViewerError, match=r"no series 4 .* 4a \(pelvis\), 4b"):
        study.find(4)


@pytest.mark.parametrize("gone", [1, 2, 4])
def test_a_missing_slice_is_located(tmp_path, gone):
    write_series(tmp_path, VOXELS, GRID)[gone].unlink()
    message = rf"missing a slice: there is a 6\.0 mm gap between slices {gone} and {gone + 1}"
    with pytest.raises(UQViewerError, match=message):
        load_only(tmp_path)


def test_a_displaced_slice_is_refused(tmp_path):
    path = write_series(tmp_path, VOXELS, GRID)[3]
    dataset = pydicom.dcmread(path)
    dataset.ImagePositionPatient[0] = f"{dataset.ImagePositionPatient[0] + 0.8:.4f}"
    dataset.save_as(path)
    with pytest.raises(UQViewerError, match="unevenly placed"):
        load_only(tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("names", [None, [f"IM{n}" for n in range(6)]])
def test_an_end_slice_cut_anywhere_is_named_and_never_dropped(tmp_path, names):
    path = write_series(tmp_path, VOXELS, GRID, names=names)[-1]
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 7), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(UQViewerError, match=f"{path.name} is truncated"):
            load_only(tmp_path)


def test_a_damaged_file_spoils_only_its_own_series(tmp_path):
    write_series(tmp_path, VOXELS, GRID, number=1)
    path = write_series(tmp_path, VOXELS, GRID, number=2)[0]
    path.write_bytes(path.read_bytes()[:-50])
    whole, broken = open_study(tmp_path).series
    assert_is_the_original(whole.load())
    assert "truncated" in broken.problem


def test_images_without_a_position_are_refused(tmp_path):
    write_series(tmp_path, VOXELS, GRID, ImagePositionPatient=None)
    with pytest.raises(UQViewerError, match="does not say where its images lie"):
        load_only(tmp_path)


def test_a_file_replaced_after_listing_is_refused(tmp_path):
    write_series(tmp_path, VOXELS, GRID)
    (series,) = open_study(tmp_path).series
    write_series(tmp_path, VOXELS, GRID, PatientID="someone else")
    with pytest.raises(UQViewerError, match="changed after it was listed"):
        series.load()


def test_folders_and_files_with_no_scan_say_why(tmp_path, monkeypatch):
    with pytest.raises(UQViewerError, match="is empty"):
        open_study(tmp_path)
    with pytest.raises(UQViewerError, match="no such file"):
        open_study(tmp_path / "absent")
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(UQViewerError, match="no DICOM or NIfTI files"):
        open_study(tmp_path)
    with pytest.raises(UQViewerError, match="neither DICOM nor NIfTI"):
        open_study(tmp_path / "notes.txt")
    monkeypatch.setattr(study_module, "MAX_FILES", 0)
    with pytest.raises(UQViewerError, match="over 0 files"):
        open_study(tmp_path)


@needs("dcmconv")
@pytest.mark.parametrize(
    "command",
    ["dcmconv +ti", "dcmconv +tb", "dcmconv +td", "dcmconv +ti -F", "dcmconv +te -F", "dcmcrle"],
)
def test_other_encodings_written_by_dcmtk_read_alike(tmp_path, command):
    for path in write_series(tmp_path, VOXELS, GRID):
        subprocess.run([*command.split(), path, path], check=True)
    assert_is_the_original(load_only(tmp_path))


@pytest.mark.parametrize(
    ("description", "echo_ms", "repetition_ms", "contrast"),
    [
        ("T2 3D Tra 2min", 278, 1535, "T2"),
        ("t2_tse_tra_noFS", 104, 5660, "T2"),
        ("T2W TSE", None, None, "T2"),
        ("t2_tse_fs_tra", 104, 5660, "fat-suppressed"),
        ("AX T2 FAT SAT", None, None, "fat-suppressed"),
        ("t2_localizer", 92, 1800, "localizer"),
        ("T2 map", 80, 3000, "parameter map"),
        ("pelvis", 10, 600, "T1"),
        ("pelvis", None, None, ""),
    ],
)
def test_contrast(description, echo_ms, repetition_ms, contrast):
    dataset = pydicom.Dataset()
    dataset.SeriesDescription = description
    assert contrast_of(dataset, echo_ms, repetition_ms) == contrast
