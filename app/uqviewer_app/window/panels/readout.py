"""The values under the cursor."""

import math

from PySide6.QtCore import QTimer

from uqviewer.imaging.arrays import Array
from uqviewer.review.brush import Point
from uqviewer.triage.pixels import PixelFlag, pixel_flags
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay
from uqviewer_app.window.views.maps import FLAG_STYLES, map_plane
from uqviewer_app.window.views.slice_view import SliceView
from uqviewer_app.window.widgets import Line

ALWAYS = {Overlay.ENTROPY: "PE {:.3f}", Overlay.MUTUAL_INFORMATION: "MI {:.4f} nats"}
WHEN_SHOWN = {
    Overlay.ALEATORIC: "aleatoric {:.3f}",
    Overlay.TOTAL: "total {:.3f}",
    Overlay.LEAST_CONFIDENCE: "1 \u2212 max softmax {:.3f}",
}
# The maps' values cost as much as drawing one, so they wait until scrolling has paused.
SETTLING_MS = 60


class Readout(Line):
    def __init__(self, session: Session, view: SliceView) -> None:
        super().__init__("muted")
        self._session, self._view = session, view
        self._point: Point | None = None
        self._planes: list[Array] = []
        self._settling = QTimer(self, singleShot=True, interval=SETTLING_MS)
        self._settling.timeout.connect(lambda: self.show_point(self._point))
        session.display_changed.connect(self._forget)

    def show_point(self, point: Point | None) -> None:
        self._point = point
        self.setText(self._describe(point) if point else "")

    def _forget(self) -> None:
        self._planes = []
        self._settling.start()
        self.show_point(self._point)

    def _describe(self, point: Point) -> str:
        session, view, scan = self._session, self._session.view, self._session.scan
        row, column = math.floor(point[0] + 0.5), math.floor(point[1] + 0.5)
        if not (scan and 0 <= row < scan.grid.shape[1] and 0 <= column < scan.grid.shape[2]):
            return ""
        x, y, z = scan.grid.to_patient_mm((view.slice_index, row, column))
        parts = [
            f"LPS {x:.1f}, {y:.1f}, {z:.1f} mm",
            f"Signal {scan.voxels[view.slice_index, row, column]:.5g}",
        ]
        if not self._settling.isActive() and (focus := self._view.focus()):
            prediction, (_, rows, columns) = focus
            forms = ALWAYS | {k: form for k, form in WHEN_SHOWN.items() if k is view.overlay}
            self._planes = self._planes or [
                *(map_plane(prediction, each, view, session.profile) for each in forms),
                pixel_flags(prediction, session.profile, view.slice_index, view.shown_label),
            ]
            within = rows.start <= row < rows.stop and columns.start <= column < columns.stop
            pixel = row - rows.start, column - columns.start
            *values, flag = (plane[pixel] if within else 0 for plane in self._planes)
            subject = "All structures" if view.all_structures else session.structure_name
            parts.append(f"{subject}: {', '.join(map(str.format, forms.values(), values))}")
            parts.append(FLAG_STYLES[PixelFlag(flag)][0])
        return "   ·   ".join(parts)
