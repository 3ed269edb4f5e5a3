"""The calibrated band, within which the true edge is expected."""

import math

import numpy as np
from PySide6.QtGui import QColor

from uqviewer.imaging.planes import TRANSVERSE, Plane
from uqviewer.triage.band import COVERAGE, Band
from uqviewer_app.window.layers.layer import Colour, Drawing, Key, Layer
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay
from uqviewer_app.window.views.drawing import Tint

ALPHA = 130
MEANING = f"Holds {COVERAGE:.0%} of usual errors"


class BandLayer(Layer):
    """It describes the model's contour, so it is left out wherever the user has decided."""

    depth = 20

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def state(self, plane: Plane) -> object:
        session, review = self._session, self._session.review
        if not (review and session.prediction and session.view.overlay is Overlay.BAND):
            return None
        shown = session.shown_label, session.view.opacity, set(review.hidden)
        profile = session.record.default_profile if session.record else None
        return session.prediction, profile, dict(review.versions), shown

    def draw(self, plane: Plane) -> Drawing:
        review, bands = self._session.review, self._bands()
        if not (review and bands):
            return Drawing()
        drawn = Drawing(legend=Key([(MEANING, self._colour(next(iter(bands))))]))
        for label, band in bands.items():
            side, box = band.outer.box[plane.axis], plane.box(plane.pair(band.outer.box))
            if side.start <= plane.index < side.stop:
                doubted = band.outer.within(box) & ~band.inner.within(box)
                indices = plane.flat(doubted & ~review.decided(label, box, aimed_only=True))
                colours = np.array([(0, 0, 0, 0), self._colour(label)], np.uint8)
                corner, opacity = [s.start for s in plane.pair(box)], self._session.view.opacity
                drawn.tints.append(Tint(indices.view(np.uint8), colours, corner, opacity))
        return drawn

    def describe(self, voxel: tuple[int, int, int]) -> str:
        record, plane = self._session.record, Plane(TRANSVERSE, voxel[0])
        point = tuple(slice(at, at + 1) for at in voxel)
        for label, band in self._bands().items():
            is_in_band = band.outer.within(point).any() and not band.inner.within(point).any()
            if record and is_in_band and (width_mm := band.on(plane).width_at(voxel[1:])):
                if math.isinf(width_mm):
                    return f"{record.name(label)}: all of it is in doubt on this slice"
                return f"{record.name(label)}: the band is {width_mm:.0f} mm wide here"
        return ""

    def _bands(self) -> dict[int, Band]:
        session, record = self._session, self._session.record
        if not record or session.view.overlay is not Overlay.BAND:
            return {}
        shown = [n for n in record.review.structures if n not in record.review.hidden]
        labels = [n for n in shown if session.shown_label in (None, n)]
        return {label: band for label in labels if (band := record.band(label))}

    def _colour(self, label: int) -> Colour:
        colour = QColor(self._session.colour_of(label))
        return colour.red(), colour.green(), colour.blue(), ALPHA
