"""A model folder: settings, weights, a default profile and a card. It holds no code."""

import os
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer.networks.settings import ModelSettings

DEFAULT_MODEL = "prostate-t2"
SETTINGS_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
PROFILE_FILE = "profile.json"
RECIPE_FILE = "recipe.toml"
CARD_FILE = "README.md"


@dataclass(frozen=True)
class Model:
    folder: Path
    settings: ModelSettings


def shipped_models() -> Path:
    return Path(str(files("uqviewer_models")))


def open_model(model: str | os.PathLike[str] | None = None) -> Model:
    """Read the settings of a shipped model, by name, or of a model folder, by path."""
    shipped = {
        file.parent.name: file.parent for file in shipped_models().glob(f"*/{SETTINGS_FILE}")
    }
    name = DEFAULT_MODEL if model is None else model
    # A name means the shipped model even when a folder of that name lies here.
    folder = shipped.get(name, Path(name)) if isinstance(name, str) else Path(name)
    if not (folder / SETTINGS_FILE).is_file():
        raise UQViewerError(
            f"There is no model at {folder} (it has no {SETTINGS_FILE}); give a folder made by "
            f"`uqviewer train`, or one of: {', '.join(sorted(shipped))}."
        )
    return Model(folder, ModelSettings.read(folder / SETTINGS_FILE))
