"""Starting a review from its prior, and keeping the record of that true as the review goes on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from uqviewer.adaptation.prior import Prior, counterpart
from uqviewer.adaptation.prior_use import PriorUse
from uqviewer.imaging.masks import union
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import Role, Source, Structure
from uqviewer.review.edits import Action, Replacement
from uqviewer.review.membership import adopt
from uqviewer.review.record import ReviewRecord
from uqviewer.triage.findings.finding import Finding

if TYPE_CHECKING:
    from uqviewer.adaptation.adaptation import Adaptation
    from uqviewer.adaptation.findings import PriorChecks

UNDONE = "Its contours were taken back."
WORK_CAME_FIRST = "This review already held work."


@dataclass(frozen=True, eq=False)
class Proposal:
    """What a prior offers a scan, with all the slow work done. Any thread may make one."""

    use: PriorUse
    #: Both are None if the prior was refused, or could not be read.
    adaptation: "Adaptation | None" = None
    checks: "PriorChecks | None" = None

    @classmethod
    def of(cls, adaptation: "Adaptation") -> "Proposal":
        from uqviewer.adaptation.findings import PriorChecks

        if adaptation.registration is None:
            return cls(adaptation.use)
        checks = PriorChecks(adaptation)
        checks.findings(adaptation.structures)
        return cls(adaptation.use, adaptation, checks)


def propose(
    prior: Prior | PriorUse | None,
    scan: Scan,
    drawn: tuple[Structure, ...],
    recorded: PriorUse | None = None,
) -> Proposal | None:
    """From what `find_prior` gave. The methods and the nudge `recorded` for this prior are kept."""
    if not isinstance(prior, Prior):
        return Proposal(prior) if prior else None
    # SimpleITK is slow to import, and a patient without a prior does not need it.
    from uqviewer.adaptation.adaptation import adapt

    adaptation = adapt(prior, scan, drawn)
    if recorded and recorded.key == prior.key and adaptation.registration:
        methods = {
            each.name: method
            for id, each in adaptation.members.items()
            if (method := recorded.methods.get(each.name)) in adaptation.choices(id)
            and method
            and not each.recipe
        }
        adaptation = adaptation.with_methods(methods).with_nudge(recorded.nudge_mm)
    return Proposal.of(adaptation)


def drawn_in(record: ReviewRecord) -> tuple[Structure, ...]:
    """The model's structures as it drew them. They are empty if it has not run."""
    return tuple(each for each in record.review.state().start if each.is_of_model)


