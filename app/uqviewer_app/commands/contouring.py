"""Listing series, and contouring one without a window."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer_app.commands.options import (
    PATH_HELP,
    AddCommand,
    add_inference,
    add_model,
    add_series,
)
from uqviewer_app.prior_options import add_prior, prior_account, segment_from_prior

if TYPE_CHECKING:
    from uqviewer.workflows.contouring import Segmenter
    from uqviewer.workflows.result import Result


def declare(add: AddCommand) -> None:
    command = add("series", help="list the series found")
    command.add_argument("path", type=Path, metavar="PATH", help=PATH_HELP)
    command.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_model(command)
    command.set_defaults(run=series)

    command = add("segment", help="write contours, uncertainty maps and result.json")
    command.add_argument("path", type=Path, metavar="PATH", help=PATH_HELP)
    add_series(command)
    command.add_argument(
        "--companion",
        action="append",
        default=[],
        metavar="N",
        help="the series of a further contrast that the model reads, if the study has several",
    )
    add_prior(command)
    add_result(command)
    command.add_argument(
        "--transverse",
        action="store_true",
        help="also write the scan and an RTSTRUCT resampled to transverse",
    )
    command.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    command.set_defaults(run=segment)


def add_site(command: ArgumentParser) -> None:
    command.add_argument(
        "--site", type=Path, metavar="FILE", help="site settings (default: this computer's)"
    )


def add_result(command: ArgumentParser, formats: str = "nifti") -> None:
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="output folder")
    command.add_argument("--passes", type=int, default=50, help="dropout passes (default: 50)")
    command.add_argument("--seed", type=int, default=0, help="seed of the masks (default: 0)")
    command.add_argument(
        "--format",
        action="extend",
        type=listed,
        metavar="LIST",
        help=f"of nifti, rtstruct and seg; nifti is always written (default: {formats})",
    )
    command.add_argument(
        "--maps",
        nargs="?",
        type=listed,
        const=["all"],
        default=[],
        metavar="LIST",
        help="further uncertainty maps: least_confidence, aleatoric, total, or all",
    )
    add_site(command)
    add_inference(command)


def listed(typed: str) -> list[str]:
    return typed.lower().replace("-", "_").replace(",", " ").split()


def series(options: Namespace) -> None:
    from uqviewer.formats.study import open_study
    from uqviewer.workflows.configuration import model_in_use
    from uqviewer_app.series_table import as_records, as_text

    model, _ = model_in_use(options.model)
    study, wanted = open_study(options.path, _count_files), model.settings.input
    print(
        json.dumps(as_records(study, wanted), indent=2) if options.json else as_text(study, wanted)
    )


def segment(options: Namespace) -> None:
    from uqviewer.formats.kinds import Format
    from uqviewer.formats.output import require_room
    from uqviewer.workflows.result import RESULT_FILES

    # Whatever can be refused is refused before the slow import of torch.
    require_room(options.out, RESULT_FILES, options.overwrite)
    formats = {*map(Format.named, options.format or ())}
    segmenter = segmenter_for(options)
    for_dicom = options.transverse or bool(formats - {Format.NIFTI})
    reader = segmenter.reader(options.path, options.series, options.companion, for_dicom)
    result = segment_from_prior(segmenter, reader, options)
    notes = result.save(
        options.out,
        options.overwrite,
        formats=[*formats],
        maps=options.maps,
        transverse=options.transverse,
    )
    print(account_of(result))
    for note in notes:
        print(note, file=sys.stderr)


def segmenter_for(options: Namespace) -> "Segmenter":
    from uqviewer.review.map_export import maps_named
    from uqviewer.workflows.contouring import Segmenter

    made = Segmenter(
        options.model, options.profile, options.passes, options.seed, options.device, options.site
    )
    models = made.model.members or (made.model,)
    # An ensemble's aleatoric map is the mean over the members that have one.
    maps_named(options.maps, any(each.settings.network.variance_channel for each in models))
    if departure := made.configuration.departure:
        print(departure, file=sys.stderr)
    return made


def account_of(result: "Result") -> str:
    from uqviewer_app import wording

    verdict = result.assessment.verdict
    lines = [" ".join([f"{wording.VERDICT_TITLES[verdict.level]}.", *verdict.reasons])]
    lines += prior_account(result)
    volumes = result.summary()["structures"]
    for name, structure in result.assessment.structures.items():
        flagged, slices = len(structure.flagged_slices), len(structure.slice_scores)
        volume_ml = volumes[name]["volume_ml"]
        lines.append(f"{name}: {volume_ml:.1f} ml, {flagged} of {slices} slices flagged")
    return "\n".join([*lines, f"{wording.UNFLAGGED} {wording.RESEARCH_USE}"])


def _count_files(done: int, total: int) -> None:
    if sys.stderr.isatty():
        line = f"Reading headers: {done:,} of {total:,}"
        print(line if done < total else " " * len(line), end="\r", file=sys.stderr, flush=True)
