"""The sweep from the apex to the base, and the findings that it meets."""

import time
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication

from uqviewer.imaging.planes import TRANSVERSE
from uqviewer.review.alternatives import Alternative, alternatives
from uqviewer.review.finding_queue import Status
from uqviewer.triage.findings.finding import Finding
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run

# A slice counts as seen once it has stayed on screen this long for each millimetre of its
# thickness, within these limits. A key that is held down passes it sooner.
LOOK_MS_PER_MM, LOOK_RANGE_MS = 80, (100, 250)
# Other contours take a few frames to work out, so they wait until scrolling has paused.
CHOICES_AFTER_MS = 300
# A finding cannot be accepted sooner than this after it came up, or after the last try.
ACCEPT_AFTER_SECONDS = 0.2


class FindingNavigator(QObject):
    """Make it before the widgets, so that it is up to date when they redraw."""

    #: The findings, their statuses or the seen slices changed. `moved` follows.
    changed = Signal()
    #: The finding in hand, or the other contours on offer there, changed.
    moved = Signal()
    #: A Finding is to be brought into view.
    visited = Signal(object)

    def __init__(self, parent: QObject, session: Session) -> None:
        super().__init__(parent)
        self._session = session
        #: In the order of the sweep, or worst first.
        self.queue: list[tuple[Finding, Status]] = []
        self.worst_first = False
        #: The slices that approval expects to have been seen, and those that have been.
        self.unseen: set[int] = set()
        self.seen: frozenset[int] = frozenset()
        self.current: Finding | None = None
        self.choices: list[Alternative] = []
        #: The one choice that is on show.
        self.previewed: int | None = None
        #: Whether the transverse view has the whole target in sight. The views set this.
        self.shows_target: Callable[[], bool] = lambda: True
        self._choices_are_for: object = None
        self._last_worst: Finding | None = None
        self._has_begun = False
        self._acceptable_from = 0.0
        self._followed: tuple[object, ...] = ()
        self._looking = QTimer(self, singleShot=True)
        self._looking.timeout.connect(self._mark_seen)
        self._pausing = QTimer(self, singleShot=True, interval=CHOICES_AFTER_MS)
        self._pausing.timeout.connect(self._offer_choices)
        session.scan_changed.connect(self._forget)
        session.review_changed.connect(self._refresh)
        session.run_changed.connect(self._follow)
        session.display_changed.connect(self._follow)

    @property
    def status(self) -> Status | None:
        return next((status for each, status in self.queue if each is self.current), None)

    @property
    def open_count(self) -> int:
        return sum(status is Status.OPEN for _, status in self.queue)

    @property
    def is_done(self) -> bool:
        return not (self.unseen or self.open_count)

    @property
    def has_begun(self) -> bool:
        """The slice that a review opens on does not begin the sweep."""
        return self._has_begun or len(self.seen) > 3

    @property
    def here(self) -> list[tuple[Finding, Status]]:
        """The findings of the slice on show: those still to be answered, then the worst."""
        index = self._session.view.slice_index
        found = [(f, s) for f, s in self.queue if index in f.slices and not f.kind.is_of_whole]
        waiting = (Status.OPEN, Status.SEEN)
        return sorted(found, key=lambda pair: (pair[1] not in waiting, -pair[0].weight))

    @property
    def obstacle(self) -> str:
        """Why the slice on show does not count as seen, or ""."""
        session, view = self._session, self._session.view
        if view.large_axis != TRANSVERSE:
            return "Slices count as seen in the large transverse view (F5)."
        review = session.review
        hidden = (
            [n for n in review.hidden if review.has_label(n) and review.mask(n)] if review else []
        )
        if view.overlays_hidden or hidden:
            return "With contours hidden, no slice counts as seen."
        return "" if self.shows_target() else "Zoom out (Z) for this slice to count as seen."

    def sweep(self, step: int = 1) -> None:
        """To the next slice that is unseen or has an open finding; then to what else is open."""
        session, here = self._session, self._session.view.slice_index
        session.end_stroke()
        self._order(worst_first=False)
        still_open = [each for each, status in self.queue if status is Status.OPEN]
        local = [each for each in still_open if not each.kind.is_of_whole]
        stops = self.unseen | {each.slice_index for each in local}
        ahead = [n for n in stops if (n - here) * step > 0] if self.has_begun else []
        others = [each for each in still_open if each is not self.current]
        self._has_begun = True
        if ahead or stops - {here}:
            index = min(ahead or stops, key=lambda n: n * step)
            session.show(slice_index=index, large_axis=TRANSVERSE, overlays_hidden=False)
            if self.current:
                self.visited.emit(self.current)
        elif others:
            place = still_open.index(self.current) if self.current in still_open else -1
            self.visit(still_open[(place + step) % len(still_open)])
        elif not self.is_done:
            session.show(large_axis=TRANSVERSE, overlays_hidden=False)

    def step_by_weight(self, step: int) -> None:
        """To the worst open finding, and from there to the next worst."""
        session = self._session
        session.end_stroke()
        self._order(worst_first=True)
        queue = session.record.finding_queue if session.record else None
        if finding := queue and queue.next_open(self._last_worst, step):
            self._last_worst = finding
            self.visit(finding)
        else:
            session.note("No finding is open.")

    def visit(self, finding: Finding) -> None:
        session = self._session
        session.end_stroke()
        session.show(structure_id=finding.label, large_axis=TRANSVERSE, overlays_hidden=False)
        if session.review and finding.label in session.review.hidden:
            session.toggle_hidden(finding.label)
        if session.view.slice_index not in finding.slices:
            session.go_to_slice(finding.slice_index)
        self._hold(self._listed(finding))
        self._offer_choices()
        self.visited.emit(finding)

    def answer(self) -> None:
        """Take the other contour that is on show; or else accept the present one, and go on."""
        if self.previewed is not None:
            self.take(self.previewed)
            return
        session, finding, now = self._session, self.current, time.monotonic()
        is_hasty, self._acceptable_from = now < self._acceptable_from, now + ACCEPT_AFTER_SECONDS
        if is_hasty or not finding:
            return
        is_hidden = session.review and finding.label in session.review.hidden
        if session.view.large_axis != TRANSVERSE or session.view.overlays_hidden or is_hidden:
            self.visit(finding)
            session.note("This is the finding. Press Enter again to accept it.")
            return
        if self.status not in (Status.CORRECTED, Status.ACCEPTED):
            session.change(lambda record: record.finding_queue.accept(finding))
        if waiting := [each for each, status in self.here if status is Status.OPEN]:
            self.visit(waiting[0])
        else:
            self.step_by_weight(1) if self.worst_first else self.sweep()

    def reopen(self) -> None:
        if finding := self.current:
            self._session.change(lambda record: record.finding_queue.accept(finding, False))

    def next_here(self) -> None:
        """To the slice's next finding."""
        if found := [each for each, _ in self.here]:
            place = found.index(self.current) if self.current in found else -1
            self.visit(found[(place + 1) % len(found)])

    def preview_next(self) -> None:
        """Show the next other contour, or after the last of them, none."""
        self._session.end_stroke()
        self._offer_choices()
        if not self.choices:
            self._session.note("The model drew no other contour here.")
            return
        self._session.show(large_axis=TRANSVERSE, overlays_hidden=False)
        number = 0 if self.previewed is None else self.previewed + 1
        self.preview(number if number < len(self.choices) else None)

    def preview(self, number: int | None) -> None:
        self.previewed = number
        self.moved.emit()

    def take(self, number: int) -> None:
        self._session.end_stroke()
        if number < len(self.choices):
            self._session.edit(self.choices[number].take)

    def _forget(self) -> None:
        self.current = self._last_worst = None
        self._has_begun = self.worst_first = False

    def _order(self, worst_first: bool) -> None:
        if worst_first != self.worst_first:
            self.worst_first = worst_first
            self._refresh()

    def _listed(self, finding: Finding | None) -> Finding | None:
        return next((each for each, _ in self.queue if finding and each.key == finding.key), None)

    def _follow(self) -> None:
        session, view = self._session, self._session.view
        before = self._followed
        self._followed = session.run, session.assessment, view.slice_index, self.obstacle
        if before[:2] != self._followed[:2]:
            self._refresh()
        elif before != self._followed:
            self._arrive()

    def _refresh(self) -> None:
        session, record = self._session, self._session.record
        known = {each.key for each, _ in self.queue}
        self.queue, self.unseen, self.seen = [], set(), frozenset()
        # Until the first contours come, "there is no contour" is not news.
        if record and (session.run is not Run.RUNNING or session.prediction):
            queue = record.finding_queue
            findings = queue.findings if self.worst_first else queue.in_sweep_order
            self.queue = [(each, queue.status(each)) for each in findings]
            self.unseen = {n for id in record.review.structures for n in queue.unseen_slices(id)}
            self.seen = queue.seen.indices
        # What an edit has just raised here matters more than a doubt about another structure.
        held = self._listed(self.current)
        raised = (f for f, _ in self.here if not (f.kind.is_doubt or f.key in known))
        self.current = next((f for f in raised if held and f.label != held.label), held)
        self._arrive(announce=self.changed.emit)

    def _arrive(self, announce: Callable[[], None] = lambda: None) -> None:
        """Keep the finding in hand while it is on this slice; otherwise take the slice's own."""
        session, current = self._session, self.current
        if not (current and session.view.slice_index in current.slices):
            current = next((each for each, _ in self.here), None)
        self._hold(current, announce)
        if session.scan:
            shortest, longest = LOOK_RANGE_MS
            look_ms = round(LOOK_MS_PER_MM * session.scan.grid.spacing_mm[0])
            self._looking.start(min(max(look_ms, shortest), longest))
            self._pausing.start()

    def _hold(self, finding: Finding | None, announce: Callable[[], None] = lambda: None) -> None:
        if finding is not self.current:
            self._acceptable_from = time.monotonic() + ACCEPT_AFTER_SECONDS
        self.current = finding
        if self._choices_are_for != self._choices_state():
            self.choices, self.previewed, self._choices_are_for = [], None, None
        announce()
        self.moved.emit()

    def _choices_state(self) -> object:
        review, finding = self._session.review, self.current
        return review and finding and (finding.key, review.mask(finding.label), review.protected)

    def _offer_choices(self) -> None:
        record, state = self._session.record, self._choices_state()
        if record and self.current and not self._session.gesture and state != self._choices_are_for:
            self._choices_are_for = state
            if self.current.label not in record.review.protected:
                self.choices = alternatives(record.review, record.prediction, self.current)
            self.moved.emit()

    def _mark_seen(self) -> None:
        session, record = self._session, self._session.record
        if not record or session.gesture or session.run is Run.RUNNING:
            return
        if not self.shows_target():
            # Zooming and panning send no signal, so look again.
            self._follow()
            self._looking.start()
            return
        if self._followed[-1] != self.obstacle:
            self._follow()
            return
        is_in_sight = not (self.obstacle or QApplication.activeModalWidget())
        if is_in_sight and record.finding_queue.seen.mark(session.view.slice_index):
            session.autosave.save_soon()
            self._refresh()
