"""The model's uncertainty maps: their values, fixed scales and colours."""

import math
from functools import cache, partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPainterPath, QTransform

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.planes import TRANSVERSE, Plane
from uqviewer.review.overruled import overruled
from uqviewer.triage.map_planes import MapPlanes
from uqviewer.triage.pixels import MEASURE_TITLES, PEAK_NATS, PixelFlag
from uqviewer_app.window.layers.layer import Colour, ColourBar, Drawing, Key, Layer
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay
from uqviewer_app.window.views.drawing import Tint, mask_path

# Mutual information could reach ln(classes), but on that scale a usual scan would show nothing.
MUTUAL_INFORMATION_TOP_NATS = 0.1
# A variance has no ceiling. The shipped model's seldom passes this.
ALEATORIC_TOP = 3.0
# Colours fade in over this share of the scale, so that certain tissue stays visible.
FADE_SHARE = 0.35
HATCH = QBrush(QColor(255, 255, 255, 48), Qt.BrushStyle.BDiagPattern)

# Okabe and Ito's colours, which differ in lightness too.
ORANGE, BLUE, CLEAR = (230, 159, 0, 255), (0, 114, 178, 255), (0, 0, 0, 0)
FLAG_STYLES: dict[int, tuple[str, Colour]] = {
    PixelFlag.UNCERTAIN_POSITIVE: ("Uncertain positive", ORANGE),
    PixelFlag.UNCERTAIN_NEGATIVE: ("Uncertain negative", BLUE),
    PixelFlag.CERTAIN_POSITIVE: ("Certain positive", (255, 255, 255, 50)),
    PixelFlag.CERTAIN_NEGATIVE: ("Certain negative", CLEAR),
}
#: How the status bar gives each map's value.
READINGS = {
    Overlay.ENTROPY: "PE {:.3f}",
    Overlay.MUTUAL_INFORMATION: "MI {:.4f} nats",
    Overlay.ALEATORIC: "aleatoric {:.3f}",
    Overlay.TOTAL: "total {:.3f}",
    Overlay.LEAST_CONFIDENCE: "1 \u2212 max softmax {:.3f}",
}


@cache
def map_colours() -> Array:
    """Viridis, as 256 RGBA rows."""
    colours = np.array(pg.colormap.get("viridis").getLookupTable(nPts=256, alpha=True))
    colours[:, 3] = 255 * (np.linspace(0, 1, 256) / FADE_SHARE).clip(max=1)
    return colours


def key_colours(styles: dict[int, tuple[str, Colour]]) -> Array:
    return np.array([styles.get(n, ("", CLEAR))[1] for n in range(max(styles) + 1)], np.uint8)


