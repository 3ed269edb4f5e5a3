"""Showing what is about to be sent, and where; and then what the receiver said."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QComboBox, QFormLayout, QPushButton, QWidget

from uqviewer.exchange.ledger import Dispatch, State
from uqviewer.formats.kinds import Format
from uqviewer.networks.settings import ModelSettings
from uqviewer.settings import Site
from uqviewer.triage.verdict import Level
from uqviewer.workflows import review_sending
from uqviewer.workflows.arrival_decisions import cancel
from uqviewer.workflows.exporting import ReviewExport, is_resampled_for
from uqviewer_app import wording
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.exchange.site_sheet import SiteSheet
from uqviewer_app.window.widgets import button, plain_label, row

POLL_MS = 200
KEEPS_TRYING = (
    "UQViewer keeps trying, also after you close this and after a restart. It stops if you change "
    "the contours."
)
KINDS = {"RT Structure Set": Format.RTSTRUCT, "Segmentation": Format.SEG}


class SendSheet(Sheet):
    def __init__(
        self,
        parent: QWidget,
        snapshot: ReviewExport,
        site: Site,
        model: ModelSettings,
        writing: LatestJob,
    ) -> None:
        super().__init__(parent, "Send the contours")
        self.setMinimumWidth(560)
        self._snapshot, self._contours = snapshot, review_sending.contours_of(snapshot.record)
        self._writing, self._asking = writing, LatestJob(self)
        self._dispatch: Dispatch | None = None
        self._notes: list[str] = []
        self._outcome = ""
        self.destination, self.kind = QComboBox(), QComboBox()
        self.kind.addItems(list(KINDS))
        self.verb, self.outcome = QPushButton("Send"), plain_label(wrap=True)
        self.verb.clicked.connect(self._start)
        self.stop = button("Stop trying", self._stop)
        writing.idle.connect(self._refresh)
        self._asking.failed.connect(self.outcome.setText)
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)

        def ask_for_settings() -> None:
            SiteSheet(self, self._site, model).saved.connect(self._take_site)

        export = snapshot.export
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
        heading = plain_label("Send the contours", "title")
        self.fill(heading, form, self.outcome, row(self.stop, None), verb=self.verb)
        self._take_site(site)

    def reject(self) -> None:
        # It stays until the file is in the outbox, so that a failure to write it is seen.
        if not self._writing.busy:
            super().reject()

    def _take_site(self, site: Site) -> None:
        self._site = site
        self.destination.clear()
        self.destination.addItems([each.title for each in site.destinations])
        self._refresh()

    def _start(self) -> None:
        destination = self._site.destinations[self.destination.currentIndex()]
        snapshot, kind = self._snapshot, KINDS[self.kind.currentText()]
        what = snapshot, self._contours, kind
        is_resampled = is_resampled_for(destination, snapshot.export.scan, kind)
        self._outcome = (snapshot.unapproved() if is_resampled else snapshot).outcome("Sent")
        self._dispatch = None
        self._writing.start(
            partial(review_sending.queue, *what, destination, self._site), self._follow
        )
        self._refresh()

    def _follow(self, queued: tuple[Dispatch, list[str]]) -> None:
        self._dispatch, self._notes = queued
        self._timer.start()

    def _poll(self) -> None:
        if self._dispatch and not self._asking.busy:
            self._asking.start(partial(review_sending.look_up, self._dispatch.id), self._take)

    def _take(self, dispatch: Dispatch | None) -> None:
        self._dispatch = dispatch
        if not dispatch or dispatch.state is not State.SENDING:
            self._timer.stop()
        if dispatch and dispatch.state is State.SENT:
            self._snapshot.mark_done()
        self._refresh()

    def _stop(self) -> None:
        if self._dispatch:
            self._asking.start(partial(cancel, self._dispatch.id), lambda _: self._poll())

    def _refresh(self) -> None:
        state = self._dispatch.state if self._dispatch else None
        is_free = not self._writing.busy and state in (None, State.CANCELLED)
        self.verb.setEnabled(is_free and bool(self._site.destinations))
        self.stop.setVisible(state is State.SENDING)
        self.outcome.setText(self._account())
        self.adjustSize()

    def _account(self) -> str:
        if not (dispatch := self._dispatch):
            if self._writing.busy:
                return "Sending…"
            return "" if self._site.destinations else "There is no destination yet: add one."
        if dispatch.state is State.SENT:
            sent = f"{self._outcome}. {dispatch.reason}"
            return "\n\n".join([sent, *self._notes])
        if dispatch.state is State.CANCELLED:
            return dispatch.reason
        return (
            f"Not sent yet. {dispatch.reason}\n\n{KEEPS_TRYING}" if dispatch.reason else "Sending…"
        )
