"""The pen, and the 3D contour that follows it, on ellipsoids with known answers."""

import numpy as np
import pytest

from tests.support.data import make_grid
from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.planes import Plane
from uqviewer.imaging.polygons import outlines
from uqviewer.refinement.marks import Marks
from uqviewer.refinement.refine import refined_mask
from uqviewer.review.pen import pen_marks
from uqviewer.review.refining import Refinement
from uqviewer.review.review import Review

GRID = make_grid((26, 90, 90), (3, 0.8, 0.8), (18.5, 0, 0))
CENTRE = (12, 45, 45)
OFFSETS_MM = (np.moveaxis(np.indices(GRID.shape), 0, -1) - CENTRE) * GRID.spacing_mm
PLANES = [Plane(axis, index) for axis, index in enumerate(CENTRE)]


def ellipsoid(*radii_mm):
    return np.linalg.norm(OFFSETS_MM / radii_mm, axis=-1) <= 1


BALL = ellipsoid(19, 19, 19)


@pytest.fixture
def review():
    review = Review(GRID)
    review.start_from(BALL.astype(np.uint8))
    return review


def refinement(review, plane, path):
    return Refinement(review, 1, pen_marks(review, plane, path, 1))


def bulge(plane, height_mm):
    """A line that leaves the ball, and joins it again a quarter of a turn further on."""
    angles = np.linspace(-np.pi / 4, np.pi / 4, 30)
    radii_mm = 19 + height_mm * np.cos(2 * angles)
    points_mm = np.column_stack([np.sin(angles), np.cos(angles)]) * radii_mm[:, None]
    return points_mm / plane.spacing_mm(GRID) + plane.pair(CENTRE)


@pytest.mark.parametrize("plane", PLANES)
@pytest.mark.parametrize("height_mm", [6, -6])
@pytest.mark.parametrize("way", [1, -1])
def test_the_pen_redraws_one_stretch_in_either_direction(review, plane, height_mm, way):
    refinement(review, plane, bulge(plane, height_mm)[::way]).apply_in_plane()
    changed = review.mask(1) ^ review.model_mask(1)
    assert changed.indices_along(plane.axis) == [plane.index]
    gained_mm2 = (review.mask(1).count - BALL.sum()) * np.prod(plane.spacing_mm(GRID))
    assert gained_mm2 == pytest.approx(19 * height_mm + np.pi * height_mm**2 / 8, rel=0.15)


def test_a_line_far_from_the_contour_is_refused(review):
    with pytest.raises(UQViewerError, match="Start and end the line on the contour"):
        refinement(review, PLANES[0], [(2, 2), (2, 40)])


def test_one_outline_corrects_the_neighbouring_planes_in_one_undo_step(review):
    truth, plane = ellipsoid(26, 19, 19), PLANES[2]
    assert refinement(review, plane, outlines(plane.of(truth))[0]).apply_interpolated()
    mask = review.labels == 1
    assert np.array_equal(plane.of(mask), plane.of(truth))
    assert volume_dice(BALL, truth) < 0.86
    assert volume_dice(mask, truth) > 0.91
    review.undo()
    assert np.array_equal(review.labels, BALL)


def test_a_local_stroke_leaves_the_far_side_and_earlier_edits_alone(review):
    review.erase(np.ravel_multi_index((13, 45, np.arange(66, 75)), GRID.shape), 1)
    refinement(review, PLANES[0], bulge(PLANES[0], 6)).apply_interpolated()
    changed = review.mask(1) ^ review.model_mask(1)
    assert changed.box[2].start > CENTRE[2]
    assert review.labels[11, 45, 71]
    assert not review.labels[13, 45, 66:75].any()


def test_a_click_brings_the_edge_there_and_a_later_one_leaves_it(review):
    for point in ((45, 75), (57, 62)):
        refinement(review, PLANES[0], [point]).apply_interpolated()
        assert np.flatnonzero(review.labels[12, 45])[-1] == pytest.approx(75, abs=1)


def test_a_dab_inside_or_outside_moves_the_edge_past_it():
    for columns, side in ((slice(70, 74), "inside"), (slice(62, 66), "outside")):
        dab = BoxedMask.of(np.ones((1, 4, 4), bool), (slice(12, 13), slice(43, 47), columns))
        mask = refined_mask(BoxedMask.of(BALL), GRID, Marks(**{side: dab}))
        assert (mask.whole(GRID.shape)[12, 45, 66:70] == (side == "inside")).all()


def test_a_better_contour_replaces_the_first_only_while_it_is_the_last_edit(review):
    plane, better = PLANES[0], BoxedMask.of(ellipsoid(22, 22, 22))
    first = refinement(review, plane, bulge(plane, 6))
    first.apply_interpolated()
    assert first.improve(better)
    assert (len(review.done), review.mask(1)) == (1, first.marks.kept_in(better))
    review.erase(review.mask(1).flat_voxels(GRID.shape)[:5], 1)
    assert not first.improve(BoxedMask.of(BALL))
