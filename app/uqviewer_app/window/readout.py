"""The values under the cursor."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from uqviewer.imaging.arrays import Array
from uqviewer.review.brush import Point
from uqviewer.triage.pixels import PixelFlag, pixel_flags
from uqviewer_app.window.overlays import FLAG_STYLES, entropy_plane
from uqviewer_app.window.session import Session


class Readout(QLabel):
    def __init__(self, session: Session) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._session = session
        self._point: Point | None = None
        self._planes: tuple[Array, ...] | None = None
        session.display_changed.connect(self._forget)

    def show_point(self, point: Point | None) -> None:
        self._point = point
        self.setText(self._describe(point) if point else "")

    def _forget(self) -> None:
        self._planes = None
        self.show_point(self._point)

    def _describe(self, point: Point) -> str:
        session, view = self._session, self._session.view
        pixel = row, column = math.floor(point[0] + 0.5), math.floor(point[1] + 0.5)
        scan, prediction = session.scan, session.prediction
        if not (scan and 0 <= row < scan.grid.shape[1] and 0 <= column < scan.grid.shape[2]):
            return ""
        x, y, z = scan.grid.to_patient_mm((view.slice_index, row, column))
        parts = [
            f"LPS {x:.1f}, {y:.1f}, {z:.1f} mm",
            f"Signal {scan.voxels[view.slice_index][pixel]:.5g}",
        ]
        if prediction:
            self._planes = self._planes or (
                entropy_plane(prediction, view, session.profile),
                prediction.maps.mutual_information(view.slice_index, view.shown_label),
                pixel_flags(prediction, session.profile, view.slice_index, view.shown_label),
            )
            entropy, information, flag = (plane[pixel] for plane in self._planes)
            subject = "All structures" if view.all_structures else session.structure_name
            parts.append(f"{subject}: PE {entropy:.3f}, MI {information:.4f} nats")
            parts.append(FLAG_STYLES[PixelFlag(flag)][0])
        return "   ·   ".join(parts)
