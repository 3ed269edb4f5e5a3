"""The dose that is laid on the open scan, and the others that could be."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from uqviewer.dose import made_up
from uqviewer.errors import UQViewerError
from uqviewer.formats.files import File
from uqviewer.imaging.counting import printable
from uqviewer.imaging.dose import Dose, DoseSource
from uqviewer.review.record import ReviewRecord
from uqviewer.synthetic.course import is_demo
from uqviewer.workflows.dose_review import DoseReview
from uqviewer.workflows.finding_doses import doses_for, lay_dose, read_dose, read_dose_again
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session

if TYPE_CHECKING:
    from uqviewer.formats.dose import DoseFile

Read = TypeVar("Read")


class Display(StrEnum):
    LINES = "Lines"
    WASH = "Wash"
    OFF = "Off"


class OpenDose(QObject):
    #: The dose, its figures, the doses on offer or the display changed.
    changed = Signal()

    def __init__(self, session: Session, files: ScanOpener) -> None:
        super().__init__(files)
        self._session, self._files = session, files
        self.review: DoseReview | None = None
        self.offered: list[DoseFile] = []
        self.display = Display.LINES
        self._record: ReviewRecord | None = None
        self._prior: object = None
        #: As it was read, so that it can be laid again when the prior's match moves.
        self._as_read: Dose | None = None
        self._user_has_chosen = False
        self.reading, self.listing = LatestJob(self), LatestJob(self)
        self.reading.failed.connect(self._refuse)
        self.listing.failed.connect(session.note)
        # After the views have shown the edit.
        self._updating = QTimer(self, singleShot=True, interval=1)
        self._updating.timeout.connect(self.update)
        session.scan_changed.connect(self._follow_scan)
        session.review_changed.connect(self._updating.start)
        files.reception.changed.connect(self._list)

    def open(self, source: Path | File) -> None:
        self._user_has_chosen = True
        self._read(partial(read_dose, source), lambda found: self.take(*found))

    def close(self) -> None:
        self._user_has_chosen = True
        self._use(None)
        self._remember(None)

    def show(self, display: Display) -> None:
        self.display = display
        self.changed.emit()

    def update(self) -> None:
        """Bring the figures up to date with the review."""
        self._updating.stop()
        if not (record := self._record) or record.review.is_editing:
            return
        if record.prior != self._prior:
            self._prior = record.prior
            self._list()
            if self._as_read:
                self._use(self._as_read)
        if self.review:
            self.review.update()
            self.changed.emit()
        elif is_demo(record.scan) and record.prediction and not self._user_has_chosen:
            self._make_up(record)

    def _follow_scan(self) -> None:
        if self._session.record is not self._record:
            self._use(None)
            self._record, self.offered, self._user_has_chosen = self._session.record, [], False
            self._prior = self._record and self._record.prior
            self.show(Display.LINES)
            if source := self._record and self._record.dose:
                self._user_has_chosen = True
                again = partial(read_dose_again, source, self._beside)
                self._read(again, partial(self._take_again, source))
        self._list()

    @property
    def _beside(self) -> list[File]:
        return list(self._files.study.dose_files) if self._files.study else []

    def _take_again(self, source: DoseSource, dose: Dose | None) -> None:
        if dose:
            self._use(dose)
        else:
            self._session.note(
                f"The dose that you opened here has gone or changed: {printable(source.path)}. "
                "Open it again from the Dose menu."
            )

    def _remember(self, source: DoseSource | None) -> None:
        self._session.change(lambda record: setattr(record, "dose", source))

    def _list(self) -> None:
        self.listing.abandon()
        if (record := self._record) and record.scan.dicom:
            scan, prior, beside = record.scan, record.prior, self._beside
            self.listing.start(lambda: doses_for(scan, prior, beside), self._offer)

    def _offer(self, found: "list[DoseFile]") -> None:
        """One dose is opened unasked. Between several, only the user can choose."""
        if {each.uid for each in found} == {each.uid for each in self.offered}:
            return
        self.offered = found
        if len(found) == 1 and not (self.review or self._user_has_chosen):
            self._read(lambda: read_dose(found[0].file)[0], self.take)
        elif len(found) > 1 or (found and not self._is_chosen(found[0])):
            self._session.note("There is more than one dose for this scan; choose on the Dose tab.")
        self.changed.emit()

    def _is_chosen(self, offered: "DoseFile") -> bool:
        source = self._record.dose if self._record else None
        return source is not None and Path(source.path).name == offered.file.name

    def _make_up(self, record: ReviewRecord) -> None:
        if (target := record.target) and not self.reading.busy:
            self.display = Display.OFF
            self._read(lambda: made_up.conformal_dose(target, record.scan.grid), self.take)

    def _read(self, read: Callable[[], Read], then: Callable[[Read], None]) -> None:
        def work() -> Read:
            # The layer needs it, and here its slow import does not stall the window.
            import_module("uqviewer.imaging.reslicing")
            return read()

        if self._record:
            self.reading.start(work, then)

    def take(self, dose: Dose, source: DoseSource | None = None) -> None:
        """A dose that is refused leaves the open one as it is. The review keeps the `source`."""
        try:
            if self._record:
                lay_dose(dose, self._record.scan, self._record.prior)
        except UQViewerError as error:
            self._refuse(str(error))
            return
        self._use(dose)
        if source:
            self._remember(source)
        if self.review and not made_up.is_made_up(dose):
            self._session.note(
                " ".join([f"Opened the dose {title_of(dose)}.", *self.review.dose.remarks])
            )

    def _use(self, dose: Dose | None) -> None:
        self.review = self._as_read = None
        if not dose:
            self.reading.abandon()
        if record := self._record:
            record.finding_queue.rank = None
        if record and dose:
            site = (
                record.site.changed(goals=made_up.GOALS)
                if made_up.is_made_up(dose)
                else record.site
            )
            try:
                self.review = DoseReview(record, lay_dose(dose, record.scan, record.prior), site)
            except UQViewerError:
                self._session.note(
                    "The reference dose is closed, as its prior is no longer in use."
                )
            else:
                self._as_read, record.finding_queue.rank = dose, self.review.rank
                self.review.update()
        self.changed.emit()

    def _refuse(self, reason: str) -> None:
        self._session.refuse("Cannot open this dose", reason)


def title_of(dose: Dose) -> str:
    return dose.title or dose.name
