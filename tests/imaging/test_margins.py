import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tests.support.data import make_grid
from uqviewer.errors import UQViewerError
from uqviewer.imaging.derived import Derivation, derivation_order
from uqviewer.imaging.margins import DIRECTIONS, Margin, with_margin
from uqviewer.imaging.masks import BoxedMask, label_map, masks_of
from uqviewer.imaging.planes import Plane

GRIDS = {
    "isotropic": make_grid((70, 70, 70), (1.0, 1.0, 1.0)),
    "thick": make_grid((25, 120, 100), (3.0, 0.6, 0.7)),
    "tilted": make_grid((29, 130, 110), (3.0, 0.6, 0.7), (18.5, 0, 0)),
    "oblique": make_grid((60, 80, 80), (1.5, 1.0, 1.0), (20, -12, 30)),
}
UNEVEN = Margin(left=2, right=8, anterior=10, posterior=3, superior=5, inferior=0)


def positions_mm(grid):
    """From near the grid's middle, which is on no voxel's centre."""
    middle = np.array(grid.shape) / 2 - (0.37, 0.21, 0.43)
    return grid.to_patient_mm(np.moveaxis(np.indices(grid.shape), 0, -1)) - grid.to_patient_mm(
        middle
    )


def wrong_beyond_half_a_voxel(mask, inside, grid):
    """Voxels that differ from the shape `inside`, although its surface does not cross them."""
    centres, steps = positions_mm(grid), np.array(grid.steps_mm)
    wrong = mask.whole(grid.shape) != inside(centres)
    offsets = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) / 2 @ steps
    samples = inside(centres[wrong][:, None] + offsets)
    return np.count_nonzero(samples.all(axis=1) | ~samples.any(axis=1))


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
@pytest.mark.parametrize("mm", [3, 5, 7.3, -4])
def test_a_sphere_grows_and_shrinks_to_half_a_voxel(grid, mm):
    def sphere(radius_mm):
        return lambda points: np.linalg.norm(points, axis=-1) <= radius_mm

    mask = with_margin(BoxedMask.of(sphere(18)(positions_mm(grid))), grid, Margin(all=mm))
    assert wrong_beyond_half_a_voxel(mask, sphere(18 + mm), grid) == 0


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_each_patient_direction_has_its_own_margin(grid):
    reach = np.array([[UNEVEN.towards(name) for name in pair] for pair in DIRECTIONS])

    def in_box(points):
        return (np.abs(points) <= 12).all(axis=-1)

    def in_grown_box(points):
        beyond = points - points.clip(-12, 12)
        radii = np.where(beyond < 0, reach[:, 0], reach[:, 1]).clip(min=1e-9)
        return np.linalg.norm(beyond / radii, axis=-1) <= 1

    mask = with_margin(BoxedMask.of(in_box(positions_mm(grid))), grid, UNEVEN)
    # A tilted grid cannot hold the sharp corners of the box itself, which costs a few voxels.
    assert wrong_beyond_half_a_voxel(mask, in_grown_box, grid) <= 5


@pytest.mark.parametrize("sign", [1, -1])
def test_the_faces_of_a_box_move_by_the_nearest_whole_number_of_voxels(sign):
    grid = GRIDS["thick"]
    box = BoxedMask.of(np.ones((9, 40, 40), bool), np.s_[8:17, 40:80, 30:70])
    margin = Margin(**{name: sign * mm for name, mm in UNEVEN if mm is not None})
    moved = with_margin(box, grid, margin).box
    for axis, (low, high) in enumerate(DIRECTIONS[::-1]):
        spacing_mm = grid.spacing_mm[axis]
        low_mm = (box.box[axis].start - moved[axis].start) * spacing_mm
        high_mm = (moved[axis].stop - box.box[axis].stop) * spacing_mm
        assert low_mm == pytest.approx(margin.towards(low), abs=spacing_mm / 2)
        assert high_mm == pytest.approx(margin.towards(high), abs=spacing_mm / 2)


def test_a_structure_does_not_shrink_from_where_the_scan_cuts_it_off():
    grid = make_grid((10, 20, 20), (1, 1, 1))
    column = BoxedMask.of(np.ones((10, 10, 10), bool), np.s_[0:10, 5:15, 5:15])
    assert with_margin(column, grid, Margin(all=-2)).box == np.s_[0:10, 7:13, 7:13]
    assert with_margin(column, grid, Margin(all=9)).box == np.s_[0:10, 0:20, 0:20]


def test_recipes_unite_intersect_subtract_and_make_rings():
    grid = make_grid((1, 1, 40), (1, 1, 1))

    def columns(**recipe):
        masks = {
            name: BoxedMask.of(np.ones((1, 1, stop - start), bool), np.s_[0:1, 0:1, start:stop])
            for name, (start, stop) in {"A": (10, 20), "B": (15, 35)}.items()
        }
        return Derivation(**recipe).mask(masks, grid).flat_voxels(grid.shape).tolist()

    assert columns(sources=["A", "B"]) == [*range(10, 35)]
    assert columns(sources="A", within="B") == [*range(15, 20)]
    assert columns(sources="A", minus="B") == [*range(10, 15)]
    assert columns(sources="B", within="A", within_mm=10) == [*range(15, 30)]
    assert columns(sources="A", margin_mm=1, ring_mm=2) == [7, 8, 21, 22]
    assert columns(sources="A", ring_mm=-2) == [10, 11, 18, 19]


def test_recipes_that_depend_on_each_other_are_ordered_or_refused():
    ring, ptv = Derivation(sources="PTV"), Derivation(sources="CTV")
    assert derivation_order({"Ring": ring, "PTV": ptv}) == ["PTV", "Ring"]
    with pytest.raises(UQViewerError, match="derived from itself"):
        derivation_order({"CTV": ring, "PTV": ptv})


@given(st.integers(0, 2**32 - 1))
def test_boxed_masks_behave_as_whole_arrays_do(seed):
    rng, shape = np.random.default_rng(seed), (5, 7, 6)
    one, other = (ndimage.binary_dilation(rng.random(shape) < 0.01) for _ in range(2))
    first, second = BoxedMask.of(one), BoxedMask.of(other)
    assert first | second == BoxedMask.of(one | other)
    assert first & second == BoxedMask.of(one & other)
    assert first - second == BoxedMask.of(one & ~other)
    assert (first.sha256 == second.sha256) == np.array_equal(one, other)
    assert BoxedMask.of_voxels(np.flatnonzero(one), shape) == first
    plane = Plane(int(rng.integers(3)), int(rng.integers(5)))
    assert np.array_equal(first.on(plane, shape), one.take(plane.index, plane.axis))
    labels = np.where(one, 2, other * 5).astype(np.uint8)
    assert np.array_equal(label_map({2: first, 5: second}, shape), labels)
    assert np.array_equal(label_map(masks_of(labels), shape), labels)
