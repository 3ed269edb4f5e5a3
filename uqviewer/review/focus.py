"""Part of a Prediction, whose maps cost only as much as that part."""

from dataclasses import replace

import numpy as np

from uqviewer.imaging.arrays import Floats
from uqviewer.imaging.boxes import Box, box_grid, box_shape
from uqviewer.inference.prediction import Maps


def maps_within(maps: Maps, box: Box) -> Maps:
    """Slices, rows and columns count from the box's corner."""
    return replace(maps, grid=box_grid(maps.grid, box))


def probability_within(maps: Maps, box: Box, label: int) -> Floats:
    part = maps_within(maps, box)
    return np.stack([part.probability(index, label) for index in range(box_shape(box)[0])])
