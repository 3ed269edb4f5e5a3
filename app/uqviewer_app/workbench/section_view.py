"""One section of the report, on the screen."""

import base64
from itertools import groupby

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import (
    QAbstractItemView,
    QGridLayout,
    QScrollArea,
    QTableWidget,
    QTableWidgetItem,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from uqviewer.commissioning.charts import Chart
from uqviewer.commissioning.report.table import Picture, Section, Table
from uqviewer_app.window.widgets import column, plain_label
from uqviewer_app.workbench.chart_view import ChartView

CHARTS_ACROSS = 3
CHART_HEIGHT = 310
# A longer table scrolls by itself.
SHOWN_ROWS = 18


class SectionView(QScrollArea):
    picked = Signal(object)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)

    def draw(self, section: Section) -> None:
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.addWidget(plain_label(section.text, wrap=True))
        for _, run in groupby(section.shown, type):
            layout.addLayout(grid := QGridLayout())
            for n, item in enumerate(run):
                if isinstance(item, Table):
                    grid.addWidget(_table(item), n, 0)
                elif isinstance(item, Picture):
                    grid.addWidget(self._picture(item), *divmod(n, CHARTS_ACROSS))
                else:
                    grid.addWidget(self._chart(item), *divmod(n, CHARTS_ACROSS))
        layout.addStretch()
        self.setWidget(page)

    def _picture(self, picture: Picture) -> QWidget:
        pixmap = QPixmap()
        pixmap.loadFromData(base64.b64decode(picture.jpeg_base64))
        opener = QToolButton()
        opener.setIconSize(QSize(CHART_HEIGHT, CHART_HEIGHT))
        opener.setIcon(pixmap)
        opener.setToolTip("Click to see all of its slices.")
        opener.clicked.connect(lambda: self.picked.emit(picture.place))
        block = QWidget()
        block.setLayout(column(plain_label(picture.title, "title", wrap=True), opener))
        return block

    def _chart(self, chart: Chart) -> ChartView:
        view = ChartView()
        view.setFixedHeight(CHART_HEIGHT)
        view.draw(chart)
        view.picked.connect(self.picked)
        return view


def _table(table: Table) -> QWidget:
    cells = QTableWidget(len(table.rows), len(table.columns))
    cells.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
    cells.setHorizontalHeaderLabels(table.columns)
    cells.verticalHeader().hide()
    cells.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    for row, texts in enumerate(table.texts):
        for place, text in enumerate(texts):
            cells.setItem(row, place, QTableWidgetItem(text))
    cells.resizeColumnsToContents()
    # Room for the header and a scroll bar too.
    cells.setFixedHeight(round((min(len(table.rows), SHOWN_ROWS) + 1.5) * cells.rowHeight(0)))
    block = QWidget()
    note = [plain_label(table.note, "muted", wrap=True)] if table.note else []
    block.setLayout(column(plain_label(table.title, "title"), cells, *note, margins=(0, 8, 0, 8)))
    return block