class MapLayer(Layer):
    """Where an edit has overruled the model, hatching replaces the map."""

    depth = 20

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._planes: MapPlanes | None = None
        self._readings: tuple[object, list[Array]] = None, []
        session.scan_changed.connect(self._forget)

    def state(self, plane: Plane) -> object:
        session, view, review = self._session, self._session.view, self._session.review
        if not (review and session.prediction) or view.overlay not in (*READINGS, Overlay.FLAGS):
            return None
        threshold = session.profile.pixel_threshold if view.overlay is Overlay.FLAGS else None
        shown = view.overlay, view.opacity, session.shown_label, session.profile.pixel_measure
        return session.prediction, dict(review.versions), shown, threshold

    def draw(self, plane: Plane) -> Drawing:
        session, view, review = self._session, self._session.view, self._session.review
        if not (self.state(plane) and review and (planes := self._map_planes())):
            return Drawing()
        corner = planes.corner(plane)
        if bar := self._colour_bar():
            values = self._values(planes, view.overlay, plane)
            indices = (values * (255 / bar.top) + 0.5).clip(0, 255).astype(np.uint8)
            drawn = Drawing([Tint(indices, bar.colours, corner, bar.opacity)], legend=bar)
        else:
            indices = planes.flags(session.profile, plane, session.shown_label)
            tint = Tint(indices, key_colours(FLAG_STYLES), corner, math.sqrt(view.opacity))
            drawn = Drawing([tint], legend=Key(list(FLAG_STYLES.values())))
        void = overruled(review, planes, plane, session.shown_label)
        if void is not None and void.any():
            indices[void] = 0
            drawn.marks.append(partial(_paint_hatching, mask_path(void, corner)))
            drawn.caption = "Hatched: edited, so no map"
        return drawn

    def describe(self, voxel: tuple[int, int, int]) -> str:
        """Nats are given only while a map is on show."""
        session, overlay, planes = self._session, self._session.view.overlay, self._map_planes()
        if not planes or overlay not in (*READINGS, Overlay.FLAGS):
            return ""
        plane, usual = Plane(TRANSVERSE, voxel[0]), (Overlay.ENTROPY, Overlay.MUTUAL_INFORMATION)
        shown = [each for each in READINGS if each in (*usual, overlay)]
        if self._readings[0] != (state := (plane, self.state(plane), session.profile)):
            images = [self._values(planes, each, plane) for each in shown]
            flags = planes.flags(session.profile, plane, session.shown_label)
            self._readings = state, [*images, flags]
        pixel = np.subtract(voxel[1:], planes.corner(plane))
        is_covered = (pixel >= 0).all() and (pixel < self._readings[1][0].shape).all()
        *values, flag = (image[*pixel] if is_covered else 0 for image in self._readings[1])
        text = ", ".join(READINGS[each].format(x) for each, x in zip(shown, values, strict=True))
        return f"{self._subject() or 'All structures'}: {text}   ·   {FLAG_STYLES[flag][0]}"

    def _map_planes(self) -> MapPlanes | None:
        prediction = self._session.prediction
        if not (self._planes and self._planes.prediction is prediction):
            self._planes = MapPlanes(prediction) if prediction else None
        return self._planes

    def _forget(self) -> None:
        self._planes, self._readings = None, (None, [])

    def _subject(self) -> str:
        structure = self._session.structure
        return structure.name if structure and self._session.shown_label else ""

    def _values(self, planes: MapPlanes, overlay: Overlay, plane: Plane) -> Floats:
        """For one structure, entropy is the measure that the flags use."""
        label = self._session.shown_label
        if overlay is Overlay.ENTROPY and label:
            return planes.uncertainty(self._session.profile.pixel_measure, plane, label)
        return planes.image(overlay.value, plane, label)

    def _colour_bar(self) -> ColourBar | None:
        """It depends on the kind of map and never on the scan, so a colour has one meaning."""
        session, label = self._session, self._session.shown_label
        classes, measure = (
            2 if label else len(session.structures) + 1,
            session.profile.pixel_measure,
        )
        entropy = MEASURE_TITLES[measure] if label else "Predictive entropy"
        scales = {
            Overlay.ENTROPY: (
                f"{entropy}, nats",
                PEAK_NATS[measure] if label else math.log(classes),
            ),
            Overlay.MUTUAL_INFORMATION: ("Mutual information, nats", MUTUAL_INFORMATION_TOP_NATS),
            Overlay.ALEATORIC: ("Aleatoric variance", ALEATORIC_TOP),
            Overlay.TOTAL: ("Entropy + aleatoric", math.log(classes) + ALEATORIC_TOP),
            Overlay.LEAST_CONFIDENCE: ("1 \u2212 max softmax", 1 - 1 / classes),
        }
        if (overlay := session.view.overlay) not in scales:
            return None
        title, top = scales[overlay]
        if label and overlay is not Overlay.ALEATORIC:
            title = f"{self._subject()} · {title}"
        clips = overlay not in (Overlay.ENTROPY, Overlay.LEAST_CONFIDENCE)
        return ColourBar(title, map_colours(), top, clips, session.view.opacity)


def _paint_hatching(path: QPainterPath, painter: QPainter, to_device: QTransform) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.fillPath(to_device.map(path), HATCH)
