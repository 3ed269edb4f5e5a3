"""The queue of findings, and what has been done about each."""

from enum import StrEnum

import numpy as np

from uqviewer.imaging.structures import ModelStructures
from uqviewer.review.review import Review
from uqviewer.triage.findings.checks import check_structure
from uqviewer.triage.findings.finding import Finding
from uqviewer.triage.profile import Profile

# A dab in a corner of a doubtful region does not deal with it.
CORRECTED_SHARE = 0.25


class Status(StrEnum):
    OPEN = "open"
    CORRECTED = "corrected"
    ACCEPTED = "accepted"


class FindingQueue:
    """Doubts come from the prediction and stay. Checks follow the contours, and go when mended."""

    def __init__(self, review: Review, structures: ModelStructures, profile: Profile) -> None:
        self._review, self._structures = review, structures
        self.profile = profile
        self.doubts: list[Finding] = []
        self.accepted: set[str] = set()
        self._checks: dict[int, tuple[object, list[Finding]]] = {}
        self._corrected: dict[Finding, tuple[int, bool]] = {}

    @property
    def findings(self) -> list[Finding]:
        """Worst first."""
        labels = range(1, len(self._structures) + 1)
        checks = [finding for label in labels for finding in self._checked(label)]
        return sorted(checks + self.doubts, key=lambda finding: -finding.weight)

    def open_findings(self, label: int | None = None) -> list[Finding]:
        return [
            finding
            for finding in self.findings
            if label in (None, finding.label) and self.status(finding) is Status.OPEN
        ]

    def status(self, finding: Finding) -> Status:
        if finding.kind.is_doubt and self._is_corrected(finding):
            return Status.CORRECTED
        return Status.ACCEPTED if finding.key in self.accepted else Status.OPEN

    def outcomes(self) -> list[tuple[Finding, str]]:
        """Every finding, with what was done about it in words."""
        found = [(finding, "corrected") for finding in self._mended_checks()]
        for finding in self.findings:
            status = self.status(finding)
            partly = status is not Status.CORRECTED and self._was_edited(finding)
            found.append((finding, f"edited, {status}" if partly else status.value))
        return found

    def _was_edited(self, finding: Finding) -> bool:
        """Whether the contour there differs from the model's."""
        review, box, label = self._review, finding.box, finding.label
        if review.base is None:
            return False
        changed = (review.base[box] == label) != (review.labels[box] == label)
        return bool((changed & finding.region).any())

    def next_open(self, after: Finding | None, step: int) -> Finding | None:
        """Wraps round. From a finding that has left the queue, it starts again at the worst."""
        findings = self.findings
        keys = [finding.key for finding in findings]
        start = keys.index(after.key) if after and after.key in keys else min(-step, 0)
        ring = (findings[(start + n * step) % len(keys)] for n in range(1, len(keys) + 1))
        return next((finding for finding in ring if self.status(finding) is Status.OPEN), None)

    def _mended_checks(self) -> list[Finding]:
        """The checks that the model's contours failed, and the present ones do not."""
        if self._review.base is None:
            return []
        present = {(finding.kind, finding.label, finding.slices) for finding in self.findings}
        return [
            finding
            for label in range(1, len(self._structures) + 1)
            for finding in self._check(label, of_model=True)
            if not any(
                (kind, other) == (finding.kind, label) and set(slices) & set(finding.slices)
                for kind, other, slices in present
            )
        ]

    def _checked(self, label: int) -> list[Finding]:
        limits = self.profile.structures[self._structures[label - 1].name]
        state = self._review.versions[label], limits.min_volume_ml, limits.max_volume_ml
        known = self._checks.get(label)
        # Half a stroke is not worth checking, and would be kept as if it were the whole.
        if not known or (known[0] != state and not self._review.is_editing):
            known = self._checks[label] = state, self._check(label)
        return known[1]

    def _check(self, label: int, of_model: bool = False) -> list[Finding]:
        review, name = self._review, self._structures[label - 1].name
        labels = review.base if of_model and review.base is not None else review.labels
        limits = self.profile.structures[name]
        return check_structure(labels, review.grid, label, name, limits, review.box(label))

    def _is_corrected(self, finding: Finding) -> bool:
        version = self._review.versions[finding.label]
        known = self._corrected.get(finding)
        if not known or known[0] != version:
            planes = (self._review.decided(n, finding.label, True) for n in finding.slices)
            settled = sum(
                np.count_nonzero(plane[finding.box[1:]] & finding.region)
                for plane in planes
                if plane is not None
            )
            size = np.count_nonzero(finding.region) * len(finding.slices)
            corrected = bool(settled >= CORRECTED_SHARE * size) and self._was_edited(finding)
            known = self._corrected[finding] = version, corrected
        return known[1]
