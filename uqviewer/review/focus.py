"""Part of a Prediction, whose maps cost only as much as that part."""

from dataclasses import replace

import numpy as np

from uqviewer.imaging.boxes import Box, bounding_box, box_grid, carried_box, grown, is_empty
from uqviewer.inference.prediction import Maps, Prediction

# Less probability than this leaves no trace on any map.
NEGLIGIBLE_PROBABILITY = 1e-3


def maps_within(maps: Maps, box: Box) -> Maps:
    """Slices, rows and columns count from the box's corner."""
    return replace(maps, grid=box_grid(maps.grid, box))


def focused(prediction: Prediction) -> tuple[Prediction, Box]:
    """With every slice, and only the rows and columns where a structure could be."""
    maps, shape = prediction.maps, prediction.grid.shape
    possible = bounding_box(maps.working_probabilities[0] < 1 - NEGLIGIBLE_PROBABILITY)
    box = tuple(slice(0, size) for size in shape)
    if not is_empty(possible):
        possible = grown(possible, (1, 1, 1), maps.working_grid.shape)
        to_scan = np.linalg.solve(maps.grid.affine, maps.working_grid.affine)
        box = (box[0], *carried_box(possible, to_scan, shape)[1:])
    return replace(prediction, maps=maps_within(maps, box), labels=prediction.labels[box]), box
