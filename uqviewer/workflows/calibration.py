"""Setting a profile's limits from a site's labelled scans."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uqviewer.cases.case import TRAIN, VALIDATION
from uqviewer.commissioning.calibration import (
    band_notes,
    calibrated,
    calibration_trials,
    what_is_set,
)
from uqviewer.commissioning.folds import out_of_fold
from uqviewer.commissioning.profile_changes import settings_beside
from uqviewer.commissioning.report.table import Cell, Table
from uqviewer.commissioning.summaries import BIN_NATS, Evaluation
from uqviewer.commissioning.thresholds import Threshold, pixel_threshold, slice_threshold
from uqviewer.commissioning.trials import cases_in
from uqviewer.documents import PathLike
from uqviewer.errors import UQViewerError
from uqviewer.triage.pixels import MEASURE_TITLES
from uqviewer.triage.profile import Profile, save_profile
from uqviewer.workflows.configuration import Configuration, require_not_commissioned
from uqviewer.workflows.evaluation import Cohort, CohortProgress

#: Of the right pixels near a contour. The shipped thresholds flag about as many.
RIGHT_PIXELS_UNFLAGGED = 0.95
#: A percentage for every structure, or one for each by name. "" stands for all that are not named.
Catch = float | Mapping[str, float] | None


@dataclass(frozen=True, eq=False)
class CalibrationResult:
    old: Profile = field(repr=False)
    profile: Profile = field(repr=False)
    evaluation: Evaluation = field(repr=False)
    #: Sentences on what was set, and what to expect of it on new patients.
    notes: Sequence[str]

    def save(self, path: PathLike, overwrite: bool = False) -> Profile:
        """Returns the profile as saved: over one of the same name, it has the next revision."""
        require_not_commissioned(Path(path))
        return save_profile(self.profile, Path(path), overwrite)

    def thresholds(self) -> Table:
        """Old beside new, with what each catches and costs on these scans."""
        thresholds = {
            f"{n} slices": slice_threshold(self.evaluation, n) for n in self.evaluation.labelled
        }
        thresholds["Pixels"] = pixel_threshold(self.evaluation, self.profile.pixel_measure)
        rows = []
        for title, threshold in thresholds.items():
            old, new = (
                threshold.tradeoff.at(threshold.read(each)) for each in (self.old, self.profile)
            )
            row: dict[str, Cell] = {
                "Threshold": title,
                "Old": threshold.read(self.old),
                "New": threshold.read(self.profile),
                "Bad flagged, old": f"{old.bad_flagged:,} of {old.bad:,}",
                "Bad flagged, new": f"{new.bad_flagged:,} of {new.bad:,}",
                "Good flagged, old": f"{old.good_flagged:,} of {old.good:,}",
                "Good flagged, new": f"{new.good_flagged:,} of {new.good:,}",
            }
            rows.append(row)
        return Table("thresholds", "Thresholds on these scans", rows)

    def changes(self) -> Table:
        rows: list[dict[str, Cell]] = [
            {"Setting": key, "Old": _text(old, "the old"), "New": _text(new, "learned anew")}
            for key, old, new in settings_beside(self.old, self.profile)
            if old != new
        ]
        return Table("changes", "Every setting that changed", rows)


def calibrate_cohort(
    cohort: Cohort,
    configuration: Configuration,
    name: str,
    progress: CohortProgress = lambda progress: None,
    *,
    catch: Catch = None,
    catch_pixels: float | None = None,
) -> CalibrationResult:
    """`catch` and `catch_pixels` are percentages of the bad slices and the wrong pixels to flag."""
    base = configuration.profile
    # Whatever can be refused is refused before the long run.
    named, shares = base.named(name, after=base), _shares(catch, configuration)
    pixel_share = None if catch_pixels is None else _share(catch_pixels)
    cases = cohort.cases(configuration)
    usual, split = cases_in(cases, cohort.split, VALIDATION)
    familiar = [case for case in cases if case.split == TRAIN and split == VALIDATION]
    runner = cohort.runner(configuration, progress)
    evaluation = runner.run(calibration_trials(usual, familiar), split)
    folds = out_of_fold(runner, [*familiar, *usual]) if split == VALIDATION else None
    profile, notes = set_limits(evaluation, named, shares, pixel_share, folds)
    return CalibrationResult(base, profile, folds or evaluation, notes)


def set_limits(
    evaluation: Evaluation,
    base: Profile,
    shares: Mapping[str, float] = {},
    pixel_share: float | None = None,
    folds: Evaluation | None = None,
) -> tuple[Profile, list[str]]:
    """With sentences on what was set. A threshold without a share to catch is set by workload."""
    profile, evaluation = calibrated(evaluation, base, folds), folds or evaluation
    notes = [what_is_set(evaluation), *band_notes(evaluation, profile, base)]
    for name in evaluation.acceptance.extents.keys() & profile.structures.keys():
        # A part of an organ says nothing of the volume that the whole may have.
        volumes = base.structures[name].model_dump(include={"min_volume_ml", "max_volume_ml"})
        limits = profile.structures[name].changed(**volumes)
        profile = profile.changed(structures={**profile.structures, name: limits})
    for name, share in shares.items():
        if name in evaluation.labelled:
            profile, outcome = _catching(slice_threshold(evaluation, name), profile, share)
        else:
            outcome = "No scan has it labelled, so its threshold stays as it was."
        notes.append(f"{name}: {outcome}")
    for measure in MEASURE_TITLES:
        threshold = pixel_threshold(evaluation, measure)
        steps = math.ceil(threshold.tradeoff.to_spare(RIGHT_PIXELS_UNFLAGGED) / BIN_NATS)
        profile = threshold.set_to(profile, max(steps, 1) * BIN_NATS)
        if pixel_share:
            profile, outcome = _catching(threshold, profile, pixel_share)
            if measure == base.pixel_measure:
                notes.append(f"Pixels: {outcome}")
    return profile.with_pixel_measure(base.pixel_measure), notes


def _catching(threshold: Threshold, profile: Profile, share: float) -> tuple[Profile, str]:
    try:
        return threshold.catching(profile, share)
    except UQViewerError as error:
        return profile, f"{error} Its threshold is set by workload instead."


def _shares(catch: Catch, configuration: Configuration) -> dict[str, float]:
    names = [structure.name for structure in configuration.model.settings.structures]
    given = {} if catch is None else dict(catch) if isinstance(catch, Mapping) else {"": catch}
    shares = dict.fromkeys(names, _share(given.pop(""))) if "" in given else {}
    for typed, percent in given.items():
        if not (name := configuration.site.structure_named(typed, names)):
            raise UQViewerError(
                f"The model has no structure {typed}; choose from {', '.join(names)}."
            )
        shares[name] = _share(percent)
    return shares


def _share(percent: float) -> float:
    # 0.9 and 1 could be meant as shares, so they are refused.
    if not 1 < percent <= 100:
        raise UQViewerError(
            f"{percent:g} is no percentage over 1 and up to 100; give one such as 90."
        )
    return percent / 100


def _text(value: object, packed: str) -> str:
    """`packed` stands for a value that is not meant to be read."""
    if isinstance(value, tuple) and len(value) == 2:
        return " to ".join(_text(each, packed) for each in value)
    if isinstance(value, int | float):
        return f"{value:g}"
    return (
        "none" if value is None else value if isinstance(value, str) and len(value) < 40 else packed
    )
