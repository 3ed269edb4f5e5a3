"""The options of `segment` that concern a prior."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uqviewer.imaging.scan import Scan
    from uqviewer.workflows.contouring import Segmenter
    from uqviewer.workflows.result import Result


def add_prior(command: ArgumentParser) -> None:
    group = command.add_argument_group("starting from an earlier fraction")
    group.add_argument("--prior", type=Path, metavar="PATH", help="the patient's earlier scan")
    group.add_argument(
        "--prior-contours",
        type=Path,
        metavar="FILE",
        help="its approved contours: RTSTRUCT, SEG, a label map, a folder of masks or a result",
    )
    group.add_argument("--prior-series", metavar="N", help="its series, if the study has several")
    group.add_argument(
        "--prior-structure",
        action="append",
        type=assignment,
        default=[],
        metavar="NAME=REGION",
        help="the region of the prior's contours that is one of the model's structures",
    )
    group.add_argument(
        "--carry",
        action="append",
        type=assignment,
        default=[],
        metavar="NAME=METHOD",
        help="deformable (the default), rigid, blend or afresh",
    )
    group.add_argument(
        "--nudge",
        nargs=3,
        type=float,
        metavar=("LEFT", "BACK", "UP"),
        help="move the carried contours by these millimetres",
    )


def assignment(typed: str) -> tuple[str, str]:
    name, equals, value = typed.partition("=")
    if not equals:
        raise ArgumentTypeError(f"write {typed} as NAME=VALUE")
    return name.strip(), value.strip()


def segment_from_prior(
    segmenter: "Segmenter", reader: Callable[[], "Scan"], options: Namespace
) -> "Result":
    """Without a prior among the options, this is a plain run."""
    prior, notes = segmenter.read_prior(
        options.prior, options.prior_contours, options.prior_series, dict(options.prior_structure)
    )
    for note in notes:
        print(f"Prior: {note}", file=sys.stderr)
    result = segmenter.segment(reader, prior=prior)
    if options.carry or options.nudge:
        methods = {name: method.lower() for name, method in options.carry}
        return result.adjusted(methods, options.nudge and tuple(options.nudge))
    return result


def prior_account(result: "Result") -> list[str]:
    if result.adaptation is None:
        return []
    return [result.adaptation.use.text, *(f"Check {each.text}." for each in result.prior_findings)]
