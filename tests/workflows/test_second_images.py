import numpy as np
import pytest

from tests.support.data import DICOM, make_grid
from uqviewer import api
from uqviewer.adaptation.regions import voxel_positions_mm
from uqviewer.errors import UQViewerError
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.planes import SAGITTAL, Plane
from uqviewer.imaging.scan import Scan
from uqviewer.workflows.second_images import SecondImage, other_series, series_image

GRID = make_grid((10, 40, 40), (3, 1, 1), (12, 0, 0))
SLOPE = np.array([1.0, 2.0, 3.0])


def sagittal_ramp():
    grid = Grid((120, 150, 25), (-60, -20, 25), ((0, 0, 0.5), (0, 0.5, 0), (4, 0, 0)))
    return SecondImage("Sagittal", voxel_positions_mm(grid) @ SLOPE, grid, GRID)


def test_a_sagittal_series_keeps_its_own_detail_and_its_place():
    image = sagittal_ramp()
    cut = image.cut(Plane(SAGITTAL, 7))
    assert (image.only_axis, cut.values.shape) == (SAGITTAL, (60, 80))
    # Each of the scan's pixels is the mean of the samples that fill it.
    means = cut.values.reshape(10, 6, 40, 2).mean(axis=(1, 3))
    assert means == pytest.approx(voxel_positions_mm(GRID)[:, :, 7] @ SLOPE, abs=0.01)


def test_one_window_and_level_suit_both_images():
    scan = Scan((5 * voxel_positions_mm(GRID) @ SLOPE + 100).astype(np.float32), GRID)
    assert sagittal_ramp().gain_and_offset(scan) == pytest.approx((0.2, -20), abs=0.01)


def test_an_image_that_lies_elsewhere_is_refused():
    with pytest.raises(UQViewerError, match="shows no part of this scan"):
        SecondImage("Far", np.zeros(GRID.shape), GRID.part((50, 0, 0), GRID.shape), GRID)


@pytest.mark.real_data
def test_only_the_patients_own_series_are_offered():
    own, other = (api.open_study(DICOM / name) for name in ("prostatex_0000", "prostatex_0001"))
    scan = own.find(4).load()
    assert {"3", "7"} <= {each.id for each in other_series(own, scan)} - {"4"}
    assert other_series(other, scan) == []
    with pytest.raises(UQViewerError, match="another patient"):
        series_image(other.find(4), scan)
