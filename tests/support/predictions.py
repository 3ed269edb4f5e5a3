"""Predictions with chosen probabilities, for answers that are known beforehand."""

import numpy as np

from tests.support.data import make_grid
from uqviewer.imaging.scan import Acquisition
from uqviewer.inference.prediction import KEPT_PASSES, Maps, Sampling, summarise


def make_prediction(model, structure_probabilities, information=0.0, acquisition=None, passes=50):
    """From (structure, slice, row, column) probabilities, on 3 x 1 x 1 mm voxels."""
    structures = np.asarray(structure_probabilities, np.float32)
    probabilities = np.concatenate([1 - structures.sum(axis=0, keepdims=True), structures])
    grid = make_grid(probabilities.shape[1:], (3, 1, 1))
    # Pass n draws whatever is more probable than its own level, so the passes nest.
    kept = min(passes, KEPT_PASSES)
    drawings = sum((structures > (n + 0.5) / kept).astype(np.int32) << n for n in range(kept))
    levels = (np.arange(passes) + 0.5) / passes
    volumes_ml = np.array([[(s > level).sum() for level in levels] for s in structures])
    maps = Maps(grid, grid, probabilities, np.full_like(probabilities, information), drawings)
    return summarise(
        maps,
        model.settings,
        Sampling(passes),
        "CPU",
        acquisition or Acquisition(),
        volumes_ml * grid.voxel_ml,
        {},
    )


def lenient(profile):
    """Without limits on shape and place, which made-up blocks would break."""
    return profile.changed(
        structures={name: limits.changed(traits={}) for name, limits in profile.structures.items()}
    )
