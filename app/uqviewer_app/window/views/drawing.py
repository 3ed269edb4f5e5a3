"""Pictures and lines, for the screen and for paper.

Image coordinates are (x, y) = (across, down) in a plane, with whole numbers at pixel centres.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QTransform

from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import Box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.planes import Plane
from uqviewer.imaging.shapes import smooth_outlines
from uqviewer.imaging.structures import Structure
from uqviewer.review.markers import markers_mm

HALO, HALO_WIDTH = QColor(0, 0, 0, 110), 1.6
DASHED, DOTTED = (4.0, 3.0), (1.5, 2.0)
# A marker shows in the planes this near to it, and always in its own, as a cross with such arms.
MARKER_MM = 2.0

Side = TypeVar("Side")


@dataclass(frozen=True)
class Outline:
    path: QPainterPath
    colour: str
    #: In screen pixels.
    width: float = 1.7
    dashes: tuple[float, ...] = ()
    #: A dark edge keeps it visible on bright fat and on a map.
    halo: bool = True


@dataclass(frozen=True, eq=False)
class Tint:
    """Colours laid over a part of a plane."""

    #: (down, across): each pixel's row in `colours`.
    indices: Array
    #: RGBA rows of uint8.
    colours: Array
    #: Where the first pixel lies in the plane.
    corner: Sequence[int] = (0, 0)
    opacity: float = 1.0


def in_plane(sides: Sequence[Side], axis: int) -> tuple[Side, Side]:
    """The (down, across) pair of a (slice, row, column) triple."""
    return Plane(axis, 0).pair(sides)


def path_of(polygons: Iterable[Array], corner: Sequence[float] = (0, 0)) -> QPainterPath:
    """From (down, across) polygons that count from `corner`."""
    path = QPainterPath()
    for polygon in polygons:
        down, across = polygon[:, 0] + corner[0], polygon[:, 1] + corner[1]
        path.addPath(pg.arrayToQPath(across, down, finiteCheck=False))
    return path


def mask_path(mask: Mask, corner: Sequence[float] = (0, 0)) -> QPainterPath:
    return path_of(smooth_outlines(mask), corner)


def cut_path(mask: BoxedMask, plane: Plane) -> QPainterPath:
    """The outline that a plane cuts through a mask."""
    side = mask.box[plane.axis]
    if not side.start <= plane.index < side.stop:
        return QPainterPath()
    image = plane.moved(-side.start).of(mask.voxels)
    return mask_path(image, [each.start for each in plane.pair(mask.box)])


def structure_path(structure: Structure, grid: Grid, plane: Plane) -> QPainterPath:
    """Its outline in a plane, or else its points and open contours there."""
    if structure.mask:
        return cut_path(structure.mask, plane)
    reach = max(0.5, MARKER_MM / grid.spacing_mm[plane.axis])
    arms, lines = np.diag(MARKER_MM / np.array(plane.spacing_mm(grid))), []
    for indices in map(grid.to_indices, markers_mm(structure)):
        is_near = np.abs(indices[:, plane.axis] - plane.index) <= reach
        places = np.delete(indices, plane.axis, axis=1)
        if len(places) > 1 and is_near.all():
            lines.append(places)
        else:
            lines += [np.array([at - arm, at + arm]) for at in places[is_near] for arm in arms]
    return path_of(lines)


def rect_of(box: Box, axis: int) -> QRectF:
    """Round a box of the scan, as seen along an axis."""
    down, across = in_plane(box, axis)
    return QRectF(
        across.start - 0.5, down.start - 0.5, across.stop - across.start, down.stop - down.start
    )


def draw_outlines(painter: QPainter, to_device: QTransform, outlines: Iterable[Outline]) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for outline in outlines:
        if outline.path.isEmpty():
            continue
        path = to_device.map(outline.path)
        if outline.halo:
            _stroke(painter, path, HALO, outline.width + HALO_WIDTH, outline.dashes)
        _stroke(painter, path, QColor(outline.colour), outline.width, outline.dashes)


def grey_picture(plane: Array, levels: tuple[float, float]) -> QImage:
    low, high = levels
    scaled = np.subtract(plane, low, order="C")
    scaled *= 255 / (high - low)
    grey = scaled.clip(0, 255, out=scaled).astype(np.uint8)
    # The format that Qt scales fastest. Converting also frees the picture from the array.
    return _image(grey, QImage.Format.Format_Grayscale8).convertToFormat(QImage.Format.Format_RGB32)


def lay_tint(picture: QImage, tint: Tint) -> None:
    colours = np.ascontiguousarray(tint.colours).view(np.uint32).ravel()
    pixels = np.ascontiguousarray(colours.take(tint.indices))
    with QPainter(picture) as painter:
        painter.setOpacity(tint.opacity)
        place = QPointF(tint.corner[1], tint.corner[0])
        painter.drawImage(place, _image(pixels, QImage.Format.Format_RGBA8888))


def draw_picture(painter: QPainter, to_device: QTransform, picture: QImage) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.setTransform(to_device, combine=True)
    painter.drawImage(QPointF(-0.5, -0.5), picture)
    painter.restore()


def fitted(field: QRectF, grid: Grid, axis: int, target: QRectF) -> QTransform:
    """Shows all of `field` in the middle of `target`, in true proportions and with the head up."""
    down_mm, across_mm = in_plane(grid.spacing_mm, axis)
    per_mm = min(
        target.width() / (field.width() * across_mm), target.height() / (field.height() * down_mm)
    )
    # Rows run down the screen, but slices run up it.
    upright = 1 if axis == 0 else -1
    return (
        QTransform.fromTranslate(-field.center().x(), -field.center().y())
        * QTransform.fromScale(per_mm * across_mm, upright * per_mm * down_mm)
        * QTransform.fromTranslate(target.center().x(), target.center().y())
    )


def _image(pixels: Array, format: QImage.Format) -> QImage:
    rows, columns = pixels.shape
    return QImage(pixels.data, columns, rows, columns * pixels.itemsize, format)


def _stroke(
    painter: QPainter, path: QPainterPath, colour: QColor, width: float, dashes: tuple[float, ...]
) -> None:
    """A wide line is made of shifted hairlines, each of which Qt draws some 25 times faster."""
    hair = 1 / painter.device().devicePixelRatioF()
    pen = QPen(colour, hair, c=Qt.PenCapStyle.FlatCap)
    if dashes:
        pen.setDashPattern([length * width / hair for length in dashes])
    reach = (width - hair) / 2
    shifts = [(reach, 0), (-reach, 0), (0, reach), (0, -reach)] if reach > 0 else []
    for x, y in shifts if 0 < reach < hair else [*shifts, (0, 0)]:
        painter.strokePath(path.translated(x, y), pen)
