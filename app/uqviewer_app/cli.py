"""The command line. Commands import what they need, so that each starts as fast as it can."""

import argparse
import logging
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer_app import commands

COMMANDS = ("open", "demo", "series", "segment", "train")
PATH_HELP = "a DICOM folder, one file of a DICOM series, or a NIfTI file"


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if not arguments or arguments[0] not in (*COMMANDS, "-h", "--help", "--version"):
        arguments.insert(0, "open")
    options = _parser().parse_args(arguments)
    # These libraries quote header values in their warnings, and patient data stays out of logs.
    warnings.filterwarnings("ignore", module="pydicom|nibabel")
    logging.getLogger("nibabel.global").disabled = True
    try:
        options.run(options)
    except UQViewerError as error:
        print(error, file=sys.stderr)
        return 1
    except MemoryError:
        print(
            "The computer ran out of memory; close other programs or crop the scan.",
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="uqviewer",
        description="Review automatic prostate MR contours and their uncertainty. "
        "`uqviewer [PATH]` is short for `uqviewer open [PATH]`.",
        epilog="For research use; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=version("uqviewer"))
    add = parser.add_subparsers(required=True, metavar="COMMAND").add_parser

    window = add("open", help="open the window, on a study if given")
    window.add_argument("path", nargs="?", type=Path, metavar="PATH", help=PATH_HELP)
    window.set_defaults(run=commands.open_window)

    demo = add("demo", help="open the window on a synthetic pelvis")
    demo.add_argument(
        "--screenshot",
        type=Path,
        metavar="FILE",
        help="save a picture of the result and exit (with no display: demo.png)",
    )
    demo.set_defaults(run=commands.demo)

    series = add("series", help="list the series found")
    series.add_argument("path", type=Path, metavar="PATH", help=PATH_HELP)
    series.add_argument("--json", action="store_true", help="print JSON instead of a table")
    series.set_defaults(run=commands.series)

    segment = add("segment", help="write contours, uncertainty maps and result.json")
    segment.add_argument("path", type=Path, metavar="PATH", help=PATH_HELP)
    segment.add_argument("--out", type=Path, required=True, metavar="DIR", help="output folder")
    segment.add_argument("--passes", type=int, default=50, help="dropout passes (default: 50)")
    segment.add_argument("--seed", type=int, default=0, help="seed of the masks (default: 0)")
    segment.add_argument("--format", choices=["nifti"], default="nifti", help="format of the masks")
    segment.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    segment.set_defaults(run=commands.segment)

    train = add("train", help="train a model and set its limits")
    train.add_argument("cases", type=Path, metavar="CASES", help="cases.csv, or its folder")
    train.add_argument("--out", type=Path, required=True, metavar="DIR", help="new model folder")
    train.add_argument("--recipe", type=Path, help="a TOML recipe (default: the shipped model's)")
    train.set_defaults(run=commands.train)

    for command in (window, segment):
        command.add_argument("--series", metavar="N", help="an id from `uqviewer series`")
    for command in (window, demo, series, segment):
        command.add_argument("--model", metavar="M", help="a shipped model's name, or a folder")
    for command in (window, demo, segment):
        command.add_argument("--profile", type=Path, metavar="P", help="a file of thresholds")
    for command in (window, demo, segment, train):
        command.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    return parser
