"""Completing a model folder with its default profile and its card."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from uqviewer.cases.case import VALIDATION, Case
from uqviewer.commissioning.calibration import calibrated, mean_dice
from uqviewer.commissioning.cohort import CohortRunner, Report
from uqviewer.commissioning.report.accuracy import accuracy
from uqviewer.commissioning.report.flags import slice_flags
from uqviewer.commissioning.report.table import markdown_text
from uqviewer.commissioning.summaries import Evaluation
from uqviewer.commissioning.trials import calibration_plan
from uqviewer.errors import UQViewerError
from uqviewer.formats.output import staged
from uqviewer.networks.folder import CARD_FILE, PROFILE_FILE, open_model
from uqviewer.training.recipe import Recipe
from uqviewer.triage.profile import Profile


def finish_model(
    folder: Path,
    recipe: Recipe,
    training: Sequence[Case],
    validation: Sequence[Case],
    device: str,
    report: Report,
    cache: Path | None = None,
) -> dict[str, float]:
    """`folder` needs only settings and weights. Returns each structure's validation Dice."""
    if not validation:
        raise UQViewerError("No case is in the validation split, which sets the limits; add some.")
    model = open_model(folder)
    runner = CohortRunner(model, device, cache, report)
    evaluation = runner.run(calibration_plan(validation, training), VALIDATION)
    if evaluation.failures:
        # The card would not describe the cases that the model was made from.
        raise UQViewerError(evaluation.failures[0].message)
    dice = mean_dice(evaluation)
    for name, value in dice.items():
        report(f"Validation Dice, {name}: {value:.3f}")
    profile = calibrated(evaluation)
    card = _card(evaluation, recipe, profile)
    with staged(folder, overwrite=True) as scratch:
        profile.write(scratch / PROFILE_FILE)
        (scratch / CARD_FILE).write_text(card, encoding="utf-8")
    return dice


def _card(evaluation: Evaluation, recipe: Recipe, profile: Profile) -> str:
    model, fitting = evaluation.model, recipe.fitting
    contrasts = " + ".join((model.input.contrast, *model.input.companions))
    words = {
        "name": model.name,
        "images": f"{contrasts} {model.input.modality}",
        "labels": ", ".join(f"{n} {name}" for n, name in enumerate(evaluation.names, start=1)),
        "network": model.network.describe(),
        "start": fitting.start_from or fitting.pretrained_encoder or "random weights",
    }
    tables = accuracy(evaluation, profile), slice_flags(evaluation, profile)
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
        tables="\n\n".join(f"{table.markdown()}\n\n{table.note}" for table in tables),
        notes=recipe.card_notes.strip(),
    )
