"""Which part of a plane a view shows."""

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QTransform

from uqviewer.imaging.boxes import Box
from uqviewer.imaging.grid import Grid
from uqviewer_app.window.views.drawing import fitted, in_plane, rect_of

VISIBLE_COLUMNS = (4, 8192)


class Camera:
    """It keeps a field of the image, not a scale, so a view that grows shows the same anatomy."""

    def __init__(self, grid: Grid, axis: int) -> None:
        self._grid, self._axis = grid, axis
        self._whole = rect_of(tuple(slice(0, size) for size in grid.shape), axis)
        self._field = self._whole
        self._core: QRectF | None = None
        self._known: tuple[object, QTransform] = None, QTransform()
        #: Whether the user has zoomed, panned or drawn, so that the picture should stay put.
        self.is_placed = False

    def to_device(self, room: QRectF) -> QTransform:
        state = QRectF(room), QRectF(self._field), self._core
        if state != self._known[0]:
            field = self._filling(self._core, room) if self._core else self._field
            self._known = state, fitted(field, self._grid, self._axis, room)
        return self._known[1]

    def frame_scan(self) -> None:
        self._field, self._core = self._whole, None

    def frame(self, box: Box, margin_mm: float, core: Box, core_margin_mm: float) -> None:
        """Show `box`. Rather than leave black bars, crop it, but never crop `core`."""
        self._field = self._round(box, margin_mm) & self._whole
        self._core = self._round(core, core_margin_mm) & self._whole

    def pan(self, room: QRectF, start: QPointF, end: QPointF) -> None:
        to_image = self._hold(room)
        self._field.translate(to_image.map(start) - to_image.map(end))

    def zoom(self, room: QRectF, shrink: float, around: QPointF) -> None:
        fixed = self._hold(room).map(around)
        field, (fewest, most) = self._field, VISIBLE_COLUMNS
        shrink = min(max(field.width() * shrink, fewest), most) / field.width()
        self._field = QRectF(fixed + (field.topLeft() - fixed) * shrink, field.size() * shrink)

    def reveal(self, room: QRectF, box: Box, margin_mm: float) -> None:
        """Pan, and zoom out, only as far as it takes to bring a box into sight."""
        wanted = self._round(box, margin_mm) & self._whole
        seen = self.to_device(room).inverted()[0].mapRect(room)
        if not seen.adjusted(-0.01, -0.01, 0.01, 0.01).contains(wanted):
            centre = seen.center()
            seen.setSize(seen.size().expandedTo(wanted.size()))
            seen.moveCenter(centre)
            self._field, self._core = _moved_over(seen, wanted), None

    def _hold(self, room: QRectF) -> QTransform:
        """The user takes over from the picture as it stands. Returns device to image."""
        to_image = self.to_device(room).inverted()[0]
        self._field, self._core, self.is_placed = to_image.mapRect(room), None, True
        return to_image

    def _round(self, box: Box, margin_mm: float) -> QRectF:
        down, across = (margin_mm / mm for mm in in_plane(self._grid.spacing_mm, self._axis))
        return rect_of(box, self._axis).adjusted(-across, -down, across, down)

    def _filling(self, core: QRectF, room: QRectF) -> QRectF:
        down_mm, across_mm = in_plane(self._grid.spacing_mm, self._axis)
        shape = QSizeF(room.width() / across_mm, room.height() / down_mm)

        def times(rect: QRectF) -> tuple[float, float]:
            return rect.width() / shape.width(), rect.height() / shape.height()

        scale = max(min(max(times(self._field)), min(times(self._whole))), max(times(core)))
        seen = QRectF(QPointF(), shape * scale)
        seen.moveCenter(core.center())
        return _moved_over(_moved_over(seen, self._field, core), self._whole, core)


def _moved_over(rect: QRectF, other: QRectF, core: QRectF | None = None) -> QRectF:
    """`rect`, moved as little as it takes to lie within `other` or to hold it, whichever fits."""

    def shift(low: float, high: float) -> float:
        return min(max(0.0, min(low, high)), max(low, high))

    moved = rect.translated(
        shift(other.left() - rect.left(), other.right() - rect.right()),
        shift(other.top() - rect.top(), other.bottom() - rect.bottom()),
    )
    return _moved_over(moved, core) if core else moved
