"""Predictions with chosen probabilities, for answers that are known beforehand."""

import numpy as np

from tests.support.data import make_grid
from uqviewer.imaging.scan import Acquisition
from uqviewer.inference.prediction import Maps, Sampling, summarise


def make_prediction(model, structure_probabilities, information=0.0, acquisition=None, passes=50):
    """From (structure, slice, row, column) probabilities, on 3 x 1 x 1 mm voxels."""
    structures = np.asarray(structure_probabilities, np.float32)
    probabilities = np.concatenate([1 - structures.sum(axis=0, keepdims=True), structures])
    grid = make_grid(probabilities.shape[1:], (3, 1, 1))
    maps = Maps(grid, grid, probabilities, np.full_like(probabilities, information))
    return summarise(maps, model.settings, Sampling(passes), "CPU", acquisition or Acquisition())
