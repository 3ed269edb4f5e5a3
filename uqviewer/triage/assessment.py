"""Flags and the verdict: a pure, instant function of a Prediction and a Profile."""

from dataclasses import dataclass

from uqviewer.inference.prediction import Prediction
from uqviewer.triage.band import volume_range_ml
from uqviewer.triage.profile import Profile
from uqviewer.triage.slices import own_dice, slice_scores
from uqviewer.triage.verdict import Verdict, judge


@dataclass(frozen=True)
class StructureAssessment:
    volume_ml: float
    #: Expected Dice loss, one per slice of the scan. Higher is more doubtful.
    slice_scores: tuple[float, ...]
    #: A slice that is not listed is not thereby right.
    flagged_slices: tuple[int, ...]
    #: For the whole structure, by the model's probabilities and the profile; 0 if it was not found.
    expected_dice: float
    #: Holds the true volume for 90% of usual patients. None if the profile has no calibration.
    volume_range_ml: tuple[float, float] | None = None


@dataclass(frozen=True)
class Assessment:
    profile: Profile
    verdict: Verdict
    structures: dict[str, StructureAssessment]


def assess(prediction: Prediction, profile: Profile) -> Assessment:
    profile.require_model(prediction.model)
    structures = {}
    for (label, structure), volume_ml, scores, dice in zip(
        enumerate(prediction.model.structures, start=1),
        prediction.volumes_ml,
        slice_scores(prediction).tolist(),
        own_dice(prediction.slices).tolist(),
        strict=True,
    ):
        limits = profile.structures[structure.name]
        flagged = tuple(
            index for index, score in enumerate(scores) if score > limits.slice_threshold
        )
        structures[structure.name] = StructureAssessment(
            volume_ml,
            tuple(scores),
            flagged,
            limits.expected_dice(dice),
            volume_range_ml(prediction, profile, label),
        )
    return Assessment(profile, judge(prediction, profile), structures)
