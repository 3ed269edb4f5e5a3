"""What part of a scan the network reads, and in what form."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support import planning
from tests.support.data import COHORT, DICOM, make_grid
from uqviewer import api
from uqviewer.cases.sources import read_cases
from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.boxes import bounding_box, grown
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.scan import Scan
from uqviewer.inference.locating import find_region, look_alikes
from uqviewer.inference.prediction import Sampling, summarise
from uqviewer.inference.preprocessing import prepare
from uqviewer.inference.sampler import Sampler
from uqviewer.training.planning import open_recipe

BODY = make_grid((100, 200, 200), (3, 2, 2))


def pelvis_with_a_larger_look_alike():
    labels = np.zeros(BODY.shape, np.uint8)
    labels[20:33, 100:120, 60:80] = 1
    # 150 mm tall and 140 mm wide.
    labels[33:83, 45:112, 35:105] = 2
    labels[10:45, 120:135, 62:78] = 3
    real = labels.copy()
    labels[60:90, 140:180, 150:190] = 1
    labels[60:90, 130:140, 150:190] = 2
    labels[20:30, 100:110, 100:110] = 3
    return labels, real


def test_the_region_holds_a_full_bladder_and_not_the_look_alike():
    labels, real = pelvis_with_a_larger_look_alike()
    slices = np.arange(1, 100, 3)
    box = find_region(labels[slices], slices, BODY)
    assert np.count_nonzero(real[box]) == np.count_nonzero(real)
    assert box[2].stop < 150


def test_only_parts_away_from_their_organ_are_barred():
    labels, real = pelvis_with_a_larger_look_alike()
    for label, barred in enumerate(look_alikes(labels, 3, BODY), start=1):
        assert np.array_equal((labels == label) & ~barred, real == label)


def test_a_pair_that_does_not_touch_the_target_is_kept_whole():
    labels = np.zeros(BODY.shape, np.uint8)
    labels[40:53, 90:110, 90:110] = 1
    labels[40:60, 85:110, 35:60] = labels[40:60, 85:110, 140:163] = 2
    assert not look_alikes(labels, 2, BODY)[1][labels == 2].any()
    assert labels[find_region(labels, np.arange(100), BODY)].sum() == labels.sum()


def dice(predictor, scan, truth):
    labels = predictor.predict(scan, Sampling(6)).labels
    return np.array([volume_dice(labels == n, truth == n) for n in (1, 2, 3)])


def test_the_synthetic_pelvis_is_found_off_centre(predictor, pelvis_and_labels):
    scan, truth = planning.at_spacing(*pelvis_and_labels, (3, 1.25, 1.25))
    large = planning.surrounded(scan, truth, planning.air(scan), (180, 320, 320))
    assert (dice(predictor, *large) > dice(predictor, scan, truth) - 0.02).all()


def test_a_bladder_that_the_search_missed_is_not_clipped(monkeypatch, predictor, pelvis_and_labels):
    scan, truth = planning.at_spacing(*pelvis_and_labels, (3, 1.25, 1.25))
    top = np.argmax((truth == 2).sum(axis=(1, 2)))
    # The bladder's widest slice, repeated for 120 mm.
    order = np.r_[:top, [top] * 40, top : len(truth)]
    grid = regrid(scan.grid, (len(order), *truth.shape[1:]), scan.grid.spacing_mm)
    plain_labels = Sampler.plain_labels
    monkeypatch.setattr(Sampler, "plain_labels", lambda *given: plain_labels(*given) % 2)
    assert dice(predictor, Scan.from_array(scan.voxels[order], grid), truth[order])[1] > 0.9


@pytest.mark.real_data
def test_real_scans_keep_their_dice_as_planning_scans(model, predictor):
    drops = []
    for case in [case for case in read_cases(COHORT) if case.split == "validation"][:3]:
        scan, truth = case.load(model.settings.structures, model.settings.input)
        thin = planning.at_spacing(scan, truth, (1, 1, 1))
        changed = [
            thin,
            planning.tightly_cropped(scan, truth),
            planning.surrounded(*thin, planning.air(scan), (200, 400, 400)),
        ]
        drops.append(dice(predictor, scan, truth) - [dice(predictor, *each) for each in changed])
    assert np.mean(drops, axis=0).max() <= 0.02


@pytest.mark.real_data
def test_the_prostate_is_found_among_four_thighs_with_a_tumour(model, predictor):
    case = next(case for case in read_cases(COHORT) if case.split == "validation")
    thin = planning.at_spacing(
        *case.load(model.settings.structures, model.settings.input), (1, 1, 1)
    )
    thigh = api.open_scan(DICOM / "sts001_mr_t2_mim" / "dicom")
    large, truth = planning.surrounded(*thin, planning.other_anatomy(thin[0], thigh))
    labels = predictor.predict(large, Sampling(6)).labels
    assert volume_dice(labels == 1, truth == 1) > dice(predictor, *thin)[0] - 0.02
    assert np.count_nonzero(
        labels[grown(bounding_box(truth), [15] * 3, truth.shape)]
    ) == np.count_nonzero(labels)


def test_a_companion_on_another_tilt_lands_on_the_same_anatomy():
    def ball(grid):
        positions = grid.to_patient_mm(np.indices(grid.shape).reshape(3, -1).T)
        distances = np.linalg.norm(positions - [-5, 35, 60], axis=1).reshape(grid.shape)
        return Scan.from_array(1 + np.exp(-((distances / 12) ** 2)), grid)

    own = make_grid((16, 60, 60), (3, 1, 1))
    other = regrid(make_grid((12, 30, 24), (4, 2, 2.5), (15, 0, 10)), (30, 60, 50), (4, 2, 2.5))
    wanted = open_recipe("leousi").model.input
    image, grid, _ = prepare(replace(ball(own), companions=(ball(other),)), wanted, None)
    assert grid.spacing_mm == pytest.approx((1, 1, 1))
    assert (image.min(), image.max()) == (0, 1)
    assert np.mean(image[0] == 1) == pytest.approx(0.05, abs=0.002)
    assert np.abs(image[0] - image[1]).max() < 0.08
    with pytest.raises(UQViewerError, match="also reads ADC"):
        prepare(ball(own), wanted, None)


@pytest.mark.real_data
def test_urine_in_the_real_adc_lies_in_the_bladder_of_its_t2(predictor):
    t2, adc = (api.open_scan(DICOM / "prostatex_0000", series=n) for n in (4, 7))
    image, grid, _ = prepare(
        replace(t2, companions=(adc,)), open_recipe("leousi").model.input, None
    )
    bladder = Resampler(t2.grid, grid).volume(predictor.predict(t2, Sampling(2)).labels == 2) > 0.5
    shifts = [(0, 0), (8, 0), (-8, 0), (0, 8), (0, -8)]
    assert np.argmax([np.roll(image[1], shift, (1, 2))[bladder].mean() for shift in shifts]) == 0


def test_keep_largest_removes_islands_from_masks_and_volumes(model, prediction):
    probabilities = prediction.maps.working_probabilities.copy()
    probabilities[:, 2, :4, :4] = np.reshape([0, 1, 0, 0], (4, 1, 1))
    maps = replace(prediction.maps, working_probabilities=probabilities)
    rest = prediction.sampling, "", prediction.acquisition, prediction.pass_volumes_ml, {}
    with_island = summarise(maps, model.settings, *rest)
    without = summarise(maps, model.settings.changed(keep_largest=True), *rest)
    assert with_island.volumes_ml[0] > prediction.volumes_ml[0] >= without.volumes_ml[0]
    assert volume_dice(without.labels == 1, prediction.labels == 1) > 0.99
    assert without.volumes_ml[0] == pytest.approx((without.labels == 1).sum() * maps.grid.voxel_ml)
