"""Training a model."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from uqviewer_app.case_options import add_cases, cases_of
from uqviewer_app.commands.options import AddCommand, add_device


def declare(add: AddCommand) -> None:
    command = add("train", help="train a model and set its limits")
    add_cases(command)
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="new model folder")
    command.add_argument("--recipe", metavar="R", help="a shipped recipe's name, or a TOML file")
    start = command.add_mutually_exclusive_group()
    start.add_argument(
        "--from",
        dest="base",
        metavar="M",
        help="the model to fine-tune (default, without a recipe: the default model)",
    )
    start.add_argument("--scratch", action="store_true", help="start from random weights")
    command.add_argument("--steps", type=int, metavar="N", help="instead of the recipe's")
    add_device(command)
    command.set_defaults(run=train)


def train(options: Namespace) -> None:
    from uqviewer.commissioning.build import build_model
    from uqviewer.training.planning import plan_training

    cases = cases_of(options)
    recipe = plan_training(
        options.out.resolve().name,
        cases,
        options.recipe,
        options.base,
        options.scratch,
        options.steps,
    )
    build_model(cases, recipe, options.out, options.device, partial(print, flush=True))
