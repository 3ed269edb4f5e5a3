"""`uqviewer train`: from a list of labelled scans to a complete model folder."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from uqviewer.commissioning.card import model_card
from uqviewer.commissioning.limits import default_profile
from uqviewer.commissioning.scoring import score_case
from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.cases import Case, read_cases
from uqviewer.formats.output import refuse_existing, staged
from uqviewer.imaging.arrays import Array
from uqviewer.inference.devices import choose_device
from uqviewer.inference.predictor import Predictor
from uqviewer.networks import folder as names
from uqviewer.networks.weights import save_model
from uqviewer.training.dataset import prepare_case
from uqviewer.training.loop import fit
from uqviewer.training.recipe import Recipe

MODEL_FILES = (
    names.SETTINGS_FILE,
    names.WEIGHTS_FILE,
    names.PROFILE_FILE,
    names.RECIPE_FILE,
    names.CARD_FILE,
)
CHECKPOINT_FILE = "checkpoint.pt"
FEWEST_VALIDATION_SCANS = 3
# Under this, the weights are little better than random and must never draw a contour.
LOWEST_USABLE_DICE = 0.5


def build_model(
    case_list: Path, recipe_path: Path, out: Path, device: str, report: Callable[[str], None]
) -> None:
    """Fit on the train split and set limits on the validation split. Test scans stay unread."""
    recipe = Recipe.read(recipe_path)
    refuse_existing(out, MODEL_FILES)
    cases = read_cases(case_list)
    training = [case for case in cases if case.split == "train"]
    validation = [case for case in cases if case.split == "validation"]
    volumes_ml = _check_labels(training, validation, recipe)
    report(f"Training on {len(training)} scans; {len(validation)} more will set the limits.")
    prepared = [prepare_case(case, recipe) for case in training]
    checkpoint = out / CHECKPOINT_FILE
    try:
        out.mkdir(parents=True, exist_ok=True)
        network = fit(recipe, prepared, checkpoint, choose_device(device), report)
    except OSError as error:
        raise UQViewerError(
            f"Cannot write to {out} ({os_reason(error)}); make room there and run this again."
        ) from error

    with staged(out) as scratch:
        model = save_model(network, recipe.model, scratch)
        predictor = Predictor(model, device)
        scores = [score_case(predictor, case) for case in validation]
        means = np.nanmean([score.dice for score in scores], axis=0)
        for structure, mean in zip(recipe.model.structures, means, strict=True):
            report(f"Validation Dice, {structure.name}: {mean:.3f}")
            if not mean >= LOWEST_USABLE_DICE:
                raise UQViewerError(
                    f"The network did not learn {structure.name} (validation Dice {mean:.2f}), "
                    "so no model was written; check the labels, or train for more steps."
                )
        profile = default_profile(model.settings, scores, volumes_ml)
        profile.write(scratch / names.PROFILE_FILE)
        card = model_card(model.settings, recipe, profile, len(training), scores)
        (scratch / names.CARD_FILE).write_text(card, encoding="utf-8")
        recipe.write(scratch / names.RECIPE_FILE)
    checkpoint.unlink()
    report(f"The model is in {out}.")


def _check_labels(training: list[Case], validation: list[Case], recipe: Recipe) -> Array:
    """Read every case before the long run starts. Returns (case, structure) volumes in ml."""
    count = len(recipe.model.structures)
    volumes_ml = np.zeros((len(training) + len(validation), count))
    for row, case in zip(volumes_ml, [*training, *validation], strict=True):
        scan, labels = case.load(count)
        row[:] = np.bincount(labels[labels > 0], minlength=count + 1)[1:] * scan.grid.voxel_ml
    for structure, present in zip(recipe.model.structures, volumes_ml.T > 0, strict=True):
        trained, validated = present[: len(training)].sum(), present[len(training) :].sum()
        if trained < 1 or validated < FEWEST_VALIDATION_SCANS:
            raise UQViewerError(
                f"{structure.name} is labelled in {trained} train and {validated} validation "
                f"scans; at least 1 and {FEWEST_VALIDATION_SCANS} are needed."
            )
    return volumes_ml
