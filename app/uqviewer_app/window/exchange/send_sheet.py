"""Showing what is about to be sent, and where; and then what the receiver said."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QComboBox, QFormLayout, QPushButton, QWidget

from uqviewer.formats.kinds import Format
from uqviewer.network_settings import Destination
from uqviewer.settings import Site
from uqviewer.triage.verdict import Level
from uqviewer.workflows.configuration import configure
from uqviewer_app import wording
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.exchange.site_sheet import SiteSheet
from uqviewer_app.window.widgets import button, plain_label, row

if TYPE_CHECKING:
    from uqviewer.review.export import Export

KINDS = {"RT Structure Set": Format.RTSTRUCT, "Segmentation": Format.SEG}


class SendSheet(Sheet):
    def __init__(
        self,
        parent: QWidget,
        export: "Export",
        site: Site,
        job: LatestJob,
        send: Callable[[Site, Destination, Format], None],
    ) -> None:
        super().__init__(parent, "Send the contours")
        self.setMinimumWidth(560)
        self._job, self._send, self._sent = job, send, False
        self.destination, self.kind = QComboBox(), QComboBox()
        self.kind.addItems(list(KINDS))
        self.verb, self.outcome = QPushButton("Send"), plain_label(wrap=True)
        self.verb.clicked.connect(self._start)
        job.idle.connect(self._refresh)

        def ask_for_settings() -> None:
            SiteSheet(self, self._site, configure().model.settings).saved.connect(self._take_site)

        identity, remarks = export.scan.identity, export.remarks
        approval = f"Approved by {remarks.approval[0]}" if remarks.approval else "Not approved"
        verdict = wording.VERDICT_TITLES[Level(remarks.verdict)] if remarks.verdict else "None"
        form = QFormLayout(horizontalSpacing=18, verticalSpacing=9)
        for title, text in (
            ("Patient", identity.patient_title),
            ("Series", f"{identity.series_id}, {identity.description}, {identity.acquired}"),
            ("Status", approval),
            ("Verdict", verdict),
        ):
            form.addRow(plain_label(title, "muted"), plain_label(text, wrap=True))
        self.edit = button("Edit…", ask_for_settings)
        places = row(self.destination, self.edit)
        places.setStretch(0, 1)
        form.addRow(plain_label("To", "muted"), places)
        form.addRow(plain_label("As", "muted"), self.kind)
        self._take_site(site)
        self.fill(plain_label("Send the contours", "title"), form, self.outcome, verb=self.verb)

    def report(self, text: str) -> None:
        self._sent = True
        self.outcome.setText(text)

    def reject(self) -> None:
        # It stays until the receiver has answered, so that the answer is seen.
        if not self._job.busy:
            super().reject()

    def _take_site(self, site: Site) -> None:
        self._site, self._sent = site, False
        self.destination.clear()
        self.destination.addItems([each.title for each in site.destinations])
        self.outcome.setText("" if site.destinations else "There is no destination yet: add one.")
        self._refresh()

    def _start(self) -> None:
        destination = self._site.destinations[self.destination.currentIndex()]
        self._send(self._site, destination, KINDS[self.kind.currentText()])
        self.outcome.setText("Sending…")
        self._refresh()

    def _refresh(self) -> None:
        if not (self._job.busy or self._sent) and self._site.destinations:
            self.outcome.clear()
        self.verb.setEnabled(bool(self._site.destinations) and not (self._job.busy or self._sent))
