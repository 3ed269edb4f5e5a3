"""What the user has said about where a structure is."""

from dataclasses import dataclass

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import Box, box_round, corner, joined
from uqviewer.imaging.masks import EMPTY, BoxedMask

#: (slice, row, column). Whole numbers are voxel centres.
Position = tuple[float, ...]


@dataclass(frozen=True)
class Marks:
    """On the scan's grid. A refined contour keeps `inside` and `outside` exactly."""

    inside: BoxedMask = EMPTY
    outside: BoxedMask = EMPTY
    #: Points on the true edge.
    edge: tuple[Position, ...] = ()

    def over(self, earlier: "Marks") -> "Marks":
        """Both together. Where they disagree, these hold."""
        inside = self.inside | (earlier.inside - self.outside)
        outside = self.outside | (earlier.outside - self.inside)
        return Marks(inside, outside, earlier.edge + self.edge)

    def kept_in(self, mask: BoxedMask) -> BoxedMask:
        return (mask | self.inside) - self.outside

    def box_with(self, mask: BoxedMask, shape: tuple[int, ...]) -> Box:
        """Round the mask and all that is marked as part of it."""
        clicked = [box_round(np.array(self.edge), shape)] if self.edge else []
        return joined(mask.box, self.inside.box, *clicked)

    def edge_points(self) -> Array:
        """(point, axis): the clicks, and every face between an inside and an outside voxel."""
        box = tuple(slice(side.start - 1, side.stop + 1) for side in self.inside.box)
        points = [np.reshape(self.edge, (-1, 3))]
        sides = self.inside.within(box).astype(np.int8) - self.outside.within(box)
        for axis in range(3):
            faces = np.argwhere(np.abs(np.diff(sides, axis=axis)) == 2)
            points.append(faces + corner(box) + np.eye(3)[axis] / 2)
        return np.concatenate(points)
