import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support.data import ALL_48_ORDERS, make_grid
from uqviewer.errors import UQViewerError
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.imaging.polygons import outlines
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.scan import Identity, Scan

angles = st.tuples(*[st.floats(-180, 180)] * 3)


@given(angles, st.sampled_from(range(48)))
def test_every_voxel_keeps_its_place_in_the_patient_when_axes_are_reordered(tilt, order):
    moves = AxisOrder(tuple(map(tuple, ALL_48_ORDERS[order])))
    grid = moves.apply_to_grid(make_grid((3, 4, 5), tilt_degrees=tilt))
    voxels = np.arange(60).reshape(grid.shape)
    scan = Scan.from_array(voxels, grid)
    before = grid.to_patient_mm(np.argwhere(voxels >= 0))
    after = scan.grid.to_patient_mm(np.argwhere(scan.voxels >= 0))
    assert np.allclose(after[scan.voxels.ravel().argsort()], before)
    assert np.array_equal(scan.to_file_order.apply(scan.voxels), voxels)
    assert scan.to_file_order.apply_to_grid(scan.grid).matches(grid, 1e-6)
    assert (np.diag(scan.grid.directions[:, ::-1]) > 0).all()


@pytest.mark.parametrize("tilt", [(45, 0, 0), (0, 45, 0), (0, 0, 45), (45, 45, 0), (45, 45, 45)])
def test_a_grid_halfway_between_two_planes_opens(tilt):
    for order in ALL_48_ORDERS:
        grid = AxisOrder(tuple(map(tuple, order))).apply_to_grid(make_grid(tilt_degrees=tilt))
        assert Scan.from_array(np.zeros(grid.shape), grid).voxels.size == 480


def test_shear_is_named_and_rounding_is_accepted():
    affine = make_grid(tilt_degrees=(18.5, 3, 7)).affine
    assert Grid.from_affine((2, 2, 2), affine.round(4)).plane == "transverse"
    sheared = make_grid().affine
    sheared[1, 0] = 3 * np.tan(np.radians(10))
    with pytest.raises(UQViewerError, match=r"sheared by 10\.0°"):
        Grid.from_affine((2, 2, 2), sheared)


def test_too_many_voxels_are_refused():
    with pytest.raises(UQViewerError, match="limit is 268,435,456"):
        make_grid((2000, 1000, 1000))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_voxels_that_are_not_finite_are_refused(value):
    voxels = np.zeros((6, 10, 8))
    voxels[2, 3, 4:6] = value
    with pytest.raises(UQViewerError, match="2 voxels that are not finite"):
        Scan.from_array(voxels, make_grid())


def test_a_scan_prints_no_patient_data():
    scan = Scan.from_array(np.zeros((6, 10, 8)), make_grid(), Identity("Jane", "X77", "1999", "Q"))
    assert not any(word in repr(scan) for word in ("Jane", "X77", "1999"))


@given(st.tuples(*[st.floats(0.4, 2.5)] * 3))
def test_resampling_does_not_shift_a_ramp(factors):
    source = make_grid((24, 30, 27), tilt_degrees=(18, 0, 5))
    target = regrid(source, (5, 6, 7), np.multiply(source.spacing_mm, factors))

    def ramp(grid):
        return grid.to_patient_mm(np.moveaxis(np.indices(grid.shape), 0, -1)) @ source.directions.T

    for axis, spacing_mm in enumerate(source.spacing_mm):
        resampled = Resampler(source, target).volume(ramp(source)[..., axis])
        # Averaging over a fractional number of voxels is centred to within a tenth of one.
        allowed_mm = 1e-3 if factors[axis] <= 1 else 0.1 * spacing_mm
        assert np.abs(resampled - ramp(target)[..., axis]).max() < allowed_mm


def test_shrinking_averages_fine_stripes_instead_of_aliasing():
    source = make_grid((1, 60, 60), (3, 0.5, 0.5))
    stripes = np.broadcast_to(np.arange(60) % 2, source.shape)
    shrunk = Resampler(source, regrid(source, (1, 20, 20), (3, 1.5, 1.5))).volume(stripes)
    assert np.abs(shrunk[..., 1:-1] - 0.5).max() < 0.06


@given(arrays(bool, (7, 9)))
def test_outlines_enclose_exactly_the_centres_of_the_mask(mask):
    rows, columns = np.indices(mask.shape) + 0.01
    inside = np.zeros(mask.shape, bool)
    for outline in outlines(mask):
        for (r0, c0), (r1, c1) in zip(outline, outline[1:], strict=False):  # noqa: RUF007
            if r0 != r1:
                crossing = c0 + (rows - r0) * (c1 - c0) / (r1 - r0)
                inside ^= ((r0 > rows) != (r1 > rows)) & (columns < crossing)
    assert np.array_equal(inside, mask)
