import nibabel
import numpy as np
import pytest

from tests.support.data import ALL_48_ORDERS, as_nibabel, make_grid
from tests.support.dicom import load_only
from uqviewer.errors import UQViewerError
from uqviewer.formats.nifti import write_nifti
from uqviewer.formats.study import open_study

GRID = make_grid(tilt_degrees=(18.5, -4, 2))
VOXELS = np.random.default_rng(0).integers(0, 999, GRID.shape).astype(np.int16)


def test_all_48_orders_read_alike_and_are_written_back_as_they_came(tmp_path):
    for order in ALL_48_ORDERS:
        stored = as_nibabel(VOXELS, GRID).as_reoriented(order)
        nibabel.save(stored, tmp_path / "in.nii")
        scan = load_only(tmp_path / "in.nii")
        assert np.array_equal(scan.voxels, VOXELS)
        assert scan.grid.matches(GRID, 1e-3)
        write_nifti(tmp_path / "out.nii.gz", scan.voxels, scan)
        written = nibabel.load(tmp_path / "out.nii.gz")
        assert np.array_equal(written.dataobj, stored.dataobj)
        assert np.allclose(written.get_sform(), stored.affine, atol=1e-4)
        assert np.allclose(written.get_qform(), stored.affine, atol=1e-2)


def test_scaling_metres_and_nifti_2_are_honoured(tmp_path):
    affine = as_nibabel(VOXELS, GRID).affine * [[0.001], [0.001], [0.001], [1]]
    image = nibabel.Nifti2Image(VOXELS.T, affine)
    image.header.set_xyzt_units("meter")
    image.header.set_slope_inter(2, -5)
    nibabel.save(image, tmp_path / "SCAN.NII.GZ")
    scan = load_only(tmp_path / "SCAN.NII.GZ")
    assert scan.grid.matches(GRID, 1e-3)
    assert np.array_equal(scan.voxels, 2 * VOXELS - 5)


def test_each_channel_of_a_4d_file_is_a_volume(tmp_path):
    nibabel.save(as_nibabel(np.stack([VOXELS, VOXELS + 1]), GRID), tmp_path / "two.nii.gz")
    study = open_study(tmp_path / "two.nii.gz")
    assert np.array_equal(study.find("1.2").load().voxels, VOXELS + 1)
    with pytest.raises(UQViewerError, match=r"2 volumes; choose one, 1\.1 to 1\.2"):
        study.find(1).load()


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("share", [0, 0.05, 0.5, 0.995])
def test_a_truncated_file_is_named(tmp_path, name, share):
    path = tmp_path / name
    nibabel.save(as_nibabel(VOXELS, GRID), path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(UQViewerError, match=f"{name} is truncated"):
        open_study(path).series[0].load()


def test_no_flipped_bit_in_a_compressed_file_changes_the_voxels_unseen(tmp_path):
    path = tmp_path / "a.nii.gz"
    nibabel.save(as_nibabel(VOXELS, GRID), path)
    whole = path.read_bytes()
    for position in range(20, len(whole), 37):
        damaged = bytearray(whole)
        damaged[position] ^= 4
        path.write_bytes(damaged)
        try:
            assert np.array_equal(load_only(path).voxels, VOXELS)
        except UQViewerError:
            continue


def test_a_file_with_no_orientation_is_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(VOXELS, None), tmp_path / "a.nii")
    with pytest.raises(UQViewerError, match="no sform or qform"):
        load_only(tmp_path / "a.nii")


def test_a_qform_that_mirrors_the_sform_is_refused_and_a_shifted_one_is_kept(tmp_path):
    image = as_nibabel(VOXELS, GRID)
    image.set_qform(np.diag([-1, 1, 1, 1]) @ image.affine, 1, update_affine=False)
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(UQViewerError, match="sform and qform"):
        load_only(tmp_path / "a.nii")
    image.set_qform(image.affine + np.eye(4, k=3) * 20, 1, update_affine=False)
    nibabel.save(image, tmp_path / "a.nii")
    scan = load_only(tmp_path / "a.nii")
    assert scan.grid.matches(GRID, 1e-3)
    write_nifti(tmp_path / "b.nii", scan.voxels, scan)
    written = nibabel.load(tmp_path / "b.nii")
    assert np.allclose(written.get_qform(), image.get_qform())
    assert np.allclose(written.get_sform(), image.get_sform())


def test_rounding_is_accepted_and_shear_is_named(tmp_path):
    affine = as_nibabel(VOXELS, GRID).affine
    nibabel.save(nibabel.Nifti1Image(VOXELS.T, affine.round(3)), tmp_path / "a.nii")
    assert load_only(tmp_path / "a.nii").grid.matches(GRID)
    affine[:3, 2] += 0.5 * affine[:3, 1]
    nibabel.save(nibabel.Nifti1Image(VOXELS.T, affine), tmp_path / "a.nii")
    with pytest.raises(UQViewerError, match=r"sheared by 6\.7°"):
        load_only(tmp_path / "a.nii")
