"""Measuring a model on labelled scans, setting its limits, and watching for drift."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer.errors import CheckFailed, UQViewerError
from uqviewer_app.case_options import add_cases, cases_of
from uqviewer_app.commands.options import AddCommand, add_inference, add_model

if TYPE_CHECKING:
    from uqviewer.commissioning.report.table import Table
    from uqviewer.workflows.evaluation import Cohort, Report

say = partial(print, flush=True)


def declare(add: AddCommand) -> None:
    command = add("evaluate", help="measure a model on labelled scans, and judge it")
    _add_cohort(command, "test")
    _add_report(command)
    command.add_argument(
        "--stress", action="store_true", help="add corrupted copies and a second seed"
    )
    command.add_argument(
        "--sweep", action="store_true", help="add the perturbations of Leousi's sweep"
    )
    command.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also give the results by this column of the case list; repeatable",
    )
    command.add_argument(
        "--compare-model", action="append", metavar="M", help="a second model to set beside it"
    )
    command.add_argument(
        "--compare-profile", type=Path, metavar="P", help="a second profile to set beside it"
    )
    command.add_argument(
        "--identified", action="store_true", help="keep patients' names and paths in the report"
    )
    command.add_argument("--passes", type=int, default=50, help="dropout passes (default: 50)")
    command.add_argument("--seed", type=int, default=0, help="seed of the masks (default: 0)")
    command.set_defaults(run=evaluate)

    command = add("calibrate", help="set a profile's limits from labelled scans")
    _add_cohort(command, "validation")
    target = command.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", type=Path, metavar="FILE", help="the new profile, a .json file")
    target.add_argument(
        "--default",
        action="store_true",
        help="redo the profile and the card in the --model folder, from its training cases",
    )
    command.add_argument("--name", help="the profile's name (default: that of FILE)")
    command.add_argument(
        "--catch",
        type=_target,
        action="append",
        default=[],
        metavar="[NAME=]PERCENT",
        help="flag this share of the bad slices, of every structure or of one; repeatable",
    )
    command.add_argument(
        "--catch-pixels", type=_percent, metavar="PERCENT", help="flag this share of wrong pixels"
    )
    command.add_argument("--overwrite", action="store_true", help="replace FILE")
    command.set_defaults(run=calibrate)

    command = add("drift", help="draw control charts of the stored reviews and the arrivals")
    _add_report(command)
    add_model(command)
    command.set_defaults(run=drift)


def evaluate(options: Namespace) -> None:
    from uqviewer.commissioning.report.writing import REPORT_FILE
    from uqviewer.formats.output import require_room
    from uqviewer.inference.prediction import Sampling
    from uqviewer.workflows.configuration import configure
    from uqviewer.workflows.evaluation import evaluate_cohort

    configuration = configure(options.model, options.profile, options.site)
    require_room(options.out, [REPORT_FILE], options.overwrite)
    report = evaluate_cohort(
        _cohort(options),
        configuration,
        say,
        sampling=Sampling(options.passes, options.seed),
        stress=options.stress,
        sweep=options.sweep,
        by=options.by,
        compared=configuration.beside(options.compare_model, options.compare_profile),
    )
    page = report.save(options.out, options.overwrite, identified=options.identified)
    _show_report(report)
    say(f"\nThe report is {page}.")
    if report.decision.accepted is False:
        raise CheckFailed(report.decision.conclusion)
    say(report.decision.conclusion)


def calibrate(options: Namespace) -> None:
    if options.default:
        _redo_default(options)
        return
    from uqviewer.triage.profile import require_profile_room
    from uqviewer.workflows.calibration import calibrate_cohort
    from uqviewer.workflows.configuration import configure, require_not_commissioned

    configuration = configure(options.model, options.profile, options.site)
    require_not_commissioned(options.out)
    require_profile_room(options.out, options.overwrite)
    calibration = calibrate_cohort(
        _cohort(options),
        configuration,
        options.name or options.out.stem,
        say,
        catch=dict(options.catch),
        catch_pixels=options.catch_pixels,
    )
    profile = calibration.save(options.out, options.overwrite)
    say(f"\nThe old profile is {calibration.old.title}.")
    _show(calibration.changes(), calibration.thresholds())
    say("", *calibration.notes, sep="\n")
    say(f"\nWrote {profile.title} to {options.out}.")
    say("These scans set its limits, so measure it on other patients with `uqviewer evaluate`.")
    say("Then commission it with `uqviewer use --profile FILE`.")


def drift(options: Namespace) -> None:
    from uqviewer.commissioning.report.page import write_report
    from uqviewer.workflows.configuration import model_in_use
    from uqviewer.workflows.drift import drift_on_this_computer

    model = model_in_use(options.model)[0].settings
    section = drift_on_this_computer(model)
    facts = {"Model": f"{model.name}, SHA-256 {model.weights_sha256}"}
    page = write_report(
        options.out / "drift.html", "Drift report", facts, [section], options.overwrite
    )
    _show(*(table for table in section.tables if table.name in ("drift", "arrivals")))
    say(f"\nThe charts are in {page}.")


def _show_report(report: "Report") -> None:
    from uqviewer.commissioning.report import accuracy, detection, errors, flags
    from uqviewer.commissioning.report.comparison import Contender, comparison
    from uqviewer.commissioning.report.sections import criteria, facts

    evaluation, profile = report.evaluation, report.profile
    say()
    for warning in report.decision.warnings:
        say(f"Warning: {warning}")
    for name, fact in facts(evaluation, profile).items():
        say(f"{name}: {fact}")
    for make in (accuracy.accuracy, flags.slice_flags, flags.pixel_flags, detection.detection):
        _show(make(evaluation, profile))
    _show(errors.by_column(evaluation))
    if report.other:
        _show(*comparison(Contender(evaluation, profile), report.other).tables)
    _show(criteria(report.decision))


def _redo_default(options: Namespace) -> None:
    from uqviewer.cases.case import TRAIN, VALIDATION
    from uqviewer.commissioning.model_card import finish_model
    from uqviewer.networks.folder import RECIPE_FILE, open_model
    from uqviewer.training.recipe import Recipe

    unused = (options.split, options.profile, options.name, options.catch, options.catch_pixels)
    if len(options.model or ()) != 1 or any(unused):
        raise UQViewerError(
            "--default takes one --model, and no --split, --profile, --name or --catch; "
            "use --out for a profile of your own."
        )
    folder, cases = open_model(options.model).folder, cases_of(options)
    training, validation = ([c for c in cases if c.split == each] for each in (TRAIN, VALIDATION))
    recipe = Recipe.read(folder / RECIPE_FILE)
    finish_model(folder, recipe, training, validation, options.device, say, options.cache)
    say(f"Wrote the profile and the card in {folder}.")


def _cohort(options: Namespace) -> "Cohort":
    from uqviewer.workflows.evaluation import Cohort

    return Cohort(options.cases, options.names, options.split, options.device, options.cache)


def _add_cohort(command: ArgumentParser, split: str) -> None:
    add_cases(command)
    command.add_argument(
        "--split",
        choices=["train", "validation", "test", "all"],
        type=str.lower,
        help=f"the cases to use (default: {split}, or all if the source gives no splits)",
    )
    command.add_argument(
        "--cache",
        type=Path,
        metavar="FOLDER",
        help="where predictions are kept (default: in the data folder)",
    )
    add_inference(command)


def _add_report(command: ArgumentParser) -> None:
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="report folder")
    command.add_argument("--overwrite", action="store_true", help="replace an earlier report")


def _target(text: str) -> tuple[str, float]:
    structure, _, percent = text.rpartition("=")
    return structure.strip(), _percent(percent)


def _percent(text: str) -> float:
    try:
        # 0.9 and 1 could be meant as shares, so they are refused.
        if 1 < (value := float(text.removesuffix("%").replace(",", "."))) <= 100:
            return value
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a percentage over 1 and up to 100, such as 90")


def _show(*tables: "Table") -> None:
    for table in tables:
        if table.rows:
            say(f"\n{table.title}\n{table.markdown()}")
