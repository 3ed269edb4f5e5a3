"""Finds the open scan's prior and starts the review from it, off the window's thread."""

from collections.abc import Callable, Collection
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from uqviewer.adaptation.prior import Prior
from uqviewer.adaptation.prior_use import Method, PriorUse
from uqviewer.errors import UQViewerError
from uqviewer.imaging.grid import Vector
from uqviewer.workflows.fractions import FractionStart, Proposal, drawn_in, propose
from uqviewer.workflows.stored_priors import find_prior
from uqviewer_app.window.background import LatestJob
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run

if TYPE_CHECKING:
    from uqviewer.adaptation.adaptation import Adaptation


class PriorControl(QObject):
    """The prior is looked up while the model runs, and registered once that has ended."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.start: FractionStart | None = None
        self.job = LatestJob(self)
        self.job.failed.connect(self._fail)
        self.job.idle.connect(self._advance)
        #: Why the last piece of work failed, or "".
        self.failure = ""
        self._found: Prior | PriorUse | None = None
        #: The prediction that the prior was last registered with, in a list once that has happened.
        self._registered_with: list[object] = []
        #: What a job is preparing. Further nudges add to it.
        self._pending: Adaptation | None = None
        session.scan_changed.connect(self._open)
        session.run_changed.connect(self._advance)
        session.review_changed.connect(self._follow)

    @property
    def use(self) -> PriorUse | None:
        return self.start.record.prior if self.start else None

    @property
    def adaptation(self) -> "Adaptation | None":
        """None unless a prior has been registered and accepted."""
        proposal = self.start.proposal if self.start else None
        return proposal.adaptation if proposal else None

    @property
    def is_adjustable(self) -> bool:
        is_in_force = self.start and self.start.is_in_force
        return bool(is_in_force and self.adaptation and self._registered_with)

    @property
    def is_waiting(self) -> bool:
        """Whether a prior has been found that may yet replace the contours on show."""
        return isinstance(self._found, Prior) and not (self._registered_with and not self.job.busy)

    @property
    def is_done(self) -> bool:
        return bool(self._registered_with) and not self.job.busy

    def look_again(self) -> None:
        """For when the pinned reference has changed, or the contours rest on another match."""
        if not self.start:
            return
        store, scan, keep = self._session.store, self.start.record.scan, self.start.prior_to_keep

        def look() -> Prior | PriorUse | None:
            found = find_prior(store, scan, keep)
            if isinstance(found, Prior):
                # Loading the registration takes a moment, which the model's run hides.
                import_module("uqviewer.adaptation.findings")
            return found

        self._found, self._registered_with, self._pending, self.failure = None, [], None, ""
        self.job.start(look, lambda found: setattr(self, "_found", found))
        self.changed.emit()

    def start_from(self, prior: Prior | None = None) -> None:
        """At the user's request: from this prior, or else from the one that was found."""
        if start := self.start:
            scan, drawn, known = start.record.scan, drawn_in(start.record), start.proposal
            work = partial(propose, prior, scan, drawn) if prior else lambda: known
            self._found = prior or self._found
            self._carry_when_ready(work, chosen=bool(prior))

    def switch(self, id: int, method: Method) -> None:
        """The structure's edits are lost, until it is undone."""
        if adaptation := self._pending or self.adaptation:
            name = adaptation.members[id].name
            self._adjust(partial(adaptation.with_methods, {name: method}), [id])

    def nudge(self, step_mm: Vector | None) -> None:
        """None takes the nudge back to nothing."""
        if adaptation := self._pending or self.adaptation:
            x, y, z = map(sum, zip(adaptation.nudge_mm, step_mm or (0, 0, 0), strict=True))
            self._adjust(partial(adaptation.with_nudge, (x, y, z) if step_mm else (0, 0, 0)))

    def _adjust(self, change: Callable[[], "Adaptation"], replacing: Collection[int] = ()) -> None:
        try:
            self._pending = change()
        except UQViewerError as error:
            self._session.note(str(error))
        else:
            self._carry_when_ready(partial(Proposal.of, self._pending), replacing)

    def _carry_when_ready(
        self,
        work: Callable[[], Proposal | None],
        replacing: Collection[int] = (),
        chosen: bool = False,
    ) -> None:
        def carry(proposal: Proposal | None) -> None:
            self._pending = None
            if proposal and proposal.adaptation:
                self._change(lambda start: start.carry(proposal, replacing, chosen))
            elif proposal:
                self._session.refuse("The prior cannot be used", " ".join(proposal.use.reasons))

        self.job.start(work, carry)
        self.changed.emit()

    def _open(self) -> None:
        record = self._session.record
        if self.start and self.start.record is record:
            return
        self.job.abandon()
        self.start, self._found = FractionStart(record) if record else None, None
        self.look_again()
        self.changed.emit()

    def _advance(self) -> None:
        session, start = self._session, self.start
        is_ready = start and start.record is session.record and session.run is not Run.RUNNING
        if (
            start
            and is_ready
            and not self.job.busy
            and self._registered_with != [session.prediction]
        ):
            self._registered_with, record = [session.prediction], start.record
            offer = partial(self._offer, not record.has_work)
            if isinstance(self._found, Prior):
                scans = self._found, record.scan, drawn_in(record), record.prior
                self.job.start(partial(propose, *scans), offer)
            elif (self._found or record.prior) and not self.failure:
                offer(Proposal(self._found) if self._found else None)
        self.changed.emit()

    def _offer(self, may_replace: bool, proposal: Proposal | None) -> None:
        self._change(lambda start: start.offer(proposal, may_replace))

    def _change(self, work: Callable[[FractionStart], list[str]]) -> None:
        start, remarks = self.start, list[str]()
        if start and self._session.change(lambda _: remarks.extend(work(start))) and remarks:
            self._session.note(" ".join(remarks))

    def _follow(self) -> None:
        if self.start and self.start.record is self._session.record:
            before = self.start.record.prior
            self.start.follow_history()
            if self.start.record.prior is not before:
                # The queue and the store must hear that the prior's findings came or went.
                self._session.change(lambda _: None)
                # A job that is under way was begun for the match that has just been left.
                if self.start.is_in_force and (self.job.busy or not self.start.proposal):
                    self.look_again()
        self.changed.emit()

    def _fail(self, message: str) -> None:
        self.failure, self._pending = message, None
        self._session.note(message)
