"""Pinning a reference, from which each of the patient's later scans then starts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog

from uqviewer.workflows.stored_priors import pin_prior, pin_review
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.dialogs.browse import browse
from uqviewer_app.window.fractions.prior_control import PriorControl
from uqviewer_app.window.widgets import confirm
from uqviewer_app.window.workspace import Workspace


class Pinning(QObject):
    def __init__(self, workspace: Workspace, priors: PriorControl) -> None:
        super().__init__(workspace.window)
        self._workspace, self._session, self._priors = workspace, workspace.session, priors
        #: The title of the open patient's reference, or "".
        self.pinned = ""
        self.job, self._reading = LatestJob(self), LatestJob(self)
        self.job.failed.connect(partial(self._session.refuse, "The reference is unchanged"))
        self._session.scan_changed.connect(self._read_title)

    def pin_open_review(self) -> None:
        self._session.end_stroke()
        if record := self._session.record:
            self._pin(partial(pin_review, self._session.store, record.scan, record.review.state()))

    def ask_for_files(self) -> None:
        window, file = self._workspace.window, QFileDialog.FileMode.ExistingFile

        def ask_for_contours(image: Path) -> None:
            browse(window, "The reference's contours", file, partial(self.pin_files, image))

        title = "The reference scan: an image, a zip, or one file of a DICOM series"
        browse(window, title, file, ask_for_contours)

    def pin_files(self, image: Path, contours: Path) -> None:
        # The file readers would slow the window's start.
        from uqviewer.workflows.prior_files import read_prior

        session = self._session
        if record := session.record:
            read = partial(read_prior, image, contours, session.model.settings, record.site)
            self._pin(lambda: pin_prior(session.store, read()[0], record.scan))

    def unpin(self) -> None:
        if scan := self._session.scan:
            work = partial(self._session.store.unpin, scan.identity.patient)
            text = f"Later scans will start from the last approved review, not from {self.pinned}."
            said = "The reference is unpinned."
            start = partial(self.job.start, work, lambda _: self._changed(said))
            confirm(self._workspace.window, "Unpin the reference?", text, "Unpin", start)

    def _pin(self, work: Callable[[], str]) -> None:
        def pinned(title: str) -> None:
            self._changed(f"This patient's scans now start from {title}.")

        if self.pinned:
            text = f"It takes the place of {self.pinned}."
            start = partial(self.job.start, work, pinned)
            confirm(self._workspace.window, "Replace the reference?", text, "Replace", start)
        else:
            self.job.start(work, pinned)

    def _changed(self, remark: str) -> None:
        self._session.note(remark)
        self._read_title()
        self._priors.look_again()

    def _read_title(self) -> None:
        self._take_title("")
        self._reading.abandon()
        if scan := self._session.scan:
            work = partial(self._session.store.pinned, scan.identity.patient)
            self._reading.start(work, self._take_title)

    def _take_title(self, title: str) -> None:
        self.pinned = title
        self._workspace.commands.refresh()
