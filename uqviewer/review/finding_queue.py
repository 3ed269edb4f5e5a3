"""The one list of a review's findings, and what has been done about each."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any, TypeVar

import numpy as np

from uqviewer.imaging.boxes import Box, box_shape
from uqviewer.imaging.masks import BoxedMask, union
from uqviewer.imaging.structures import ModelStructures, Role, Structure
from uqviewer.review.edits import Acceptance, Action
from uqviewer.review.review import Review
from uqviewer.review.seen_slices import SeenSlices
from uqviewer.review.structure_checks import check_own_work, check_relations, check_shape
from uqviewer.review.target_ring import TargetRing
from uqviewer.triage.assessment import Assessment
from uqviewer.triage.band import Band
from uqviewer.triage.findings.finding import Finding, Kind, place_of
from uqviewer.triage.findings.flags import flagged_slice_findings
from uqviewer.triage.profile import Profile

# A dab in a corner of a doubtful region does not deal with it.
CORRECTED_SHARE = 0.25
CHANGED_SINCE = "the model is unsure here (this is not its own contour)"
Value = TypeVar("Value")


class Status(StrEnum):
    OPEN = "open"
    CORRECTED = "corrected"
    ACCEPTED = "accepted"
    #: The user has looked at its slices. See `FindingQueue.needs_answer`.
    SEEN = "seen"
    #: A doubt beyond the ring round the target.
    DISTANT = "far from the target"


def acceptance_key(finding_key: str, mask: BoxedMask, box: Box) -> str:
    """It names the contour in the finding's box too, so an acceptance covers no other contour."""
    return f"{finding_key}@{zlib.crc32(np.packbits(mask.within(box)).tobytes()):08x}"