class FractionStart:
    """It keeps `record.prior` and the prior's findings in step with the review."""

    def __init__(self, record: ReviewRecord) -> None:
        self.record = record
        #: What the contours came from or, if they did not, could come from.
        self.proposal: Proposal | None = None
        #: Numbered like `record.carries`. Those of an earlier sitting are missing.
        self._proposals: dict[int, Proposal] = {}
        record.finding_queue.extra = self._findings
        record.has_prior_checks = lambda: bool(self.proposal and self.proposal.checks)

    @property
    def is_in_force(self) -> bool:
        return bool(self.record.prior and self.record.prior.used)

    @property
    def prior_to_keep(self) -> PriorUse | None:
        """The prior that the user's work rests on. A review without work may take a newer one."""
        use = self.record.prior
        return use if use and use.used and (use.chosen or self.record.has_work) else None

    def offer(self, proposal: Proposal | None, may_replace: bool | None = None) -> list[str]:
        """What was found unasked. It never replaces the user's work. Returns remarks.

        `may_replace` says whether the review was without work when the search began.
        """
        record, before = self.record, self.record.prior
        may_replace = not record.has_work if may_replace is None else may_replace
        was_undone = bool(
            before and proposal and before.key == proposal.use.key and UNDONE in before.reasons
        )
        if self.prior_to_keep:
            if proposal and proposal.adaptation and before and before.key == proposal.use.key:
                self.proposal = self._proposals[self._carries] = proposal
            return []
        if self.is_in_force:
            # Nothing rests on the contours yet, so they follow the prior as it now stands.
            while record.review.can_undo:
                record.review.undo()
        self.proposal = proposal
        if not (proposal and proposal.adaptation):
            record.prior = proposal.use if proposal else None
        elif was_undone or not may_replace:
            record.prior = _unused(proposal.use, UNDONE if was_undone else WORK_CAME_FIRST)
        else:
            record.prior = _unused(proposal.use, WORK_CAME_FIRST)
            return self.carry(proposal)
        return []

    def carry(
        self, proposal: Proposal, replacing: Collection[int] = (), chosen: bool = False
    ) -> list[str]:
        """One undo step. Returns remarks on the structures that stay as the user made them.

        `replacing` has the adaptation's ids of structures whose edits the user agrees to lose.
        `chosen` says that the user picked this prior.
        """
        assert proposal.adaptation
        review, recorded = self.record.review, self.record.prior
        goes_on = bool(recorded and recorded.used and recorded.key == proposal.use.key)
        methods = dict(recorded.methods) if recorded and goes_on else {}
        chosen = chosen or bool(recorded and goes_on and recorded.chosen)
        taken, kept = [], dict[int, Structure]()
        carried_as = self.carried_as(proposal.adaptation)
        names_today: dict[str, str] = {}
        for id, new in proposal.adaptation.structures.items():
            if old := counterpart(new, review.structures, carried_as):
                names_today[new.name] = old.name
            if old is None and (goes_on or new.is_of_model):
                # The user has deleted it.
                continue
            # A margin that was approved for this patient comes before the site's usual one.
            if old and old.recipe and (goes_on or not new.recipe or self._has_new_recipe(old)):
                continue
            if old and (old.id in review.protected or (id not in replacing and self.is_own(old))):
                kept[old.id] = old
                continue
            if new.name in proposal.use.methods:
                methods[new.name] = proposal.use.methods[new.name]
            if not (old and old.source is new.source is Source.MODEL and old.mask == new.mask):
                is_again = goes_on or (old and old.id in carried_as)
                taken.append(_styled_as(old, new) if old and is_again else new)
                names_today[new.name] = taken[-1].name
        # A recipe comes along only if all that it is made from is in today's set.
        taken = [
            replace(each, recipe=each.recipe and each.recipe.with_names(names_today.__getitem__))
            for each in taken
            if not each.recipe or names_today.keys() >= set(each.recipe.inputs)
        ]
        if taken:
            adopt(review, [self._beside(each, kept) for each in taken], Action.CARRY, kept)
            use = proposal.use.changed(methods=methods, chosen=chosen)
            self.record.prior = self.record.carries[self._carries] = use
            self.proposal = self._proposals[self._carries] = proposal
        names = ", ".join(each.name for each in kept.values())
        remark = f"The prior left alone what you had changed, locked or approved: {names}."
        return [remark] if kept else []

    def carried_as(self, adaptation: "Adaptation") -> dict[int, str]:
        """By id, the name under which this prior brought a structure that is not the model's."""
        known, names = {each.name for each in adaptation.members.values()}, dict[int, str]()
        carries = (
            each.edit for each in self.record.review.done if each.edit.action is Action.CARRY
        )
        for step in (step for edit in carries for step in edit.steps):
            new = step.structure if isinstance(step, Replacement) else None
            if new and not new.is_of_model and new.name in known:
                names.setdefault(new.id, new.name)
        return names

    def _beside(self, new: Structure, kept: Mapping[int, Structure]) -> Structure:
        """An organ stops at the contours that stay. A target is never cut, and may overlap them."""
        if new.role is Role.TARGET or not new.is_of_model:
            return new
        rivals = kept.keys() & set(self.record.review.rivals(new.id))
        return replace(new, mask=new.mask - union(kept[id].mask for id in rivals))

    def is_own(self, structure: Structure) -> bool:
        """Whether the user has drawn, corrected or imported it."""
        if structure.recipe:
            return self._has_new_recipe(structure)
        is_given = structure.source in (Source.MODEL, Source.CARRIED) or not structure.mask
        return not is_given or self.record.review.is_edited(structure.id)

    def _has_new_recipe(self, structure: Structure) -> bool:
        """Whether the user has set its recipe in this review."""
        edits = (each.edit for each in self.record.review.done)
        steps = (step for edit in edits if edit.action is not Action.CARRY for step in edit.steps)
        return any(isinstance(step, Replacement) and step.id == structure.id for step in steps)

    def follow_history(self) -> None:
        """Call this after any change of the review, since it may have been an undo or a redo.

        A step from an earlier sitting leaves no `proposal`, until one is offered for it.
        """
        carries = self._carries
        if use := self.record.carries.get(carries):
            self.record.prior, self.proposal = use, self._proposals.get(carries)
        elif self.record.prior and self.is_in_force and not carries:
            self.record.prior = _unused(self.record.prior, UNDONE)

    @property
    def _carries(self) -> int:
        return sum(applied.edit.action is Action.CARRY for applied in self.record.review.done)

    def _findings(self) -> list[Finding]:
        proposal, structures = self.proposal, self.record.review.structures
        if not (proposal and proposal.adaptation and proposal.checks and self.is_in_force):
            return []
        return proposal.checks.findings(structures, self.carried_as(proposal.adaptation))


def _styled_as(old: Structure, new: Structure) -> Structure:
    """Carrying a contour again keeps the name, colour and role that the user has given it."""
    return replace(new, name=old.name, colour=old.colour, role=old.role, roi_type=old.roi_type)


def _unused(use: PriorUse, reason: str) -> PriorUse:
    return use.changed(used=False, reasons=(reason,), methods={})
