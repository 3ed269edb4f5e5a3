"""A prediction's maps and pixel flags in any plane of the scan."""

from dataclasses import replace

import numpy as np

from uqviewer.imaging.arrays import Array, Floats, Labels
from uqviewer.imaging.boxes import box_grid
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.planes import TRANSVERSE, Plane
from uqviewer.inference.prediction import Maps, Prediction
from uqviewer.triage.pixels import MEASURES, NEIGHBOUR_SHARE
from uqviewer.triage.profile import Profile
from uqviewer.triage.slices import slice_step


class MapPlanes:
    """Each image fills the plane's part of `box`. Beyond that box, all is certain background.

    `label` is a structure's label value, or None for all of them together.
    """

    def __init__(self, prediction: Prediction) -> None:
        self.prediction = prediction
        maps = prediction.maps
        # One more slice's doubt is blended in from its neighbour, so every slice is kept.
        self.box = (slice(0, maps.grid.shape[0]), *maps.box[1:])
        boxed = replace(maps, grid=box_grid(maps.grid, self.box))
        self._along = [_with_axis_first(boxed, axis) for axis in range(3)]

    def corner(self, plane: Plane) -> tuple[int, int]:
        return plane.pair([side.start for side in self.box])

    def image(self, name: str, plane: Plane, label: int | None) -> Floats:
        """`name` is that of a method of Maps, such as "probability" or "mutual_information"."""
        index = plane.index - self.box[plane.axis].start
        labels = () if name == "aleatoric" else (label,)
        image: Floats = getattr(self._along[plane.axis], name)(index, *labels)
        return image

    def labels(self, plane: Plane) -> Labels:
        return plane.of(self.prediction.labels)[plane.pair(self.box)]

    def uncertainty(self, measure: str, plane: Plane, label: int) -> Floats:
        """As `pixel_uncertainty`, which defines it."""
        probability = self.image("probability", plane, label)
        if measure == "blended_entropy":
            step, last = round(slice_step(self.prediction)), self.box[0].stop - 1
            slices = np.array(plane.index) if plane.axis == TRANSVERSE else np.arange(last + 1)
            beside = sum(
                self.image("probability", Plane(TRANSVERSE, int(index)), label)
                if plane.axis == TRANSVERSE
                else probability[index]
                for index in ((slices - step).clip(0, last), (slices + step).clip(0, last))
            )
            probability = probability + np.float32(NEIGHBOUR_SHARE) * (beside - 2 * probability)
        return MEASURES[measure](probability)

    def flags(self, profile: Profile, plane: Plane, label: int | None) -> Labels:
        """As `pixel_flags`, which defines them."""
        labels = self.labels(plane)
        uncertain = np.zeros(labels.shape, bool)
        for each in range(1, len(self.prediction.model.structures) + 1) if not label else [label]:
            nats = self.uncertainty(profile.pixel_measure, plane, each)
            uncertain |= nats > profile.pixel_threshold
        positive = labels == label if label else labels > 0
        return np.asarray(positive + np.uint8(2) * uncertain, dtype=np.uint8)


def _with_axis_first(maps: Maps, axis: int) -> Maps:
    """The same maps, copying nothing, whose slices are the planes across `axis`."""
    first, (second, third) = axis, Plane(axis, 0).pair(range(3))

    def grid(old: Grid) -> Grid:
        shape = [old.shape[n] for n in (first, second, third)]
        return Grid.from_affine(tuple(shape), old.affine[:, [first, second, third, 3]])

    def volumes(old: Array) -> Array:
        return np.moveaxis(old, axis - 3, -3)

    variance = maps.working_variance
    return replace(
        maps,
        grid=grid(maps.grid),
        working_grid=grid(maps.working_grid),
        working_probabilities=volumes(maps.working_probabilities),
        working_mutual_information=volumes(maps.working_mutual_information),
        working_drawings=volumes(maps.working_drawings),
        working_variance=None if variance is None else volumes(variance),
    )
