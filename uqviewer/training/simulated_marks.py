"""Marks that a reviewer might make, taken from a labelled contour."""

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.grid import Vector
from uqviewer.imaging.planes import CORONAL, SAGITTAL, TRANSVERSE, Plane
from uqviewer.refinement.interpolation import Correction

# A hand misses the true edge by up to this much.
UNSTEADY_MM = 1.0
CLICK_SPACING_MM = 9.0


def simulated_correction(
    shares: Floats, truth: Floats, spacing_mm: Vector, rng: np.random.Generator
) -> Correction:
    """Whole outlines, stretches of outline, or clicks, for a contour that should be `truth`."""
    sides, kind = np.zeros(truth.shape, np.int8), rng.random()
    edge = _crossings(truth)
    contour = Correction(spacing_mm, shares, edge[:0], sides)
    if not len(edge):
        return contour
    errors_mm = np.abs(ndimage.map_coordinates(contour.distance_mm, edge.T, order=1))
    if kind < 0.35:
        points = _clicks(edge, errors_mm, spacing_mm, rng)
    else:
        axes = rng.choice([TRANSVERSE, CORONAL, SAGITTAL], 3, replace=False, p=[0.1, 0.2, 0.7])
        count = rng.choice([1, 2, 3], p=[0.55, 0.35, 0.1])
        whole = kind < 0.85
        points = np.concatenate(
            [
                _outline(truth, edge, errors_mm, sides, axis, whole, spacing_mm, rng)
                for axis in axes[:count]
            ]
        )
    if rng.random() < 0.25:
        points = points + rng.normal(0, UNSTEADY_MM * rng.random(), points.shape) / spacing_mm
    correction = Correction(spacing_mm, shares, points, sides)
    # The same contour has the same distances, which take most of the time here.
    vars(correction)["distance_mm"] = contour.distance_mm
    return correction


def _crossings(truth: Floats) -> Array:
    """(point, axis): where the share passes one half between two neighbouring voxels."""
    found = []
    for axis in range(3):
        step = np.eye(3, dtype=int)[axis]
        places = np.argwhere(np.diff(truth > 0.5, axis=axis))
        here, there = truth[tuple(places.T)], truth[tuple((places + step).T)]
        found.append(places + step * ((0.5 - here) / (there - here))[:, None])
    return np.concatenate(found)


def _clicks(edge: Array, errors_mm: Array, spacing_mm: Vector, rng: np.random.Generator) -> Array:
    """Where the contour is most wrong, or anywhere."""
    scores, chosen = errors_mm * (rng.random() < 0.7) + rng.random(len(edge)), []
    for _ in range(rng.integers(1, 15)):
        chosen.append(point := edge[scores.argmax()])
        away_mm = np.linalg.norm((edge - point) * spacing_mm, axis=1)
        scores = scores * (away_mm / CLICK_SPACING_MM / 2).clip(max=1)
    return np.array(chosen)


def _outline(
    truth: Floats,
    edge: Array,
    errors_mm: Array,
    sides: Array,
    axis: int,
    whole: bool,
    spacing_mm: Vector,
    rng: np.random.Generator,
) -> Array:
    """Its points. The voxels that it marks are set in `sides`."""
    centre = edge[(errors_mm + 2 * rng.random(len(edge))).argmax()]
    middle = edge[:, axis].mean() + rng.normal(0, 0.2) * edge[:, axis].std()
    plane = Plane(int(axis), round(middle if whole else centre[axis]))
    points, marked = edge[edge[:, axis] == plane.index], np.abs(plane.of(truth) - 0.5) > 0.35
    if not whole:
        near_mm = np.linalg.norm((points - centre) * spacing_mm, axis=1)
        points = points[near_mm < rng.uniform(6, 25)]
        trail = np.zeros(truth.shape, bool)
        trail[tuple(np.rint(points).astype(int).T)] = True
        marked &= ndimage.binary_dilation(plane.of(trail), iterations=2)
    plane.of(sides)[marked] = np.where(plane.of(truth) > 0.5, -1, 1)[marked]
    return np.asarray(points)
