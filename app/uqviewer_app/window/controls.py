"""The side panel: structures, the overlay, thresholds and the brush."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction, QColor, QIcon, QPixmap
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QPushButton,
    QRadioButton,
    QSizePolicy,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from uqviewer.triage.pixels import PEAK_NATS
from uqviewer_app.window.legend import Legend
from uqviewer_app.window.overlays import MEASURE_NAMES
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import BRUSH_RANGE_MM, Overlay
from uqviewer_app.window.widgets import plain_label


class NumberSlider(QWidget):
    """A slider with its name and value. Only the user's moves call `moved`."""

    def __init__(self, step: float, moved: Callable[[float], None]) -> None:
        super().__init__()
        self._step = step
        self._name, self.value = plain_label(), plain_label(role="muted")
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.valueChanged.connect(lambda steps: moved(round(steps * step, 6)))
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(0)
        layout.addWidget(self._name, 0, 0)
        layout.addWidget(self.value, 0, 1, Qt.AlignmentFlag.AlignRight)
        layout.addWidget(self.slider, 1, 0, 1, 2)

    def display(self, name: str, value: float, text: str, limits: tuple[float, float]) -> None:
        self._name.setText(name)
        self.value.setText(text)
        with QSignalBlocker(self.slider):
            self.slider.setRange(*(int(limit / self._step) for limit in limits))
            self.slider.setValue(round(value / self._step))


class Controls(QWidget):
    def __init__(self, session: Session, overlay_actions: list[QAction]) -> None:
        super().__init__()
        self.setObjectName("controls")
        self._session = session
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(14, 4, 14, 10)
        self._layout.setSpacing(6)
        self._add_structures()
        self._add_overlays(overlay_actions)
        self._add_thresholds()
        self._layout.addWidget(plain_label("BRUSH AND ERASER", "heading"))
        self.brush = NumberSlider(1, lambda mm: session.show(brush_mm=int(mm)))
        self._layout.addWidget(self.brush)
        self._layout.addStretch()
        # Arrow keys and the space bar belong to the image, whatever was clicked last.
        for child in self.findChildren(QWidget):
            if child.window() is self:
                child.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        session.display_changed.connect(self._refresh)
        session.masks_changed.connect(self._show_volumes)

    def _add_structures(self) -> None:
        self._layout.addWidget(plain_label("STRUCTURE", "heading"))
        self.structures = QButtonGroup(self)
        self.volumes = []
        for label, structure in enumerate(self._session.model.settings.structures, start=1):
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(structure.colour))
            button = QRadioButton(structure.name.replace("&", "&&"))
            button.setIcon(QIcon(swatch))
            self.structures.addButton(button, label)
            self.volumes.append(plain_label(role="muted"))
            row = QHBoxLayout()
            row.addWidget(button, stretch=1)
            row.addWidget(self.volumes[-1])
            self._layout.addLayout(row)
        self.structures.idClicked.connect(lambda label: self._session.show(label=label))

    def _add_overlays(self, actions: list[QAction]) -> None:
        self._layout.addWidget(plain_label("UNCERTAINTY", "heading"))
        row = QHBoxLayout()
        row.setSpacing(3)
        for action in actions:
            button = QToolButton()
            button.setDefaultAction(action)
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
            row.addWidget(button)
        self._layout.addLayout(row)
        self.all_structures = QCheckBox("All structures together")
        self.all_structures.clicked.connect(lambda on: self._session.show(all_structures=on))
        self._layout.addWidget(self.all_structures)
        self._layout.addWidget(Legend(self._session))

    def _add_thresholds(self) -> None:
        session = self._session
        self._layout.addWidget(plain_label("FLAG THRESHOLDS", "heading"))
        self.measure = QComboBox()
        for key, name in MEASURE_NAMES.items():
            self.measure.addItem(name, key)
        self.measure.activated.connect(
            lambda: session.set_profile(
                session.profile.with_pixel_measure(self.measure.currentData())
            )
        )
        self.pixel_threshold = NumberSlider(0.005, self._move_pixel_threshold)
        self.slice_threshold = NumberSlider(
            0.001,
            lambda loss: session.set_profile(
                session.profile.with_slice_threshold(session.structure_name, loss)
            ),
        )
        self.reset = QPushButton("Reset thresholds")
        self.reset.clicked.connect(lambda: session.set_profile(session.default_profile))
        for widget in (self.measure, self.pixel_threshold, self.slice_threshold, self.reset):
            self._layout.addWidget(widget)

    def _move_pixel_threshold(self, nats: float) -> None:
        self._session.set_profile(self._session.profile.with_pixel_threshold(nats))
        # The other overlays would not show what the slider does.
        self._session.show(overlay=Overlay.FLAGS, overlays_hidden=False)

    def _refresh(self) -> None:
        session, view, profile = self._session, self._session.view, self._session.profile
        self.structures.button(view.label).setChecked(True)
        self.all_structures.setChecked(view.all_structures)
        self.measure.setCurrentIndex(self.measure.findData(profile.pixel_measure))
        nats, peak_nats = profile.pixel_threshold, PEAK_NATS[profile.pixel_measure]
        self.pixel_threshold.display("Pixels above", nats, f"{nats:.3f} nats", (0, peak_nats))
        name = session.structure_name
        loss = profile.structures[name].slice_threshold
        widest = max(0.5, session.default_profile.structures[name].slice_threshold)
        self.slice_threshold.display(
            f"{name} slices above", loss, f"{loss:.3f} Dice loss", (0, widest)
        )
        self.reset.setEnabled(profile != session.default_profile)
        self.brush.display("Diameter", view.brush_mm, f"{view.brush_mm} mm", BRUSH_RANGE_MM)
        self._show_volumes()

    def _show_volumes(self) -> None:
        review = self._session.review
        for label, volume in enumerate(self.volumes, start=1):
            volume.setText(f"{review.volume_ml(label):.1f} ml" if review else "")
