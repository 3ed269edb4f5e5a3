"""The slice behind a chart's point, with the reference drawn. It only shows, and stores nothing."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QImage, QPixmap, QWheelEvent
from PySide6.QtWidgets import QComboBox, QLabel, QSlider, QWidget

from uqviewer.commissioning.charts import Place
from uqviewer.commissioning.pictures import LEGEND, slice_picture
from uqviewer.commissioning.summaries import Evaluation
from uqviewer.workflows.inspection import EvaluatedScan, open_evaluated
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.widgets import column, plain_label, row

PIXELS = 600


class SliceViewer(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle("Model and reference")
        self.shown: EvaluatedScan | None = None
        self.caption, self.picture = plain_label(role="title", wrap=True), QLabel()
        self.picture.setFixedSize(PIXELS, PIXELS)
        self.structure, self.slice = QComboBox(), QSlider(Qt.Orientation.Horizontal)
        self.slice.setPageStep(1)
        self.reading = LatestJob(self)
        controls, legend = row(self.structure, self.slice), plain_label(LEGEND, "muted")
        self.setLayout(column(self.caption, self.picture, controls, legend, margins=(10,) * 4))
        self.structure.currentIndexChanged.connect(self._draw)
        self.slice.valueChanged.connect(self._draw)

    def open(self, evaluation: Evaluation, place: Place) -> None:
        reader = partial(open_evaluated, evaluation, place.scan)
        self.reading.start(reader, partial(self._arrive, evaluation, place))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if turn := event.angleDelta().y():
            self.slice.setValue(self.slice.value() + (1 if turn > 0 else -1))

    def _arrive(self, evaluation: Evaluation, place: Place, shown: EvaluatedScan) -> None:
        self.shown, self._summary, count = shown, place.scan, len(shown.drawn)
        with QSignalBlocker(self.structure), QSignalBlocker(self.slice):
            self.structure.clear()
            self.structure.addItems(evaluation.names)
            self.structure.setCurrentIndex(place.label - 1)
            self.slice.setRange(0, count - 1)
            self.slice.setValue(count // 2 if place.slice_index is None else place.slice_index)
        self._draw()
        self.show()
        self.raise_()

    def _draw(self) -> None:
        if not self.shown:
            return
        scan, drawn, reference = self.shown
        index, label = self.slice.value(), self.structure.currentIndex() + 1
        pixels = slice_picture(scan, index, drawn == label, reference == label, PIXELS).tobytes()
        image = QImage(pixels, PIXELS, PIXELS, 3 * PIXELS, QImage.Format.Format_RGB888)
        self.picture.setPixmap(QPixmap.fromImage(image))
        summary = self._summary
        unshifted = f", without its {summary.shift.title}" if summary.shift else ""
        self.caption.setText(
            f"{summary.name}{unshifted}: slice {index + 1} of {len(drawn)} from the feet"
        )
