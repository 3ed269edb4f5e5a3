"""Words and keys written on an image."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid
from uqviewer_app.window.layers.layer import ColourBar, Key
from uqviewer_app.window.views.drawing import in_plane
from uqviewer_app.window.widgets import TEXT

Align = Qt.AlignmentFlag
MARGIN = 8
BACKING = QColor(10, 12, 16, 205)
# Translucent colours are shown over a grey like that of tissue.
TISSUE = QColor("#484848")
MUTED = "#b9c1cd"
BAR_WIDTH = 176
PADDING = (-7, -5, 7, 5)
# A second letter is added where an axis leans this far (22.5 degrees) towards another direction.
LEANING = 0.383


def direction_letters(direction: Array) -> str:
    """For a unit vector in LPS."""
    order = sorted(range(3), key=lambda axis: -abs(direction[axis]))
    letters = ("RL", "AP", "IS")
    return "".join(letters[n][int(direction[n] > 0)] for n in order if abs(direction[n]) > LEANING)


def write(painter: QPainter, area: QRectF, align: Align, text: str, colour: str = TEXT) -> QRectF:
    """On a dark backing. Returns the room taken."""
    place = painter.boundingRect(area.adjusted(5, 2, -5, -2), align, text)
    backed = place.adjusted(-5, -2, 5, 2)
    _back(painter, backed)
    painter.setPen(QColor(colour))
    painter.drawText(place, align, text)
    return backed


def write_directions(painter: QPainter, area: QRectF, grid: Grid, axis: int) -> None:
    """The patient's directions at the four edges of a view along `axis`."""
    down, right = in_plane(list(grid.directions), axis)
    down = down if axis == 0 else -down
    for align, direction in (
        (Align.AlignTop | Align.AlignHCenter, -down),
        (Align.AlignBottom | Align.AlignHCenter, down),
        (Align.AlignLeft | Align.AlignVCenter, -right),
        (Align.AlignRight | Align.AlignVCenter, right),
    ):
        write(painter, area, align, direction_letters(direction), MUTED)


def draw_legend(painter: QPainter, area: QRectF, legend: ColourBar | Key) -> QRectF:
    """In the bottom right corner. Returns the room taken."""
    if isinstance(legend, Key):
        return _draw_key(painter, area, legend)
    return _draw_bar(painter, area, legend)


def _draw_bar(painter: QPainter, area: QRectF, scale: ColourBar) -> QRectF:
    line = painter.fontMetrics().height()
    width = max(BAR_WIDTH, painter.fontMetrics().horizontalAdvance(scale.title) + 2)
    panel = _panel(painter, area, width, 2 * line + 12)
    bar = QRectF(panel.left(), panel.top() + line + 2, panel.width(), 8)
    painter.fillRect(bar, TISSUE)
    painter.setOpacity(scale.opacity)
    painter.drawImage(bar, QImage(scale.colours.data, 256, 1, QImage.Format.Format_RGBA8888))
    painter.setOpacity(1)
    painter.setPen(QColor(TEXT))
    painter.drawText(panel, Align.AlignTop, scale.title)
    painter.setPen(QColor(MUTED))
    for align, text in (
        (Align.AlignLeft, "0"),
        (Align.AlignHCenter, f"{scale.top / 2:.{scale.decimals}f}"),
        (Align.AlignRight, f"{'≥ ' * scale.clips}{scale.top:.{scale.decimals}f}"),
    ):
        painter.drawText(panel, align | Align.AlignBottom, text)
    return panel.adjusted(*PADDING)


def _draw_key(painter: QPainter, area: QRectF, key: Key) -> QRectF:
    metrics, entries = painter.fontMetrics(), key.entries
    line, width = metrics.height() + 1, max(metrics.horizontalAdvance(name) for name, _ in entries)
    panel = _panel(painter, area, width + 26, line * len(entries))
    for n, (name, style) in enumerate(entries):
        sample = QRectF(panel.left(), panel.top() + n * line + 3, 18, line - 6)
        if isinstance(style, QPen):
            painter.setPen(style)
            middle = sample.center().y()
            painter.drawLine(QPointF(sample.left(), middle), QPointF(sample.right(), middle))
        else:
            painter.fillRect(sample, TISSUE)
            painter.fillRect(sample, QColor(*style))
        painter.setPen(QColor(TEXT))
        painter.drawText(sample.adjusted(25, -3, width + 10, 3), Align.AlignVCenter, name)
    return panel.adjusted(*PADDING)


def _panel(painter: QPainter, area: QRectF, width: float, height: float) -> QRectF:
    inner = QRectF(area.right() - width - 7, area.bottom() - height - 5, width, height)
    _back(painter, inner.adjusted(*PADDING))
    return inner


def _back(painter: QPainter, place: QRectF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(BACKING)
    painter.drawRoundedRect(place, 4, 4)
    painter.setBrush(Qt.BrushStyle.NoBrush)
