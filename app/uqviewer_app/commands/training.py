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
        help="the model to fine-tune (default, without a recipe: the model in use)",
    )
    start.add_argument("--scratch", action="store_true", help="start from random weights")
    command.add_argument("--steps", type=int, metavar="N", help="instead of the recipe's")
    command.add_argument(
        "--folds",
        type=int,
        metavar="N",
        help="also train N networks that each leave some patients out, so that every train and "
        "validation patient sets the band and the limits (5 is usual; 0 for none)",
    )
    command.add_argument(
        "--contrast",
        metavar="C",
        help="the kind of scan to train for, such as T2 or balanced (default: the recipe's, or "
        "what the scans' headers agree on)",
    )
    add_device(command)
    command.set_defaults(run=train)


def train(options: Namespace) -> None:
    from uqviewer.commissioning.build import build_model
    from uqviewer.networks.folder import source_of
    from uqviewer.training.planning import plan_training
    from uqviewer.workflows.configuration import model_in_use

    cases, base = cases_of(options), options.base
    if not (base or options.recipe):
        base = source_of(model_in_use(site=options.site)[0])
    recipe = plan_training(
        options.out.resolve().name,
        cases,
        options.recipe,
        base,
        options.scratch,
        options.steps,
        options.folds,
        options.contrast,
    )
    build_model(cases, recipe, options.out, options.device, partial(print, flush=True))
