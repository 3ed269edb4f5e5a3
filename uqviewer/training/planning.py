"""From what the user asked for to the recipe that is run."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle

from uqviewer.cases.case import TRAIN, VALIDATION, Case
from uqviewer.cases.sources import structure_names
from uqviewer.errors import UQViewerError
from uqviewer.formats.dicom.contrast import CONTRASTS, known_contrast
from uqviewer.imaging.structures import ModelStructure
from uqviewer.networks.folder import DEFAULT_MODEL, RECIPE_FILE, open_model, shipped_models
from uqviewer.networks.settings import InputSettings
from uqviewer.selection.suitability import choose_series
from uqviewer.training.recipe import FOLD_RANGE, CrossValidation, Recipe

FINE_TUNING_STEPS = 2000
# Of the rate with which the model was first trained.
FINE_TUNING_RATE_SHARE = 1 / 3
# These stay apart for colour-blind readers, and show on a grey image.
COLOURS = ("#ff6e54", "#56b4e9", "#f2e8cf", "#2fc79b", "#f0e442", "#cc79a7", "#e69f00", "#9d8cff")


def open_recipe(source: str) -> Recipe:
    """A shipped recipe by name, or a file."""
    shipped = {path.stem: path for path in (shipped_models() / "recipes").glob("*.toml")}
    if source not in shipped and not source.lower().endswith((".toml", ".json")):
        raise UQViewerError(
            f"There is no recipe named {source}; give a .toml file, or one of: "
            f"{', '.join(sorted(shipped))}."
        )
    return Recipe.read(shipped.get(source, source))


def plan_training(
    name: str,
    cases: list[Case],
    source: str | None = None,
    base: str | None = None,
    from_scratch: bool = False,
    steps: int | None = None,
    folds: int | None = None,
    contrast: str | None = None,
) -> Recipe:
    """The recipe at `source`; or else that of the model `base`, for the cases' own structures.

    Without a recipe or `contrast`, the model is for the contrast that the cases' headers agree on.
    """
    if folds is not None and not (folds == 0 or FOLD_RANGE[0] <= folds <= FOLD_RANGE[1]):
        raise UQViewerError(
            f"The number of folds is {folds}; choose {FOLD_RANGE[0]} to {FOLD_RANGE[1]}, or 0."
        )
    if steps is not None and steps < 1:
        raise UQViewerError(f"The number of steps is {steps}; choose 1 or more.")
    if source:
        recipe = open_recipe(source)
    else:
        base = base or DEFAULT_MODEL
        recipe = _site_recipe(base, name, cases, from_scratch)
        contrast = contrast or _shared_contrast(cases, recipe.model.input)
    if contrast:
        wanted = recipe.model.input.changed(contrast=known_contrast(contrast))
        recipe = recipe.changed(model=recipe.model.changed(input=wanted))
    fitting = recipe.fitting.changed(steps=steps or recipe.fitting.steps)
    if base or from_scratch:
        fitting = fitting.changed(
            start_from=None if from_scratch else base, pretrained_encoder=None
        )
    crossing = recipe.cross_validation
    if crossing and (steps or base or from_scratch):
        # What the user asked for holds for the folds too.
        crossing = crossing.changed(steps=steps or crossing.steps)
        if base or from_scratch:
            crossing = crossing.changed(pretrained_encoder=None, learning_rate=None)
    if folds is not None:
        crossing = (crossing or CrossValidation(folds=2)).changed(folds=folds) if folds else None
    return recipe.changed(fitting=fitting, cross_validation=crossing)


def _shared_contrast(cases: Sequence[Case], wanted: InputSettings) -> str | None:
    """The one contrast that the headers name, if they name only one."""
    found = set()
    for case in cases:
        if case.split in (TRAIN, VALIDATION):
            # A case that cannot be read is reported when it is loaded.
            with suppress(UQViewerError):
                series = choose_series(case.open_study(case.image), wanted, case.series)
                found.add(series.acquisition.contrast)
    found &= set(CONTRASTS)
    return found.pop() if len(found) == 1 else None


def _site_recipe(base: str, name: str, cases: list[Case], from_scratch: bool) -> Recipe:
    model = open_model(base)
    recipe = Recipe.read(model.folder / RECIPE_FILE)
    fitting, notes = recipe.fitting.changed(case_weights={}), ""
    if not from_scratch:
        share = 1 if fitting.start_from else FINE_TUNING_RATE_SHARE
        fitting = fitting.changed(
            steps=FINE_TUNING_STEPS, learning_rate=share * fitting.learning_rate
        )
        notes = (
            "## Credit and terms\n\nThese weights were fine-tuned from those with the SHA-256 "
            f"`{model.settings.weights_sha256}`. The credit and terms on that model's card apply."
        )
    known = recipe.model.structures
    structures = structure_names(cases, [structure.name for structure in known])
    design = recipe.model.changed(name=name, structures=_coloured(structures, known) or known)
    return recipe.changed(model=design, fitting=fitting, cross_validation=None, card_notes=notes)


def _coloured(names: Sequence[str], known: Sequence[ModelStructure]) -> list[ModelStructure]:
    """A known structure keeps its colour and its other settings."""
    kept = {structure.name.casefold(): structure for structure in known}
    taken = {kept[name.casefold()].colour for name in names if name.casefold() in kept}
    spare = cycle([colour for colour in COLOURS if colour not in taken] or COLOURS)
    structures = [
        kept[name.casefold()].changed(name=name)
        if name.casefold() in kept
        else ModelStructure(name=name, colour=next(spare))
        for name in names
    ]
    return [target.changed(optional=False) for target in structures[:1]] + structures[1:]
