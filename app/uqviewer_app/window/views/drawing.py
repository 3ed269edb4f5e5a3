"""Pictures and lines, for the screen and for paper.

Image coordinates are (x, y) = (column, row), with whole numbers at pixel centres, as in the engine.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QTransform

from uqviewer.imaging.arrays import Array, Labels, Mask
from uqviewer.imaging.boxes import Box, bounding_box, corner
from uqviewer.imaging.shapes import smooth_outlines
from uqviewer.imaging.structures import ModelStructures

HALO = QColor(0, 0, 0, 190)
DASHED, DOTTED = (4.0, 3.0), (1.5, 2.0)


@dataclass(frozen=True)
class Outline:
    path: QPainterPath
    colour: str
    width: float = 1.7
    dashes: tuple[float, ...] = ()
    #: A dark edge keeps it visible on bright fat and on a map.
    halo: bool = True
    #: It is drawn only within this.
    clip: QRectF | None = None


def path_of(polygons: Iterable[Array], corner: Sequence[float] = (0, 0)) -> QPainterPath:
    """From (row, column) polygons that count from `corner`."""
    path = QPainterPath()
    for polygon in polygons:
        rows, columns = polygon[:, 0] + corner[0], polygon[:, 1] + corner[1]
        path.addPath(pg.arrayToQPath(columns, rows, finiteCheck=False))
    return path


def mask_path(mask: Mask, corner: Sequence[float] = (0, 0)) -> QPainterPath:
    return path_of(smooth_outlines(mask), corner)


def label_outlines(
    plane: Labels, structures: ModelStructures, width: float = 1.7, dashes: tuple[float, ...] = ()
) -> list[Outline]:
    box = bounding_box(plane)
    part, start = plane[box], corner(box).tolist()
    return [
        Outline(mask_path(part == label, start), structure.colour, width, dashes, halo=not dashes)
        for label, structure in enumerate(structures, start=1)
    ]


def rect_of(box: Box) -> QRectF:
    """Round the last two sides of a box."""
    rows, columns = box[-2:]
    return QRectF(
        columns.start - 0.5, rows.start - 0.5, columns.stop - columns.start, rows.stop - rows.start
    )


def draw_outlines(painter: QPainter, to_device: QTransform, outlines: Iterable[Outline]) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for outline in outlines:
        if outline.path.isEmpty():
            continue
        painter.save()
        if outline.clip:
            painter.setClipRect(to_device.mapRect(outline.clip), Qt.ClipOperation.IntersectClip)
        path = to_device.map(outline.path)
        if outline.halo:
            painter.strokePath(path, _pen(HALO, outline.width + 1.8))
        painter.strokePath(path, _pen(QColor(outline.colour), outline.width, outline.dashes))
        painter.restore()


def grey_picture(plane: Array, levels: tuple[float, float]) -> QImage:
    low, high = levels
    scaled = np.subtract(plane, low, order="C")
    scaled *= 255 / (high - low)
    grey = scaled.clip(0, 255, out=scaled).astype(np.uint8)
    # The format that Qt scales fastest. Converting also frees the picture from the array.
    return _image(grey, QImage.Format.Format_Grayscale8).convertToFormat(QImage.Format.Format_RGB32)


def tint(picture: QImage, indices: Array, colours: Array, box: Box, opacity: float) -> None:
    """Lay a map of RGBA colours over a box of the picture."""
    pixels = np.ascontiguousarray(colours).view(np.uint32).ravel().take(indices)
    with QPainter(picture) as painter:
        painter.setOpacity(opacity)
        place = QPointF(box[-1].start, box[-2].start)
        painter.drawImage(place, _image(pixels, QImage.Format.Format_RGBA8888))


def draw_picture(painter: QPainter, to_device: QTransform, picture: QImage) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.setTransform(to_device, combine=True)
    painter.drawImage(QPointF(-0.5, -0.5), picture)
    painter.restore()


def fitted(field: QRectF, spacing_mm: Sequence[float], target: QRectF) -> QTransform:
    """Shows all of `field` in the middle of `target`, in true proportions."""
    row_mm, column_mm = spacing_mm[-2:]
    per_mm = min(
        target.width() / (field.width() * column_mm), target.height() / (field.height() * row_mm)
    )
    return (
        QTransform.fromTranslate(-field.center().x(), -field.center().y())
        * QTransform.fromScale(per_mm * column_mm, per_mm * row_mm)
        * QTransform.fromTranslate(target.center().x(), target.center().y())
    )


def _image(pixels: Array, format: QImage.Format) -> QImage:
    rows, columns = pixels.shape
    return QImage(pixels.data, columns, rows, pixels.strides[0], format)


def _pen(colour: QColor, width: float, dashes: tuple[float, ...] = ()) -> QPen:
    pen = QPen(colour, width, c=Qt.PenCapStyle.FlatCap, j=Qt.PenJoinStyle.BevelJoin)
    if dashes:
        pen.setDashPattern(dashes)
    return pen
