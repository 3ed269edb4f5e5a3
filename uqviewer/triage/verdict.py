"""Whether the model should be trusted on this scan at all."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from uqviewer.inference.descriptors import DARKEST_SIDE
from uqviewer.inference.prediction import Prediction, Sampling
from uqviewer.triage.evidence import Evidence, gather
from uqviewer.triage.image_features import (
    IMAGE_TRAITS,
    PLACES,
    STRUCTURE_TRAITS,
    excesses,
    in_words,
)
from uqviewer.triage.profile import Profile

# With fewer passes, mutual information comes out too low for its limits to apply.
FEWEST_TRUSTED_PASSES = 20
# Under this share of its smallest usual volume, a structure has collapsed.
COLLAPSED_SHARE = 0.5
# A structure this far outside its usual place, in widths of that range, is in the wrong one.
MISPLACED = 0.25
# Average tissue has about 1, and the darkest muscle beside the target on 59 usual scans had 0.22.
VOID_BRIGHTNESS = 0.15
# Cautions from this many checks at once are no coincidence.
CONVINCING_CHECKS = 4


class Level(StrEnum):
    IN_DISTRIBUTION = "in_distribution"
    CAUTION = "caution"
    OUT_OF_DISTRIBUTION = "out_of_distribution"


class Check(StrEnum):
    HEADER = "Header"
    MUTUAL_INFORMATION = "Mutual information"
    FEATURES = "Encoder features"
    IMAGE = "Image statistics"
    ANATOMY = "Anatomy"
    CUT_OFF = "Target cut off"
    EXPECTED_DICE = "Expected Dice"


class Concern(NamedTuple):
    check: Check
    #: Whether it is enough to put the scan out of distribution.
    grave: bool
    reason: str


@dataclass(frozen=True)
class Verdict:
    level: Level
    #: Sentences, worst first. There are none for a scan that is in distribution.
    reasons: tuple[str, ...]


def judge(prediction: Prediction, profile: Profile) -> Verdict:
    return weigh(gather(prediction), profile)


def weigh(evidence: Evidence, profile: Profile) -> Verdict:
    found = sorted(concerns(evidence, profile), key=lambda concern: not concern.grave)
    level = Level.CAUTION if found else Level.IN_DISTRIBUTION
    if found and (found[0].grave or len({each.check for each in found}) >= CONVINCING_CHECKS):
        level = Level.OUT_OF_DISTRIBUTION
    return Verdict(level, tuple(concern.reason for concern in found))


def concerns(evidence: Evidence, profile: Profile) -> list[Concern]:
    return [
        *_header(evidence),
        *_disagreement(evidence, profile),
        *_sizes(evidence, profile),
        *_cut_off(evidence),
        *_signal_void(evidence),
        *_magnification(evidence, profile),
        *_anatomy(evidence, profile),
        *_unfamiliarity(evidence, profile),
    ]


def _header(evidence: Evidence) -> Iterator[Concern]:
    for mismatch in evidence.mismatches:
        yield Concern(Check.HEADER, True, mismatch)
    slice_mm, thickest_mm = evidence.slice_mm
    if slice_mm > thickest_mm:
        reason = (
            f"The slices are {slice_mm:.1f} mm apart; the model knows up to {thickest_mm:g} mm."
        )
        yield Concern(Check.HEADER, False, reason)


def _disagreement(evidence: Evidence, profile: Profile) -> Iterator[Concern]:
    check, score = Check.MUTUAL_INFORMATION, evidence.undecided_mi
    if score is None:
        yield Concern(check, True, "The model saw no edge of any structure.")
    elif score > profile.caution_mi:
        far = score > profile.out_of_distribution_mi
        limit = profile.out_of_distribution_mi if far else profile.caution_mi
        reason = (
            f"The passes disagree {'far ' if far else ''}more than on usual scans (mutual "
            f"information {score:.4f} nats where the model is undecided; limit {limit:.4f})."
        )
        yield Concern(check, far, reason)
    if (passes := evidence.passes) < FEWEST_TRUSTED_PASSES:
        reason = f"Only {passes} passes were run, and the limits were set with {Sampling.passes}."
        yield Concern(check, False, reason)


def _sizes(evidence: Evidence, profile: Profile) -> Iterator[Concern]:
    """Mutual information misses a model that confidently finds nothing, so sizes count too."""
    for name, structure in evidence.structures.items():
        limits, volume_ml = profile.structures[name], structure.volume_ml
        dice = limits.expected_dice(structure.own_dice)
        smallest_ml, largest_ml = profile.usual_volumes_ml(name)
        if limits.optional and volume_ml <= largest_ml:
            continue
        if volume_ml == 0:
            yield Concern(Check.ANATOMY, True, f"No {name} was found.")
        elif not smallest_ml <= volume_ml <= largest_ml:
            reason = (
                f"{name} measures {volume_ml:.1f} ml, outside the {smallest_ml:.0f} to "
                f"{largest_ml:.0f} ml that the model knows."
            )
            yield Concern(Check.ANATOMY, volume_ml < COLLAPSED_SHARE * smallest_ml, reason)
        elif dice < limits.min_expected_dice:
            reason = (
                f"{name} is unusually doubtful as a whole (expected Dice {dice:.3f}; "
                f"limit {limits.min_expected_dice:.3f})."
            )
            yield Concern(Check.EXPECTED_DICE, False, reason)


def _cut_off(evidence: Evidence) -> Iterator[Concern]:
    """Organs at risk often run out of a scan. The target must not."""
    name, target = next(iter(evidence.structures.items()))
    if target.edges:
        edges = " and the ".join(target.edges)
        reason = f"{name} reaches the {edges} of the image, so part of it may be missing."
        yield Concern(Check.CUT_OFF, False, reason)


def _signal_void(evidence: Evidence) -> Iterator[Concern]:
    if evidence.image.get(DARKEST_SIDE, math.inf) < VOID_BRIGHTNESS:
        reason = (
            f"The image has no signal beside {next(iter(evidence.structures))}, as next to a hip "
            "implant; check that side of the contour on every slice."
        )
        yield Concern(Check.IMAGE, False, reason)


def _magnification(evidence: Evidence, profile: Profile) -> Iterator[Concern]:
    if not (profile.size_estimator and evidence.features):
        return
    factor = profile.size_estimator.magnification(evidence.features)
    if max(factor, 1 / factor) > profile.size_estimator.caution_factor:
        reason = (
            f"The anatomy looks {factor:.1f} times its usual size; check the image's pixel spacing."
        )
        yield Concern(Check.ANATOMY, False, reason)


def _anatomy(evidence: Evidence, profile: Profile) -> Iterator[Concern]:
    target = next(iter(evidence.structures))
    for name, structure in evidence.structures.items():
        excess = excesses(structure.traits, profile.structures[name].traits)
        if places := {trait: excess.pop(trait) for trait in PLACES if trait in excess}:
            reason = (
                f"Seen from {target}, {name} {in_words(places, STRUCTURE_TRAITS)} than on usual "
                "scans; check the scan's orientation."
            )
            yield Concern(Check.ANATOMY, max(map(abs, places.values())) > MISPLACED, reason)
        if excess:
            reason = f"{name} {in_words(excess, STRUCTURE_TRAITS)} than on usual scans."
            yield Concern(Check.ANATOMY, False, reason)


def _unfamiliarity(evidence: Evidence, profile: Profile) -> Iterator[Concern]:
    if excess := excesses(evidence.image, profile.image_traits):
        reason = f"Beside usual scans, the image {in_words(excess, IMAGE_TRAITS)}."
        yield Concern(Check.IMAGE, False, reason)
    distance = profile.known_features.distance(evidence.features) if evidence.features else 0
    if distance > profile.caution_distance:
        far = distance > profile.out_of_distribution_distance
        limit = profile.out_of_distribution_distance if far else profile.caution_distance
        reason = (
            f"To the network, this scan looks {'very ' if far else ''}unlike those it knows "
            f"(feature distance {distance:.2f}; limit {limit:.2f})."
        )
        yield Concern(Check.FEATURES, far, reason)
