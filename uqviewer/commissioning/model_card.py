"""Completing a model folder with its default profile and its card."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from uqviewer.cases.case import VALIDATION, Case
from uqviewer.commissioning import calibration
from uqviewer.commissioning.cohort import CohortRunner, Reporter
from uqviewer.commissioning.conformal import band_coverage
from uqviewer.commissioning.fine_tuning import compared_with_base
from uqviewer.commissioning.folds import out_of_fold
from uqviewer.commissioning.report.accuracy import accuracy
from uqviewer.commissioning.report.flags import slice_flags
from uqviewer.commissioning.report.table import markdown_text
from uqviewer.commissioning.summaries import Evaluation
from uqviewer.errors import UQViewerError
from uqviewer.formats.output import staged
from uqviewer.networks.folder import CARD_FILE, PROFILE_FILE, Model, open_model
from uqviewer.training.recipe import Recipe
from uqviewer.triage.profile import Profile, open_profile


def finish_model(
    folder: Path,
    recipe: Recipe,
    training: Sequence[Case],
    validation: Sequence[Case],
    device: str,
    report: Reporter,
    cache: Path | None = None,
    folds_in: Path | None = None,
) -> dict[str, float]:
    """`folder` needs only settings and weights. Returns each structure's validation Dice.

    Any folds are in `folder` too, unless `folds_in` is given.
    """
    if not validation:
        raise UQViewerError("No case is in the validation split, which sets the limits; add some.")
    model = open_model(folder)
    runner = CohortRunner(model, device, cache, report)
    evaluation = runner.run(calibration.calibration_trials(validation, training), VALIDATION)
    folds = out_of_fold(runner, [*training, *validation], folds_in)
    if failures := (*evaluation.failures, *(folds.failures if folds else ())):
        # The card would not describe the cases that the model was made from.
        raise UQViewerError(failures[0].message)
    dice = calibration.mean_dice(evaluation)
    for name, value in dice.items():
        report(f"Validation Dice, {name}: {value:.3f}")
    profile, base = calibration.calibrated(evaluation, None, folds), _base_of(recipe)
    remarks = calibration.band_notes(folds or evaluation, profile)
    if not calibration.sets_verdict(folds or evaluation):
        profile, remark = _with_few_patients(profile, evaluation, base)
        remarks.append(remark)
    if base:
        remarks += compared_with_base(evaluation, base, validation, runner)
    for remark in remarks:
        report(remark)
    card = _card(evaluation, folds, recipe, profile, remarks)
    with staged(folder, overwrite=True) as scratch:
        profile.write(scratch / PROFILE_FILE)
        (scratch / CARD_FILE).write_text(card, encoding="utf-8")
    return dice


def _base_of(recipe: Recipe) -> Model | None:
    """None also if the model that this one was fine-tuned from has since been removed."""
    try:
        return open_model(recipe.fitting.start_from) if recipe.fitting.start_from else None
    except UQViewerError:
        return None


def _with_few_patients(
    profile: Profile, evaluation: Evaluation, base: Model | None
) -> tuple[Profile, str]:
    """As in `calibrate`, the verdict's limits stay as they were, where there are any."""
    need = (
        f"need {calibration.FEWEST_PATIENTS_FOR_VERDICT} validation patients on whom the model "
        "did not fail, or as many in all with --folds."
    )
    if base and base.settings.input.contrast == evaluation.model.input.contrast:
        return (
            calibration.with_verdict_limits_of(open_profile(base), profile, evaluation),
            f"The verdict's limits stay those of {base.settings.name}: new ones {need}",
        )
    return profile, f"The verdict's limits are loose, and may pass unusual scans: good ones {need}"


def _card(
    evaluation: Evaluation,
    folds: Evaluation | None,
    recipe: Recipe,
    profile: Profile,
    remarks: Sequence[str],
) -> str:
    model, fitting = evaluation.model, recipe.fitting
    contrasts = " + ".join((model.input.contrast, *model.input.companions))
    words = {
        "name": model.name,
        "images": f"{contrasts} {model.input.modality}",
        "labels": ", ".join(f"{n} {name}" for n, name in enumerate(evaluation.names, start=1)),
        "network": model.network.describe(),
        "start": _start(recipe),
    }
    cross_validation = ""
    if folds:
        cross_validation = markdown_text(
            f"Each of {len(folds.usual)} train and validation scans was contoured by a network "
            f"that had not seen its patient. Those networks were trained for "
            f"{recipe.of_folds().fitting.steps:,} steps from {_start(recipe.of_folds())}. Their "
            "predictions set the band, the volume ranges, the slice thresholds and the expected "
            "Dice, so the figures for those are as they were set."
        )
        cross_validation = f"## Out of fold\n\n{cross_validation}\n\n{_tables(folds, profile)}\n\n"
    template = files("uqviewer_resources").joinpath("model-card.md").read_text(encoding="utf-8")
    return Template(template).substitute(
        {key: markdown_text(text) for key, text in words.items()},
        sha256=model.weights_sha256,
        pixel_mm=model.input.pixel_mm,
        steps=f"{fitting.steps:,}",
        batch_size=fitting.batch_size,
        training_scans=len(evaluation.of("familiar")),
        validation_scans=len(evaluation.usual),
        passes=evaluation.sampling.passes,
        remarks="\n".join(f"- {markdown_text(remark)}" for remark in remarks),
        tables=_tables(evaluation, profile),
        notes=cross_validation + recipe.card_notes.strip(),
    )


def _start(recipe: Recipe) -> str:
    return recipe.fitting.start_from or recipe.fitting.pretrained_encoder or "random weights"


def _tables(evaluation: Evaluation, profile: Profile) -> str:
    tables = (make(evaluation, profile) for make in (accuracy, band_coverage, slice_flags))
    return "\n\n".join(f"{table.markdown()}\n\n{table.note}" for table in tables if table.rows)
