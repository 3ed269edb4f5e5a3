import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from matplotlib.path import Path

from uqviewer.imaging.polygons import filled, keyhole_outlines, outlines

masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12))


def area(polygon):
    rows, columns = polygon.T
    return abs(rows @ np.roll(columns, 1) - columns @ np.roll(rows, 1)) / 2


@given(masks)
def test_outlines_fill_to_the_mask(mask):
    assert np.array_equal(filled(outlines(mask), mask.shape), mask)


def test_keyholes_fill_alike_one_by_one_and_together():
    rng = np.random.default_rng(0)
    for share in np.linspace(0.1, 0.95, 100):
        mask = rng.random((17, 19)) < share
        polygons = keyhole_outlines(mask)
        assert np.array_equal(filled(polygons, mask.shape), mask)
        assert np.array_equal(sum(filled([p], mask.shape).astype(int) for p in polygons), mask)
        assert min(map(area, polygons)) >= 0.5


def test_an_outline_keeps_the_area_of_its_pixels_but_for_the_corners():
    mask = np.ones((10, 20), bool)
    mask[3:6, 4:9] = False
    (polygon,) = keyhole_outlines(mask)
    assert area(polygon) == mask.sum()


def test_any_polygon_fills_as_matplotlib_fills_it():
    rng, centres = np.random.default_rng(0), np.indices((9, 11)).reshape(2, -1).T
    for _ in range(100):
        polygon = rng.uniform(-4, 15, (rng.integers(3, 9), 2))
        expected = Path(polygon).contains_points(centres).reshape(9, 11)
        assert np.array_equal(filled([polygon], (9, 11)), expected)
