import numpy as np
import pytest
from scipy import ndimage

from uqviewer.imaging.scan import Acquisition
from uqviewer.synthetic.pelvis import synthetic_pelvis

PROSTATE, BLADDER, RECTUM = 1, 2, 3


@pytest.fixture(scope="module")
def patients():
    return [synthetic_pelvis(seed) for seed in range(3)]


@pytest.fixture(params=range(3))
def patient(patients, request):
    return patients[request.param]


def test_the_default_is_seed_zero_and_repeats_exactly(patients):
    scan, labels = synthetic_pelvis()
    np.testing.assert_array_equal(scan.voxels, patients[0][0].voxels)
    np.testing.assert_array_equal(labels, patients[0][1])


def test_seeds_give_similar_but_different_organs(patients):
    (_, first), (_, second), _ = patients
    for organ in (PROSTATE, BLADDER, RECTUM):
        one, other = first == organ, second == organ
        assert 0.5 < 2 * (one & other).sum() / (one.sum() + other.sum()) < 0.97


def test_it_is_a_transverse_t2_scan_marked_as_synthetic(patients):
    scan, labels = patients[0]
    assert scan.identity.synthetic
    assert scan.identity.patient_id == "SYNTHETIC"
    assert scan.acquisition == Acquisition("MR", "T2")
    assert scan.grid.spacing_mm == (3, 0.75, 0.75)
    assert labels.shape == scan.voxels.shape
    assert labels.dtype == np.uint8
    assert set(np.unique(labels)) == {0, PROSTATE, BLADDER, RECTUM}


def test_each_organ_is_one_piece_of_plausible_volume(patient):
    scan, labels = patient
    for organ, least_ml, most_ml in ((PROSTATE, 25, 65), (BLADDER, 50, 150), (RECTUM, 35, 100)):
        assert least_ml < (labels == organ).sum() * scan.grid.voxel_ml < most_ml
        assert ndimage.label(labels == organ)[1] == 1


def test_the_bladder_rests_on_the_prostate_and_the_rectum_lies_behind(patient):
    scan, labels = patient
    prostate, bladder, rectum = (
        scan.grid.to_patient_mm(np.argwhere(labels == organ).mean(axis=0))
        for organ in (PROSTATE, BLADDER, RECTUM)
    )
    assert bladder[2] > prostate[2] + 15
    assert bladder[1] + 15 < prostate[1] < rectum[1] - 25
    assert (ndimage.binary_dilation(labels == PROSTATE) & (labels == BLADDER)).any()
    assert not (labels[[0, -1]] == PROSTATE).any()


def test_the_rectum_narrows_to_the_anal_canal(patient):
    areas = (patient[1] == RECTUM).sum(axis=(1, 2))
    assert 0 < areas[0] < areas.max() / 2


def test_the_contrast_is_that_of_t2(patient):
    scan, labels = patient
    bladder = labels[-3] == BLADDER
    depth_mm = ndimage.distance_transform_edt(bladder, sampling=scan.grid.spacing_mm[1:])
    urine = np.median(scan.voxels[-3][depth_mm > 8])
    bladder_wall = np.median(scan.voxels[-3][(depth_mm > 1) & (depth_mm < 2.5)])
    gluteal_muscle = np.median(scan.voxels[:8, -30:-10, 10:50])
    prostate = np.median(scan.voxels[labels == PROSTATE])
    assert urine > 1.5 * prostate > 2.5 * gluteal_muscle > 0
    assert urine > 3 * bladder_wall
