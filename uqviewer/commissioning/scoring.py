"""Comparing predictions with reference labels."""

from dataclasses import dataclass

import numpy as np

from uqviewer.formats.cases import Case
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.inference.predictor import Predictor
from uqviewer.triage.slices import expected_dice, slice_scores

# A slice under this Dice is one that the flags should catch.
BAD_SLICE_DICE = 0.8


@dataclass(frozen=True, eq=False)
class CaseScore:
    """Arrays are (structure,) or (structure, slice). Dice is NaN where both masks are empty."""

    dice: Array
    expected_dice: Array
    slice_dice: Array
    slice_scores: Array
    undecided_mi: float | None


def dice(one: Mask, other: Mask, axis: tuple[int, ...] | None = None) -> Array:
    total = np.count_nonzero(one, axis=axis) + np.count_nonzero(other, axis=axis)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(2 * np.count_nonzero(one & other, axis=axis), total))


def score_case(predictor: Predictor, case: Case) -> CaseScore:
    count = len(predictor.model.settings.structures)
    scan, reference = case.load(count)
    prediction = predictor.predict(scan)
    pairs = [(prediction.labels == label, reference == label) for label in range(1, count + 1)]
    return CaseScore(
        dice=np.array([dice(*pair) for pair in pairs]),
        expected_dice=expected_dice(prediction.slices),
        slice_dice=np.array([dice(*pair, axis=(1, 2)) for pair in pairs]),
        slice_scores=slice_scores(prediction),
        undecided_mi=prediction.undecided_mi,
    )
