"""A mask that takes only as much memory as its bounding box."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from uqviewer.imaging.arrays import Array, Labels, Mask
from uqviewer.imaging.boxes import (
    Box,
    bounding_box,
    box_round,
    box_shape,
    copy_into,
    corner,
    flat_voxels,
    inside,
    is_empty,
    joined,
    offset_in,
    shared_box,
    whole_box,
)
from uqviewer.imaging.planes import Plane


@dataclass(frozen=True, eq=False)
class BoxedMask:
    """Immutable. Make one with `of`. `|`, `&`, `-` and `^` work as they do on sets."""

    #: The smallest box of the scan's grid that holds the mask.
    box: Box
    voxels: Mask = field(repr=False)

    def __post_init__(self) -> None:
        self.voxels.flags.writeable = False

    @staticmethod
    def of(mask: Mask, box: Box | None = None) -> "BoxedMask":
        """From a mask that fills `box`, or else the whole grid. The voxels are copied."""
        tight = bounding_box(mask)
        placed = tight if box is None or is_empty(tight) else inside(box, tight)
        return BoxedMask(placed, np.array(mask[tight], bool, order="C"))

    @staticmethod
    def of_voxels(voxels: Array, shape: Sequence[int]) -> "BoxedMask":
        """From flat indices into a grid of this shape."""
        if not len(voxels):
            return EMPTY
        places = np.array(np.unravel_index(voxels, shape)).T
        box = box_round(places, shape)
        mask = np.zeros(box_shape(box), bool)
        mask[tuple((places - corner(box)).T)] = True
        return BoxedMask(box, mask)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.voxels))

    @cached_property
    def sha256(self) -> str:
        """Of the box and the voxels. Stored approvals hold it, so its definition never changes."""
        sides = np.array([(side.start, side.stop) for side in self.box], "<i4")
        return hashlib.sha256(sides.tobytes() + np.packbits(self.voxels).tobytes()).hexdigest()

    def within(self, box: Box) -> Mask:
        """A new array that fills `box`."""
        return copy_into(box, self.voxels, self.box)

    def whole(self, shape: Sequence[int]) -> Mask:
        return self.within(whole_box(shape))

    def on(self, plane: Plane, shape: Sequence[int]) -> Mask:
        """One whole plane of a grid of this shape."""
        return plane.flat(self.within(plane.whole_box(shape)))

    def indices_along(self, axis: int) -> list[int]:
        """The planes across this axis that hold some of the mask."""
        filled = self.voxels.any(axis=tuple(other for other in range(3) if other != axis))
        return [int(index) + self.box[axis].start for index in np.flatnonzero(filled)]

    def flat_voxels(self, shape: Sequence[int]) -> Array:
        return flat_voxels(self.voxels, self.box, shape)

    def __bool__(self) -> bool:
        return bool(self.voxels.size)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, BoxedMask)
            and self.box == other.box
            and np.array_equal(self.voxels, other.voxels)
        )

    def __hash__(self) -> int:
        return hash(self.sha256)

    def __or__(self, other: "BoxedMask") -> "BoxedMask":
        return union([self, other])

    def __and__(self, other: "BoxedMask") -> "BoxedMask":
        box = shared_box(self.box, other.box)
        return BoxedMask.of(self.within(box) & other.within(box), box)

    def __xor__(self, other: "BoxedMask") -> "BoxedMask":
        box = joined(self.box, other.box)
        return BoxedMask.of(self.within(box) != other.within(box), box)

    def __sub__(self, other: "BoxedMask") -> "BoxedMask":
        if is_empty(shared_box(self.box, other.box)):
            return self
        return BoxedMask.of(self.voxels > other.within(self.box), self.box)


EMPTY = BoxedMask.of(np.zeros((0, 0, 0), bool))


def union(masks: Iterable[BoxedMask]) -> BoxedMask:
    filled = list(filter(None, masks))
    if len(filled) < 2:
        return filled[0] if filled else EMPTY
    box = joined(*(mask.box for mask in filled))
    voxels = np.zeros(box_shape(box), bool)
    for mask in filled:
        voxels[offset_in(box, mask.box)] |= mask.voxels
    return BoxedMask(box, voxels)


def masks_of(labels: Labels) -> dict[int, BoxedMask]:
    """The mask of each label value that a label map holds."""
    box = bounding_box(labels)
    part = labels[box]
    masks = {n: BoxedMask.of(part == n, box) for n in range(1, int(part.max(initial=0)) + 1)}
    return {label: mask for label, mask in masks.items() if mask}


def label_map(masks: dict[int, BoxedMask], shape: Sequence[int]) -> Labels:
    """The reverse of `masks_of`. Where masks overlap, the lower label value keeps the voxel."""
    labels = np.zeros(shape, np.uint8)
    for label in sorted(masks, reverse=True):
        labels[masks[label].box][masks[label].voxels] = label
    return labels
