"""All that the store keeps of a review, at one moment. Any thread may read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from uqviewer.adaptation.prior_use import PriorUse
from uqviewer.imaging.dose import DoseSource
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructures
from uqviewer.inference.prediction import Prediction
from uqviewer.review.approval import now
from uqviewer.review.edits import Action
from uqviewer.review.state import ReviewState
from uqviewer.review.summary import ReviewSummary, StructureSummary, edit_size
from uqviewer.triage.profile import Profile
from uqviewer.triage.verdict import Level


@dataclass(frozen=True)
class RecordSnapshot:
    """Two are equal if they hold the same work. The clock and what follows from the rest differ."""

    key: str
    scan: Scan
    model_structures: ModelStructures
    state: ReviewState
    prediction: Prediction | None
    #: The limits as they were set, and as the user moved them.
    default_profile: Profile
    profile: Profile
    prior: PriorUse | None
    carries: Mapping[int, PriorUse]
    dose: DoseSource | None
    seen_slices: frozenset[int]
    started: datetime
    seconds: float = field(compare=False)
    verdict: Level | None = field(compare=False)
    #: How many each structure has, by id.
    open_findings: Mapping[int, int] = field(compare=False)

    def summary(self) -> ReviewSummary:
        identity, prediction, state = self.scan.identity, self.prediction, self.state
        model_names = {n: each.name for n, each in enumerate(self.model_structures, start=1)}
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
            verdict=self.verdict,
            undecided_mi=prediction.undecided_mi if prediction else None,
            mean_mi=prediction.mean_mi if prediction else None,
            profile_name=self.profile.title,
            moved_thresholds=moved_thresholds(self.profile, self.default_profile),
            review_seconds=self.seconds,
            edits=sum(
                edit.action not in (Action.ACCEPT, Action.CARRY)
                for edit in state.history[: state.done]
            ),
            structures={
                each.name: StructureSummary(
                    **dict(edit_size(state, each)),
                    approval=state.approval(each),
                    open_findings=self.open_findings.get(each.id, 0),
                    model_name=model_names.get(each.id, ""),
                )
                for each in state.structures
            },
            prior=self.prior,
        )


def moved_thresholds(moved: Profile, default: Profile) -> dict[str, float]:
    found = {
        f"{name} slices": limits.slice_threshold
        for name, limits in moved.structures.items()
        if limits.slice_threshold != default.structures[name].slice_threshold
    }
    if any(getattr(moved, n) != getattr(default, n) for n in ("pixel_measure", "pixel_threshold")):
        found[f"pixels, {moved.pixel_measure.replace('_', ' ')}"] = moved.pixel_threshold
    return found
