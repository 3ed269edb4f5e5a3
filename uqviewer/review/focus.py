"""Part of a Prediction, whose maps cost only as much as that part."""

from dataclasses import replace

from uqviewer.imaging.boxes import Box, box_grid
from uqviewer.inference.prediction import Maps, Prediction


def maps_within(maps: Maps, box: Box) -> Maps:
    """Slices, rows and columns count from the box's corner."""
    return replace(maps, grid=box_grid(maps.grid, box))


def focused(prediction: Prediction) -> tuple[Prediction, Box]:
    """With every slice, and only the rows and columns that its maps cover."""
    maps = prediction.maps
    box = (slice(0, maps.grid.shape[0]), *maps.box[1:])
    return replace(prediction, maps=maps_within(maps, box), labels=prediction.labels[box]), box
