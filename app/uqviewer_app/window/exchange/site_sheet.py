"""Editing this computer's site settings."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QComboBox,
    QGridLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from uqviewer.errors import UQViewerError
from uqviewer.imaging.structures import ROI_TYPES, ModelStructure
from uqviewer.settings import Site
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.widgets import plain_label

DESTINATION_FIELDS = {"name": "Name", "ae_title": "AE title", "host": "Host", "port": "Port"}


class SiteSheet(Sheet):
    saved = Signal(object)

    def __init__(
        self, parent: QWidget, site: Site, structures: Sequence[ModelStructure], hint: str = ""
    ) -> None:
        super().__init__(parent, "Site settings")
        self.setMinimumWidth(760)
        self._site = site
        self.styles: dict[str, tuple[QLineEdit, QLineEdit, QComboBox, QLineEdit]] = {}
        for structure in structures:
            style, kind = site.style(structure.name), QComboBox()
            kind.addItems(["Default", *ROI_TYPES])
            kind.setCurrentText(style.type)
            self.styles[structure.name] = (
                QLineEdit(style.name, placeholderText=structure.name),
                QLineEdit(style.colour, placeholderText=structure.colour),
                kind,
                QLineEdit(", ".join(style.aliases)),
            )
        listener = site.receive
        self.ae_title, self.host = QLineEdit(site.ae_title), QLineEdit(listener.host)
        self.port, self.senders = (
            QLineEdit(str(listener.port)),
            QLineEdit(", ".join(listener.accept)),
        )
        # The last row is for a new one.
        self.destinations = [
            [QLineEdit(str(getattr(each, field, ""))) for field in DESTINATION_FIELDS]
            for each in (*site.destinations, None)
        ]
        self.problem, self.verb = plain_label(hint, "notice", wrap=True), QPushButton("Save")
        self.verb.clicked.connect(self._save)
        self.fill(
            plain_label("Structures", "title"),
            _table(
                ("", "Exported name", "Colour", "Type", "Also known as"),
                [(plain_label(name), *fields) for name, fields in self.styles.items()],
            ),
            plain_label("Receiving", "title"),
            _table(
                ("Our AE title", "Listen on", "Port", "AE titles that may send"),
                [(self.ae_title, self.host, self.port, self.senders)],
            ),
            plain_label("Destinations", "title"),
            _table(list(DESTINATION_FIELDS.values()), self.destinations),
            self.problem,
            leave="Cancel",
            verb=self.verb,
        )

    def _save(self) -> None:
        shown = {name.casefold() for name in self.styles}
        # Other models' structures keep their styles.
        styles: dict[str, object] = {
            name: style
            for name, style in self._site.structures.items()
            if name.strip().casefold() not in shown
        }
        for name, (exported, colour, kind, aliases) in self.styles.items():
            styles[name] = {
                "name": exported.text(),
                "colour": colour.text().strip(),
                "type": kind.currentText() if kind.currentIndex() else "",
                "aliases": _listed(aliases),
            }
        rows = [[field.text().strip() for field in fields] for fields in self.destinations]
        listener = {
            "host": self.host.text(),
            "port": self.port.text(),
            "accept": _listed(self.senders),
        }
        try:
            site = self._site.edited(
                ae_title=self.ae_title.text(),
                structures=styles,
                receive=dict(self._site.receive) | listener,
                destinations=[
                    dict(zip(DESTINATION_FIELDS, r, strict=True)) for r in rows if any(r)
                ],
            )
            site.save()
        except UQViewerError as error:
            self.problem.setText(str(error))
        else:
            self.accept()
            self.saved.emit(site)


def _listed(field: QLineEdit) -> list[str]:
    return [part.strip() for part in field.text().replace(";", ",").split(",") if part.strip()]


def _table(headings: Sequence[str], rows: Sequence[Sequence[QWidget]]) -> QGridLayout:
    table = QGridLayout()
    table.setContentsMargins(0, 0, 0, 10)
    for down, cells in enumerate([[plain_label(text, "muted") for text in headings], *rows]):
        for across, cell in enumerate(cells):
            table.addWidget(cell, down, across)
    return table
