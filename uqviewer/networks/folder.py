"""A model folder: settings, weights, a default profile and a card. It holds no code."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer.networks.settings import ModelSettings

DEFAULT_MODEL = "prostate-t2-sv"
SETTINGS_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
PROFILE_FILE = "profile.json"
RECIPE_FILE = "recipe.json"
CARD_FILE = "README.md"
REFINER_FILE = "refiner.safetensors"

#: A shipped model's name, or a model folder.
ModelSource = str | os.PathLike[str]


@dataclass(frozen=True)
class Model:
    folder: Path
    settings: ModelSettings
    #: Of an ensemble, whose folder is its first member's.
    members: tuple["Model", ...] = ()


def shipped_models() -> Path:
    return Path(str(files("uqviewer_models")))


def shipped_names() -> list[str]:
    return sorted(file.parent.name for file in shipped_models().glob(f"*/{SETTINGS_FILE}"))


def refiner_path(model: Model | None) -> Path:
    """The model's own refinement network or, if it has none, the shipped one, which suits any."""
    if model and (model.folder / REFINER_FILE).exists():
        return model.folder / REFINER_FILE
    return shipped_models() / "refiner" / REFINER_FILE


def open_model(model: ModelSource | Sequence[ModelSource] | None = None) -> Model:
    """Read the settings of a model, or of several that form an ensemble."""
    sources = [model] if isinstance(model, str | os.PathLike) else model or [DEFAULT_MODEL]
    members = [_open(source) for source in sources]
    return members[0] if len(members) == 1 else _ensemble(members)


def source_of(model: Model) -> str:
    """A shipped model goes by its name, since its folder moves with each installation."""
    return model.folder.name if model.folder.parent == shipped_models() else str(model.folder)


def _open(source: ModelSource) -> Model:
    # A name means the shipped model even when a folder of that name lies here.
    folder = shipped_models() / source if source in shipped_names() else Path(source).absolute()
    if not (folder / SETTINGS_FILE).is_file():
        raise UQViewerError(
            f"There is no model at {source} (it has no {SETTINGS_FILE}); give a folder made by "
            f"`uqviewer train`, or one of: {', '.join(shipped_names())}."
        )
    return Model(folder, ModelSettings.read(folder / SETTINGS_FILE))


def _ensemble(members: list[Model]) -> Model:
    designs = [member.settings for member in members]
    lead = designs[0]
    for other in designs[1:]:
        if _task(other) != _task(lead):
            raise UQViewerError(
                f"{lead.name} and {other.name} differ in their structures or their input series, "
                "so they cannot form an ensemble; choose models that have the same."
            )
    hashes = " ".join(design.weights_sha256 for design in designs)
    settings = lead.changed(
        name=" + ".join(design.name for design in designs),
        weights_sha256=hashlib.sha256(hashes.encode()).hexdigest(),
    )
    return Model(members[0].folder, settings, tuple(members))


def _task(design: ModelSettings) -> object:
    names = [structure.name for structure in design.structures]
    return names, design.input.modality, design.input.contrast, design.input.companions
