"""`uqviewer train`: from labelled scans to a complete model folder."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from uqviewer.cases.case import TRAIN, VALIDATION, Case
from uqviewer.commissioning.cohort import Reporter
from uqviewer.commissioning.folds import (
    FOLDS_FOLDER,
    HELD_OUT_FILE,
    HeldOut,
    assign_folds,
    fold_folder,
    short_fingerprint,
)
from uqviewer.commissioning.model_card import finish_model
from uqviewer.commissioning.refiner_training import train_refiner
from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.output import require_room, staged
from uqviewer.inference.devices import choose_device
from uqviewer.networks import folder as names
from uqviewer.networks.base import SampledNetwork
from uqviewer.networks.weights import save_model
from uqviewer.training.checkpoint import CHECKPOINT_FILE
from uqviewer.training.dataset import PreparedCase, prepare_case
from uqviewer.training.gradients import is_out_of_memory
from uqviewer.training.loop import fit
from uqviewer.training.recipe import Recipe
from uqviewer.triage.profile import open_profile

MODEL_FILES = (
    names.SETTINGS_FILE,
    names.WEIGHTS_FILE,
    names.PROFILE_FILE,
    names.RECIPE_FILE,
    names.CARD_FILE,
    names.REFINER_FILE,
)
FEWEST_VALIDATION_SCANS = 3
LISTED_FAULTS = 10


def build_model(
    cases: Sequence[Case], recipe: Recipe, out: Path, device: str, report: Reporter
) -> None:
    """Fit on the train split, and set limits on the validation split or by cross-validation.

    Test scans stay unread.
    """
    require_room(out, MODEL_FILES, overwrite=False)
    processor = choose_device(device)
    training = [case for case in cases if case.split == TRAIN]
    validation = [case for case in cases if case.split == VALIDATION]
    used = [*training, *validation]
    report(f"Checking {len(training)} scans to train on, and {len(validation)} to set the limits.")
    recipe, prepared = _without_unlabelled(recipe, _prepare(used, recipe), report)
    fitted, watched = prepared[: len(training)], prepared[len(training) :]
    _check_labels(fitted, watched, recipe, report)
    folds = _plan_folds(used, recipe)
    if len(list(out.glob(f"{FOLDS_FOLDER}/*"))) > len(folds):
        raise UQViewerError(
            f"{out / FOLDS_FOLDER} holds the folds of another run; delete it or choose another "
            "output folder."
        )
    encoders = {each.fitting.pretrained_encoder for each in (recipe, recipe.of_folds())}
    for encoder in filter(None, encoders):
        report(f"The recipe asks for {encoder} from Hugging Face.")
    report(f"The model will be for {recipe.model.input.contrast} scans.")
    report(f"Training on the {processor.type.upper()}. The curves appear in {out}.")
    network = _fit(recipe, fitted, watched, out, processor, report)

    for fold, held_out in enumerate(folds):
        report(f"Training fold {fold + 1} of {len(folds)}, without {len(held_out)} of the scans.")
        kept = [case for n, case in enumerate(prepared) if n not in held_out]
        left_out, folder = [prepared[n] for n in held_out], fold_folder(out, fold)
        own = _fit(recipe.of_folds(), kept, left_out, folder, processor, report)
        with staged(folder, overwrite=True) as scratch:
            save_model(own, recipe.of_folds().model, scratch)
            HeldOut(format_version=1, scans=tuple(held_out.values())).write(scratch / HELD_OUT_FILE)

    with staged(out) as scratch:
        model = save_model(network, recipe.model, scratch)
        recipe.write(scratch / names.RECIPE_FILE)
        finish_model(scratch, recipe, training, validation, device, report, folds_in=out)
        # Errors on scans that a network has not seen are the ones that users will correct.
        groups = [
            (names.open_model(fold_folder(out, fold)), [used[n] for n in held_out])
            for fold, held_out in enumerate(folds)
        ]
        train_refiner(groups or [(model, used)], recipe.fitting.steps, scratch, device, report)
    for folder in (out, *(fold_folder(out, fold) for fold in range(len(folds)))):
        (folder / CHECKPOINT_FILE).unlink()
    report(f"The model is in {out}.")


def _fit(
    recipe: Recipe,
    training: Sequence[PreparedCase],
    watched: Sequence[PreparedCase],
    folder: Path,
    device: torch.device,
    report: Callable[[str], None],
) -> SampledNetwork:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return fit(recipe, training, watched, folder, device, report)
    except OSError as error:
        raise UQViewerError(
            f"Cannot write to {folder} ({os_reason(error)}); make room there and run this again."
        ) from error
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        remedy = "free some, or add --device cpu" if device.type == "cuda" else "free some"
        raise UQViewerError(
            f"Training ran out of memory; {remedy}, and run this again to resume."
        ) from error


def _plan_folds(cases: Sequence[Case], recipe: Recipe) -> list[dict[int, str]]:
    """For each fold, the places in `cases` that it leaves out, with the scans' fingerprints."""
    if recipe.cross_validation is None:
        return []
    fingerprints = [short_fingerprint(case, recipe.model) for case in cases]
    if base := recipe.of_folds().fitting.start_from:
        seen: set[str] = set()
        with suppress(UQViewerError):
            seen = set(open_profile(names.open_model(base)).set_on).intersection(fingerprints)
        if seen:
            raise UQViewerError(
                f"The folds would start from {base}, which was made from {len(seen)} of these "
                "scans, so their errors would look too small; start from another model, use "
                "--scratch, or give cross_validation a pretrained_encoder in a recipe."
            )
    folds: list[dict[int, str]] = [{} for _ in range(recipe.cross_validation.folds)]
    for place, fold in enumerate(assign_folds(cases, fingerprints, len(folds))):
        folds[fold][place] = fingerprints[place]
    return folds


def _without_unlabelled(
    recipe: Recipe, cases: list[PreparedCase], report: Callable[[str], None]
) -> tuple[Recipe, list[PreparedCase]]:
    """An optional structure that no scan has labelled is left out of the new model."""
    structures, kept = recipe.model.structures, []
    for n, structure in enumerate(structures):
        if structure.optional and not any(case.shares[n].any() for case in cases):
            report(f"No scan has {structure.name} labelled, so the new model will not draw it.")
        else:
            kept.append(n)
    if len(kept) == len(structures):
        return recipe, cases
    design = recipe.model.changed(structures=[structures[n] for n in kept])
    return recipe.changed(model=design), [
        replace(case, shares=case.shares[kept], extents_mm=case.extents_mm[kept]) for case in cases
    ]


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
