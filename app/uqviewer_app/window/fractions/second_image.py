"""A second image, blended into the views, as a checkerboard, or beside the large view."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QSizePolicy, QWidget

from uqviewer.imaging.planes import PLANE_NAMES, Plane
from uqviewer.imaging.scan import Scan
from uqviewer.workflows.second_images import SecondImage
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.layers.contours import ContourLayer
from uqviewer_app.window.layers.layer import Drawing, Layer
from uqviewer_app.window.session import Session
from uqviewer_app.window.views import drawing
from uqviewer_app.window.views.captions import MARGIN, MUTED, Align, write
from uqviewer_app.window.views.viewer import Viewer
from uqviewer_app.window.widgets import Choice, Line, Slider, button, column, row

SQUARE_MM = 16.0
# Row 0 is for where the image does not show.
GREYS = np.array([(0, 0, 0, 0), *((grey, grey, grey, 255) for grey in range(1, 256))], np.uint8)


class Mode(StrEnum):
    BLEND = "Blended"
    CHECKERBOARD = "Checkerboard"
    BESIDE = "Side by side"


class SecondImageLayer(Layer):
    depth = 10
    can_hide = False

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.image: SecondImage | None = None
        self.mode, self.opacity = Mode.BLEND, 0.5
        self._gain, self._offset = 1.0, 0.0
        self.job = LatestJob(self)
        self.job.failed.connect(partial(session.refuse, "Cannot show that image"))
        session.scan_changed.connect(self.close)

    def open(self, read: Callable[[], SecondImage]) -> None:
        def work(scan: Scan) -> tuple[SecondImage, tuple[float, float]]:
            image = read()
            return image, image.gain_and_offset(scan)

        if scan := self._session.scan:
            self.job.start(partial(work, scan), lambda found: self._show(*found))

    def close(self) -> None:
        self.job.abandon()
        self.image = None
        self.changed.emit()

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode
        self.changed.emit()

    def set_opacity(self, opacity: float) -> None:
        self.opacity = opacity
        self.changed.emit()

    def state(self, plane: Plane) -> object:
        return self.image and (self.image, self.mode, self.opacity, self._session.view.levels)

    def draw(self, plane: Plane) -> Drawing:
        image = self.image
        if not image or self.mode is Mode.BESIDE or image.only_axis not in (None, plane.axis):
            return Drawing()
        drawn = self.picture(plane, self.mode)
        drawn.caption = f"{self.mode}: {image.title}"
        return drawn

    def picture(self, plane: Plane, mode: Mode) -> Drawing:
        scan, cut = self._session.scan, self.image.cut(plane) if self.image else None
        if not (scan and cut):
            return Drawing()
        low, high = (level * self._gain + self._offset for level in self._session.view.levels)
        scaled = ((cut.values - low) * (255 / (high - low))).clip(1, 255)
        indices = np.nan_to_num(scaled, copy=False).astype(np.uint8)
        corner = [side.start for side in cut.box]
        samples = np.divide(indices.shape, [side.stop - side.start for side in cut.box])
        if mode is Mode.CHECKERBOARD:
            sides = zip(corner, indices.shape, samples, plane.spacing_mm(scan.grid), strict=True)
            down, across = ((at + np.arange(n) / k) * mm // SQUARE_MM % 2 for at, n, k, mm in sides)
            indices[down[:, None] == across] = 0
        opacity = self.opacity if mode is Mode.BLEND else 1.0
        if mode is not Mode.BESIDE and (samples == 1).all():
            return Drawing(tints=[drawing.Tint(indices, GREYS, corner, opacity)])

        # It is finer than the scan in this plane, so it cannot be laid into the scan's picture.
        height, width = indices.shape
        picture = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
        picture.fill(Qt.GlobalColor.transparent)
        drawing.lay_tint(picture, drawing.Tint(indices, GREYS, opacity=opacity))
        (top, left), (rows, columns) = corner + 0.5 / samples - 0.5, samples
        return Drawing(pictures=[(picture, QTransform(1 / columns, 0, 0, 1 / rows, left, top))])

    def _show(self, image: SecondImage, scale: tuple[float, float]) -> None:
        is_new = not self.image or self.image.title != image.title
        self.image, (self._gain, self._offset) = image, scale
        if is_new and image.only_axis is not None:
            # It is the better picture in that plane, so it takes the scan's place there.
            self.mode, self.opacity = Mode.BLEND, 1.0
            self._session.note(f"It shows in the {PLANE_NAMES[image.only_axis]} view.")
        elif is_new and self.opacity == 1:
            self.opacity = 0.5
        self.changed.emit()


class BesideView(QWidget):
    """The second image with today's contours, framed as the large view is."""

    def __init__(self, viewer: Viewer, layer: SecondImageLayer) -> None:
        super().__init__(viewer)
        self._viewer, self._layer = viewer, layer
        self._drawn: tuple[object, Drawing] = None, Drawing()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.hide()
        for view in viewer.views:
            view.installEventFilter(self)
        layer.changed.connect(self._arrange)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.Paint and self.isVisible():
            self.update()
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        large, image = self._viewer.large, self._layer.image
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if not (image and large.camera):
                return
            if self._drawn[0] != (state := (image, large.plane, large.session.view.levels)):
                self._drawn = state, self._layer.picture(large.plane, Mode.BESIDE)
            to_device = large.to_device()
            for picture, place in self._drawn[1].pictures:
                drawing.draw_picture(painter, place * to_device, picture)
            for layer in self._viewer.layers:
                if isinstance(layer, ContourLayer) and not large.session.view.overlays_hidden:
                    drawing.draw_outlines(painter, to_device, large.drawing_of(layer).outlines)
            area = large.room.adjusted(MARGIN, MARGIN, -MARGIN, -MARGIN)
            write(painter, area, Align.AlignLeft | Align.AlignTop, image.title, MUTED)
            write(
                painter, area, Align.AlignLeft | Align.AlignBottom, "With today's contours", MUTED
            )

    def _arrange(self) -> None:
        is_wanted = bool(self._layer.image) and self._layer.mode is Mode.BESIDE
        if is_wanted == self.isHidden():
            self._viewer.show_beside(self if is_wanted else None)
        self.update()


class SecondImageBar(QWidget):
    """It shows only while there is a second image."""

    def __init__(self, layer: SecondImageLayer) -> None:
        super().__init__()
        self._layer, self._title = layer, Line("small")
        self.mode, self.opacity = Choice(), Slider(0.05, layer.set_opacity)
        self.mode.addItems(list(Mode))
        self.mode.textActivated.connect(lambda text: layer.set_mode(Mode(text)))
        controls = row(self.mode, self.opacity, button("Close", layer.close, "compact"), spacing=6)
        self.setLayout(column(self._title, controls, spacing=2, margins=(0, 0, 0, 6)))
        layer.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        layer = self._layer
        self.setVisible(bool(layer.image))
        self._title.setText(f"Second image: {layer.image.title}" if layer.image else "")
        self.mode.setCurrentText(layer.mode)
        self.opacity.display(layer.opacity, (0, 1))
        self.opacity.setEnabled(layer.mode is Mode.BLEND)
