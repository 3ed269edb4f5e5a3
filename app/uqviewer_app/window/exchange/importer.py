"""Bringing existing contours onto the open scan, to compare with or to correct."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout, QGridLayout, QPushButton, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.regions import Contours, PlaceInDoubt, Region
from uqviewer.formats.files import File
from uqviewer.imaging.counting import counted
from uqviewer.imaging.masks import label_map
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructure, Structure
from uqviewer.settings import open_site
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import confirm, plain_label

MOST_LISTED = 30
REPLACES = "Each replaces any structure of the same name."
#: By label value.
Chosen = Mapping[int, Sequence[Region]]


class Importer(QObject):
    def __init__(self, window: QWidget, session: Session, note: Callable[[str], object]) -> None:
        super().__init__(window)
        self._window, self._session, self._note = window, session, note
        self._job = LatestJob(self)
        self._job.failed.connect(self._complain)

    def ask(self, adopt: bool) -> None:
        title = "Open an RTSTRUCT, a SEG or a label map"
        browse(
            self._window, title, QFileDialog.FileMode.ExistingFile, partial(self.read, adopt=adopt)
        )

    def read(self, source: Path | File, adopt: bool) -> None:
        scan, structures = self._session.scan, self._session.structures
        if not scan:
            return

        def work() -> tuple[Contours, Chosen]:
            from uqviewer.exchange.importing import suggestions
            from uqviewer.formats.contours.reading import open_contours

            contours = open_contours(source)
            contours.require_same_patient(scan)
            return contours, suggestions(contours, structures, open_site())

        def offer(found: tuple[Contours, Chosen]) -> None:
            self._note("")
            sheet = MatchSheet(self._window, *found, structures, adopt)
            sheet.matched.connect(lambda: self._place(scan, found[0], sheet.chosen(), adopt))

        self._note("Reading…")
        self._job.start(work, offer)

    def _place(
        self, scan: Scan, contours: Contours, chosen: Chosen, adopt: bool, by_position: bool = False
    ) -> None:
        of_model = self._session.structures

        def work() -> tuple[list[Structure], list[str]] | str:
            from uqviewer.workflows.importing import imported_structures

            try:
                return imported_structures(
                    contours, scan, of_model, chosen, open_site(), by_position
                )
            except PlaceInDoubt as error:
                return error.doubt

        def placed(outcome: tuple[list[Structure], list[str]] | str) -> None:
            self._note("")
            if isinstance(outcome, str):
                anyway = partial(self._place, scan, contours, chosen, adopt, True)
                text = f"{outcome}. Use them only if you know that they belong to this scan."
                confirm(self._window, "Are these this scan's contours?", text, "Use them", anyway)
            elif self._session.scan is not scan:
                self._complain("Another scan has been opened meanwhile; choose its contours.")
            elif self._session.structures != of_model:
                self._complain("Another model has been chosen meanwhile; open the contours again.")
            else:
                self._take(scan, *outcome, contours.name, adopt)

        self._note("Reading…")
        self._job.start(work, placed)

    def _take(
        self, scan: Scan, structures: list[Structure], notes: list[str], name: str, adopt: bool
    ) -> None:
        try:
            if adopt:
                notes = notes + self._session.adopt(structures, name)
            else:
                masks = {each.id: each.mask for each in structures if each.is_of_model}
                labels = label_map(masks, scan.grid.shape)
                self._session.set_reference(labels, name, structures=structures)
        except UQViewerError as error:
            self._complain(str(error))
            return
        if notes:
            self._session.refuse("About these contours", "\n".join(notes))

    def _complain(self, message: str) -> None:
        self._note("")
        self._session.refuse("Cannot use these contours", message)


class MatchSheet(Sheet):
    """Where several names fit a structure, none is chosen for the user."""

    matched = Signal()

    def __init__(
        self,
        parent: QWidget,
        contours: Contours,
        suggested: Chosen,
        structures: Sequence[ModelStructure],
        adopt: bool,
    ) -> None:
        super().__init__(parent, "Match the structures")
        self.setMinimumWidth(480)
        self._regions, self._adopt = contours.regions, adopt
        self.verb, self.hint = (
            QPushButton("Import" if adopt else "Compare"),
            plain_label(role="muted", wrap=True),
        )
        self.verb.clicked.connect(self.accept)
        self.accepted.connect(self.matched)
        self.choices: list[QComboBox] = []
        #: Further contours that make up a structure, each with the structure's label value.
        self.joined: list[tuple[int, QComboBox]] = []
        self.join_buttons: list[QPushButton] = []
        form = QFormLayout(horizontalSpacing=18, verticalSpacing=9)
        for label, structure in enumerate(structures, start=1):
            fitting, choice = suggested[label], QComboBox()
            choice.setPlaceholderText(" or ".join(region.title for region in fitting) + "?")
            neither = "Keep the present contour" if adopt else "None"
            choice.addItems([neither, *map(_listed, self._regions)])
            unique = self._regions.index(fitting[0]) + 1 if fitting else 0
            choice.setCurrentIndex(-1 if len(fitting) > 1 else unique)
            choice.currentIndexChanged.connect(self._refresh)
            self.choices.append(choice)
            form.addRow(plain_label(structure.name), self._row(label, choice))
        self._refresh()
        title = plain_label(contours.name, "title", wrap=True)
        self.fill(title, form, self.hint, leave="Cancel", verb=self.verb)

    def chosen(self) -> Chosen:
        chosen: dict[int, list[Region]] = {}
        for label, choice in (*enumerate(self.choices, start=1), *self.joined):
            if choice.currentIndex() > 0:
                chosen.setdefault(label, []).append(self._regions[choice.currentIndex() - 1])
        return chosen

    def _row(self, label: int, choice: QComboBox) -> QGridLayout:
        row, join = QGridLayout(), QPushButton("Join another")
        join.setToolTip("Make this structure from several contours, such as the prostate's zones")
        join.setAutoDefault(False)
        join.clicked.connect(lambda: row.addWidget(self._further(label), row.rowCount(), 0))
        self.join_buttons.append(join)
        row.addWidget(choice, 0, 0)
        row.setSpacing(6)
        row.setColumnStretch(0, 1)
        if len(self._regions) > 1:
            row.addWidget(join, 0, 1)
        return row

    def _further(self, label: int) -> QComboBox:
        choice = QComboBox()
        choice.addItems(["No other", *(f"and {region.title}" for region in self._regions)])
        choice.currentIndexChanged.connect(self._refresh)
        self.joined.append((label, choice))
        return choice

    def _refresh(self) -> None:
        picked = [region for regions in self.chosen().values() for region in regions]
        hint = ""
        if any(choice.currentIndex() < 0 for choice in self.choices):
            hint = "Several names fit a structure: choose one."
        elif not (picked or self._adopt):
            hint = "Choose which of the file's contours is which structure."
        elif len(set(picked)) < len(picked):
            hint = "One contour cannot be used twice."
        self.verb.setEnabled(not hint)
        others = [each.title for each in self._regions if each not in picked]
        if others and self._adopt and not hint:
            listed = ", ".join(others[:MOST_LISTED]) + ", …" * (len(others) > MOST_LISTED)
            hint = f"It also brings {counted(len(others), 'structure')}: {listed}. {REPLACES}"
        self.hint.setText(hint)
        self.resize(self.width(), self.heightForWidth(self.width()))


def _listed(region: Region) -> str:
    remark = " (points or lines)" if region.has_marks else " (empty)"
    return region.title + remark * region.empty
