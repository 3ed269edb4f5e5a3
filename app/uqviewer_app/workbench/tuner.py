"""Dragging a threshold over a cohort, to see errors caught against workload."""

from collections.abc import Callable
from functools import partial

import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QSpinBox,
    QWidget,
)

from uqviewer.commissioning.summaries import Evaluation
from uqviewer.commissioning.thresholds import (
    Threshold,
    mi_threshold,
    pixel_threshold,
    slice_threshold,
)
from uqviewer.commissioning.tuning import bad_slice_rules, unusual_scans
from uqviewer.errors import UQViewerError
from uqviewer.triage.pixels import MEASURE_TITLES
from uqviewer.triage.profile import Profile
from uqviewer_app.window.widgets import TEXT, WARNING, button, column, plain_label, row
from uqviewer_app.workbench.chart_view import ChartView

HINT = "Drag the orange line, or click a point to open its slice. Brackets are 95% intervals."


class Tuner(QWidget):
    #: With the Profile that the user's move has made.
    turned = Signal(object)
    picked = Signal(object)

    def __init__(self, evaluation: Evaluation, profile: Profile) -> None:
        super().__init__()
        self._profile, self._thresholds = profile, _thresholds(evaluation)
        #: The titles of the thresholds that the user has set.
        self.tuned: set[str] = set()
        self.choice, self.number = QComboBox(), QDoubleSpinBox(decimals=4)
        self.number.setKeyboardTracking(False)
        self.choice.addItems(self.titles)
        self.share = QSpinBox(minimum=1, maximum=100, value=90, suffix="%")
        self.catch = button("Find the threshold", self._catch)
        self.items, self.curve = ChartView(), ChartView()
        self.line = pg.InfiniteLine(
            movable=True, pen=pg.mkPen(WARNING, width=3), hoverPen=pg.mkPen(TEXT, width=4)
        )
        self.outcome = plain_label(role="title", wrap=True)
        self.note = plain_label(role="muted", wrap=True)
        self._lay_out()
        self.choice.currentIndexChanged.connect(self._choose)
        self.line.sigDragged.connect(lambda line: self._turn(line.value()))
        self.number.valueChanged.connect(self._turn)
        self.items.picked.connect(self.picked)
        self._choose()

    @property
    def titles(self) -> list[str]:
        return list(self._thresholds)

    def keeping_tuned(self, profile: Profile) -> Profile:
        """`profile`, with each threshold that the user has set here as it now stands."""
        for title in self.tuned:
            threshold = self._thresholds[title]()
            profile = threshold.set_to(profile, threshold.read(self._profile))
        return profile.with_pixel_measure(self._profile.pixel_measure)

    def show_profile(self, profile: Profile, note: str = HINT) -> None:
        self._profile, value = profile, self._threshold.read(profile)
        self.line.setValue(value)
        with QSignalBlocker(self.number):
            self.number.setValue(value)
        self.curve.draw(self._threshold.curve(profile))
        self.outcome.setText(self._threshold.outcome(profile))
        self.note.setText(note)

    def _choose(self) -> None:
        self._threshold = self._thresholds[self.choice.currentText()]()
        self.items.draw(self._threshold.chart)
        self.line.setBounds(self._threshold.limits)
        with QSignalBlocker(self.number):
            self.number.setRange(*self._threshold.limits)
            self.number.setSingleStep(self._threshold.step)
        self.show_profile(self._profile)
        self.items.plot.addItem(self.line)
        # The axis must stand still under a line that is being dragged.
        self.items.plot.autoRange()

    def _turn(self, value: float) -> None:
        self.show_profile(self._threshold.set_to(self._profile, value))
        self._announce()

    def _catch(self) -> None:
        try:
            self.show_profile(*self._threshold.catching(self._profile, self.share.value() / 100))
        except UQViewerError as error:
            self.note.setText(str(error))
        else:
            self._announce()

    def _announce(self) -> None:
        self.tuned.add(self.choice.currentText())
        self.turned.emit(self._profile)

    def _lay_out(self) -> None:
        setting = (self.choice, plain_label("Threshold"), self.number)
        controls = row(*setting, None, plain_label("Catch"), self.share, self.catch)
        charts = row(self.items, self.curve)
        charts.setStretch(0, 3)
        charts.setStretch(1, 2)
        layout = column(controls, charts, self.outcome, self.note, margins=(10, 10, 10, 10))
        layout.setStretch(1, 1)
        self.setLayout(layout)


def _thresholds(evaluation: Evaluation) -> dict[str, Callable[[], Threshold]]:
    found: dict[str, Callable[[], Threshold]] = {
        f"{name} slices, {rule.title}": partial(slice_threshold, evaluation, name, rule)
        for rule in bad_slice_rules(evaluation)
        for name in evaluation.labelled
    }
    for measure, title in MEASURE_TITLES.items():
        found[f"Pixels: {title}"] = partial(pixel_threshold, evaluation, measure)
    if unusual_scans(evaluation):
        found["Scans: mutual information"] = partial(mi_threshold, evaluation)
    return found
