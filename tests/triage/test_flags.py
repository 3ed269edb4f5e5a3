import numpy as np
import pytest

from tests.support.predictions import make_prediction
from uqviewer.errors import UQViewerError
from uqviewer.triage.assessment import assess
from uqviewer.triage.pixels import PixelFlag, pixel_flags
from uqviewer.triage.profile import Profile, open_profile
from uqviewer.triage.slices import next_flagged

CN, CP, UN, UP = PixelFlag


@pytest.fixture
def ramp(model):
    probabilities = np.zeros((3, 1, 1, 7))
    probabilities[0] = [0.0, 0.18, 0.3, 0.499, 0.7, 0.85, 1.0]
    return make_prediction(model, probabilities)


def test_binary_entropy_is_the_default_and_treats_both_sides_alike(ramp, profile):
    assert pixel_flags(ramp, profile, 0, 1).tolist() == [[CN, CN, UN, UN, UP, CP, CP]]
    assert pixel_flags(ramp, profile, 0).tolist() == [[CN, CN, UN, UN, UP, CP, CP]]
    assert not pixel_flags(ramp, profile, 0, 2).any()


def test_van_lentes_measure_has_her_threshold_and_her_blind_spot(ramp, profile):
    hers = profile.with_pixel_measure("van_lente_entropy")
    assert hers.pixel_threshold == 0.30
    assert pixel_flags(ramp, hers, 0, 1).tolist() == [[CN, UN, UN, UN, CP, CP, CP]]
    assert pixel_flags(ramp, hers.with_pixel_threshold(0.35), 0, 1)[0, 3] == CN


def test_slice_scores_are_expected_dice_losses(model, profile):
    probabilities = np.zeros((3, 6, 40, 40))
    probabilities[0, 0, :10, :10] = 1
    probabilities[0, 1, :10, :10], probabilities[0, 1, 10:20, :10] = 0.8, 0.3
    probabilities[0, 3, :10, :10] = 0.4
    probabilities[0, 4] = 0.005
    prediction = make_prediction(model, probabilities)
    ctv = assess(prediction, profile.with_slice_threshold("CTV", 0.2)).structures["CTV"]
    assert ctv.slice_scores == pytest.approx([0, 1 - 160 / 210, 1 / 3, 0.4, 0.005, 0], abs=1e-5)
    assert ctv.flagged_slices == (1, 2, 3)
    assert ctv.volume_ml == pytest.approx(0.6)
    stricter = assess(prediction, profile.with_slice_threshold("CTV", 0.35))
    assert stricter.structures["CTV"].flagged_slices == (3,)


@pytest.mark.parametrize(
    ("index", "step", "expected"), [(0, 1, 2), (2, 1, 7), (7, 1, 2), (7, -1, 2), (2, -1, 7)]
)
def test_the_next_flagged_slice_wraps_round(index, step, expected):
    assert next_flagged([2, 7], index, step) == expected
    assert next_flagged([], index, step) is None


def test_a_profile_reads_back_and_is_bound_to_its_weights(model, profile, prediction, tmp_path):
    path = tmp_path / "site.json"
    moved = profile.with_slice_threshold("Rectum", 0.25)
    moved.write(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert open_profile(model, path) == moved
    profile.changed(model_sha256="0" * 64).write(path)
    with pytest.raises(UQViewerError, match="made for other weights"):
        open_profile(model, path)
    with pytest.raises(UQViewerError, match="made for other weights"):
        assess(prediction, Profile.read(path))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"binary_entropy": 0.5', '"binary_entropy": 0,5', "cannot be parsed.*line"),
        ('"binary_entropy": 0.5', '"binary_entropy": NaN', "pixel_thresholds.binary_entropy"),
        ('"binary_entropy": 0.5', '"binary_entropy": 5', "pixel_thresholds.binary_entropy"),
        ('"binary_entropy": 0.5', '"binary_entrpy": 0.5', "binary_entrpy"),
        ('"Rectum"', '"Colon"', "give it exactly CTV, Bladder, Rectum"),
    ],
)
def test_a_mistyped_profile_is_refused(model, tmp_path, old, new, message):
    path = tmp_path / "site.json"
    path.write_text((model.folder / "profile.json").read_text().replace(old, new))
    with pytest.raises(UQViewerError, match=message):
        open_profile(model, path)
