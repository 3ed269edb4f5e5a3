"""Walking the queue of findings."""

from PySide6.QtCore import QObject, Signal

from uqviewer.review.alternatives import Alternative, alternatives
from uqviewer.review.edits import Edit
from uqviewer.review.finding_queue import Status
from uqviewer.review.record import ReviewRecord
from uqviewer.triage.findings.finding import Finding
from uqviewer_app import wording
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run


class FindingNavigator(QObject):
    """Make it before the widgets, so that it is up to date when they redraw."""

    changed = Signal()
    #: A Finding is to be brought into view.
    visited = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.queue: list[tuple[Finding, Status]] = []
        self.current: Finding | None = None
        self.choices: list[Alternative] = []
        #: The choice under the pointer, and the one that was taken.
        self.previewed: int | None = None
        self.taken: int | None = None
        self._choices_are_for: object = None
        self._taken_edit: Edit | None = None
        session.scan_changed.connect(self._forget)
        session.review_changed.connect(self._refresh)
        session.run_changed.connect(self._follow_run)
        self._run = session.run

    @property
    def status(self) -> Status | None:
        return next((status for each, status in self.queue if each is self.current), None)

    @property
    def open_count(self) -> int:
        return sum(status is Status.OPEN for _, status in self.queue)

    def visit(self, finding: Finding) -> None:
        session = self._session
        session.end_stroke()
        self.current, self._choices_are_for = finding, None
        row, column = finding.centre
        session.show(label=finding.label, overlays_hidden=False)
        session.go_to(slice_index=finding.slice_index, row=row, column=column)
        self._refresh()
        self.visited.emit(finding)

    def step(self, step: int) -> None:
        record = self._session.record
        self._session.end_stroke()
        if record and (finding := record.finding_queue.next_open(self.current, step)):
            self.visit(finding)
        else:
            self.current = None
            self._refresh()
            self._session.noted.emit(f"No finding is open. {wording.UNFLAGGED}")

    def accept(self) -> None:
        """The contour is right as it stands. Then on to the next finding."""
        if finding := self.current:
            self._session.end_stroke()
            if self.status is Status.OPEN and self._session.view.slice_index not in finding.slices:
                self.visit(finding)
                self._session.noted.emit("This is the finding. Press Enter again to accept it.")
                return
            # If a correction is undone later, the finding must open again.
            if self.status is Status.OPEN:
                self._session.change(lambda record: record.finding_queue.accepted.add(finding.key))
            self.step(1)

    def reopen(self) -> None:
        if finding := self.current:
            self._session.change(lambda record: record.finding_queue.accepted.discard(finding.key))

    def take(self, number: int) -> None:
        session = self._session
        session.end_stroke()
        if not (self.current and number < len(self.choices)):
            return
        if session.view.slice_index not in self.current.slices:
            session.go_to_slice(self.current.slice_index)
        choice = self.choices[number]

        def take(record: ReviewRecord) -> None:
            review = record.review
            review.require_unlocked(choice.label)
            # A change of mind gives back what the last choice took from other structures.
            if self.taken is not None and review.done and review.done[-1] is self._taken_edit:
                review.undo()
            self._taken_edit = review.done[-1] if choice.take(review) else None
            # The other choices cover the same zone, so they stay on offer.
            self.taken, self._choices_are_for = number, self._state(record)

        session.change(take)

    def preview(self, number: int | None) -> None:
        self.previewed = number
        self.changed.emit()

    def _forget(self) -> None:
        self.current = self._taken_edit = None

    def _follow_run(self) -> None:
        if self._session.run is not self._run:
            self._run = self._session.run
            self._refresh()

    def _state(self, record: ReviewRecord) -> object:
        return self.current, dict(record.review.versions), set(record.review.locked)

    def _refresh(self) -> None:
        record = self._session.record
        # Until the first contours come, "there is no contour" is not news.
        waiting = self._session.run is Run.RUNNING and not self._session.prediction
        findings = record.finding_queue.findings if record and not waiting else []
        self.queue = [(each, record.finding_queue.status(each)) for each in findings if record]
        key = self.current.key if self.current else None
        self.current = next((each for each in findings if each.key == key), None)
        if not (record and self.current):
            self.choices, self._choices_are_for = [], None
        elif self._choices_are_for != self._state(record):
            self.choices = alternatives(record.review, record.prediction, self.current)
            self._choices_are_for, self.previewed, self.taken = self._state(record), None, None
        self.changed.emit()
