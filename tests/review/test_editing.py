import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tests.support.data import make_grid
from uqviewer.imaging.planes import Plane
from uqviewer.review.brush import swept_voxels
from uqviewer.review.review import Review

GRID = make_grid((3, 20, 24), (3, 0.7, 1.1))
START = np.random.default_rng(0).integers(0, 4, GRID.shape, np.uint8)
points = st.tuples(st.floats(-10, 30), st.floats(-10, 30))
strokes = st.tuples(
    st.integers(0, 2), st.lists(points, min_size=1, max_size=3), st.integers(1, 3), st.booleans()
)


def covered(grid, *arguments):
    mask = np.zeros(grid.shape, bool)
    mask.flat[swept_voxels(grid, *arguments)] = True
    return mask


def draw(review, stroke):
    index, path, label, erasing = stroke
    for start, end in zip([path[0], *path], path, strict=False):
        (review.erase if erasing else review.paint)(swept_voxels(GRID, index, start, end, 5), label)
    review.finish_edit()


def test_the_brush_is_round_in_millimetres():
    grid = make_grid((2, 200, 100), (3, 0.2, 0.5))
    mask = covered(grid, 1, (100, 50), (100, 50), 20)
    assert not mask[0].any()
    assert mask.sum() * 0.2 * 0.5 == pytest.approx(np.pi * 10**2, rel=0.01)
    assert ndimage.center_of_mass(mask) == pytest.approx((1, 100, 50), abs=0.02)


@given(*[st.tuples(st.floats(0, 19), st.floats(0, 23))] * 2, st.floats(0.1, 9))
def test_a_fast_stroke_has_no_gap_and_covers_both_ends(start, end, diameter_mm):
    mask = covered(GRID, 1, start, end, diameter_mm)[1]
    assert ndimage.label(mask, np.ones((3, 3)))[1] == 1
    assert all(mask[int(row + 0.5), int(column + 0.5)] for row, column in (start, end))


@pytest.mark.parametrize("axis", range(3))
def test_a_disc_stays_in_its_plane_and_a_sphere_is_round(axis):
    grid, plane = make_grid((40, 60, 50), (1.0, 0.6, 0.7)), Plane(axis, 20)
    disc, sphere = (covered(grid, plane, (21, 22), (21, 22), 20, each) for each in (False, True))
    assert np.array_equal(plane.of(disc), plane.of(sphere))
    assert disc.sum() == plane.of(disc).sum()
    assert sphere.sum() * grid.voxel_ml == pytest.approx(4 / 3 * np.pi, rel=0.01)
    assert ndimage.center_of_mass(sphere) == pytest.approx(plane.position((21, 22)), abs=0.02)


def test_the_brush_does_not_wrap_round_the_image():
    assert np.argwhere(covered(GRID, 1, (0, -1), (0, -1), 2.3)).tolist() == [[1, 0, 0]]
    assert not covered(GRID, 1, (-50, -50), (-40, 90), 5).any()


def test_the_eraser_spares_other_structures_and_the_brush_takes_from_them():
    review = Review(GRID)
    review.start_from(START)
    review.erase(np.arange(START.size), 2)
    assert np.array_equal(review.labels, np.where(START == 2, 0, START))
    review.paint(np.arange(START.size), 1)
    assert (review.labels == 1).all()


@given(st.lists(strokes, max_size=8))
def test_undo_and_redo_restore_every_state(all_strokes):
    review = Review(GRID)
    review.start_from(START)
    states = [START]
    for stroke in all_strokes:
        draw(review, stroke)
        if not np.array_equal(review.labels, states[-1]):
            states.append(review.labels.copy())
    for step, order in ((review.undo, states[-2::-1]), (review.redo, states[1:])):
        for state in order:
            assert step() is not None
            assert np.array_equal(review.labels, state)
            assert review.volume_ml(2) == pytest.approx((state == 2).sum() * GRID.voxel_ml)
        assert step() is None


@given(st.lists(strokes, max_size=5))
def test_a_prediction_goes_underneath_earlier_edits(all_strokes):
    review = Review(GRID)
    for stroke in all_strokes:
        draw(review, stroke)
    drawn = review.labels.copy()
    review.start_from(START)
    assert np.array_equal(review.labels[drawn > 0], drawn[drawn > 0])
    while review.can_undo:
        review.undo()
    assert np.array_equal(review.labels, START)


def test_edits_count_as_exported_only_if_they_were_in_the_file():
    review = Review(GRID)
    review.paint(np.array([1]), 1)
    review.finish_edit()
    revision = review.revision
    review.paint(np.array([2]), 1)
    review.mark_exported(revision)
    assert review.has_unexported_edits
    review.undo()
    assert not review.has_unexported_edits
    review.undo()
    assert review.has_unexported_edits
