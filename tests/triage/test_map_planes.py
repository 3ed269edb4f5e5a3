"""The maps of any plane, against the slice-by-slice definitions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from tests.support.predictions import make_prediction
from uqviewer.imaging.planes import Plane
from uqviewer.imaging.resampling import regrid
from uqviewer.inference.prediction import most_probable
from uqviewer.triage.map_planes import MapPlanes
from uqviewer.triage.pixels import MEASURES, pixel_flags, pixel_uncertainty


@pytest.mark.parametrize("measure", MEASURES)
def test_each_plane_is_a_cut_through_the_slices(model, profile, measure):
    count = len(model.settings.structures)
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random((count, 6, 14, 12)), 0.7)
    coarse = make_prediction(model, noise**2 / count * 2)
    # The scan is finer than the network's grid, and reaches beyond it.
    grid = regrid(coarse.grid, (16, 36, 30), (1.5, 0.5, 0.5))
    labels = most_probable(coarse.maps.working_probabilities, coarse.grid, grid)
    prediction = replace(coarse, maps=replace(coarse.maps, grid=grid), labels=labels)
    profile, planes = profile.with_pixel_measure(measure), MapPlanes(prediction)
    nats = np.array([pixel_uncertainty(prediction, measure, n, 1) for n in range(16)])
    flags = np.array([pixel_flags(prediction, profile, n) for n in range(16)])
    assert flags.any()
    for plane in (Plane(axis, index) for axis in range(3) for index in (0, 5, 15)):
        part = plane.pair(planes.box)
        assert planes.uncertainty(measure, plane, 1) == pytest.approx(
            plane.of(nats)[part], abs=1e-5
        )
        assert np.array_equal(planes.flags(profile, plane, None), plane.of(flags)[part])
