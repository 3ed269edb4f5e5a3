import subprocess

import numpy as np
import pytest

from tests.support.data import COHORT, DICOM, needs
from tests.support.dicom import load_only
from uqviewer.errors import UQViewerError
from uqviewer.formats.study import open_study

pytestmark = pytest.mark.real_data


def assert_same(scan, reference):
    assert scan.grid.matches(reference.grid)
    assert np.allclose(scan.voxels, reference.voxels, atol=1e-3)


def test_the_tilted_t2_matches_its_published_nifti_copy():
    study = open_study(DICOM / "prostatex_0000")
    assert [series.id for series in study.series] == list("3456789")
    scan = study.find(4).load()
    assert_same(scan, load_only(COHORT / "images" / "prostatex-0000.nii.gz"))
    assert np.degrees(np.arccos(scan.grid.directions[0, 2])) == pytest.approx(18.5, abs=0.1)


@needs("dcm2niix")
@pytest.mark.parametrize("number", [4, 5, 7, 8, 11])
def test_sagittal_coronal_and_diffusion_series_match_dcm2niix(tmp_path, number):
    (folder,) = (DICOM / "prostatex_0001").glob(f"dicom/*/{number}.0*")
    subprocess.run(["dcm2niix", "-o", tmp_path, "-f", "x", folder], check=True, capture_output=True)
    ours, theirs = open_study(folder).volumes, open_study(tmp_path / "x.nii").volumes
    assert len(ours) == len(theirs)
    for volume, reference in zip(ours, theirs, strict=True):
        assert_same(volume.load(), reference.load())


@pytest.mark.parametrize("number", [2, 6])
def test_time_points_match_the_reference_feet_first_and_head_first(number):
    ours = open_study(DICOM / "ge_phantom" / "dicom").find(number).parts
    theirs = open_study(DICOM / "ge_phantom" / "ref" / f"GE_1486_{number}_Ax_fMRI.nii").volumes
    assert len(ours) == 5
    for volume, reference in zip(ours, theirs, strict=True):
        assert_same(volume.load(), reference.load())


@pytest.mark.parametrize(("kind", "suffix"), [("classic", "cl"), ("enhanced", "enh_real")])
def test_classic_and_enhanced_mr_match_the_reference(kind, suffix):
    root = DICOM / "philips_enhanced_vs_classic"
    (volume,) = [v for v in open_study(root / "dicom" / kind).volumes if v.grid]
    scan, reference = volume.load(), load_only(root / "ref" / f"1901_WIP_3DpCASL_{suffix}.nii.gz")
    assert_same(scan, reference)


def test_the_real_gap_is_located():
    (series,) = open_study(DICOM / "prostatex_missing_slice").series
    with pytest.raises(UQViewerError, match=r"missing a slice: there is a 6\.0 mm gap"):
        series.load()


def test_every_volume_opens_or_says_why_not():
    volumes = open_study(DICOM).volumes
    assert len(volumes) > 60
    for volume in volumes:
        if volume.problem:
            assert "not images" in volume.problem
        else:
            assert volume.load().voxels.size == np.prod(volume.grid.shape)
