"""The fields that make up the recipe of a derived structure."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QGridLayout, QMenu, QPushButton, QWidget

from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.margins import DIRECTIONS, LARGEST_MARGIN_MM, Margin
from uqviewer_app.window.widgets import literal, plain_label, row

LONGEST_LIST = 44


class NamePicker(QPushButton):
    """A button whose menu ticks any number of structures."""

    changed = Signal()

    def __init__(self, names: Sequence[str], ticked: Sequence[str]) -> None:
        super().__init__(autoDefault=False)
        self.setMenu(QMenu(self))
        self.ticks = {name: self.menu().addAction(literal(name)) for name in names}
        for name, tick in self.ticks.items():
            tick.setCheckable(True)
            tick.setChecked(name in ticked)
            tick.toggled.connect(self._show_names)
        self._show_names()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, tick in self.ticks.items() if tick.isChecked())

    def _show_names(self) -> None:
        text = ", ".join(self.names) or "None"
        self.setText(literal(text[:LONGEST_LIST] + "…" * (len(text) > LONGEST_LIST)))
        self.changed.emit()


class RecipeForm(QWidget):
    changed = Signal()

    def __init__(self, names: Sequence[str], recipe: Derivation) -> None:
        super().__init__()
        self.sources, self.within, self.minus = (
            NamePicker(names, ticked) for ticked in (recipe.sources, recipe.within, recipe.minus)
        )
        self.margin = self._millimetres(recipe.margin_mm.all)
        self.ring = self._millimetres(recipe.ring_mm)
        self.within_mm = self._millimetres(recipe.within_mm, least=0)
        self.sides: dict[str, QDoubleSpinBox] = {}
        sides = QGridLayout()
        sides.setSpacing(6)
        for across, pair in enumerate(DIRECTIONS):
            for down, side in enumerate(pair):
                self.sides[side] = self._millimetres(recipe.margin_mm.towards(side))
                name = plain_label(side.capitalize(), "small")
                sides.addWidget(name, down, 2 * across, Qt.AlignmentFlag.AlignRight)
                sides.addWidget(self.sides[side], down, 2 * across + 1)
        self.margin.valueChanged.connect(self._set_every_side)
        for picker in (self.sources, self.within, self.minus):
            picker.changed.connect(self.changed)

        form = QFormLayout(self, horizontalSpacing=18, verticalSpacing=9)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(plain_label("Start from", "muted"), self.sources)
        inward = plain_label("Below zero is inward", "small")
        form.addRow(plain_label("Margin", "muted"), row(self.margin, inward, None))
        form.addRow(plain_label(), sides)
        shell = plain_label("Outside, or inside if below zero. 0 keeps it solid", "small")
        form.addRow(plain_label("Keep a ring", "muted"), row(self.ring, shell, None))
        near = row(self.within_mm, plain_label("of", "muted"), self.within)
        near.setStretch(2, 1)
        form.addRow(plain_label("Keep within", "muted"), near)
        form.addRow(plain_label("Take away", "muted"), self.minus)

    def recipe(self) -> Derivation | None:
        """None until there is a structure to start from."""
        if not self.sources.names:
            return None
        every = self.margin.value()
        sides = {side: box.value() for side, box in self.sides.items() if box.value() != every}
        return Derivation.model_validate(
            {
                "from": self.sources.names,
                "margin_mm": Margin(all=every, **sides),
                "ring_mm": self.ring.value(),
                "within": self.within.names,
                "within_mm": self.within_mm.value() if self.within.names else 0,
                "minus": self.minus.names,
            }
        )

    def _millimetres(self, value: float, least: float = -LARGEST_MARGIN_MM) -> QDoubleSpinBox:
        box = QDoubleSpinBox(suffix=" mm", decimals=1, minimum=least, maximum=LARGEST_MARGIN_MM)
        box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        box.setAlignment(Qt.AlignmentFlag.AlignRight)
        box.setValue(value)
        box.valueChanged.connect(self.changed)
        return box

    def _set_every_side(self, mm: float) -> None:
        for box in self.sides.values():
            box.setValue(mm)
