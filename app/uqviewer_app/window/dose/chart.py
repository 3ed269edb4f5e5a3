"""The DVH as a picture, for the panel and for the record."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from uqviewer.dose.evaluation import GoalResult, StructureDose
from uqviewer.dose.report import DoseReport
from uqviewer.imaging.arrays import Array
from uqviewer_app.window.widgets import MUTED, TRACK

Align = Qt.AlignmentFlag
RANGE_ALPHA = 60
MARKER_PIXELS = 5


class Axes(NamedTuple):
    area: QRectF
    highest: float

    def point(self, dose: float, percent: float) -> QPointF:
        return QPointF(*(float(each) for each in self._places(np.array(dose), np.array(percent))))

    def path(self, doses: Array, percent: Array) -> QPainterPath:
        path: QPainterPath = pg.arrayToQPath(*self._places(doses, percent), finiteCheck=False)
        return path

    def _places(self, doses: Array, percent: Array) -> tuple[Array, Array]:
        area = self.area
        return (
            area.left() + doses / self.highest * area.width(),
            area.bottom() - percent / 100 * area.height(),
        )


def paint_dvh(
    painter: QPainter,
    room: QRectF,
    report: DoseReport,
    colours: Mapping[str, str],
    chosen: str = "",
) -> None:
    """Of the structures in `colours`. A triangle marks each goal, and points to where it is met."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    font = painter.font()
    font.setPixelSize(10)
    painter.setFont(font)
    axes = Axes(room.adjusted(34, 8, -8, -18), 1.04 * report.dose.highest)
    _paint_grid(painter, axes, report.dose.unit)
    shown = [s for s in report.structures.values() if s.name in colours and s.dvh.volume_ml]
    for structure in sorted(shown, key=lambda each: each.name == chosen):
        colour = QColor(colours[structure.name])
        _paint_curve(painter, axes, structure, colour, 2 if structure.name == chosen else 1.2)
        for result in structure.goals:
            _paint_goal(painter, axes, result, structure.dvh.volume_ml, colour)


def _paint_grid(painter: QPainter, axes: Axes, unit: str) -> None:
    step = 10 ** np.floor(np.log10(axes.highest / 2))
    step *= next(factor for factor in (1, 2, 5) if axes.highest / (step * factor) <= 6)
    doses = np.arange(0, axes.highest, step)
    painter.setPen(QPen(QColor(TRACK).lighter(125), 1))
    painter.drawLines([QLineF(axes.point(each, 0), axes.point(each, 100)) for each in doses])
    shares = range(0, 101, 25)
    painter.drawLines([QLineF(axes.point(0, n), axes.point(axes.highest, n)) for n in shares])
    painter.setPen(QColor(MUTED))
    for dose in doses:
        text = f"{dose:g} {unit}" if dose == doses[1] else f"{dose:g}"
        place = QRectF(-40, 3, 80, 14).translated(axes.point(dose, 0))
        painter.drawText(place, Align.AlignHCenter, text)
    for share in shares:
        place = QRectF(-40, -7, 36, 14).translated(axes.point(0, share))
        painter.drawText(place, Align.AlignRight | Align.AlignVCenter, f"{share}%")


def _paint_curve(
    painter: QPainter, axes: Axes, structure: StructureDose, colour: QColor, width: float
) -> None:
    dvh = structure.dvh
    points = np.linspace(0, len(dvh.ml) - 1, max(2, round(axes.area.width()))).astype(int)
    doses = points * dvh.step
    if structure.dvh_range:
        low, high = (curve.percent[points] for curve in structure.dvh_range)
        faint = QColor(colour.red(), colour.green(), colour.blue(), RANGE_ALPHA)
        painter.fillPath(axes.path(np.r_[doses, doses[::-1]], np.r_[low, high[::-1]]), faint)
    painter.strokePath(axes.path(doses, dvh.percent[points]), QPen(colour, width))


def _paint_goal(
    painter: QPainter, axes: Axes, result: GoalResult, volume_ml: float, colour: QColor
) -> None:
    goal, metric = result.goal, result.goal.metric
    dose, volume = (metric.at, goal.limit) if metric.kind == "V" else (goal.limit, metric.at)
    percent = 100 * volume / volume_ml if metric.volume_unit == "ml" else volume
    percent = {"min": 100, "max": 0}.get(metric.kind, percent)
    if result.value is None or metric.kind == "mean" or dose > axes.highest or percent > 100:
        return
    tip, down = axes.point(dose, percent), 1 if goal.comparison.startswith("<") else -1
    base = [QPointF(side * MARKER_PIXELS, -1.6 * down * MARKER_PIXELS) for side in (-1, 1)]
    painter.setPen(QPen(QColor(0, 0, 0, 160), 1))
    painter.setBrush(colour)
    painter.drawPolygon(QPolygonF([tip, *(tip + corner for corner in base)]))
