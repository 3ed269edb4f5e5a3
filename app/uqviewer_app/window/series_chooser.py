"""Asking which series to open."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from uqviewer.formats.series import Series
from uqviewer.formats.study import Study
from uqviewer.networks.settings import InputSettings
from uqviewer.triage.suitability import misfit
from uqviewer_app.series_table import HEADINGS, cells
from uqviewer_app.window.widgets import MUTED, plain_label

Buttons = QDialogButtonBox.StandardButton


class SeriesChooser(QDialog):
    chosen = Signal(object)

    def __init__(self, parent: QWidget, study: Study, wanted: InputSettings, question: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Choose a series")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(1150, 480)
        self._study, self._wanted = study, wanted
        self.tree = QTreeWidget()
        self.tree.setHeaderLabels(HEADINGS)
        self.tree.addTopLevelItems([self._item(series) for series in study.series])
        for column in range(len(HEADINGS)):
            self.tree.resizeColumnToContents(column)
        self._reason = plain_label(role="muted", wrap=True)
        self.buttons = QDialogButtonBox(Buttons.Open | Buttons.Cancel)
        layout = QVBoxLayout(self)
        for widget in (plain_label(question, "title"), self.tree, self._reason, self.buttons):
            layout.addWidget(widget)
        self.tree.itemSelectionChanged.connect(self._explain)
        self.tree.itemDoubleClicked.connect(self._open_selected)
        self.buttons.accepted.connect(self._open_selected)
        self.buttons.rejected.connect(self.reject)
        self._explain()

    def _item(self, series: Series) -> QTreeWidgetItem:
        item = QTreeWidgetItem(cells(series, self._wanted))
        item.addChildren([self._item(part) for part in series.parts])
        if misfit(series, self._wanted):
            for column in range(len(HEADINGS)):
                item.setForeground(column, QColor(MUTED))
        return item

    def _selected(self) -> Series | None:
        return next((self._study.find(item.text(0)) for item in self.tree.selectedItems()), None)

    def _explain(self) -> None:
        series = self._selected()
        self._reason.setText((series and (series.problem or misfit(series, self._wanted))) or "")
        self.buttons.button(Buttons.Open).setEnabled(bool(series and not series.problem))

    def _open_selected(self) -> None:
        series = self._selected()
        if series and not series.problem:
            self.accept()
            self.chosen.emit(series)
