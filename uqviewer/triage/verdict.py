"""Whether the model should be trusted on this scan at all."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from uqviewer.inference.prediction import Prediction, Sampling
from uqviewer.triage.profile import Profile
from uqviewer.triage.slices import expected_dice
from uqviewer.triage.suitability import mismatches

# With fewer passes, mutual information comes out too low for its limits to apply.
FEWEST_TRUSTED_PASSES = 20
# Under this share of its smallest usual volume, a structure has collapsed.
COLLAPSED_SHARE = 0.5


class Level(StrEnum):
    IN_DISTRIBUTION = "in_distribution"
    CAUTION = "caution"
    OUT_OF_DISTRIBUTION = "out_of_distribution"


Concern = tuple[Level, str]


@dataclass(frozen=True)
class Verdict:
    level: Level
    #: Sentences, worst first. There are none for a scan that is in distribution.
    reasons: tuple[str, ...]


def judge(prediction: Prediction, profile: Profile) -> Verdict:
    concerns = [
        *_header_concerns(prediction),
        *_disagreement_concerns(prediction, profile),
        *_anatomy_concerns(prediction, profile),
    ]
    concerns.sort(key=lambda concern: concern[0] != Level.OUT_OF_DISTRIBUTION)
    level = concerns[0][0] if concerns else Level.IN_DISTRIBUTION
    return Verdict(level, tuple(reason for _, reason in concerns))


def _header_concerns(prediction: Prediction) -> Iterator[Concern]:
    wanted = prediction.model.input
    for mismatch in mismatches(prediction.acquisition, prediction.grid, wanted):
        yield Level.OUT_OF_DISTRIBUTION, mismatch
    slice_mm, thickest_mm = prediction.grid.spacing_mm[0], wanted.slice_range_mm[1]
    if round(slice_mm, 3) > thickest_mm:
        yield (
            Level.CAUTION,
            f"The slices are {slice_mm:.1f} mm apart; the model knows up to {thickest_mm:g} mm.",
        )


def _disagreement_concerns(prediction: Prediction, profile: Profile) -> Iterator[Concern]:
    score = prediction.undecided_mi
    if score is None:
        yield Level.OUT_OF_DISTRIBUTION, "The model saw no edge of any structure."
    elif score > profile.caution_mi:
        far = score > profile.out_of_distribution_mi
        limit = profile.out_of_distribution_mi if far else profile.caution_mi
        yield (
            Level.OUT_OF_DISTRIBUTION if far else Level.CAUTION,
            f"The passes disagree {'far ' if far else ''}more than on usual scans (mutual "
            f"information {score:.4f} nats where the model is undecided; limit {limit:.4f}).",
        )
    passes = prediction.sampling.passes
    if passes < FEWEST_TRUSTED_PASSES:
        yield (
            Level.CAUTION,
            f"Only {passes} passes were run, and the limits were set with {Sampling.passes}.",
        )


def _anatomy_concerns(prediction: Prediction, profile: Profile) -> Iterator[Concern]:
    """Mutual information misses a model that confidently finds nothing, so sizes count too."""
    measured = zip(prediction.volumes_ml, expected_dice(prediction.slices), strict=True)
    for structure, (volume_ml, dice) in zip(prediction.model.structures, measured, strict=True):
        name, limits = structure.name, profile.structures[structure.name]
        if volume_ml == 0:
            yield Level.OUT_OF_DISTRIBUTION, f"No {name} was found."
        elif not limits.min_volume_ml <= volume_ml <= limits.max_volume_ml:
            collapsed = volume_ml < COLLAPSED_SHARE * limits.min_volume_ml
            yield (
                Level.OUT_OF_DISTRIBUTION if collapsed else Level.CAUTION,
                f"{name} measures {volume_ml:.1f} ml, outside the {limits.min_volume_ml:.0f} to "
                f"{limits.max_volume_ml:.0f} ml that the model knows.",
            )
        elif dice < limits.min_expected_dice:
            yield (
                Level.CAUTION,
                f"{name} is unusually doubtful as a whole (expected Dice {dice:.3f}; "
                f"limit {limits.min_expected_dice:.3f}).",
            )
