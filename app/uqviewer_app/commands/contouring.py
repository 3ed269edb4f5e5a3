"""Listing series, and contouring one without a window."""

import json
from argparse import Namespace
from pathlib import Path

from uqviewer_app.commands.options import (
    PATH_HELP,
    AddCommand,
    add_inference,
    add_model,
    add_series,
)


def declare(add: AddCommand) -> None:
    command = add("series", help="list the series found")
    command.add_argument("path", type=Path, metavar="PATH", help=PATH_HELP)
    command.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_model(command)
    command.set_defaults(run=series)

    command = add("segment", help="write contours, uncertainty maps and result.json")
    command.add_argument("path", type=Path, metavar="PATH", help=PATH_HELP)
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="output folder")
    command.add_argument("--passes", type=int, default=50, help="dropout passes (default: 50)")
    command.add_argument("--seed", type=int, default=0, help="seed of the masks (default: 0)")
    command.add_argument("--format", choices=["nifti"], default="nifti", help="format of the masks")
    command.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    add_series(command)
    add_inference(command)
    command.set_defaults(run=segment)


def series(options: Namespace) -> None:
    from uqviewer.formats.study import open_study
    from uqviewer.networks.folder import open_model
    from uqviewer_app.series_table import as_records, as_text

    study, wanted = open_study(options.path), open_model(options.model).settings.input
    print(
        json.dumps(as_records(study, wanted), indent=2) if options.json else as_text(study, wanted)
    )


def segment(options: Namespace) -> None:
    from uqviewer import api
    from uqviewer.formats.output import refuse_existing
    from uqviewer.review.result import RESULT_FILES
    from uqviewer_app import wording

    if not options.overwrite:
        refuse_existing(options.out, RESULT_FILES)
    result = api.segment(
        options.path,
        series=options.series,
        model=options.model,
        profile=options.profile,
        passes=options.passes,
        seed=options.seed,
        device=options.device,
    )
    result.save(options.out, options.overwrite)
    verdict = result.assessment.verdict
    print(f"{wording.VERDICT_TITLES[verdict.level]}.", *verdict.reasons)
    for name, structure in result.assessment.structures.items():
        flagged, slices = len(structure.flagged_slices), len(structure.slice_scores)
        print(f"{name}: {structure.volume_ml:.1f} ml, {flagged} of {slices} slices flagged")
    print(wording.UNFLAGGED, wording.RESEARCH_USE)
