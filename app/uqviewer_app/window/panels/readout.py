"""The values under the pointer."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QTimer

from uqviewer_app.window.editor import Editor
from uqviewer_app.window.layers.layer import Layer
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import Line

# A layer's values may cost as much as drawing it, so they wait until scrolling has paused.
PAUSE_MS = 60


class Readout(Line):
    def __init__(self, session: Session, editor: Editor, layers: Sequence[Layer]) -> None:
        super().__init__("muted")
        self._session, self._editor, self._layers = session, editor, layers
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(lambda: self.setText(self._describe(self._layers)))
        session.display_changed.connect(self._follow)
        editor.pointed.connect(self._follow)

    def _follow(self) -> None:
        is_sagittal_or_coronal = bool(self._editor.pointer and self._editor.pointer[0])
        # There, each move of the pointer is a move to another slice.
        is_busy = self._pause.isActive() or self._session.gesture or is_sagittal_or_coronal
        if is_busy or self.sender() is self._session:
            self._pause.start()
        self.setText(self._describe(() if self._pause.isActive() else self._layers))

    def _describe(self, layers: Sequence[Layer]) -> str:
        scan, pointer = self._session.scan, self._editor.pointer
        if not (scan and pointer):
            return ""
        position = self._session.view.plane(pointer[0]).position(pointer[1])
        index, row, column = (math.floor(each + 0.5) for each in position)
        voxel = index, row, column
        if not all(0 <= each < size for each, size in zip(voxel, scan.grid.shape, strict=True)):
            return ""
        x, y, z = scan.grid.to_patient_mm(voxel)
        parts = [f"LPS {x:.1f}, {y:.1f}, {z:.1f} mm", f"Signal {scan.voxels[voxel]:.5g}"]
        return "   ·   ".join(filter(None, [*parts, *(each.describe(voxel) for each in layers)]))
