"""How a command is told where the labelled scans are."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer_app.commands.contouring import add_site

if TYPE_CHECKING:
    from uqviewer.cases.case import Case


def add_cases(command: ArgumentParser) -> None:
    command.add_argument(
        "cases",
        type=Path,
        metavar="CASES",
        help="a CSV list, a Decathlon or nnU-Net folder, a folder of DICOM with RTSTRUCT, "
        "or `reviews` for the approved reviews",
    )
    command.add_argument(
        "--names",
        action="extend",
        nargs="+",
        default=[],
        metavar="OURS=THEIRS",
        help="what the source calls a structure: CTV=Prostate, CTV=PZ+TZ or CTV=2; "
        "Bladder= if it has none",
    )
    add_site(command)


def cases_of(options: Namespace) -> "list[Case]":
    from uqviewer.cases.naming import parse_names
    from uqviewer.cases.sources import read_cases
    from uqviewer.settings import open_site

    return read_cases(options.cases, parse_names(options.names), open_site(options.site))
