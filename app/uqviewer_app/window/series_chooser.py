"""Browsing a study's series, and asking which to open."""

from contextlib import suppress
from functools import partial

import numpy as np
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QImage, QPainter, QPixmap
from PySide6.QtWidgets import QPushButton, QTreeWidget, QTreeWidgetItem, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.formats.series import Series, Study
from uqviewer.networks.settings import InputSettings
from uqviewer.selection.suitability import misfit
from uqviewer_app.series_table import HEADINGS, cells
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.widgets import MUTED, plain_label

THUMBNAIL_PIXELS = 72
WIDEST_COLUMN = 230


class SeriesChooser(Sheet):
    chosen = Signal(object)

    def __init__(
        self,
        parent: QWidget,
        study: Study,
        wanted: InputSettings,
        question: str,
        takes_contours: bool = False,
    ) -> None:
        super().__init__(parent, "Choose a series")
        self.resize(QSize(1280, 760).boundedTo(self.screen().availableSize()))
        self._wanted, self._takes_contours = wanted, takes_contours
        self._rows: list[tuple[QTreeWidgetItem, Series]] = []
        self._blank = _icon(QImage())
        self.tree = QTreeWidget()
        self.tree.setWordWrap(True)
        self.tree.setIconSize(QSize(THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
        self.tree.setHeaderLabels(HEADINGS)
        self.tree.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        # Those that fit come first, so that all of them are seen without scrolling.
        ordered = sorted(study.series, key=lambda series: bool(misfit(series, wanted)))
        self.tree.addTopLevelItems([self._item(series) for series in ordered])
        for column in range(len(HEADINGS) - 1):
            self.tree.resizeColumnToContents(column)
            self.tree.setColumnWidth(column, min(self.tree.columnWidth(column) + 8, WIDEST_COLUMN))
        self.tree.setColumnWidth(0, self.tree.columnWidth(0) + 2 * self.tree.indentation())
        self.reason = plain_label(role="muted", wrap=True)
        self.verb = QPushButton("Open")
        self.tree.itemSelectionChanged.connect(self._explain)
        self.tree.itemDoubleClicked.connect(self._open_selected)
        self.verb.clicked.connect(self._open_selected)
        self._drawing = LatestJob(self)
        self.finished.connect(self._drawing.abandon)
        self.fill(
            plain_label(question, "title"), self.tree, self.reason, leave="Cancel", verb=self.verb
        )
        self._preselect()
        self._explain()
        self._draw_from(0)

    def _item(self, series: Series) -> QTreeWidgetItem:
        item = QTreeWidgetItem(cells(series, self._wanted))
        item.setIcon(0, self._blank)
        self._rows.append((item, series))
        item.addChildren([self._item(part) for part in series.parts])
        if misfit(series, self._wanted):
            for column in range(len(HEADINGS)):
                item.setForeground(column, QColor(MUTED))
        return item

    def _preselect(self) -> None:
        """Never among several patients, where a hasty Enter would open the wrong one."""
        fitting = [item for item, series in self._rows if not misfit(series, self._wanted)]
        patients = {s.identity.patient for _, s in self._rows if s.plane and s.is_dicom}
        if fitting and len(patients) < 2:
            self.tree.setCurrentItem(fitting[0])

    def _draw_from(self, position: int) -> None:
        """One thumbnail after another, off the window's thread."""

        def drawn(picture: QImage) -> None:
            self._rows[position][0].setIcon(0, _icon(picture))
            self._draw_from(position + 1)

        if position < len(self._rows):
            self._drawing.start(partial(thumbnail, self._rows[position][1]), drawn)

    def _selected(self) -> Series | None:
        return next((series for item, series in self._rows if item.isSelected()), None)

    def _explain(self) -> None:
        series = self._selected()
        compares = bool(series and series.contour_files and self._takes_contours)
        reason = series and not compares and (series.problem or misfit(series, self._wanted))
        self.reason.setText(reason or "")
        self.verb.setText("Compare" if compares else "Open")
        self.verb.setEnabled(compares or bool(series and not series.problem))

    def _open_selected(self) -> None:
        if self.verb.isEnabled():
            series = self._selected()
            self.accept()
            self.chosen.emit(series)


def thumbnail(series: Series) -> QImage:
    """Of the middle slice, in its true proportions. It is null if there is nothing to show."""
    with suppress(UQViewerError):
        plane, (height_mm, width_mm) = series.preview()
        plane = np.nan_to_num(plane, posinf=0, neginf=0)
        low, high = np.percentile(plane, (0.5, 99.5))
        grey = np.ascontiguousarray(((plane - low) / (high - low or 1)).clip(0, 1) * 255, np.uint8)
        rows, columns = grey.shape
        picture = QImage(grey.data, columns, rows, columns, QImage.Format.Format_Grayscale8).copy()
        scale = 2 * THUMBNAIL_PIXELS / max(height_mm, width_mm)
        size = QSize(max(round(width_mm * scale), 1), max(round(height_mm * scale), 1))
        return picture.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
    return QImage()


def _icon(picture: QImage) -> QIcon:
    square = QPixmap(2 * THUMBNAIL_PIXELS, 2 * THUMBNAIL_PIXELS)
    square.fill(Qt.GlobalColor.black)
    with QPainter(square) as painter:
        painter.drawImage(square.rect().center() - picture.rect().center(), picture)
    icon = QIcon(square)
    # Qt would tint the picture of the selected row.
    icon.addPixmap(square, QIcon.Mode.Selected)
    return icon
