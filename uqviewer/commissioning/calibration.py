"""Setting a profile's limits from a cohort."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uqviewer.commissioning.intervals import prediction_reach, upper_limit
from uqviewer.commissioning.summaries import Evaluation, ScanSummary, patients_of
from uqviewer.commissioning.tuning import BAD_SLICE_DICE, FAILED_DICE, Slices, undecided_mi
from uqviewer.errors import UQViewerError
from uqviewer.inference.prediction import Sampling
from uqviewer.triage.familiarity import KnownFeatures
from uqviewer.triage.image_features import IMAGE_TRAITS, STRUCTURE_TRAITS, Range, Trait
from uqviewer.triage.profile import FINGERPRINT_DIGITS, Profile

FEWEST_PATIENTS = 3
#: With fewer, a site's limits for the verdict would be worse than the model's own.
FEWEST_PATIENTS_FOR_VERDICT = 10
GOOD_SLICES_UNFLAGGED = 0.85
# The shares of usual scans that should stay under a limit: for caution, and out of distribution.
MI_COVERAGES = (0.99, 0.9999)
DISTANCE_COVERAGES = (0.998, 0.99999)
EXPECTED_DICE_COVERAGE = 0.995
# There are some thirty traits, so each must very seldom raise a false alarm.
TRAIT_COVERAGE = 0.9999
# Bounds from a handful of patients are so wide that they would pass anything. They stop at these
# multiples of the largest value seen, and for traits at this many standard deviations.
FURTHEST_LIMITS = (1.5, 2.25)
WIDEST_TRAIT_REACH = 6.0
# Mutual information moves by some 7% with the seed, and this allows twice that.
SEED_MARGIN = 1.15
# A volume is plausible from half the smallest labelled one to one and a half times the largest.
VOLUME_MARGINS = (0.5, 1.5)
DISTANCE_FOLDS = 20


def mean_dice(evaluation: Evaluation) -> dict[str, float]:
    return {
        name: float(np.mean([scan.metric(name, "dice") for scan, _ in evaluation.details(name)]))
        for name in evaluation.labelled
    }


def _sets_verdict(evaluation: Evaluation) -> bool:
    return _patients(_passed(evaluation, evaluation.usual)) >= FEWEST_PATIENTS_FOR_VERDICT


def what_is_set(evaluation: Evaluation) -> str:
    """By `calibrated`, when it has a base."""
    if _sets_verdict(evaluation):
        return "These scans set the slice thresholds and the verdict's limits."
    return (
        "These scans set the slice thresholds. The verdict's limits stay as they were: new ones "
        f"need {FEWEST_PATIENTS_FOR_VERDICT} patients on whom the model did not fail."
    )


def set_on(profile: Profile, evaluation: Evaluation) -> Profile:
    """With a note that these scans had a part in its limits."""
    used = {scan.measured.fingerprint[:FINGERPRINT_DIGITS] for scan in evaluation.scans}
    return profile.changed(set_on=sorted(used.union(profile.set_on)))


def calibrated(evaluation: Evaluation, base: Profile | None = None) -> Profile:
    """What the cohort cannot set stays as in `base`. Without one, it has to set everything."""
    _require_enough(evaluation, evaluation.labelled if base else evaluation.names)
    model = evaluation.model
    new = {
        "format_version": 1,
        "name": f"{model.name} default",
        "model_sha256": model.weights_sha256,
    }
    values = dict(base or new)
    structures = {key: dict(limits) for key, limits in base.structures.items()} if base else {}
    relearn = not base or _sets_verdict(evaluation)
    if relearn:
        values |= _scan_limits(evaluation)
    for structure in evaluation.labelled:
        own = structures.setdefault(structure, {})
        own["slice_threshold"] = _slice_threshold(evaluation, structure)
        if relearn:
            own |= _structure_limits(evaluation, structure)
    return set_on(Profile.model_validate(values | {"structures": structures}), evaluation)


def _require_enough(evaluation: Evaluation, structures: Sequence[str]) -> None:
    if evaluation.sampling.passes != Sampling.passes:
        raise UQViewerError(f"Limits are set with {Sampling.passes} passes; evaluate with those.")
    dice = mean_dice(evaluation)
    for name in structures:
        labelled = [scan for scan, _ in evaluation.details(name)]
        passed = [scan for scan in _passed(evaluation, labelled) if scan.metric(name, "dice") > 0]
        if _patients(labelled) < FEWEST_PATIENTS:
            raise UQViewerError(
                f"{name} is labelled in {_patients(labelled)} of these patients, and limits need "
                f"{FEWEST_PATIENTS}; add more cases."
            )
        if dice[name] < FAILED_DICE or _patients(passed) < FEWEST_PATIENTS:
            raise UQViewerError(
                f"The network did not learn {name} as these scans show it (validation Dice "
                f"{dice[name]:.2f}), so no limits were set; check the labels, or train for longer."
            )


def _passed(evaluation: Evaluation, scans: Sequence[ScanSummary]) -> list[ScanSummary]:
    """A scan on which the model failed must not teach the verdict that such scans are usual."""
    return [scan for scan in scans if not scan.metric(evaluation.names[0], "dice") < FAILED_DICE]


def _known(evaluation: Evaluation) -> list[ScanSummary]:
    return _passed(evaluation, evaluation.usual + evaluation.of("familiar"))


def _scan_limits(evaluation: Evaluation) -> dict[str, Any]:
    # The model is surer of scans that it was trained on, so those set no limit on its doubt.
    groups = [_passed(evaluation, evaluation.of(role)) for role in ("usual", "reseeded")]
    by_seed = [
        np.multiply(_limits(list(map(undecided_mi, scans)), scans, MI_COVERAGES), margin)
        for scans, margin in zip(groups, (SEED_MARGIN, 1), strict=True)
        if _patients(scans) >= FEWEST_PATIENTS
    ]
    known = _known(evaluation)
    features = np.array([scan.measured.evidence.features for scan in known])
    folds = np.unique(patients_of(known), return_inverse=True)[1] % DISTANCE_FOLDS
    distances = [
        others.distance(own)
        for fold in set(folds)
        for others in [KnownFeatures.of(features[folds != fold])]
        for own in features[folds == fold]
    ]
    limits = [*np.max(by_seed, axis=0), *_limits(distances, known, DISTANCE_COVERAGES)]
    keys = [f"{a}_{b}" for b in ("mi", "distance") for a in ("caution", "out_of_distribution")]
    images = [scan.measured.evidence.image for scan in known]
    return dict(zip(keys, map(_three_digits, limits), strict=True)) | {
        "image_traits": _ranges(images, IMAGE_TRAITS, _patients(known)),
        "known_features": KnownFeatures.of(features),
    }


def _structure_limits(evaluation: Evaluation, name: str) -> dict[str, Any]:
    known = _known(evaluation)
    volumes_ml = [scan.metric(name, "reference_volume_ml") for scan in known]
    scans = [s for s in _passed(evaluation, evaluation.usual) if s.metric(name, "dice") > 0]
    losses = [1 - scan.measured.evidence.structures[name].own_dice for scan in scans]
    real = np.mean([1 - scan.metric(name, "dice") for scan in scans])
    factor = round(float(np.clip(real / max(float(np.mean(losses)), 1e-6), 0.25, 4)), 2)
    (highest_loss,) = _limits(losses, scans, [EXPECTED_DICE_COVERAGE])
    traits = [scan.measured.evidence.structures[name].traits for scan in known]
    return {
        "dice_loss_factor": factor,
        "min_expected_dice": max(0, math.floor(1000 * (1 - factor * highest_loss)) / 1000),
        "min_volume_ml": _three_digits(np.nanmin(volumes_ml) * VOLUME_MARGINS[0]),
        "max_volume_ml": _three_digits(np.nanmax(volumes_ml) * VOLUME_MARGINS[1]),
        "traits": _ranges(traits, STRUCTURE_TRAITS, _patients(known)),
    }


def _slice_threshold(evaluation: Evaluation, name: str) -> float:
    """Set by the good slices, which are many; a slice expected to be bad is always flagged."""
    by_workload = Slices.of(evaluation, name).tradeoff().to_spare(GOOD_SLICES_UNFLAGGED)
    return round(min(by_workload, 1 - BAD_SLICE_DICE), 3)


def _limits(
    values: Sequence[float], scans: Sequence[ScanSummary], coverages: Sequence[float]
) -> list[float]:
    positive = np.maximum(values, 1e-6)
    return [
        min(upper_limit(positive, coverage, _patients(scans)), furthest * positive.max())
        for coverage, furthest in zip(coverages, FURTHEST_LIMITS, strict=False)
    ]


def _ranges(
    scans: Sequence[Mapping[str, float]], traits: Mapping[str, Trait], patients: int
) -> dict[str, Range]:
    """Wide enough for every scan seen, since few traits are quite normal."""
    found = {}
    for name, trait in traits.items():
        values = np.array([scan[name] for scan in scans if name in scan])
        if len(values) >= FEWEST_PATIENTS:
            spread = max(values.std(ddof=1), trait.least_spread)
            count = min(patients, len(values))
            reach = spread * min(prediction_reach(TRAIT_COVERAGE, count), WIDEST_TRAIT_REACH)
            low = min(values.mean() - reach, values.min() - spread)
            high = max(values.mean() + reach, values.max() + spread)
            found[name] = round(float(low), 3), round(float(high), 3)
    return found


def _patients(scans: Sequence[ScanSummary]) -> int:
    return len(set(patients_of(scans)))


def _three_digits(value: float) -> float:
    return float(f"{value:.3g}")
