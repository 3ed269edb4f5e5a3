"""A made-up scan and prediction whose findings are known, whatever the shipped weights."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tests.support.data import make_grid
from tests.support.predictions import make_prediction
from uqviewer.imaging.masks import EMPTY, masks_of
from uqviewer.imaging.scan import Identity, Scan
from uqviewer.imaging.structures import Role, Source, Structure
from uqviewer.inference.prediction import Prediction
from uqviewer.review.record import ReviewRecord

GRID = make_grid((16, 128, 112), (3, 1, 1), (18.5, 4, -6))
#: Centre (slice, row, column) and radius in millimetres, of a cylinder 9 slices long.
ORGANS = (((7, 60, 56), 18), ((8, 20, 40), 14), ((7, 98, 56), 11))
#: Where the probability falls off slowly: on this slice, in front of the target.
DOUBTFUL_SLICE, FRONT_EDGE = 8, (42, 56)
IDENTITY = Identity("Made Up", "M-1", "2024-01-31 09:15", "made-up T2")


class Case(NamedTuple):
    scan: Scan
    prediction: Prediction


def made_up_case(model, identity=IDENTITY, seed=0):
    slices, rows, columns = np.indices(GRID.shape)
    probabilities = []
    for (index, row, column), radius_mm in ORGANS:
        depth_mm = radius_mm - np.hypot(rows - row, columns - column)
        softness_mm = np.full(GRID.shape, 0.3)
        if not probabilities:
            away_mm = np.hypot(rows - FRONT_EDGE[0], columns - FRONT_EDGE[1])
            softness_mm += 3 * np.exp(-((away_mm / 12) ** 4)) * (slices == DOUBTFUL_SLICE)
        probabilities.append(expit(depth_mm / softness_mm) * (abs(slices - index) <= 4))
    probabilities = np.array(probabilities) / np.sum(probabilities, axis=0).clip(min=1)
    prediction = make_prediction(model, probabilities, information=0.01)
    maps = replace(prediction.maps, grid=GRID, working_grid=GRID)
    noise = np.random.default_rng(seed).integers(0, 40, GRID.shape)
    scan = Scan.from_array(noise + 60 * prediction.labels.astype(int), GRID, identity)
    return Case(scan, replace(prediction, maps=maps))


def record_of(case, profile, predicted=True, site=None):
    record = ReviewRecord(case.scan, case.prediction.model.structures, profile, site)
    if predicted:
        record.take_prediction(case.prediction, profile)
    return record


def imported(labels, empty=False):
    """A structure for each label value, as a file would give them."""
    return [
        Structure(n, f"Label {n}", "#808080", Role.ORGAN, Source.IMPORTED, EMPTY if empty else mask)
        for n, mask in masks_of(labels).items()
    ]


def voxels_of(*box):
    """Flat indices of a part of GRID."""
    return np.arange(np.prod(GRID.shape)).reshape(GRID.shape)[box].ravel()
