"""A Chart on the screen."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from uqviewer.commissioning.charts import COLOURS, Chart, ChartSeries
from uqviewer_app.window.widgets import MUTED, column, plain_label

# A line of fewer points shows them too.
MARKED_POINTS = 40
LEGEND_HEIGHT = 28


class ChartView(QWidget):
    #: With the Place of the point that was clicked.
    picked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.title = plain_label(role="title", wrap=True)
        self.plot = pg.PlotWidget(background="#12151a", enableMenu=False)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.setMinimumSize(300, 250)
        # Above the plot, where it covers no point.
        self._legend = pg.LegendItem(colCount=len(COLOURS), labelTextColor=MUTED)
        self.plot.plotItem.layout.removeItem(self.plot.plotItem.titleLabel)
        self.plot.plotItem.layout.addItem(self._legend, 0, 1)
        self.plot.plotItem.layout.setRowFixedHeight(0, LEGEND_HEIGHT)
        for side in ("left", "bottom"):
            self.plot.getAxis(side).enableAutoSIPrefix(False)
        self.setLayout(column(self.title, self.plot))

    def draw(self, chart: Chart) -> None:
        self.title.setText(chart.title)
        self.plot.clear()
        self._legend.clear()
        self.plot.setLabels(bottom=chart.x_name, left=chart.y_name)
        self.plot.setLogMode(y=chart.log_y)
        for series, colour in zip(chart.series, COLOURS, strict=False):
            self._add(series, colour, named=len(chart.series) > 1)
        pen = pg.mkPen(MUTED, style=Qt.PenStyle.DashLine)
        for angle, guides in ((90, chart.x_guides), (0, chart.y_guides)):
            for guide in filter(np.isfinite, guides):
                self.plot.addItem(pg.InfiniteLine(guide, angle, pen))
        self.plot.enableAutoRange()

    def _add(self, series: ChartSeries, colour: str, named: bool) -> None:
        line = series.style == "line"
        item = self.plot.plot(
            series.x,
            series.y,
            pen=pg.mkPen(colour, width=2) if line else None,
            symbol="o" if not line or len(series.x) < MARKED_POINTS else None,
            symbolSize=5 if line else 8,
            symbolBrush=colour,
            symbolPen=None,
            antialias=True,
            connect="finite",
        )
        if named:
            self._legend.addItem(item, series.name)
        if series.places:
            self.plot.setToolTip("Click a point to see its slice with the reference.")
            item.sigPointsClicked.connect(
                lambda _, points, __: self.picked.emit(series.places[points[0].index()])
            )