class FindingQueue:
    """Doubts and flags come from the prediction. Checks follow the contours, and go when mended."""

    def __init__(
        self, review: Review, model_structures: ModelStructures, profile: Profile, ring_mm: float
    ) -> None:
        self._review, self._of_model = review, dict(enumerate(model_structures, start=1))
        self.profile, self.ring_mm = profile, ring_mm
        self.assessment: Assessment | None = None
        self.doubts: list[Finding] = []
        #: The stretches of edge that the user has opened from a dose goal.
        self.stretches: list[Finding] = []
        #: Gives a model's structure's band, by its id.
        self.band_of: Callable[[int], Band | None] = lambda id: None
        #: Gives failed checks from elsewhere, such as those of a prior.
        self.extra: Callable[[], Iterable[Finding]] = list
        #: Orders the findings by another measure than their weight, such as their effect on a dose.
        self.rank: Callable[[Finding], Any] | None = None
        self.seen = SeenSlices(review)
        self._known: dict[object, tuple[object, Any]] = {}

    @property
    def findings(self) -> list[Finding]:
        """Worst first."""
        structures, found = self._review.structures, []
        for structure in structures.values():
            found += [f for f in self._checked(structure) if self._matters(f)]
        state = dict(self._review.versions), self._review.allow_overlap
        found += self._cached("relations", state, lambda: list(check_relations(self._review)))
        found += [each for each in self.extra() if each.label in structures]
        doubts = (
            each
            for each in (*self.doubts, *self.stretches, *self._flags())
            if each.label in structures
        )
        found += map(self._reworded, doubts)
        return sorted(found, key=self.rank or (lambda finding: -finding.weight))

    @property
    def in_sweep_order(self) -> list[Finding]:
        """From the feet to the head, which is from the apex to the base."""
        return sorted(self.findings, key=lambda finding: finding.slice_index)

    @property
    def ring(self) -> TargetRing:
        targets = self._review.targets
        return self._cached(
            "ring",
            (targets, self.ring_mm),
            lambda: TargetRing(union(targets), self._review.grid, self.ring_mm),
        )

    def open_findings(self, id: int | None = None) -> list[Finding]:
        return [
            finding
            for finding in self.findings
            if id in (None, finding.label) and self.status(finding) is Status.OPEN
        ]

    def unseen_slices(self, id: int) -> list[int]:
        """Near the target: a model's structure's slices, and the empty one beyond each end."""
        mask = self._review.mask(id)
        if not (mask and id in self._of_model):
            return []
        own = range(mask.box[0].start - 1, mask.box[0].stop + 1)
        return sorted(set(own).intersection(self.ring.slices) - self.seen.indices)

    def status(self, finding: Finding) -> Status:
        is_doubt = finding.kind.is_doubt
        if is_doubt and self._per_version("corrected", finding, self._is_corrected):
            return Status.CORRECTED
        if self._review.accepted and self._acceptance_key(finding) in self._review.accepted:
            return Status.ACCEPTED
        slices = finding.slices if is_doubt else [finding.slice_index]
        if not self.needs_answer(finding) and self.seen.indices.issuperset(slices):
            return Status.SEEN
        return Status.DISTANT if is_doubt and not self._is_near(finding) else Status.OPEN

    def needs_answer(self, finding: Finding) -> bool:
        """Whether seeing it is not enough.

        Most scans cut off an organ, and asking each time would teach people to accept by reflex.
        """
        return not (finding.kind.is_doubt or self._is_organ_cut_off(finding))

    def accept(self, finding: Finding, accepted: bool = True) -> bool:
        """The contour is right as it stands; or, with False, that is taken back. One undo step."""
        self._review.begin_edit(Action.ACCEPT)
        self._review.apply(Acceptance(self._acceptance_key(finding), accepted))
        return self._review.finish_edit()

    def next_open(self, after: Finding | None, step: int, sweep: bool = False) -> Finding | None:
        """Wraps round. From a finding that has left the queue, it starts again at the first."""
        findings = self.in_sweep_order if sweep else self.findings
        keys = [finding.key for finding in findings]
        start = keys.index(after.key) if after and after.key in keys else min(-step, 0)
        ring = (findings[(start + n * step) % len(keys)] for n in range(1, len(keys) + 1))
        return next((finding for finding in ring if self.status(finding) is Status.OPEN), None)

    def outcomes(self) -> list[tuple[Finding, str]]:
        """Every finding, with what was done about it in words."""
        findings = self.findings
        found = [(finding, "corrected") for finding in self._mended_checks(findings)]
        for finding in findings:
            status = self.status(finding)
            partly = status is not Status.CORRECTED and self._was_edited(finding)
            found.append((finding, f"edited, {status}" if partly else status.value))
        return found

    def _cached(self, name: object, state: object, work: Callable[[], Value]) -> Value:
        if name not in self._known or self._known[name][0] != state:
            self._known[name] = state, work()
        value: Value = self._known[name][1]
        return value

    def _per_version(self, name: str, finding: Finding, work: Callable[[Finding], Value]) -> Value:
        state = self._review.versions[finding.label]
        return self._cached((name, finding.key), state, lambda: work(finding))

    def _checked(self, structure: Structure) -> list[Finding]:
        review, id = self._review, structure.id
        of_model = self._of_model.get(id)
        volumes = self.profile.usual_volumes_ml(of_model.name) if of_model else None

        def check() -> list[Finding]:
            band = self.band_of(id) if of_model and review.is_edited(id) else None
            shape = check_shape(review, structure, of_model, volumes)
            return [*shape, *check_own_work(review, structure, band)]

        return self._cached(("checks", id), (review.versions[id], volumes), check)

    def _is_organ_cut_off(self, finding: Finding) -> bool:
        return (
            finding.kind is Kind.CUT_OFF
            and self._review.structures[finding.label].role is not Role.TARGET
        )

    def _matters(self, finding: Finding) -> bool:
        return not self._is_organ_cut_off(finding) or self._is_near(finding)

    def _flags(self) -> list[Finding]:
        assessment = self.assessment
        if not assessment:
            return []
        masks = {id: self._review.model_mask(id) for id in self._of_model}
        flagged = [each.flagged_slices for each in assessment.structures.values()]
        return self._cached(
            "flags",
            (flagged, masks, self.doubts),
            lambda: flagged_slice_findings(assessment, masks, self.doubts, self._review.grid),
        )

    def _reworded(self, doubt: Finding) -> Finding:
        """A doubt describes the model's contour, and would mislead beside another."""

        def reword() -> Finding:
            place = place_of(self._review.structures[doubt.label].name, doubt.box)
            differs = self._differs(doubt, self._review.model_mask(doubt.label))
            # What an edge means to a goal holds for any contour.
            is_of_goal = any(each is doubt for each in self.stretches)
            matter = CHANGED_SINCE if differs and not is_of_goal else doubt.matter
            same = (place, matter) == (doubt.place, doubt.matter)
            return doubt if same else replace(doubt, place=place, matter=matter)

        state = doubt, self._review.versions[doubt.label]
        return self._cached(("wording", doubt.key), state, reword)

    def _acceptance_key(self, finding: Finding) -> str:
        mask = self._review.mask(finding.label)
        return self._per_version("key", finding, lambda f: acceptance_key(f.key, mask, f.box))

    def _is_near(self, finding: Finding) -> bool:
        ring, voxels = self.ring, np.broadcast_to(finding.region, box_shape(finding.box))
        return self._cached(("near", finding.key), ring, lambda: ring.reaches(voxels, finding.box))

    def _was_edited(self, finding: Finding) -> bool:
        return self._differs(finding, self._review.unedited_mask(finding.label))

    def _differs(self, finding: Finding, other: BoxedMask) -> bool:
        """Whether the present contour differs from another at the finding."""
        mask, box = self._review.mask(finding.label), finding.box
        return mask is not other and bool(
            (mask.within(box) != other.within(box))[:, finding.region].any()
        )

    def _is_corrected(self, finding: Finding) -> bool:
        if not self._was_edited(finding):
            return False
        decided = self._review.decided(finding.label, finding.box, aimed_only=True) & finding.region
        size = np.count_nonzero(finding.region) * len(finding.slices)
        return bool(np.count_nonzero(decided) >= CORRECTED_SHARE * size)

    def _mended_checks(self, present: Sequence[Finding]) -> Iterable[Finding]:
        """The checks that the model's contours failed, and the present ones do not."""
        review = self._review
        for id, of_model in self._of_model.items():
            if not (review.has_model and id in review.structures):
                continue
            drawn = replace(review.structures[id], mask=review.model_mask(id))
            for failed in check_shape(
                review, drawn, of_model, self.profile.usual_volumes_ml(of_model.name)
            ):
                if self._matters(failed) and not any(
                    (each.kind, each.label) == (failed.kind, id)
                    and set(each.slices) & set(failed.slices)
                    for each in present
                ):
                    yield failed
