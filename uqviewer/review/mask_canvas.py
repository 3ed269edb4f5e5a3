"""One structure's mask while it is being changed."""

import numpy as np

from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import (
    Box,
    box_round,
    copy_into,
    corner,
    flat_voxels,
    grown,
    joined,
    shared_box,
)
from uqviewer.imaging.grid import Shape
from uqviewer.imaging.masks import BoxedMask

# The box grows by this many voxels at once, so that a stroke seldom has to copy the mask.
SPARE_VOXELS = (4, 24, 24)


class MaskCanvas:
    """Voxels are flat indices of the scan's grid. The mask is copied when it is first written."""

    def __init__(self, mask: BoxedMask, shape: Shape) -> None:
        self._shape = shape
        self._box, self._voxels = mask.box, mask.voxels
        self._unchanged: BoxedMask | None = mask

    def mask(self) -> BoxedMask:
        if self._unchanged is None:
            self._unchanged = BoxedMask.of(self._voxels, self._box)
        return self._unchanged

    def within(self, box: Box) -> Mask:
        return copy_into(box, self._voxels, self._box)

    def holds(self, voxels: Array) -> Mask:
        places = self._places(voxels)
        in_box = np.asarray(((places >= 0) & (places < self._voxels.shape)).all(axis=1))
        in_box[in_box] = self._voxels[tuple(places[in_box].T)]
        return in_box

    def write(self, voxels: Array | range, present: bool) -> Array:
        """Returns the voxels that changed."""
        if isinstance(voxels, range):
            box = shared_box(self._box, slices_of(voxels, self._shape))
            changed = flat_voxels(self.within(box), box, self._shape)
        else:
            changed = voxels[self.holds(voxels) != present]
        if len(changed):
            self._make_room(changed)
            self._voxels[tuple(self._places(changed).T)] = present
            self._unchanged = None
        return changed

    def _places(self, voxels: Array) -> Array:
        return np.array(np.unravel_index(voxels, self._shape)).T - corner(self._box)

    def _make_room(self, voxels: Array) -> None:
        reached = box_round(self._places(voxels) + corner(self._box), self._shape)
        if joined(self._box, reached) != self._box or not self._voxels.flags.writeable:
            box = joined(self._box, grown(reached, SPARE_VOXELS, self._shape))
            self._box, self._voxels = box, self.within(box)


def slices_of(voxels: range, shape: Shape) -> Box:
    """The whole slices that a range of flat indices covers."""
    _, rows, columns = shape
    first, stop = voxels.start // (rows * columns), voxels.stop // (rows * columns)
    return slice(first, stop), slice(0, rows), slice(0, columns)
