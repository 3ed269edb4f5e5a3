"""Everything known about one scan under review."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from uqviewer.adaptation.prior_use import PriorUse
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reviewer import checked_reviewer
from uqviewer.imaging.agreement import SURFACE_TOLERANCE_MM, surface_dice
from uqviewer.imaging.boxes import grown
from uqviewer.imaging.counting import counted, numbered_slices
from uqviewer.imaging.dose import DoseSource
from uqviewer.imaging.masks import BoxedMask, union
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructures
from uqviewer.inference.prediction import Prediction
from uqviewer.review.approval import Approval, Signature, login_name, now
from uqviewer.review.finding_queue import FindingQueue
from uqviewer.review.markers import has_content
from uqviewer.review.review import Review
from uqviewer.review.seen_slices import SeenSlices
from uqviewer.review.snapshot import RecordSnapshot
from uqviewer.review.state import ReviewState
from uqviewer.review.summary import EditSize, ReviewSummary, edit_size
from uqviewer.review.template import starting_set
from uqviewer.settings import Site
from uqviewer.triage.assessment import Assessment, assess
from uqviewer.triage.band import Band, band_of, has_band
from uqviewer.triage.findings.doubts import find_doubts
from uqviewer.triage.findings.finding import Finding, middle
from uqviewer.triage.profile import Profile
from uqviewer.triage.verdict import Level

# A longer wait between two actions is a pause, and counts only this much.
LONGEST_LOOK_SECONDS = 60.0
# An approval that was given without knowing this is void.
FOREIGN_CONCERN = "The scan is out of distribution."
# These do not make a name another person's.
TITLES = {"dr", "doctor", "prof", "professor", "mr", "mrs", "ms", "md", "phd", "med"}


def review_key(scan: Scan, structure_names: Iterable[str]) -> str:
    """The same for this image of this patient, whatever the file, weights or profile."""
    identity = scan.identity
    return scan.ref.digest(identity.patient_id or identity.patient_name, list(structure_names))


class ReviewRecord:
    """`default_profile` holds the limits as they were set; `profile`, as the user moved them."""

    def __init__(
        self,
        scan: Scan,
        model_structures: ModelStructures,
        profile: Profile,
        site: Site | None = None,
    ) -> None:
        self.scan, self.model_structures, self.site = scan, model_structures, site or Site()
        self.default_profile = self.profile = profile
        self.prediction: Prediction | None = None
        self.assessment: Assessment | None = None
        #: What was done with the patient's prior, if there is one.
        self.prior: PriorUse | None = None
        #: What `prior` was after each carrying edit of the history, counted from 1.
        self.carries: dict[int, PriorUse] = {}
        #: Whether the findings include those of `prior`, which must be registered in each sitting.
        self.has_prior_checks: Callable[[], bool] = lambda: False
        #: The dose that the user opened.
        self.dose: DoseSource | None = None
        self.started = now()
        self.seconds = 0.0
        self._last_action: float | None = None
        self._use(Review(scan.grid, starting_set(model_structures, self.site)))

    def restore(self, state: ReviewState, seen_slices: Iterable[int] = ()) -> None:
        """Take a stored review's contours. Raises ValueError if its parts do not agree."""
        self._use(Review.from_state(state))
        self.finding_queue.seen = SeenSlices(self.review, seen_slices)

    def _use(self, review: Review) -> None:
        self.review, ring_mm = review, self.site.review.ring_mm
        self.finding_queue = FindingQueue(review, self.model_structures, self.profile, ring_mm)

    @cached_property
    def key(self) -> str:
        return review_key(self.scan, (structure.name for structure in self.model_structures))

    @property
    def has_work(self) -> bool:
        return self.review.state().has_work

    @property
    def target(self) -> BoxedMask:
        return union(self.review.targets)

    @property
    def is_approved(self) -> bool:
        """Whether every structure has all the signatures that it needs."""
        return self.review.state().is_approved

    @property
    def _is_foreign(self) -> bool:
        return bool(self.assessment and self.assessment.verdict.level is Level.OUT_OF_DISTRIBUTION)

    def name(self, id: int) -> str:
        return self.review.structures[id].name

    def take_prediction(
        self, prediction: Prediction, profile: Profile, doubts: list[Finding] | None = None
    ) -> None:
        """Lay it underneath the edits. `doubts` are its own, if they have been found already."""
        self.review.start_from(prediction.labels)
        self.finding_queue.seen = SeenSlices(self.review)
        self.attach(prediction, profile, doubts)

    def attach(
        self, prediction: Prediction, profile: Profile, doubts: list[Finding] | None = None
    ) -> None:
        """For a prediction whose labels the review already starts from."""
        self.prediction = prediction
        self.finding_queue.doubts = find_doubts(prediction) if doubts is None else doubts
        if profile != self.default_profile:
            self.default_profile = self.profile = profile
        self.set_profile(self.profile)

    def set_profile(self, profile: Profile) -> None:
        self.assessment = assess(self.prediction, profile) if self.prediction else None
        self.profile = self.finding_queue.profile = profile
        self.finding_queue.assessment = self.assessment
        self.finding_queue.band_of = self.band
        if self._is_foreign:
            for id, approval in list(self.review.approvals.items()):
                if FOREIGN_CONCERN not in approval.concerns:
                    self.review.withdraw_approval(id)

    def note_action(self, clock_seconds: float) -> None:
        if self._last_action is not None:
            self.seconds += min(clock_seconds - self._last_action, LONGEST_LOOK_SECONDS)
        self._last_action = clock_seconds

    def concerns(self, id: int) -> list[str]:
        """What stands against approving a structure. With any, approval needs a reason."""
        found, name = [], self.name(id)
        if self._is_foreign:
            found.append(FOREIGN_CONCERN)
        if self.review.has_model and not self.prediction:
            found.append("The model's verdict and doubts are not available.")
        if self.prior and self.prior.used and not self.has_prior_checks():
            found.append("The checks against the prior are not available.")
        if count := len(self.finding_queue.open_findings(id)):
            found.append(f"{name} has {counted(count, 'open finding')}.")
        if unseen := self.finding_queue.unseen_slices(id):
            found.append(f"{name} has not been seen on {numbered_slices(unseen)}.")
        return found

    def approve(self, ids: Collection[int], reviewer: str, reason: str = "") -> None:
        """All of them, or none. One that awaits a second signer gets this as that signature."""
        review = self.review
        review.finish_edit()
        signature, reason = (
            Signature(checked_reviewer(reviewer), now(), login_name()),
            reason.strip(),
        )
        approvals = {id: self._signed(id, signature, reason) for id in ids}
        for id, approval in approvals.items():
            review.approve(id, approval)

    def _signed(self, id: int, signature: Signature, reason: str) -> Approval:
        structure, first = self.review.structures[id], self.review.approvals.get(id)
        if first and first.is_complete:
            return first
        if first:
            if _may_be_one_person(first.reviewer, signature.reviewer):
                raise UQViewerError(
                    f"{structure.name} needs a second signer; somebody else must sign, with a name "
                    "that cannot be taken for the first."
                )
            reasons = first.reason, reason and f"Second signer: {reason}"
            return replace(first, second=signature, reason=" / ".join(filter(None, reasons)))
        if structure.required and not has_content(structure):
            raise UQViewerError(f"The site requires {structure.name}; draw or import it first.")
        concerns = tuple(self.concerns(id))
        if concerns and not reason:
            raise UQViewerError(
                f"{concerns[0].removesuffix('.')}; give a reason to approve anyway."
            )
        return Approval(
            **vars(signature),
            reason=reason,
            concerns=concerns,
            needs_second=self.site.review.second_signer,
        )

    def edit_size(self, id: int) -> EditSize:
        return edit_size(self.review.state(), self.review.structures[id])

    def surface_dice(self, id: int) -> float:
        """Between the model's contour and the present one. NaN if there is nothing to compare."""
        review = self.review
        if not (review.has_model and review.has_label(id)):
            return math.nan
        box = grown(review.box(id), (1, 1, 1), review.grid.shape)
        drawn, final = review.model_mask(id).within(box), review.mask(id).within(box)
        return surface_dice(drawn, final, review.grid.spacing_mm, SURFACE_TOLERANCE_MM)

    def key_slices(self, most: int) -> list[int]:
        """The target's middle, the slices that were changed most, and those of the worst doubts."""
        review, changed = self.review, Counter[int]()
        for id, structure in review.structures.items():
            if not structure.recipe and review.is_edited(id):
                mask = review.unedited_mask(id) ^ structure.mask
                counts = np.count_nonzero(mask.voxels, axis=(1, 2)).tolist()
                changed.update(dict(enumerate(counts, start=mask.box[0].start)))
        ranked = [
            middle(self.target.box) if self.target else review.grid.shape[0] // 2,
            *(index for index, _ in (+changed).most_common()),
            *(finding.slice_index for finding in self.finding_queue.doubts),
        ]
        return sorted(list(dict.fromkeys(ranked))[:most])

    def band(self, id: int) -> Band | None:
        """The calibrated band round the model's contour, if the profile has one."""
        if not (self.prediction and self.review.has_label(id)):
            return None
        is_calibrated = has_band(self.profile, self.model_structures[id - 1].name)
        return band_of(self.prediction, self.profile, id) if is_calibrated else None

    def snapshot(self) -> RecordSnapshot:
        return RecordSnapshot(
            self.key,
            self.scan,
            self.model_structures,
            self.review.state(),
            self.prediction,
            self.default_profile,
            self.profile,
            self.prior,
            dict(self.carries),
            self.dose,
            self.finding_queue.seen.indices,
            self.started,
            self.seconds,
            self.assessment.verdict.level if self.assessment else None,
            Counter(finding.label for finding in self.finding_queue.open_findings()),
        )

    def summary(self) -> ReviewSummary:
        return self.snapshot().summary()


def _may_be_one_person(first: str, second: str) -> bool:
    """Whether each word of one name is a word of the other, or its initial."""
    names = _name_words(first), _name_words(second)
    return any(
        all(word in other or any(word == each[0] for each in other) for word in own)
        for own, other in (names, names[::-1])
    )


def _name_words(reviewer: str) -> set[str]:
    return set("".join(c if c.isalnum() else " " for c in reviewer.casefold()).split()) - TITLES
