"""`uqviewer train`: from labelled scans to a complete model folder."""

from collections.abc import Callable, Sequence
from pathlib import Path

from uqviewer.cases.case import TRAIN, VALIDATION, Case
from uqviewer.commissioning.model_card import finish_model
from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.output import require_room, staged
from uqviewer.inference.devices import choose_device
from uqviewer.networks import folder as names
from uqviewer.networks.weights import save_model
from uqviewer.training.checkpoint import CHECKPOINT_FILE
from uqviewer.training.dataset import PreparedCase, prepare_case
from uqviewer.training.loop import fit
from uqviewer.training.recipe import Recipe

MODEL_FILES = (
    names.SETTINGS_FILE,
    names.WEIGHTS_FILE,
    names.PROFILE_FILE,
    names.RECIPE_FILE,
    names.CARD_FILE,
)
FEWEST_VALIDATION_SCANS = 3
LISTED_FAULTS = 10


def build_model(
    cases: Sequence[Case], recipe: Recipe, out: Path, device: str, report: Callable[[str], None]
) -> None:
    """Fit on the train split and set limits on the validation split. Test scans stay unread."""
    require_room(out, MODEL_FILES, overwrite=False)
    processor = choose_device(device)
    training = [case for case in cases if case.split == TRAIN]
    validation = [case for case in cases if case.split == VALIDATION]
    report(f"Checking {len(training)} scans to train on, and {len(validation)} to set the limits.")
    prepared = _prepare([*training, *validation], recipe)
    fitted, watched = prepared[: len(training)], prepared[len(training) :]
    _check_labels(fitted, watched, recipe, report)
    if recipe.fitting.pretrained_encoder and not (out / CHECKPOINT_FILE).exists():
        report(f"The recipe asks for {recipe.fitting.pretrained_encoder} from Hugging Face.")
    report(f"Training on the {processor.type.upper()}. The curves appear in {out}.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        network = fit(recipe, fitted, watched, out, processor, report)
    except OSError as error:
        raise UQViewerError(
            f"Cannot write to {out} ({os_reason(error)}); make room there and run this again."
        ) from error

    with staged(out) as scratch:
        save_model(network, recipe.model, scratch)
        recipe.write(scratch / names.RECIPE_FILE)
        finish_model(scratch, recipe, training, validation, device, report)
    (out / CHECKPOINT_FILE).unlink()
    report(f"The model is in {out}.")


def _prepare(cases: Sequence[Case], recipe: Recipe) -> list[PreparedCase]:
    """Every case is read before the long run starts, and all faults are named at once."""
    prepared, faults = [], []
    for case in cases:
        try:
            prepared.append(prepare_case(case, recipe))
        except UQViewerError as error:
            faults.append(str(error))
    if len(faults) > LISTED_FAULTS:
        faults[LISTED_FAULTS:] = [f"The first {LISTED_FAULTS} of {len(faults)} faults are above."]
    if faults:
        raise UQViewerError("\n".join(faults))
    return prepared


def _check_labels(
    training: list[PreparedCase],
    validation: list[PreparedCase],
    recipe: Recipe,
    report: Callable[[str], None],
) -> None:
    for n, structure in enumerate(recipe.model.structures):
        trained, validated = (
            sum(bool(case.shares[n].any()) for case in split) for split in (training, validation)
        )
        if trained < 1 or validated < FEWEST_VALIDATION_SCANS:
            raise UQViewerError(
                f"{structure.name} is labelled in {trained} train and {validated} validation "
                f"scans; at least 1 and {FEWEST_VALIDATION_SCANS} are needed."
            )
        report(f"{structure.name} is labelled in {trained} of {len(training)} train scans.")
