"""Checking that the software still gives the results that it was commissioned with."""

import os
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer.errors import CheckFailed, UQViewerError
from uqviewer_app.commands.contouring import add_site
from uqviewer_app.commands.options import AddCommand, add_inference

if TYPE_CHECKING:
    from uqviewer.workflows.checking import CheckResult
    from uqviewer.workflows.configuration import Configuration


def declare(add: AddCommand) -> None:
    command = add("check", help="record a baseline, or check that results still match it")
    command.add_argument(
        "baseline",
        nargs="?",
        type=Path,
        metavar="BASELINE",
        help="the baseline's file (default: baseline.npz in the data folder)",
    )
    command.add_argument("--record", action="store_true", help="record a new baseline")
    command.add_argument(
        "--scan",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="a reference scan to record on; repeatable (default: the synthetic pelvis)",
    )
    command.add_argument(
        "--series",
        action="append",
        default=[],
        metavar="N",
        help="the series of each --scan, in the same order, if several fit the model",
    )
    command.add_argument("--overwrite", action="store_true", help="replace BASELINE")
    add_site(command)
    add_inference(command)
    command.set_defaults(run=check)


def check(options: Namespace) -> None:
    from uqviewer.workflows.checking import check_baseline, check_gpu, default_baseline
    from uqviewer.workflows.configuration import configure
    from uqviewer.workflows.last_check import was_ever_checked

    configuration = configure(options.model, options.profile, options.site)
    path = options.baseline or default_baseline()
    if options.record or options.scan:
        _record(path, configuration, options)
        return
    if options.device == "cuda" and not options.baseline:
        _conclude(check_gpu(configuration), "The GPU agrees with the CPU.")
        if not os.path.lexists(path):
            return
    if os.path.lexists(path):
        found = check_baseline(path, configuration, options.device, _count)
        _conclude(found, f"The results match the baseline {path}.")
    elif was_ever_checked():
        # Recording now would let a mistyped path pass for a successful check.
        raise UQViewerError(
            f"There is no baseline at {path}; give its path, or add --record to record a new one."
        )
    else:
        _record(path, configuration, options)


def _record(path: Path, configuration: "Configuration", options: Namespace) -> None:
    from uqviewer.workflows.checking import record_baseline

    if options.series and len(options.series) != len(options.scan):
        raise UQViewerError("Give one --series for each --scan, or none.")
    scans = list(zip(options.scan, options.series or [None] * len(options.scan), strict=True))
    record_baseline(path, configuration, scans, options.device, options.overwrite, _count)
    print(f"{configuration.provenance.text}.")
    print(f"Recorded a new baseline in {path}. Nothing was compared; the next check will do that.")


def _conclude(found: "CheckResult", success: str) -> None:
    from uqviewer.commissioning.report.table import Table
    from uqviewer.imaging.counting import counted

    for subject, comparisons in found.comparisons.items():
        rows = [
            {"What": what, "Found": now, "Allowed": allowed, "Result": "Pass" if passed else "Fail"}
            for what, now, allowed, passed in comparisons
        ]
        print(f"\n{subject}\n{Table('check', subject, rows).markdown()}")
    print("", *found.notes, sep="\n")
    if failures := found.failures:
        raise CheckFailed(
            f"The check failed on {counted(len(failures), 'point')}, first on {failures[0]}; "
            "find the cause before treating patients. If you made and tested this change, "
            "record a new baseline with --record --overwrite."
        )
    print(f"Passed. {success}")


def _count(done: int, total: int) -> None:
    print(f"Scan {done} of {total} is done.", flush=True)
