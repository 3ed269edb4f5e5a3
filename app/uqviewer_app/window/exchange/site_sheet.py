"""Editing this computer's site settings. Settings that it does not show stay as they are."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QGridLayout, QLineEdit, QPushButton, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.imaging.structures import ROI_TYPES
from uqviewer.imaging.tg263 import tg263_remark
from uqviewer.network_settings import Destination
from uqviewer.networks.settings import ModelSettings
from uqviewer.settings import Site, open_site
from uqviewer.workflows.configuration import require_site_fits
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.widgets import button, plain_label, row

DESTINATION_FIELDS = {"name": "Name", "ae_title": "AE title", "host": "Host", "port": "Port"}
CERTIFICATE_FIELDS = {
    "certificate": "Our certificate",
    "key": "Its key",
    "trusted": "Trusted certificates",
}


class DestinationRow:
    def __init__(
        self, destination: Destination | None, test: Callable[["DestinationRow"], None]
    ) -> None:
        self._others = dict(destination) if destination else {}
        self.fields = [QLineEdit(str(self._others.get(key, ""))) for key in DESTINATION_FIELDS]
        self.tls = _check_box("TLS", bool(destination and destination.tls))
        self.transverse = _check_box("Transverse", bool(destination and destination.transverse))
        self.transverse.setToolTip("It takes no tilted contours: resample a review that goes to it")
        self.test = button("Test", partial(test, self))
        self.test.setToolTip("Send a C-ECHO with the settings as they are shown")

    @property
    def is_filled(self) -> bool:
        return any(field.text().strip() for field in self.fields)

    @property
    def values(self) -> dict[str, object]:
        typed = dict(zip(DESTINATION_FIELDS, (f.text().strip() for f in self.fields), strict=True))
        ticks = {"tls": self.tls.isChecked(), "transverse": self.transverse.isChecked()}
        return self._others | typed | ticks


class SiteSheet(Sheet):
    saved = Signal(object)

    def __init__(self, parent: QWidget, site: Site, model: ModelSettings, hint: str = "") -> None:
        super().__init__(parent, "Site settings")
        self.setMinimumWidth(820)
        self._model = model
        self.styles: dict[str, tuple[QLineEdit, QLineEdit, QComboBox, QLineEdit]] = {}
        for structure in model.structures:
            style, kind = site.style(structure.name), QComboBox()
            kind.addItems(["Default", *ROI_TYPES])
            kind.setCurrentText(style.type)
            name = QLineEdit(style.name, placeholderText=structure.name)
            name.textChanged.connect(self._check_names)
            colour = QLineEdit(style.colour, placeholderText=structure.colour)
            self.styles[structure.name] = (name, colour, kind, QLineEdit(", ".join(style.aliases)))
        self.name_remarks = plain_label(role="notice", wrap=True)
        listener = site.receive
        self.ae_title, self.host = QLineEdit(site.ae_title), QLineEdit(listener.host)
        self.port = QLineEdit(str(listener.port))
        self.senders = QLineEdit(", ".join(listener.accept))
        days = f"{listener.keep_days:g}" if listener.keep_days else ""
        self.keep_days = QLineEdit(days, placeholderText="For ever")
        self.tls = _check_box("Require TLS", listener.tls)
        self.autostart = _check_box("Receive when the window opens", listener.start_with_window)
        self.certificates = {
            key: QLineEdit(str(getattr(site.tls, key, "")), placeholderText="A PEM file")
            for key in CERTIFICATE_FIELDS
        }
        # The last row is for a new one.
        self.destinations = [
            DestinationRow(each, self._test) for each in (*site.destinations, None)
        ]
        self.problem, self.verb = plain_label(hint, "notice", wrap=True), QPushButton("Save")
        self.verb.clicked.connect(self._save)
        self._testing = LatestJob(self)
        self._testing.failed.connect(self.problem.setText)
        self.fill(
            plain_label("Structures", "title"),
            _table(
                ("", "Exported name", "Colour", "Type", "Also known as"),
                [(plain_label(name), *fields) for name, fields in self.styles.items()],
            ),
            self.name_remarks,
            plain_label("Receiving", "title"),
            _table(
                ("Our AE title", "Listen on", "Port", "AE titles that may send", "Days to keep"),
                [(self.ae_title, self.host, self.port, self.senders, self.keep_days)],
            ),
            row(self.autostart, self.tls, None, spacing=24, margins=(0, 0, 0, 10)),
            plain_label("Destinations", "title"),
            _table(
                list(DESTINATION_FIELDS.values()),
                [(*e.fields, e.tls, e.transverse, e.test) for e in self.destinations],
            ),
            plain_label("TLS", "title"),
            _table(list(CERTIFICATE_FIELDS.values()), [list(self.certificates.values())]),
            self.problem,
            leave="Cancel",
            verb=self.verb,
        )
        self._check_names()

    def _check_names(self) -> None:
        names = [fields[0].text().strip() or name for name, fields in self.styles.items()]
        self.name_remarks.setText("\n".join(filter(None, map(tg263_remark, names))))
        self.name_remarks.setVisible(bool(self.name_remarks.text()))

    def _test(self, chosen: DestinationRow) -> None:
        typed = self._typed_identity() | {"destinations": [chosen.values]}

        def work() -> str:
            from uqviewer.exchange.sending import echo

            site = Site().edited(**typed)
            echo(site.destinations[0], site.ae_title, site.tls)
            return f"{site.destinations[0].title} answered."

        self.problem.setText("Testing…")
        self._testing.start(work, self.problem.setText)

    def _typed_identity(self) -> dict[str, object]:
        # Windows puts quotes round a path that is copied.
        paths = {key: field.text().strip(' "') for key, field in self.certificates.items()}
        tls = {key: path for key, path in paths.items() if path}
        return {"ae_title": self.ae_title.text(), "tls": tls or None}

    def _save(self) -> None:
        from uqviewer.exchange.tls import tls_context

        try:
            # The file may have changed while this was open, as when a profile is commissioned.
            site = self._edited(open_site())
            require_site_fits(site, self._model)
            if site.receive.tls or any(each.tls for each in site.destinations):
                tls_context(site.tls, server=False)
            site.save()
        except UQViewerError as error:
            self._testing.abandon()
            self.problem.setText(str(error))
        else:
            self.accept()
            self.saved.emit(site)

    def _edited(self, site: Site) -> Site:
        shown = {name.casefold() for name in self.styles}
        # Other models' structures keep their styles.
        styles: dict[str, object] = {
            name: style
            for name, style in site.structures.items()
            if name.strip().casefold() not in shown
        }
        for name, (exported, colour, kind, aliases) in self.styles.items():
            style = dict(site.style(name)) | {
                "name": exported.text(),
                "colour": colour.text().strip(),
                "type": kind.currentText() if kind.currentIndex() else "",
                "aliases": _listed(aliases),
            }
            if any(style.values()):
                styles[name] = style
        listener = {
            "host": self.host.text(),
            "port": self.port.text(),
            "accept": _listed(self.senders),
            "keep_days": self.keep_days.text().strip() or None,
            "tls": self.tls.isChecked(),
            "start_with_window": self.autostart.isChecked(),
        }
        return site.edited(
            **self._typed_identity(),
            structures=styles,
            receive=dict(site.receive) | listener,
            destinations=[each.values for each in self.destinations if each.is_filled],
        )


def _check_box(text: str, checked: bool) -> QCheckBox:
    box = QCheckBox(text)
    box.setChecked(checked)
    return box


def _listed(field: QLineEdit) -> list[str]:
    return [part.strip() for part in field.text().replace(";", ",").split(",") if part.strip()]


def _table(headings: Sequence[str], rows: Sequence[Sequence[QWidget]]) -> QGridLayout:
    table = QGridLayout()
    table.setContentsMargins(0, 0, 0, 10)
    for down, cells in enumerate([[plain_label(text, "muted") for text in headings], *rows]):
        for across, cell in enumerate(cells):
            table.addWidget(cell, down, across)
    return table
