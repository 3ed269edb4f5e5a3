import numpy as np
import pytest
import SimpleITK

from tests.support.data import make_grid
from uqviewer.imaging.agreement import added_path_length_mm, surface_dice
from uqviewer.review.comparison import compare
from uqviewer.review.review import Review

GRID = make_grid((30, 70, 70), (2, 1, 1), (10, 0, 0))


def organs(grid, shift_mm=(0, 0, 0)):
    """An ellipsoid and a ball, drawn by patient coordinates."""
    centre = GRID.to_patient_mm((15, 32, 35)) + shift_mm
    offsets = grid.to_patient_mm(np.indices(grid.shape).reshape(3, -1).T) - centre
    target = np.linalg.norm(offsets / (20, 11, 15), axis=1) < 1
    ball = np.linalg.norm(offsets - (0, 21, 0), axis=1) < 7
    return (target + 2 * ball).astype(np.uint8).reshape(grid.shape)


@pytest.fixture
def review():
    review = Review(GRID)
    review.start_from(organs(GRID))
    return review


def test_dice_volume_change_and_centre_shift(review):
    other = organs(GRID, shift_mm=(-3, 4, 0))
    other[other == 2] = 0
    comparison = compare(review, other, "other")
    overlap = SimpleITK.LabelOverlapMeasuresImageFilter()
    overlap.Execute(*map(SimpleITK.GetImageFromArray, (other, review.labels.copy())))
    target, ball = (comparison.difference(review, label) for label in (1, 2))
    assert target.dice == pytest.approx(overlap.GetDiceCoefficient(1))
    assert target.centre_shift_mm == pytest.approx((3, -4, 0), abs=0.06)
    assert target.shift_text == ("5.0 mm", "3.0 left, 4.0 anterior")
    assert (ball.dice, ball.centre_shift_mm) == (0, None)
    assert ball.volume_change_ml == pytest.approx(4 / 3 * np.pi * 0.7**3, rel=0.03)
    assert comparison.difference(review, 3) is None


def test_surface_dice_and_added_path_length_of_known_boxes():
    before = np.zeros((3, 30, 30), bool)
    before[1, 5:15, 5:15] = True
    after = before.copy()
    after[1, 5:15, 15:20] = True
    spacing_mm = (3, 0.5, 0.5)
    # The new outline is five pixels along the top and the bottom, and eight down the side.
    assert added_path_length_mm(before, after, spacing_mm) == 18 * 0.5
    assert added_path_length_mm(before, np.zeros_like(before), spacing_mm) == 0
    # In one slice every voxel is surface. Three of the new columns are over 1 mm away.
    assert surface_dice(before, after, spacing_mm, 1) == (250 - 30) / 250
    assert surface_dice(before, after, spacing_mm, 2.5) == 1
