"""The map's opacity, and the thresholds that flag pixels and slices."""

from collections.abc import Callable

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from uqviewer.triage.pixels import MEASURE_TITLES, PEAK_NATS
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay
from uqviewer_app.window.widgets import Choice, Line, Slider, button, column, plain_label, row

OPACITY_RANGE = (0.1, 1.0)


class NumberSlider(QWidget):
    """A slider with its name and value."""

    def __init__(self, step: float, moved: Callable[[float], object]) -> None:
        super().__init__()
        self._name, self.value, self.slider = Line(), plain_label(role="muted"), Slider(step, moved)
        self.setLayout(column(row(self._name, self.value), self.slider, spacing=0))

    def display(self, name: str, value: float, text: str, limits: tuple[float, float]) -> None:
        self._name.setText(name)
        self.value.setText(text)
        self.slider.display(value, limits)


class ThresholdsPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.opacity = NumberSlider(0.05, lambda share: session.show(opacity=share))
        self.measure = Choice()
        for key, name in MEASURE_TITLES.items():
            self.measure.addItem(name, key)
        self.measure.activated.connect(self._choose_measure)
        self.pixels = NumberSlider(0.005, self._move_pixel_threshold)
        self.slices = NumberSlider(0.001, self._move_slice_threshold)
        self.reset = button("Reset thresholds", self._reset)
        self._profile = plain_label(role="small", wrap=True)
        self.setLayout(
            column(
                self.opacity,
                plain_label("FLAG THRESHOLDS", "heading"),
                self.measure,
                self.pixels,
                self.slices,
                self.reset,
                self._profile,
                None,
                margins=(4, 12, 4, 0),
            )
        )
        session.display_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _choose_measure(self) -> None:
        session = self._session
        session.set_profile(session.profile.with_pixel_measure(self.measure.currentData()))

    def _move_pixel_threshold(self, nats: float) -> None:
        self._session.set_profile(self._session.profile.with_pixel_threshold(nats))
        # The other overlays would not show what the slider does.
        self._session.show(overlay=Overlay.FLAGS, overlays_hidden=False)

    def _move_slice_threshold(self, loss: float) -> None:
        session = self._session
        session.set_profile(session.profile.with_slice_threshold(self._name(), loss))

    def _name(self) -> str:
        """The model's name for the chosen structure, or else for its first."""
        return self._session.structures[(self._session.label or 1) - 1].name

    def _reset(self) -> None:
        if self._session.record:
            self._session.set_profile(self._session.record.default_profile)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        session, view, profile = self._session, self._session.view, self._session.profile
        default = session.record.default_profile if session.record else profile
        self.opacity.display("Map opacity", view.opacity, f"{view.opacity:.0%}", OPACITY_RANGE)
        self.measure.setCurrentIndex(self.measure.findData(profile.pixel_measure))
        nats, peak_nats = profile.pixel_threshold, PEAK_NATS[profile.pixel_measure]
        self.pixels.display("Pixels above", nats, f"{nats:.3f} nats", (0, peak_nats))
        name = self._name()
        loss = profile.structures[name].slice_threshold
        widest = max(0.5, default.structures[name].slice_threshold)
        self.slices.display(f"{name} slices above", loss, f"{loss:.3f} Dice loss", (0, widest))
        self.reset.setEnabled(profile != default)
        self._profile.setText(
            f"Profile: {default.title}. Moved thresholds apply to this scan only, and the "
            "record lists them."
        )
