"""Everything known about one scan under review."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import added_path_length_mm, surface_dice
from uqviewer.imaging.boxes import is_empty
from uqviewer.imaging.counting import counted
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructures
from uqviewer.inference.prediction import Prediction
from uqviewer.review.finding_queue import FindingQueue
from uqviewer.review.review import Approval, Review, now
from uqviewer.review.summary import EditSize, ReviewSummary, StructureSummary
from uqviewer.triage.assessment import Assessment, assess
from uqviewer.triage.findings.doubts import find_doubts
from uqviewer.triage.findings.finding import TARGET_LABEL, Finding, middle
from uqviewer.triage.profile import Profile
from uqviewer.triage.verdict import Level

# A longer wait between two actions is a pause, and counts only this much.
LONGEST_LOOK_SECONDS = 60.0
SURFACE_TOLERANCE_MM = 2.0
# An approval that was given without knowing this is void.
FOREIGN_CONCERN = "The scan is out of distribution."


def voxels_sha256(scan: Scan) -> str:
    return hashlib.sha256(np.ascontiguousarray(scan.voxels, "<f4").data).hexdigest()


def review_key(scan: Scan, structure_names: Iterable[str]) -> str:
    """The same for this image of this patient, whatever the file, weights or profile."""
    grid, identity = scan.grid, scan.identity
    place = np.rint(grid.affine * 1000).astype(int).tolist()
    who = identity.patient_id or identity.patient_name
    facts = json.dumps([voxels_sha256(scan), grid.shape, place, who, list(structure_names)])
    return hashlib.sha256(facts.encode()).hexdigest()


class ReviewRecord:
    """`default_profile` holds the limits as they were set; `profile`, as the user moved them."""

    def __init__(self, scan: Scan, structures: ModelStructures, profile: Profile) -> None:
        self.scan, self.structures = scan, structures
        self.default_profile = self.profile = profile
        self.review = Review(scan.grid)
        self.finding_queue = FindingQueue(self.review, structures, profile)
        self.prediction: Prediction | None = None
        self.assessment: Assessment | None = None
        self.started = now()
        self.seconds = 0.0
        self._last_action: float | None = None
        self._sizes: dict[int, tuple[int, EditSize]] = {}

    @property
    def labels(self) -> range:
        return range(1, len(self.structures) + 1)

    @cached_property
    def key(self) -> str:
        return review_key(self.scan, (structure.name for structure in self.structures))

    @property
    def has_work(self) -> bool:
        """Whether a new prediction could change something that the user has settled."""
        review = self.review
        return bool(
            review.history or review.approvals or review.locked or self.finding_queue.accepted
        )

    @property
    def _is_foreign(self) -> bool:
        return bool(self.assessment and self.assessment.verdict.level is Level.OUT_OF_DISTRIBUTION)

    def name(self, label: int) -> str:
        return self.structures[label - 1].name

    def take_prediction(
        self, prediction: Prediction, profile: Profile, doubts: list[Finding] | None = None
    ) -> None:
        """Lay it underneath the edits. `doubts` are its own, if they have been found already."""
        self.review.start_from(prediction.labels)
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
        if self._is_foreign:
            for label, approval in self.review.approvals.items():
                if FOREIGN_CONCERN not in approval.concerns:
                    self.review.withdraw_approval(label)

    def moved_thresholds(self) -> dict[str, float]:
        moved, default = self.profile, self.default_profile
        found = {
            f"{name} slices": limits.slice_threshold
            for name, limits in moved.structures.items()
            if limits.slice_threshold != default.structures[name].slice_threshold
        }
        if any(
            getattr(moved, n) != getattr(default, n) for n in ("pixel_measure", "pixel_threshold")
        ):
            found[f"pixels, {moved.pixel_measure.replace('_', ' ')}"] = moved.pixel_threshold
        return found

    def note_action(self, clock_seconds: float) -> None:
        if self._last_action is not None:
            self.seconds += min(clock_seconds - self._last_action, LONGEST_LOOK_SECONDS)
        self._last_action = clock_seconds

    def concerns(self, label: int) -> list[str]:
        """What stands against approving a structure. With any, approval needs a reason."""
        found = []
        if self._is_foreign:
            found.append(FOREIGN_CONCERN)
        if self.review.base is not None and not self.prediction:
            found.append("The model's verdict and doubts are not available.")
        if count := len(self.finding_queue.open_findings(label)):
            found.append(f"{self.name(label)} has {counted(count, 'open finding')}.")
        return found

    def approve(self, labels: Collection[int], reviewer: str, reason: str = "") -> None:
        """All of them, or none."""
        self.review.finish_edit()
        reviewer, reason = reviewer.strip(), reason.strip()
        if not reviewer:
            raise UQViewerError("An approval is by name; give the reviewer's.")
        concerns = {label: tuple(self.concerns(label)) for label in labels}
        if not reason and (first := next(filter(None, concerns.values()), None)):
            raise UQViewerError(f"{first[0].removesuffix('.')}; give a reason to approve anyway.")
        for label, against in concerns.items():
            self.review.approve(label, Approval(reviewer, now(), reason, against))

    def edit_size(self, label: int) -> EditSize:
        review, known = self.review, self._sizes.get(label)
        if not known or known[0] != review.versions[label]:
            final = review.labels[review.box(label)] == label
            drawn = np.zeros_like(final)
            if review.base is not None:
                drawn = review.base[review.box(label)] == label
            voxel_ml = review.grid.voxel_ml
            size = EditSize(
                volume_ml=review.volume_ml(label),
                origin=review.origin(label),
                model_volume_ml=None if review.base is None else drawn.sum() * voxel_ml,
                changed_ml=np.count_nonzero(drawn != final) * voxel_ml,
                added_path_length_mm=added_path_length_mm(drawn, final, review.grid.spacing_mm),
            )
            known = self._sizes[label] = review.versions[label], size
        return known[1]

    def surface_dice(self, label: int) -> float:
        """Between the model's contour and the present one. NaN if there is nothing to compare."""
        review, box = self.review, self.review.box(label)
        if review.base is None:
            return math.nan
        drawn, final = (labels[box] == label for labels in (review.base, review.labels))
        return surface_dice(drawn, final, review.grid.spacing_mm, SURFACE_TOLERANCE_MM)

    def key_slices(self, most: int) -> list[int]:
        """The target's middle, the slices that were changed most, and those of the worst doubts."""
        review, plane = self.review, math.prod(self.review.grid.shape[1:])
        box = review.box(TARGET_LABEL)
        changed = Counter[int]()
        for edit in review.done:
            changed.update(dict(enumerate(np.bincount(edit.voxels // plane).tolist())))
        ranked = [
            review.grid.shape[0] // 2 if is_empty(box) else middle(box),
            *(index for index, _ in (+changed).most_common()),
            *(finding.slice_index for finding in self.finding_queue.doubts),
        ]
        return sorted(list(dict.fromkeys(ranked))[:most])

    def volume_interval_ml(self, label: int) -> tuple[float, float] | None:
        """Between which 95% of the passes drew the structure."""
        if not self.prediction:
            return None
        low, high = np.percentile(self.prediction.pass_volumes_ml[label - 1], (2.5, 97.5))
        return float(low), float(high)

    def summary(self) -> ReviewSummary:
        identity, prediction = self.scan.identity, self.prediction
        still_open = [finding.label for finding in self.finding_queue.open_findings()]
        return ReviewSummary(
            key=self.key,
            started=self.started,
            time=now(),
            patient_name=identity.patient_name,
            patient_id=identity.patient_id,
            acquired=identity.acquired,
            description=identity.description,
            synthetic=identity.synthetic,
            source=identity.source,
            series_id=identity.series_id,
            model_name=prediction.model.name if prediction else None,
            model_sha256=prediction.model.weights_sha256 if prediction else None,
            verdict=self.assessment.verdict.level if self.assessment else None,
            undecided_mi=prediction.undecided_mi if prediction else None,
            mean_mi=prediction.mean_mi if prediction else None,
            profile_name=self.profile.title,
            moved_thresholds=self.moved_thresholds(),
            review_seconds=self.seconds,
            edits=len(self.review.done),
            structures={
                self.name(label): StructureSummary(
                    **dict(self.edit_size(label)),
                    approval=self.review.approvals.get(label),
                    open_findings=still_open.count(label),
                )
                for label in self.labels
            },
        )
