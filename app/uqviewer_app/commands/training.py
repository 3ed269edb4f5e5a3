"""Training a model."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from uqviewer_app.commands.options import AddCommand, add_device


def declare(add: AddCommand) -> None:
    command = add("train", help="train a model and set its limits")
    command.add_argument("cases", type=Path, metavar="CASES", help="cases.csv, or its folder")
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="new model folder")
    command.add_argument("--recipe", type=Path, help="a TOML recipe (default: the shipped model's)")
    add_device(command)
    command.set_defaults(run=train)


def train(options: Namespace) -> None:
    from uqviewer.commissioning.build import build_model
    from uqviewer.networks.folder import DEFAULT_MODEL, RECIPE_FILE, shipped_models

    recipe = options.recipe or shipped_models() / DEFAULT_MODEL / RECIPE_FILE
    build_model(options.cases, recipe, options.out, options.device, partial(print, flush=True))
