"""One summary, and then one action that approves, exports, files the record and sends."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QComboBox, QFormLayout, QPushButton, QWidget

from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Dispatch, State
from uqviewer.network_settings import Destination
from uqviewer.review.record import ReviewRecord
from uqviewer.settings import Site
from uqviewer.triage.verdict import Level
from uqviewer.workflows import finishing
from uqviewer.workflows.exporting import ReviewExport, is_resampled_for
from uqviewer_app import wording
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.approval import SignOff
from uqviewer_app.window.dialogs.sheet import Sheet
from uqviewer_app.window.pdf_record import record_pdf
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session
from uqviewer_app.window.widgets import Line, column, plain_label, restyle
from uqviewer_app.window.workspace import SectionMaker

RESAMPLED = "It gets the scan and the contours resampled to transverse, marked as unapproved."


class FinishDialog(Sheet):
    """It stays open afterwards, to say what was done and what the destination answered."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        record: ReviewRecord,
        site: Site,
        files: ScanOpener,
        makers: Sequence[SectionMaker],
    ) -> None:
        super().__init__(parent, "Finish the review")
        self.setMinimumWidth(660)
        self._session, self._record, self._site = session, record, site
        self._files, self._makers = files, makers
        self._revision, self._is_working = record.review.revision, False
        self.filed: finishing.Filed | None = None
        self._watching = LatestJob(self)

        self.form = SignOff(parent, record, can_choose=False)
        self._destinations = finishing.destinations_for(record, site)
        self.destination = QComboBox()
        self.destination.addItems([*(each.title for each in self._destinations), "Do not send"])
        self.resampling = plain_label(RESAMPLED, "small", wrap=True)
        self._steps = QWidget()
        self._steps.setLayout(column(self.form, self._places(), self.resampling, spacing=10))
        self.outcome, self.delivery = plain_label(wrap=True), plain_label(wrap=True)
        self.problem = plain_label(role="warning", wrap=True)
        self.warnings = plain_label(self._warning_text(), "warning", wrap=True)
        self.verb = QPushButton()
        self.verb.clicked.connect(self._go_on)
        self.form.changed.connect(self._refresh)
        self.destination.currentIndexChanged.connect(self._refresh)

        identity = record.scan.identity
        scan = wording.series(identity.series_id, identity.description), identity.acquired
        self.fill(
            plain_label(wording.patient(identity.patient_name, identity.patient_id), "title", True),
            plain_label("  ·  ".join(filter(None, scan)), "muted", wrap=True),
            *(self.warnings, self._steps, self.outcome, self.delivery, self.problem),
            leave="Back",
            verb=self.verb,
        )
        self._refresh()
        self.form.name.setFocus()
        session.review_changed.connect(self._close_if_outdated)
        files.writing.failed.connect(self._fail)
        files.reception.changed.connect(self._ask_for_delivery)

    def reject(self) -> None:
        if not self._is_working:
            super().reject()

    def _warning_text(self) -> str:
        verdict = self._record.assessment.verdict if self._record.assessment else None
        texts = [text for make in self._makers if (s := make(self._record)) for text in s.warnings]
        if verdict and verdict.level is not Level.IN_DISTRIBUTION:
            texts.insert(0, f"{wording.VERDICT_TITLES[verdict.level]}. {verdict.reasons[0]}")
        return "\n".join(texts)

    def _places(self) -> QFormLayout:
        folder, form = Line(), QFormLayout(horizontalSpacing=18, verticalSpacing=6)
        folder.setText(str(finishing.records_folder(self._site)))
        why_not = "Nowhere: the site settings name no destination"
        if not self._record.scan.dicom:
            why_not = "Nowhere: this scan did not come from DICOM"
        sending = self.destination if self._destinations else plain_label(why_not, "muted")
        form.addRow(plain_label("File in", "muted"), folder)
        form.addRow(plain_label("Send to", "muted"), sending)
        return form

    @property
    def _chosen_destination(self) -> Destination | None:
        place = self.destination.currentIndex()
        return self._destinations[place] if place < len(self._destinations) else None

    def _refresh(self) -> None:
        record, sends = self._record, self._chosen_destination
        self.resampling.setVisible(bool(sends and is_resampled_for(sends, record.scan)))
        verb = "File and send" if sends else "File"
        if record.site.review.second_signer and len(record.review.approvals) < len(self.form.ticks):
            verb = "Sign"
        elif not record.is_approved:
            verb = "Approve and send" if sends else "Approve and file"
        self.verb.setText("Close the scan" if self.filed else verb)
        self.verb.setEnabled((record.is_approved or self.form.is_complete) and not self._is_working)
        self._steps.setVisible(not self.filed)
        self._steps.setEnabled(not self._is_working)
        for label in (self.warnings, self.outcome, self.delivery, self.problem):
            label.setVisible(bool(label.text()))
        self.adjustSize()

    def _close_if_outdated(self) -> None:
        """What is approved must be what this dialog showed."""
        review = self._session.review
        if not review or review.revision != self._revision or self.form.is_outdated:
            self.reject()

    def _go_on(self) -> None:
        session = self._session
        if self.filed:
            self.accept()
            self._files.unless_edits_are_lost(session.close_scan)
            return
        # A dose is read in the background, so a goal may have failed since the dialog opened.
        if (warnings := self._warning_text()) != self.warnings.text():
            self.warnings.setText(warnings)
            self._fail("The warnings have changed; read them, and then go on.")
            return
        name, reason = self.form.name.text(), self.form.reason.text()
        self._is_working = True
        try:
            is_signed = session.change_or_raise(
                lambda r: finishing.sign(r, self._site, name, reason)
            )
        except UQViewerError as error:
            self._fail(str(error))
            return
        self._revision = self._record.review.revision
        if is_signed:
            self.problem.clear()
            self.outcome.setText("Exporting…")
            self._refresh()
            # An approval leaves this computer only after the store has had the chance to keep it.
            session.autosave.after_saving(self._file)
        else:
            self.accept()
            session.note("Signed. Nothing is filed or sent until a second person has signed.")

    def _file(self) -> None:
        session, destination = self._session, self._chosen_destination
        try:
            export = ReviewExport.of(self._record, session.model.settings)
            pdf = record_pdf(self._record, session.view.levels, self._makers)
        except Exception:
            # The dialog must not stay locked.
            self._fail("The record could not be made, so nothing was filed or sent.")
            raise
        work = partial(finishing.file_and_send, export, pdf, self._site, destination)
        self._files.writing.start(work, partial(self._report, export))

    def _report(self, export: ReviewExport, filed: finishing.Filed) -> None:
        export.mark_done()
        self.filed, self._is_working = filed, False
        self.outcome.setText(f"✓  {export.outcome('Filed')}, with the record, in {filed.folder}")
        self.problem.setText("\n".join(filed.notes))
        if filed.dispatch:
            self.delivery.setText(f"Sending to {filed.dispatch.destination.title}…")
            self._files.reception.watch.refresh()
        self._refresh()
        # A second Enter must not close the scan before the outcome has been read.
        self.verb.setDefault(False)
        self.leave.setText("Stay on this scan")
        self.leave.setDefault(True)
        self.leave.setFocus()

    def _ask_for_delivery(self) -> None:
        if self.filed and self.filed.dispatch:
            self._watching.start(partial(finishing.delivery_of, self.filed.dispatch), self._deliver)

    def _deliver(self, dispatch: Dispatch) -> None:
        title = dispatch.destination.title
        if dispatch.state is State.SENT:
            self.delivery.setText(f"✓  {title} has stored the contours.")
        elif dispatch.reason:
            again = " UQViewer keeps trying while it is open." * (dispatch.state is State.SENDING)
            self.delivery.setText(f"Not sent yet. {dispatch.reason}{again}")
        is_late = dispatch.state is not State.SENT and bool(dispatch.reason)
        restyle(self.delivery, "role", "warning" * is_late)
        self._refresh()

    def _fail(self, message: str) -> None:
        self._is_working = False
        self.outcome.clear()
        self.problem.setText(message)
        self._refresh()
