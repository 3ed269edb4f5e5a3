"""Adding a structure, or changing one's name, colour, role or recipe."""

from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QToolButton,
    QWidget,
)

from uqviewer.errors import UQViewerError
from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.structures import SPARE_COLOURS, Role, Structure, spare_colour
from uqviewer.imaging.tg263 import tg263_remark
from uqviewer.review import membership
from uqviewer.review.review import Review
from uqviewer_app.window.dialogs.recipe import RecipeForm
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import button, plain_label, row, swatch

ROLE_TITLES = {Role.TARGET: "Target", Role.ORGAN: "Organ at risk", Role.OTHER: "Other"}


class StructureDialog(Sheet):
    """Without a structure, it adds one."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        review: Review,
        structure: Structure | None = None,
        derived: bool = False,
    ) -> None:
        title = "Change the structure" if structure else "Add a structure"
        super().__init__(parent, title)
        self.setMinimumWidth(560)
        self._session, self._structure = session, structure
        others = [each for each in review.structures.values() if each is not structure]
        self.name = QLineEdit(structure.name if structure else "")
        self.name.setPlaceholderText("Such as PTV" if derived else "Such as Urethra")
        self.name.textChanged.connect(self._follow_name)
        self.role = QComboBox()
        self.role.addItems(list(ROLE_TITLES.values()))
        self.role.setCurrentText(ROLE_TITLES[structure.role if structure else Role.ORGAN])
        self._is_role_chosen = bool(structure)
        self.role.activated.connect(self._keep_role)
        self.colour = structure.colour if structure else spare_colour(s.colour for s in others)
        self.swatches = [self._swatch_button(colour) for colour in SPARE_COLOURS]
        self._other_colour = button("Other…", self._ask_for_colour)
        self._choose_colour(self.colour)

        recipe = structure.recipe if structure else None
        start = {"from": [session.structure.name if session.structure else ""]}
        names = [each.name for each in others]
        self.recipe = RecipeForm(names, recipe or Derivation.model_validate(start))
        self.recipe.changed.connect(self._refresh)
        self.is_derived = QCheckBox("Derive it from other structures, and follow their edits")
        self.is_derived.setChecked(derived or bool(recipe))
        self.is_derived.toggled.connect(self._refresh)
        self.remark = plain_label(role="small", wrap=True)
        self.problem = plain_label(role="warning", wrap=True)
        self.verb = QPushButton("Change" if structure else "Add")
        self.verb.clicked.connect(self._apply)

        form = QFormLayout(horizontalSpacing=18, verticalSpacing=9)
        form.addRow(plain_label("Name", "muted"), self.name)
        form.addRow(plain_label("Role", "muted"), self.role)
        colours = row(*self.swatches, None, self._other_colour, spacing=2)
        form.addRow(plain_label("Colour", "muted"), colours)
        self.fill(
            plain_label(title, "title"),
            *(form, self.is_derived, self.recipe, self.remark, self.problem),
            leave="Cancel",
            verb=self.verb,
        )
        self._refresh()
        self.name.setFocus()
        self.name.selectAll()
        session.scan_changed.connect(self.reject)

    def _swatch_button(self, colour: str) -> QToolButton:
        made = QToolButton()
        made.setCheckable(True)
        made.setIcon(swatch(colour))
        made.clicked.connect(lambda: self._choose_colour(colour))
        return made

    def _choose_colour(self, colour: str) -> None:
        self.colour = colour
        self._other_colour.setIcon(swatch(colour))
        for each, own in zip(self.swatches, SPARE_COLOURS, strict=True):
            each.setChecked(own == colour)

    def _ask_for_colour(self) -> None:
        dialog = QColorDialog(QColor(self.colour), self)
        dialog.colorSelected.connect(lambda colour: self._choose_colour(colour.name()))
        dialog.open()

    def _keep_role(self) -> None:
        self._is_role_chosen = True

    def _follow_name(self, name: str) -> None:
        if not self._is_role_chosen:
            self.role.setCurrentText(ROLE_TITLES[Role.guessed(name)])
        self._refresh()

    def _refresh(self) -> None:
        name, is_derived = self.name.text().strip(), self.is_derived.isChecked()
        recipe = self.recipe.recipe() if is_derived else None
        self.recipe.setVisible(is_derived)
        remarks = [
            f"{name or 'It'} will be {recipe.text}." if recipe else "",
            name and tg263_remark(name),
        ]
        self.remark.setText("\n".join(filter(None, remarks)))
        self.problem.hide()
        self.verb.setEnabled(bool(name and (recipe or not is_derived)))
        self.adjustSize()

    def _apply(self) -> None:
        name, role = self.name.text(), list(ROLE_TITLES)[self.role.currentIndex()]
        recipe = self.recipe.recipe() if self.is_derived.isChecked() else None
        old = self._structure

        def apply(review: Review) -> int:
            if not old:
                return membership.add_structure(review, name, self.colour, role, recipe)
            membership.restyle_structure(review, old.id, name, self.colour, role)
            membership.set_recipe(review, old.id, recipe)
            return old.id

        try:
            structure_id = self._session.change_or_raise(lambda record: apply(record.review))
        except UQViewerError as error:
            self.problem.setText(str(error))
            self.problem.show()
        else:
            self.accept()
            self._session.show(structure_id=structure_id)
