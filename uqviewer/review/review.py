"""The masks under correction, and the one path by which every tool changes them."""

from dataclasses import dataclass, field

import numpy as np

from uqviewer.imaging.arrays import Array, Labels
from uqviewer.imaging.grid import Grid


@dataclass
class Patch:
    voxels: Array
    label: int
    replaced: Labels


@dataclass(eq=False)
class Edit:
    """One undo step. It stores only the voxels that it changed."""

    slice_index: int
    patches: list[Patch] = field(default_factory=list)


class Review:
    """A label map on the scan's grid, with unlimited undo. It never writes to a Prediction.

    Voxels are flat indices. Calls to `paint` and `erase` join one edit until `finish_edit`.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._labels = np.zeros(grid.shape, np.uint8).ravel()
        self._counts = np.zeros(256, np.int64)
        self._done: list[Edit] = []
        self._undone: list[Edit] = []
        self._editing = False
        self._exported: Edit | None = None

    @property
    def labels(self) -> Labels:
        """A live, read-only view."""
        view = self._labels.reshape(self.grid.shape)
        view.flags.writeable = False
        return view

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def has_unexported_edits(self) -> bool:
        return self._revision() is not self._exported

    @property
    def edited_slices(self) -> set[int]:
        return {edit.slice_index for edit in self._done}

    def volume_ml(self, label: int) -> float:
        return int(self._counts[label]) * self.grid.voxel_ml

    def start_from(self, labels: Labels) -> None:
        """Put these labels underneath the edits, all of which stay and can still be undone."""
        self._labels[:] = labels.reshape(self.grid.shape).ravel()
        self._counts[:] = np.bincount(self._labels[self._labels > 0], minlength=256)
        for edit in self._done:
            self._apply(edit)

    def paint(self, voxels: Array, label: int) -> None:
        """A voxel has one label, so painting takes it from any other structure."""
        self._change(voxels[self._labels[voxels] != label], label)

    def erase(self, voxels: Array, label: int) -> None:
        """Other structures stay as they are."""
        self._change(voxels[self._labels[voxels] == label], 0)

    def finish_edit(self) -> None:
        self._editing = False

    def undo(self) -> int | None:
        """Returns the slice that changed, or None if there was nothing to undo."""
        self.finish_edit()
        if not self._done:
            return None
        edit = self._done.pop()
        for patch in reversed(edit.patches):
            self._write(patch.voxels, patch.replaced)
        self._undone.append(edit)
        return edit.slice_index

    def redo(self) -> int | None:
        self.finish_edit()
        if not self._undone:
            return None
        edit = self._undone.pop()
        self._apply(edit)
        self._done.append(edit)
        return edit.slice_index

    def snapshot(self) -> tuple[Labels, Edit | None]:
        """A copy of the labels to export, and the revision to pass to `mark_exported` after."""
        self.finish_edit()
        return self.labels.copy(), self._revision()

    def mark_exported(self, revision: Edit | None) -> None:
        self._exported = revision

    def _revision(self) -> Edit | None:
        return self._done[-1] if self._done else None

    def _change(self, voxels: Array, label: int) -> None:
        if not len(voxels):
            return
        voxels = np.unique(voxels)
        if not self._editing:
            self._done.append(Edit(int(np.unravel_index(voxels[0], self.grid.shape)[0])))
            self._undone.clear()
            self._editing = True
        self._done[-1].patches.append(Patch(voxels, label, self._write(voxels, label)))

    def _apply(self, edit: Edit) -> None:
        for patch in edit.patches:
            patch.replaced = self._write(patch.voxels, patch.label)

    def _write(self, voxels: Array, labels: Labels | int) -> Labels:
        replaced: Labels = self._labels[voxels]
        self._labels[voxels] = labels
        self._counts += np.bincount(self._labels[voxels], minlength=256)
        self._counts -= np.bincount(replaced, minlength=256)
        return replaced
