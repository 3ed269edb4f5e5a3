"""The transverse image with its overlays.

View coordinates are (x, y) = (column, row), with whole numbers at pixel centres, as in the engine.
"""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath
from PySide6.QtWidgets import QGraphicsEllipseItem, QGraphicsPathItem

from uqviewer.imaging.contours import outlines
from uqviewer.review.brush import Point
from uqviewer_app.window.overlays import overlay_image
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Tool
from uqviewer_app.window.widgets import MUTED, TEXT

ORIENTATION_LETTERS = {"A": (0.5, 0), "P": (0.5, 1), "R": (0, 0.5), "L": (1, 0.5)}
WINDOW_PERCENTILES = (0.5, 99.0)


def _on_black(text: str) -> str:
    return f'<span style="background-color: black">&nbsp;{text}&nbsp;</span>'


class SliceView(pg.GraphicsView):  # type: ignore[misc]
    def __init__(self, session: Session) -> None:
        super().__init__(background="k")
        self._session = session
        self.box = pg.ViewBox(enableMouse=False, enableMenu=False, invertY=True, defaultPadding=0)
        self.setCentralItem(self.box)
        self.setAntialiasing(True)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.image, self.overlay = (pg.ImageItem(axisOrder="row-major") for _ in range(2))
        for layer in (self.image, self.overlay):
            # pyqtgraph puts pixel corners on whole numbers.
            layer.setPos(-0.5, -0.5)
            self.box.addItem(layer)
        structures = session.model.settings.structures
        # A dark edge keeps a contour visible on bright fat and on the map.
        self._halos = [self._add_path(pg.mkPen((0, 0, 0, 150), width=3.4)) for _ in structures]
        self.contours = [self._add_path(pg.mkPen(s.colour, width=1.6)) for s in structures]
        self._brush = QGraphicsEllipseItem()
        self.box.addItem(self._brush, ignoreBounds=True)
        self._cursor: Point | None = None
        for letter, place in ORIENTATION_LETTERS.items():
            self._add_text(place, MUTED).setText(_on_black(letter))
        self._caption = self._add_text((0, 1), TEXT)
        self._levels = (0.0, 1.0)

        session.scan_changed.connect(self._show_scan)
        session.display_changed.connect(self._redraw)
        session.masks_changed.connect(self._draw_contours)

    def to_point(self, position: QPointF) -> Point:
        """The (row, column) under a position in the viewport."""
        place = self.box.mapSceneToView(self.viewportTransform().inverted()[0].map(position))
        return place.y(), place.x()

    def fit(self) -> None:
        if self._session.scan:
            _, rows, columns = self._session.scan.grid.shape
            self.box.setRange(QRectF(-0.5, -0.5, columns, rows))

    def reset(self) -> None:
        """Fit the image, and set its window and level from the whole scan."""
        if self._session.scan:
            voxels = self._session.scan.voxels.ravel()
            # An odd stride does not keep to the same few columns.
            low, high = np.percentile(voxels[:: len(voxels) // 100_000 | 1], WINDOW_PERCENTILES)
            self._levels = (float(low), float(high if high > low else low + 1))
            self.image.setLevels(self._levels)
            self.fit()

    def adjust_levels(self, widen: float, darken: float) -> None:
        """Both are shares of the present window's width."""
        low, high = self._levels
        width = (high - low) * 2.0**widen
        centre = (low + high) / 2 + darken * width
        if width > abs(centre) * 1e-5:
            self._levels = (centre - width / 2, centre + width / 2)
            self.image.setLevels(self._levels)

    def move_cursor(self, point: Point | None) -> None:
        self._cursor = point
        scan, view = self._session.scan, self._session.view
        self._brush.setVisible(point is not None and view.tool is not Tool.LOOK)
        if scan and point:
            height, width = (view.brush_mm / spacing for spacing in scan.grid.spacing_mm[1:])
            self._brush.setRect(point[1] - width / 2, point[0] - height / 2, width, height)

    def _add_path(self, pen: object) -> QGraphicsPathItem:
        item = QGraphicsPathItem()
        item.setPen(pg.mkPen(pen))
        self.box.addItem(item, ignoreBounds=True)
        return item

    def _add_text(self, place: tuple[float, float], colour: str) -> pg.LabelItem:
        label = pg.LabelItem(color=colour, size="11pt", parent=self.box)
        label.anchor(place, place, offset=(8 - 16 * place[0], 4 - 8 * place[1]))
        return label

    def _show_scan(self) -> None:
        if self._session.scan:
            _, row_mm, column_mm = self._session.scan.grid.spacing_mm
            self.box.setAspectLocked(True, ratio=column_mm / row_mm)
            self.reset()

    def _redraw(self) -> None:
        session, view = self._session, self._session.view
        if not session.scan:
            return
        self.image.setImage(session.scan.voxels[view.slice_index], levels=self._levels)
        drawn = None
        if session.prediction and not view.overlays_hidden:
            drawn = overlay_image(session.prediction, view, session.profile)
        self.overlay.setVisible(drawn is not None)
        if drawn:
            indices, colours = drawn
            self.overlay.setImage(indices, lut=colours, levels=(0, len(colours)))
        hidden = " · contours and maps hidden" if view.overlays_hidden else ""
        self._caption.setText(
            _on_black(f"Slice {view.slice_index + 1} of {session.scan.grid.shape[0]}{hidden}")
        )
        colour = session.model.settings.structures[view.label - 1].colour
        style = Qt.PenStyle.DashLine if view.tool is Tool.ERASER else Qt.PenStyle.SolidLine
        self._brush.setPen(pg.mkPen(colour, style=style))
        shape = Qt.CursorShape.ArrowCursor if view.tool is Tool.LOOK else Qt.CursorShape.CrossCursor
        self.viewport().setCursor(shape)
        self.move_cursor(self._cursor)
        self._draw_contours()

    def _draw_contours(self) -> None:
        review, view = self._session.review, self._session.view
        if not review:
            return
        labels = review.labels[view.slice_index]
        for label, items in enumerate(zip(self._halos, self.contours, strict=True), start=1):
            path = QPainterPath()
            for outline in [] if view.overlays_hidden else outlines(labels == label):
                path.addPath(pg.arrayToQPath(outline[:, 1], outline[:, 0]))
            for item in items:
                item.setPath(path)
