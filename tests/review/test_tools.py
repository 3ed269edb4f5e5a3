"""The shape tools, on shapes with known answers, and the undo that they all share."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from scipy import ndimage

from tests.support.data import make_grid
from uqviewer.errors import UQViewerError
from uqviewer.imaging.shapes import smooth_outlines
from uqviewer.review import tools
from uqviewer.review.adoption import adopt
from uqviewer.review.brush import swept_voxels
from uqviewer.review.edits import Edit
from uqviewer.review.review import Review
from uqviewer.review.store import encoding

GRID = make_grid((7, 40, 48), (3, 1, 1))
ROWS, COLUMNS = np.indices(GRID.shape[1:])


def disc(row, column, radius):
    return np.hypot(ROWS - row, COLUMNS - column) <= radius


def cylinders():
    labels = np.zeros(GRID.shape, np.uint8)
    labels[1:6, disc(20, 16, 9)], labels[:5, disc(20, 32, 6)] = 1, 2
    return labels


def started(labels=None):
    review = Review(GRID)
    review.start_from(cylinders() if labels is None else labels)
    return review


def dab(review, index, point, label, diameter_mm=6, erasing=False):
    voxels = swept_voxels(GRID, index, point, point, diameter_mm)
    (review.erase if erasing else review.paint)(voxels, label)
    review.finish_edit()


indices, labels = st.integers(0, 6), st.integers(1, 3)
points = st.tuples(st.floats(-5, 45), st.floats(-5, 53))


def _step(function, *arguments):
    return st.tuples(st.just(function), st.tuples(*arguments))


edits = st.one_of(
    _step(dab, indices, points, labels, st.integers(1, 25), st.booleans()),
    _step(tools.lasso, indices, st.lists(points, min_size=3, max_size=6), labels, st.booleans()),
    _step(tools.clear_slice, indices, labels),
    _step(tools.copy_slice, indices, indices, labels),
    _step(tools.interpolate, indices, labels),
    _step(tools.smooth, labels, st.none() | indices),
    _step(tools.keep_largest, labels),
    _step(lambda review, shift: adopt(review, np.roll(cylinders(), shift, 2)), st.integers(0, 9)),
    _step(lambda review, label: review.locked.symmetric_difference_update({label}), labels),
)


@given(st.lists(edits | _step(Review.undo), max_size=10), st.booleans())
def test_any_edits_undone_redone_and_replayed_restore_every_state(steps, predicted):
    review = started() if predicted else Review(GRID)
    states = [review.labels.copy()]
    for function, arguments in steps:
        before, locked = review.labels.copy(), list(review.locked)
        with suppress(UQViewerError):
            function(review, *arguments)
        assert not review.is_editing
        if len(review.done) >= len(states):
            states.append(review.labels.copy())
            assert not np.isin([before, review.labels], locked)[:, before != review.labels].any()
        del states[len(review.done) + 1 :]
        assert np.array_equal(review.labels, states[-1])

    stored = [(e.action, encoding.decisions_to_bytes(e.decisions)) for e in review.history]
    replayed = Review(GRID)
    history = [Edit(action, encoding.decisions_from_bytes(data)) for action, data in stored]
    replayed.restore(review.base, history, len(review.done))
    for each in (review, replayed):
        assert np.array_equal(each.labels, states[-1])
        for step, order in ((each.undo, states[-2::-1]), (each.redo, states[1:])):
            for state in order:
                assert step()
                assert np.array_equal(each.labels, state)
                assert each.volume_ml(1) == pytest.approx((state == 1).sum() * GRID.voxel_ml)


@given(st.integers(0, 999))
def test_the_lasso_agrees_with_matplotlib(seed):
    random = np.random.default_rng(seed)
    angles, radii = np.sort(random.uniform(0, 2 * np.pi, 9)), random.uniform(5, 30, 9)
    angles = (angles + np.linspace(0, 2 * np.pi, 9, endpoint=False)) / 2
    path = np.column_stack([20 + radii * np.sin(angles), 24 + radii * np.cos(angles)])
    review = Review(GRID)
    tools.lasso(review, 3, path, 2, cut=False)
    expected = Polygon(path).contains_points(np.column_stack([ROWS.ravel(), COLUMNS.ravel()]))
    assert np.array_equal(review.labels[3].ravel(), 2 * expected)
    tools.lasso(review, 3, path[::-1], 2, cut=True)
    assert not review.labels.any()


def test_interpolating_two_discs_gives_a_cone():
    review = Review(GRID)
    dab(review, 1, (15, 15), 1, 8)
    dab(review, 5, (23, 27), 1, 24)
    assert tools.interpolate(review, 3, 1)
    for n in (1, 2, 3):
        mask = review.labels[1 + n] == 1
        assert ndimage.center_of_mass(mask) == pytest.approx((15 + 2 * n, 15 + 3 * n), abs=0.2)
        assert np.sqrt(mask.sum() / np.pi) == pytest.approx(4 + 2 * n, abs=0.35)
    with pytest.raises(UQViewerError, match="nothing to interpolate"):
        tools.interpolate(started(), 3, 1)


def test_interpolating_keeps_the_edited_slices_and_what_lies_beyond():
    review = started()
    for index in (2, 4):
        dab(review, index, (20, 16), 1, 26)
    before = review.labels.copy()
    tools.interpolate(review, 2, 1)
    assert np.array_equal(review.labels[3] == 1, before[2] == 1)
    assert np.array_equal(np.delete(review.labels, 3, 0), np.delete(before, 3, 0))


def test_copy_and_clear_touch_one_structure_on_one_slice():
    review, expected = started(), cylinders()
    tools.copy_slice(review, 6, 5, 1)
    tools.clear_slice(review, 2, 2)
    expected[6], expected[2][expected[2] == 2] = expected[5], 0
    assert np.array_equal(review.labels, expected)
    with pytest.raises(UQViewerError, match="no contour to copy"):
        tools.copy_slice(review, 0, -1, 1)


def test_smoothing_removes_a_spike_and_keeps_the_area():
    labels = cylinders()
    labels[3, 4:12, 16] = 1
    review = started(labels)
    tools.smooth(review, 1, 3)
    assert not review.labels[3, :9].any()
    assert (review.labels == 1).sum() == (labels == 1).sum()
    assert np.array_equal(review.labels == 2, labels == 2)


def test_keeping_the_largest_part():
    review = started()
    dab(review, 6, (3, 40), 1)
    assert tools.keep_largest(review, 1)
    assert np.array_equal(review.labels, cylinders())
    assert not tools.keep_largest(review, 1)


@pytest.mark.parametrize("label", [1, 3])
def test_a_dab_wiped_away_before_the_prediction_leaves_no_hole(label):
    review = Review(GRID)
    dab(review, 3, (20, 16), label)
    dab(review, 3, (20, 16), label, 12, erasing=True)
    review.start_from(cylinders())
    assert np.array_equal(review.labels, cylinders())
    assert not review.decided(3, label).any()


def test_a_new_prediction_overwrites_no_edit():
    review = started()
    dab(review, 3, (20, 16), 1, erasing=True)
    dab(review, 2, (5, 5), 2)
    tools.clear_slice(review, 5, 1)
    review.start_from(np.ones(GRID.shape, np.uint8))
    expected = np.ones(GRID.shape, np.uint8)
    expected[3, disc(20, 16, 3)], expected[2, disc(5, 5, 3)], expected[5] = 0, 2, 0
    assert np.array_equal(review.labels, expected)


@given(st.integers(0, 999))
def test_a_smooth_outline_holds_exactly_the_pixels_of_its_mask(seed):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=ROWS.shape), 1) > 0.1
    centres = np.column_stack([ROWS.ravel(), COLUMNS.ravel()])
    inside = sum(Polygon(each).contains_points(centres) for each in smooth_outlines(mask)) % 2
    assert np.array_equal(inside, mask.ravel())
