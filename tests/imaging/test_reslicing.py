import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uqviewer.imaging.grid import Grid
from uqviewer.imaging.reslicing import reslice

SLOPE = np.array([0.3, -0.7, 1.1])


def turned_grid(random, shape, spacing_mm):
    """Centred on the origin, and sometimes mirrored."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=random).as_matrix() * spacing_mm * random.choice([-1, 1])
    affine[:3, 3] = -affine[:3, :3] @ (np.array(shape) - 1) / 2
    return Grid.from_affine(shape, affine)


def positions_mm(grid):
    return grid.to_patient_mm(np.moveaxis(np.indices(grid.shape), 0, -1))


@pytest.mark.parametrize("seed", range(5))
def test_a_ramp_keeps_its_value_at_every_position(seed):
    random = np.random.default_rng(seed)
    source = turned_grid(random, (20, 30, 40), (3, 2, 1.5))
    target = turned_grid(random, (5, 6, 7), (2, 1, 1.3))
    move = np.eye(4)
    move[:3, :3], move[:3, 3] = Rotation.random(rng=random).as_matrix(), random.uniform(-5, 5, 3)
    ramp, places = positions_mm(source) @ SLOPE, positions_mm(target)
    assert np.allclose(reslice(ramp, source, target), places @ SLOPE, atol=1e-3)
    moved = places @ move[:3, :3].T + move[:3, 3]
    assert np.allclose(reslice(ramp, source, target, move), moved @ SLOPE, atol=1e-3)


@pytest.mark.parametrize(("outside", "beyond"), [(0, 0), (np.nan, np.nan), (None, 5)])
def test_the_source_reaches_to_the_faces_of_its_voxels(outside, beyond):
    source = Grid((2, 1, 1), (0, 0, 0), ((0, 0, 3), (0, 1, 0), (1, 0, 0)))
    target = Grid((2, 1, 1), (0, 0, 4.4), ((0, 0, 0.2), (0, 1, 0), (1, 0, 0)))
    values = reslice(np.array([1, 5]).reshape(2, 1, 1), source, target, outside=outside)
    assert np.array_equal(values.ravel(), [5, beyond], equal_nan=True)
