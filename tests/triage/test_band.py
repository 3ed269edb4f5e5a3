import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from tests.support.data import REPOSITORY, make_grid
from tests.support.predictions import make_prediction
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.imaging.boxes import box_grid
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.imaging.planes import Plane
from uqviewer.inference.prediction import Maps
from uqviewer.networks.folder import open_model
from uqviewer.triage.band import Band, NotCalibrated, band_of, has_band, volume_range_ml
from uqviewer.triage.profile import Calibration, Profile, open_profile

MODEL = open_model("prostate-t2")
PLAIN = open_profile(MODEL)
SHAPE = (20, 70, 70)


def calibrated(band_reach=2.5, volume_reach=0.6):
    calibration = Calibration(band_reach=band_reach, volume_reach=volume_reach, patients=50)
    structures = {n: s.changed(calibration=calibration) for n, s in PLAIN.structures.items()}
    return PLAIN.changed(format_version=2, structures=structures)


def ball(centre_mm=(30, 35, 35), softness_mm=(0.5, 0.5)):
    """Of radius 18 mm, with an edge of this softness on each side. Other structures are absent."""
    offsets_mm = np.moveaxis(np.indices(SHAPE), 0, -1) * (3, 1, 1) - centre_mm
    softness = np.where(offsets_mm[..., 2] < 0, *softness_mm)
    probabilities = np.zeros((3, *SHAPE))
    probabilities[0] = special.expit((18 - np.linalg.norm(offsets_mm, axis=-1)) / softness)
    return make_prediction(MODEL, probabilities)


@settings(max_examples=12)
@given(st.tuples(*[st.floats(0, 57)] * 3), st.floats(0.2, 4), st.floats(0, 2))
def test_bands_nest_round_the_contour(centre_mm, softness_mm, scale):
    prediction = ball(centre_mm, (softness_mm, 0.5))
    contour = BoxedMask.of(prediction.labels == 1)
    none, narrow, wide = (band_of(prediction, calibrated(), 1, s) for s in (0, scale, scale + 0.5))
    assert none.inner == none.outer == contour
    masks = [wide.inner, narrow.inner, contour, narrow.outer, wide.outer]
    assert not any(smaller - larger for smaller, larger in pairwise(masks))
    assert wide.outer.count > wide.inner.count


def test_the_band_is_wide_where_the_model_is_unsure():
    plane = band_of(ball(softness_mm=(0.5, 3)), calibrated(), 1).on(Plane(0, 10))
    assert plane.width_at((35, 53)) > 2 * plane.width_at((35, 17))
    assert plane.width_at((35, 35)) is None
    assert plane.width_at((0, 0)) is None


def test_the_band_reaches_past_the_stored_maps():
    whole = ball(softness_mm=(0.05, 0.05))
    box = (slice(4, 17), slice(16, 55), slice(16, 55))
    maps = whole.maps
    kept = (maps.working_probabilities, maps.working_mutual_information, maps.working_drawings)
    cut = Maps(maps.grid, box_grid(maps.grid, box), *(each[:, *box] for each in kept))
    band = band_of(replace(whole, maps=cut), calibrated(7), 1)
    assert band.outer.box[0].start < 4
    assert band == band_of(whole, calibrated(7), 1)


@pytest.mark.parametrize("axis", range(3))
def test_the_width_of_a_shell_is_measured_in_millimetres(axis):
    grid = make_grid((60, 90, 120), (1, 0.7, 0.5))
    radius_mm = np.linalg.norm(
        np.moveaxis(np.indices(grid.shape), 0, -1) * grid.spacing_mm - 30, axis=-1
    )
    band = Band(grid, BoxedMask.of(radius_mm < 15), BoxedMask.of(radius_mm < 21))
    middle, tip = (Plane(axis, round(mm / grid.spacing_mm[axis])) for mm in (30, 48))
    assert np.nanmedian(band.on(middle).width_mm) == pytest.approx(6, abs=0.5)
    assert np.nanmin(band.on(tip).width_mm) == np.inf


def test_a_structure_that_was_not_found_has_an_empty_band_and_no_range():
    band = band_of(ball(), calibrated(), 2)
    assert band.inner == band.outer == EMPTY
    assert band.on(Plane(0, 3)).width_at((5, 5)) is None
    assert volume_range_ml(ball(), calibrated(), 2) is None


def test_the_volume_range_widens_with_the_models_doubt():
    sure, unsure = ball(), ball(softness_mm=(3, 3))
    (low, high), (lower, higher) = (volume_range_ml(p, calibrated(), 1) for p in (sure, unsure))
    assert lower < low < sure.volumes_ml[0] < high < higher


def test_a_profile_of_version_1_says_that_it_has_no_band(tmp_path):
    sample = REPOSITORY / "tests" / "samples" / "profile-1.json"
    old = Profile.read(sample)
    assert not any(has_band(old, name) for name in old.structures)
    PLAIN.write(tmp_path / "again.json")
    shipped = (MODEL.folder / "profile.json").read_text()
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(shipped)
    with pytest.raises(NotCalibrated, match=r"no calibrated band .* `uqviewer calibrate`"):
        band_of(ball(), PLAIN, 1)
    assert volume_range_ml(ball(), PLAIN, 1) is None


def test_a_result_has_the_band_and_the_range(pelvis, tmp_path):
    calibrated().write(tmp_path / "profile.json")
    result = api.segment(pelvis, model="prostate-t2", profile=tmp_path / "profile.json", passes=4)
    inner, outer = result.band("Bladder")
    contour = result.prediction.labels == 2
    assert (inner <= contour).all()
    assert (contour <= outer).all()
    assert 0 < inner.sum() < contour.sum() < outer.sum()
    bladder = json.loads(json.dumps(result.summary()))["structures"]["Bladder"]
    low, high = bladder["volume_range_ml"]
    assert low < bladder["volume_ml"] < high
    with pytest.raises(UQViewerError, match="choose one of CTV, Bladder, Rectum"):
        result.band("Femur")
