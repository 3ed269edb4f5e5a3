import numpy as np
import pytest

from tests.support.predictions import make_prediction
from uqviewer.triage.assessment import assess
from uqviewer.triage.pixels import PixelFlag, pixel_flags

CN, CP, UN, UP = PixelFlag


@pytest.fixture
def profile(profile):
    return profile.changed(pixel_measure="binary_entropy", pixel_thresholds={})


@pytest.fixture
def ramp(model):
    probabilities = np.zeros((3, 1, 1, 7))
    probabilities[0] = [0.0, 0.18, 0.3, 0.499, 0.7, 0.85, 1.0]
    return make_prediction(model, probabilities)


def test_binary_entropy_treats_both_sides_alike(ramp, profile):
    assert pixel_flags(ramp, profile, 0, 1).tolist() == [[CN, CN, UN, UN, UP, CP, CP]]
    assert pixel_flags(ramp, profile, 0).tolist() == [[CN, CN, UN, UN, UP, CP, CP]]
    assert not pixel_flags(ramp, profile, 0, 2).any()


def test_van_lentes_measure_has_her_threshold_and_her_blind_spot(ramp, profile):
    hers = profile.with_pixel_measure("van_lente_entropy")
    assert hers.pixel_threshold == 0.30
    assert pixel_flags(ramp, hers, 0, 1).tolist() == [[CN, UN, UN, UN, CP, CP, CP]]
    assert pixel_flags(ramp, hers.with_pixel_threshold(0.35), 0, 1)[0, 3] == CN


def test_entropy_across_slices_flags_where_the_neighbours_disagree(model, profile):
    probabilities = np.zeros((3, 3, 1, 3))
    probabilities[0, :, 0] = [[1, 0, 1], [1, 1, 0], [1, 0, 1]]
    prediction = make_prediction(model, probabilities)
    blended = profile.with_pixel_measure("blended_entropy")
    assert pixel_flags(prediction, blended, 1, 1).tolist() == [[CP, UP, UN]]
    assert pixel_flags(prediction, profile, 1, 1).tolist() == [[CP, CP, CN]]


def test_slice_scores_are_expected_dice_losses(model, profile):
    probabilities = np.zeros((3, 8, 40, 40))
    probabilities[0, :3, :10, :10] = 1
    probabilities[0, 1, :10, :10], probabilities[0, 1, 10:20, :10] = 0.8, 0.3
    probabilities[0, 6, :10, :10] = 0.45
    probabilities[1, 7, :10, :10] = 1
    prediction = make_prediction(model, probabilities)
    found = assess(prediction, profile.with_slice_threshold("CTV", 0.22)).structures
    # The end slice tapers to nothing on one side, and the chance beyond it fades.
    expected = [0, 1 - 160 / 210, 0.05, 0.4, 0.2, 0.1, 0.45, 0.025]
    assert found["CTV"].slice_scores == pytest.approx(expected, abs=1e-5)
    assert found["CTV"].flagged_slices == (1, 3, 6)
    assert found["CTV"].volume_ml == pytest.approx(0.9)
    assert found["Bladder"].slice_scores[-3:] == pytest.approx([0.08, 0.4, 0.05])
    assert (found["Rectum"].slice_scores, found["Rectum"].expected_dice) == ((0,) * 8, 0)
    loss = profile.structures["CTV"].dice_loss_factor * (1 - 560 / 655)
    assert found["CTV"].expected_dice == pytest.approx(1 - loss, abs=1e-5)
