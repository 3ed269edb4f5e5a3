"""A label map that knows each structure's size and whereabouts as it changes."""

import numpy as np

from uqviewer.imaging.arrays import Array, Labels
from uqviewer.imaging.boxes import Box, bounding_box, box_round, inside, joined
from uqviewer.imaging.grid import Grid
from uqviewer.review.edits import Decision, Edit, distinct

NOWHERE: Box = (slice(0, 0),) * 3


class Canvas:
    """It carries out Decisions, and remembers what they replaced until `settle`."""

    def __init__(self, grid: Grid) -> None:
        self._shape = grid.shape
        self.flat = np.zeros(grid.shape, np.uint8).ravel()
        self.counts = np.zeros(256, np.int64)
        #: Boxes only grow, so each also holds the structure as it has ever been.
        self.boxes: dict[int, Box] = {}
        self.unsettled_labels: set[int] = set()
        self._replaced: list[tuple[Array, Labels]] = []

    def fill(self, labels: Labels) -> None:
        self.flat[:] = labels.ravel()
        box = bounding_box(labels)
        self.counts[:] = np.bincount(labels[box].ravel(), minlength=256)
        self.boxes = {
            label: inside(box, bounding_box(labels[box] == label))
            for label in (np.flatnonzero(self.counts[1:]) + 1).tolist()
        }

    def carry_out(self, decision: Decision, underneath: Labels | None = None) -> None:
        """`underneath` is a flat copy of a prediction that the decision's author did not see.

        Erasing then uncovers the prediction's other structures, instead of making holes in them.
        """
        label = decision.label
        if decision.present:
            voxels = np.asarray(decision.voxels)
            spanned = box_round(np.array(np.unravel_index(voxels, self._shape)).T, self._shape)
            self.boxes[label] = joined(self.boxes.get(label, NOWHERE), spanned)
            self._replace(voxels[self.flat[voxels] != label], label)
            return
        if underneath is not None and not decision.takes_back:
            underneath[holding(underneath, decision)] = 0
        voxels = holding(self.flat, decision)
        self._replace(voxels, 0 if underneath is None else underneath[voxels])

    def settle(self, edit: Edit) -> None:
        """Note in `edit` the net change since the last call."""
        pieces = self._replaced or [(np.zeros(0, int), np.zeros(0, np.uint8))]
        touched, replaced = (np.concatenate(part) for part in zip(*pieces, strict=True))
        voxels, first = np.unique(touched, return_index=True)
        changed = replaced[first] != self.flat[voxels]
        edit.voxels, edit.before = voxels[changed], replaced[first][changed]
        edit.after = self.flat[edit.voxels]
        edit.changed_labels = frozenset(labels_in(edit.before) | labels_in(edit.after))
        plane = self._shape[1] * self._shape[2]
        edit.changed_slices = frozenset(distinct(edit.voxels // plane).tolist())
        ends = [int(each.voxels[end]) // plane for each in edit.decisions for end in (0, -1)]
        edit.reach = range(min(ends, default=0), max(ends, default=-1) + 1)
        self._replaced, self.unsettled_labels = [], set()

    def write(self, voxels: Array, labels: Labels | int) -> Labels:
        replaced: Labels = self.flat[voxels]
        self.flat[voxels] = labels
        self.counts += np.bincount(self.flat[voxels], minlength=256)
        self.counts -= np.bincount(replaced, minlength=256)
        return replaced

    def _replace(self, voxels: Array, labels: Labels | int) -> None:
        if len(voxels):
            replaced = self.write(voxels, labels)
            self._replaced.append((voxels, replaced))
            self.unsettled_labels |= labels_in(replaced) | labels_in(self.flat[voxels])


def labels_in(labels: Labels) -> set[int]:
    return set(np.flatnonzero(np.bincount(labels.ravel())).tolist()) - {0}


def holding(flat: Labels, decision: Decision) -> Array:
    """Those of the decision's voxels that have its label."""
    voxels = decision.voxels
    if isinstance(voxels, range):
        return np.flatnonzero(flat[voxels.start : voxels.stop] == decision.label) + voxels.start
    return np.asarray(voxels[flat[voxels] == decision.label])
