"""The shape tools, on shapes with known answers, and the undo that they all share."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from scipy import ndimage

from tests.support.data import make_grid
from tests.support.reviews import imported
from uqviewer.errors import UQViewerError
from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.planes import Plane
from uqviewer.imaging.shapes import smooth_outlines
from uqviewer.review import membership, tools
from uqviewer.review.brush import swept_voxels
from uqviewer.review.moving import move_structure
from uqviewer.review.pen import pen_marks
from uqviewer.review.refining import Refinement
from uqviewer.review.review import Review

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


def across(index):
    return Plane(0, index)


def pen(review, plane, path, label):
    Refinement(review, label, pen_marks(review, plane, path, label)).apply_interpolated()


def derive(review, name, source, margin_mm):
    membership.add_structure(review, name, recipe=Derivation(sources=source, margin_mm=margin_mm))


def on_structure(function):
    return lambda review, id, *rest: id in review.structures and function(review, id, *rest)


indices, labels = st.integers(0, 6), st.sampled_from([1, 2, 3, 256, 257])
planes = st.builds(Plane, st.just(0), indices) | st.builds(
    Plane, st.integers(1, 2), st.integers(10, 30)
)
points = st.tuples(st.floats(-5, 45), st.floats(-5, 53))
paths, names = st.lists(points, min_size=3, max_size=6), st.sampled_from(["A", "B", "Label 1"])


def _step(function, *arguments):
    return st.tuples(st.just(function), st.tuples(*arguments))


edits = st.one_of(
    _step(dab, planes, points, labels, st.integers(1, 25), st.booleans()),
    _step(tools.lasso, planes, paths, labels, st.booleans()),
    _step(pen, planes, paths, labels),
    _step(tools.clear_slice, planes, labels),
    _step(tools.end_here, planes, labels),
    _step(tools.copy_slice, planes, indices, labels),
    _step(tools.interpolate, planes, labels),
    _step(tools.smooth, labels, st.none() | planes),
    _step(tools.keep_largest, labels),
    _step(move_structure, planes, labels, st.just((1, -3)), st.sampled_from([0, 20])),
    _step(
        lambda review, n: membership.adopt(review, imported(np.roll(cylinders(), n, 2))), indices
    ),
    _step(membership.add_structure, names),
    _step(derive, names, names, st.integers(-3, 3)),
    _step(on_structure(membership.remove_structure), labels),
    _step(on_structure(membership.restyle_structure), labels, names),
    _step(on_structure(membership.set_recipe), labels, st.none()),
    _step(on_structure(lambda review, id: review.locked.symmetric_difference_update({id})), labels),
)


@given(st.lists(edits | _step(Review.undo), min_size=4, max_size=14), st.booleans())
def test_any_edits_undone_redone_and_replayed_restore_every_state(steps, predicted):
    review = Review(GRID, imported(np.arange(4, dtype=np.uint8).reshape(1, 1, 4), empty=True))
    if predicted:
        review.start_from(cylinders())
    states = [review.structures]
    for function, arguments in steps:
        before, protected = review.structures, review.protected
        with suppress(UQViewerError):
            function(review, *arguments)
        assert not review.is_editing
        assert all(review.structures[id].mask == before[id].mask for id in protected)
        if len(review.done) >= len(states):
            states.append(review.structures)
        del states[len(review.done) + 1 :]
        assert review.structures == states[-1]
        masks = {each.name: each.mask for each in review.structures.values()}
        for each in review.structures.values():
            assert not each.recipe or each.mask == each.recipe.mask(masks, GRID)

    review.locked.clear()
    for each in (Review.from_state(review.state()), review):
        assert each.structures == states[-1]
        for step, order in ((each.undo, states[-2::-1]), (each.redo, states[1:])):
            for state in order:
                assert step()
                assert each.structures == state


@given(st.integers(0, 999))
def test_the_lasso_agrees_with_matplotlib(seed):
    random = np.random.default_rng(seed)
    angles, radii = np.sort(random.uniform(0, 2 * np.pi, 9)), random.uniform(5, 30, 9)
    angles = (angles + np.linspace(0, 2 * np.pi, 9, endpoint=False)) / 2
    path = np.column_stack([20 + radii * np.sin(angles), 24 + radii * np.cos(angles)])
    review = Review(GRID)
    tools.lasso(review, across(3), path, 2, cut=False)
    expected = Polygon(path).contains_points(np.column_stack([ROWS.ravel(), COLUMNS.ravel()]))
    assert np.array_equal(review.labels[3].ravel(), 2 * expected)
    tools.lasso(review, across(3), path[::-1], 2, cut=True)
    assert not review.labels.any()


def test_interpolating_two_discs_gives_a_cone():
    review = Review(GRID)
    dab(review, 1, (15, 15), 1, 8)
    dab(review, 5, (23, 27), 1, 24)
    assert tools.interpolate(review, across(3), 1)
    for n in (1, 2, 3):
        mask = review.labels[1 + n] == 1
        assert ndimage.center_of_mass(mask) == pytest.approx((15 + 2 * n, 15 + 3 * n), abs=0.2)
        assert np.sqrt(mask.sum() / np.pi) == pytest.approx(4 + 2 * n, abs=0.35)
    with pytest.raises(UQViewerError, match="No slice between"):
        tools.interpolate(started(), across(3), 1)


def test_interpolating_never_replaces_a_contour():
    review = started()
    for index in (1, 5):
        dab(review, index, (20, 16), 1, 12, erasing=True)
    before = review.labels
    with pytest.raises(UQViewerError, match="No slice between"):
        tools.interpolate(review, across(3), 1)
    tools.clear_slice(review, across(3), 1)
    assert tools.interpolate(review, across(2), 1)
    assert np.array_equal(review.labels, before)


@pytest.mark.parametrize("axis", [1, 2])
def test_side_planes_can_be_cleared_and_interpolated(axis):
    review = started()
    tools.clear_slice(review, Plane(axis, 17), 1)
    assert 1 not in review.labels.take(17, axis)
    assert (review.labels != cylinders()).sum() == (cylinders().take(17, axis) == 1).sum()
    tools.interpolate(review, Plane(axis, 17), 1)
    assert (review.labels != cylinders()).sum() <= 10


def test_a_structure_is_ended_sooner_or_carried_on():
    review = started()
    tools.end_here(review, across(4), 1)
    tools.end_here(review, across(0), 1)
    assert review.mask(1).indices_along(0) == [0, 1, 2, 3, 4]
    assert np.array_equal(review.labels[0] == 1, disc(20, 16, 9))
    tools.end_here(review, Plane(1, 15), 1)
    assert review.mask(1).box[1] == slice(15, 30)


def test_moving_keeps_the_shape_and_turning_is_in_millimetres():
    review = started()
    move_structure(review, Plane(2, 16), 1, (1.2, -4.4))
    assert np.array_equal(review.labels == 1, np.roll(cylinders() == 1, (1, -4), (0, 1)))
    assert review.is_edited(1)
    labels = np.zeros(GRID.shape, np.uint8)
    labels[3, 13:28, 10:20] = 1
    review = started(labels)
    move_structure(review, Plane(2, 15), 1, (0, 0), 90)
    assert review.mask(1).box == np.s_[1:6, 19:22, 10:20]


def test_copy_and_clear_touch_one_structure_on_one_slice():
    review, expected = started(), cylinders()
    tools.copy_slice(review, across(6), 5, 1)
    tools.clear_slice(review, across(2), 2)
    expected[6], expected[2][expected[2] == 2] = expected[5], 0
    assert np.array_equal(review.labels, expected)
    with pytest.raises(UQViewerError, match="no contour to copy"):
        tools.copy_slice(review, across(0), -1, 1)


def test_smoothing_removes_a_spike_and_keeps_the_area():
    labels = cylinders()
    labels[3, 4:12, 16] = 1
    review = started(labels)
    tools.smooth(review, 1, across(3))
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


def test_a_new_prediction_overwrites_no_edit():
    review = started()
    dab(review, 3, (20, 16), 1, erasing=True)
    dab(review, 2, (5, 5), 2)
    tools.clear_slice(review, across(5), 1)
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
