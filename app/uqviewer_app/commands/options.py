"""Options that several commands share."""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

#: Declares a command, given its name and `help`.
AddCommand = Callable[..., ArgumentParser]

PATH_HELP = "a DICOM folder, zip or file, or a NIfTI, NRRD or MetaImage file"


def add_series(command: ArgumentParser) -> None:
    command.add_argument("--series", metavar="N", help="an id from `uqviewer series`")


def add_model(command: ArgumentParser) -> None:
    command.add_argument(
        "--model",
        action="append",
        metavar="M",
        help="a shipped model's name, or a folder; repeat it for an ensemble (default: the site's)",
    )


def add_device(command: ArgumentParser) -> None:
    command.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")


def add_inference(command: ArgumentParser) -> None:
    add_model(command)
    command.add_argument(
        "--profile", type=Path, metavar="P", help="a file of thresholds (default: the site's)"
    )
    add_device(command)
