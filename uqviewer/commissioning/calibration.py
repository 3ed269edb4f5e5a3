"""Setting a profile's limits from a cohort.

`evaluation` holds the model's own runs. `out_of_fold`, where the model has folds, holds their
predictions on many more patients who were not trained on, and then shows how the model errs.
Where the two would set a flag or a band differently, the more cautious wins.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from uqviewer.cases.case import Case
from uqviewer.commissioning.conformal import calibration_of, calibration_patients
from uqviewer.commissioning.folds import OUT_OF_FOLD
from uqviewer.commissioning.intervals import prediction_reach, upper_limit
from uqviewer.commissioning.shifts import Shift
from uqviewer.commissioning.summaries import Evaluation, ScanSummary, patients_of
from uqviewer.commissioning.trials import FAMILIAR_PASSES, Trial, calibration_plan
from uqviewer.commissioning.tuning import BAD_SLICE_DICE, FAILED_DICE, Slices, undecided_mi
from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.patient import Patient
from uqviewer.inference.prediction import Sampling
from uqviewer.triage.apparent_size import SizeEstimator
from uqviewer.triage.band import has_band
from uqviewer.triage.familiarity import KnownFeatures
from uqviewer.triage.image_features import IMAGE_TRAITS, STRUCTURE_TRAITS, Range, Trait
from uqviewer.triage.profile import FINGERPRINT_DIGITS, Profile

FEWEST_PATIENTS = 3
#: With fewer, a site's limits for the verdict would be worse than the model's own.
FEWEST_PATIENTS_FOR_VERDICT = 10
#: With fewer, risk control leaves so little room that a band which is already there is better.
FEWEST_PATIENTS_FOR_NEW_BAND = 20
#: The size estimator learns from each patient's scan at these further magnifications.
RESIZINGS = (Shift("scale", 0.7), Shift("scale", 1.4))
FEWEST_PATIENTS_FOR_SIZE = 20
SIZE_COVERAGE, LEAST_SIZE_SPREAD = 0.998, 0.03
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


def calibration_trials(usual: Sequence[Case], familiar: Sequence[Case]) -> list[Trial]:
    """All the runs that `calibrated` uses."""
    trials, cases = calibration_plan(usual, familiar), [*usual, *familiar]
    if len({Patient(case.patient).key for case in cases}) < FEWEST_PATIENTS_FOR_SIZE:
        return trials
    sampling = Sampling(FAMILIAR_PASSES)
    return trials + [Trial(case, sampling, "sweep", shift) for case in cases for shift in RESIZINGS]


def sets_verdict(evaluation: Evaluation) -> bool:
    return _patients(_passed(evaluation, evaluation.usual)) >= FEWEST_PATIENTS_FOR_VERDICT


def what_is_set(evaluation: Evaluation) -> str:
    """By `calibrated`, when it has a base. Give it the out-of-fold evaluation if there is one."""
    scans = "These scans"
    if evaluation.split == OUT_OF_FOLD:
        scans = f"Out-of-fold predictions on {len(evaluation.usual)} scans"
    if sets_verdict(evaluation):
        return f"{scans} set the slice thresholds and the verdict's limits."
    return (
        f"{scans} set the slice thresholds. The verdict's limits stay as they were: new ones "
        f"need {FEWEST_PATIENTS_FOR_VERDICT} patients on whom the model did not fail."
    )


def band_notes(evaluation: Evaluation, profile: Profile, base: Profile | None = None) -> list[str]:
    """For each labelled structure, where the band in a profile from `calibrated` comes from."""
    notes = []
    for name in evaluation.labelled:
        patients, own = calibration_patients(evaluation, name), profile.structures[name].calibration
        if own is None and patients < FEWEST_PATIENTS_FOR_VERDICT:
            outcome = f"there are none, since they need {FEWEST_PATIENTS_FOR_VERDICT} patients"
        elif own is None:
            outcome = f"there are none, since none holds 90% on these {patients} patients"
        elif patients >= FEWEST_PATIENTS_FOR_NEW_BAND or not (base and has_band(base, name)):
            outcome = f"these {patients} patients set them"
        else:
            outcome = (
                f"they stay as they were; new ones need {FEWEST_PATIENTS_FOR_NEW_BAND} patients"
            )
        notes.append(f"The band and volume range of {name}: {outcome}.")
    return notes


def set_on(profile: Profile, evaluation: Evaluation) -> Profile:
    """With a note that these scans had a part in its limits."""
    used = {scan.measured.fingerprint[:FINGERPRINT_DIGITS] for scan in evaluation.scans}
    return profile.changed(set_on=sorted(used.union(profile.set_on)))


def calibrated(
    evaluation: Evaluation, base: Profile | None = None, out_of_fold: Evaluation | None = None
) -> Profile:
    """What the cohort cannot set stays as in `base`. Without one, it has to set everything."""
    _require_enough(evaluation, evaluation.labelled if base else evaluation.names)
    model, unseen = evaluation.model, out_of_fold or evaluation
    values = dict(base or {"name": f"{model.name} default", "model_sha256": model.weights_sha256})
    structures = {key: dict(limits) for key, limits in base.structures.items()} if base else {}
    relearn = not base or sets_verdict(unseen)
    if relearn:
        values |= _mi_limits(evaluation, out_of_fold) | _image_limits(evaluation)
    for structure in model.structures:
        if (name := structure.name) not in evaluation.labelled:
            continue
        own = structures.setdefault(name, {"optional": structure.optional})
        own["slice_threshold"] = min(_slice_threshold(each, name) for each in (unseen, evaluation))
        if relearn:
            own |= _anatomy_limits(evaluation, name, structure.optional)
            own |= _dice_limits(evaluation, unseen, name)
        fewest = (
            FEWEST_PATIENTS_FOR_NEW_BAND if own.get("calibration") else FEWEST_PATIENTS_FOR_VERDICT
        )
        if calibration_patients(unseen, name) >= fewest:
            own["calibration"] = calibration_of(unseen, name, evaluation)
    profile = Profile.model_validate(values | {"format_version": 2, "structures": structures})
    return set_on(set_on(profile, evaluation), unseen)


def with_verdict_limits_of(base: Profile, profile: Profile, evaluation: Evaluation) -> Profile:
    """For a fine-tuned model with too few validation patients to set limits of its own.

    The limits on the feature distance belong to the known features, so the two stay together. The
    model's own are kept if enough patients set them, since fine-tuning moves the features.
    """
    names = ["caution_mi", "out_of_distribution_mi", "image_traits"]
    few = _patients(_known(evaluation)) < FEWEST_PATIENTS_FOR_VERDICT
    if few and base.known_features.size == profile.known_features.size:
        names += ["known_features", "caution_distance", "out_of_distribution_distance"]
    theirs = {name.casefold(): limits for name, limits in base.structures.items()}
    # Places are measured from the target, so they say nothing under another one.
    same_target = next(iter(theirs)) == evaluation.names[0].casefold()
    structures = {
        name: theirs[name.casefold()].changed(
            slice_threshold=own.slice_threshold, optional=own.optional, calibration=own.calibration
        )
        if same_target and name.casefold() in theirs
        else own
        for name, own in profile.structures.items()
    }
    return profile.changed(structures=structures, **{name: getattr(base, name) for name in names})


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


def _mi_limits(evaluation: Evaluation, out_of_fold: Evaluation | None) -> dict[str, Any]:
    # The model is surer of scans that it was trained on, so those set no limit on its doubt.
    usual, reseeded = (_passed(evaluation, evaluation.of(role)) for role in ("usual", "reseeded"))
    groups = [(usual, SEED_MARGIN), (reseeded, 1.0)]
    if out_of_fold:
        level = _relative_level(evaluation, out_of_fold, undecided_mi)
        groups = [(_passed(out_of_fold, out_of_fold.usual), SEED_MARGIN * level)]
    by_group = [
        np.multiply(_limits(list(map(undecided_mi, scans)), scans, MI_COVERAGES), margin)
        for scans, margin in groups
        if _patients(scans) >= FEWEST_PATIENTS
    ]
    caution, out = map(_three_digits, np.max(by_group, axis=0))
    return {"caution_mi": caution, "out_of_distribution_mi": out}


def _image_limits(evaluation: Evaluation) -> dict[str, Any]:
    known = _known(evaluation)
    features, folds = _features(known), _patient_folds(known)
    distances = [
        others.distance(own)
        for fold in set(folds)
        for others in [KnownFeatures.of(features[folds != fold])]
        for own in features[folds == fold]
    ]
    caution, out = map(_three_digits, _limits(distances, known, DISTANCE_COVERAGES))
    images = [scan.measured.evidence.image for scan in known]
    limits = {
        "caution_distance": caution,
        "out_of_distribution_distance": out,
        "image_traits": _ranges(images, IMAGE_TRAITS, _patients(known)),
        "known_features": KnownFeatures.of(features),
    }
    resized = [scan for scan in evaluation.of("sweep") if scan.shift in RESIZINGS]
    if _patients(resized) >= FEWEST_PATIENTS_FOR_SIZE:
        return limits | {"size_estimator": _size_estimator([*known, *resized])}
    return limits


def _size_estimator(scans: Sequence[ScanSummary]) -> SizeEstimator:
    """Its limit comes from the sizes that it gives to patients whom it was not fitted to."""
    features, folds = _features(scans), _patient_folds(scans)
    factors = np.array([scan.shift.level if scan.shift else 1 for scan in scans])
    errors = np.log(
        [
            others.magnification(own)
            for fold in set(folds)
            for others in [SizeEstimator.fitted(features[folds != fold], factors[folds != fold])]
            for own in features[(folds == fold) & (factors == 1)]
        ]
    )
    spread = max(float(np.sqrt(np.mean(errors**2))), LEAST_SIZE_SPREAD)
    limit = math.exp(spread * prediction_reach(SIZE_COVERAGE, _patients(scans)))
    return SizeEstimator.fitted(features, factors).changed(caution_factor=round(limit, 2))


def _features(scans: Sequence[ScanSummary]) -> Array:
    return np.array([scan.measured.evidence.features for scan in scans])


def _patient_folds(scans: Sequence[ScanSummary]) -> Array:
    return np.asarray(np.unique(patients_of(scans), return_inverse=True)[1] % DISTANCE_FOLDS)


def _dice_limits(evaluation: Evaluation, unseen: Evaluation, name: str) -> dict[str, Any]:
    def own_loss(scan: ScanSummary) -> float:
        return 1 - scan.measured.evidence.structures[name].own_dice

    def found(cohort: Evaluation) -> list[ScanSummary]:
        return [scan for scan in _passed(cohort, cohort.usual) if scan.metric(name, "dice") > 0]

    def overconfidence(scans: Sequence[ScanSummary]) -> float:
        real = sum(1 - scan.metric(name, "dice") for scan in scans)
        return real / max(sum(map(own_loss, scans)), 1e-6)

    scans = found(unseen)
    factor = max(overconfidence(scans), overconfidence(found(evaluation)))
    factor = round(float(np.clip(factor, 0.25, 4)), 2)
    (highest_loss,) = _limits(list(map(own_loss, scans)), scans, [EXPECTED_DICE_COVERAGE])
    highest_loss *= _relative_level(evaluation, unseen, own_loss)
    return {
        "dice_loss_factor": factor,
        "min_expected_dice": max(0, math.floor(1000 * (1 - factor * highest_loss)) / 1000),
    }


def _relative_level(
    evaluation: Evaluation, folds: Evaluation, doubt: Callable[[ScanSummary], float]
) -> float:
    """The model's doubt as a multiple of its folds', on the scans that neither has seen.

    The folds show how doubt varies between patients, but its level belongs to the weights.
    """
    theirs = {scan.measured.fingerprint: doubt(scan) for scan in folds.usual}
    ratios = [
        doubt(scan) / of_fold
        for scan in _passed(evaluation, evaluation.usual)
        if (of_fold := theirs.get(scan.measured.fingerprint))
    ]
    return float(np.median(ratios)) if ratios else 1.0


def _anatomy_limits(evaluation: Evaluation, name: str, optional: bool) -> dict[str, Any]:
    known = _known(evaluation)
    volumes_ml = [scan.metric(name, "reference_volume_ml") for scan in known]
    traits = [scan.measured.evidence.structures[name].traits for scan in known]
    return {
        "min_volume_ml": _three_digits(np.nanmin(volumes_ml) * VOLUME_MARGINS[0]),
        "max_volume_ml": _three_digits(np.nanmax(volumes_ml) * VOLUME_MARGINS[1]),
        # What is left of a structure that is cut off may have any place and shape.
        "traits": {} if optional else _ranges(traits, STRUCTURE_TRAITS, _patients(known)),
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
