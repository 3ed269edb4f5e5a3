"""Measuring a model on labelled scans, setting its limits, and watching for drift."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer.errors import UQViewerError
from uqviewer_app.case_options import add_cases, cases_of
from uqviewer_app.commands.options import AddCommand, add_inference, add_model

if TYPE_CHECKING:
    from uqviewer.commissioning.report.table import Table

CACHE_FOLDER = "uqviewer-cache"

say = partial(print, flush=True)


def declare(add: AddCommand) -> None:
    command = add("evaluate", help="measure accuracy, flags and the verdict on labelled scans")
    _add_cohort(command, "test", "in DIR")
    _add_report(command)
    command.add_argument(
        "--stress", action="store_true", help="add corrupted copies and a second seed"
    )
    command.add_argument(
        "--sweep", action="store_true", help="add the perturbations of Leousi's sweep"
    )
    command.add_argument("--passes", type=int, default=50, help="dropout passes (default: 50)")
    command.add_argument("--seed", type=int, default=0, help="seed of the masks (default: 0)")
    command.set_defaults(run=evaluate)

    command = add("calibrate", help="set a profile's limits from labelled scans")
    _add_cohort(command, "validation", "beside FILE")
    target = command.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", type=Path, metavar="FILE", help="the new profile, a .json file")
    target.add_argument(
        "--default",
        action="store_true",
        help="redo the profile and the card in the --model folder, from its training cases",
    )
    command.add_argument("--name", help="the profile's name (default: that of FILE)")
    command.add_argument(
        "--catch", type=_percent, metavar="PERCENT", help="flag this share of the bad slices"
    )
    command.add_argument("--overwrite", action="store_true", help="replace FILE")
    command.set_defaults(run=calibrate)

    command = add("drift", help="draw control charts of the stored reviews")
    _add_report(command)
    add_model(command)
    command.set_defaults(run=drift)


def evaluate(options: Namespace) -> None:
    from uqviewer.cases.case import FOREIGN, TEST
    from uqviewer.commissioning.cohort import CohortRunner
    from uqviewer.commissioning.report import accuracy, detection, flags
    from uqviewer.commissioning.report.sections import REPORT_FILE, facts, save_report
    from uqviewer.commissioning.shifts import STRESS_SHIFTS, SWEEP_SHIFTS
    from uqviewer.commissioning.trials import cases_in, plan
    from uqviewer.formats.output import require_room
    from uqviewer.inference.prediction import Sampling
    from uqviewer.networks.folder import open_model
    from uqviewer.triage.profile import open_profile

    model, sampling = open_model(options.model), Sampling(options.passes, options.seed)
    profile, cases = open_profile(model, options.profile), cases_of(options)
    require_room(options.out, [REPORT_FILE], options.overwrite)
    usual, split = cases_in(cases, options.split, TEST)
    trials = plan(
        usual,
        sampling,
        foreign=[case for case in cases if case.split == FOREIGN],
        stress=STRESS_SHIFTS if options.stress else (),
        reseeded=options.stress,
        sweep=SWEEP_SHIFTS if options.sweep else (),
    )
    cache = options.cache or options.out / CACHE_FOLDER
    evaluation = CohortRunner(model, options.device, cache, say).run(trials, split)
    page = save_report(options.out, evaluation, profile, options.overwrite)
    for name, fact in facts(evaluation, profile).items():
        say(f"{name}: {fact}")
    for make in (accuracy.accuracy, flags.slice_flags, flags.pixel_flags, detection.detection):
        _show(make(evaluation, profile))
    say(f"\nThe report is {page}.")


def calibrate(options: Namespace) -> None:
    if options.default:
        _redo_default(options)
        return
    from uqviewer.cases.case import TRAIN, VALIDATION
    from uqviewer.commissioning import calibration
    from uqviewer.commissioning.cohort import CohortRunner
    from uqviewer.commissioning.report.flags import slice_flags
    from uqviewer.commissioning.thresholds import slice_threshold
    from uqviewer.commissioning.trials import calibration_plan, cases_in
    from uqviewer.networks.folder import open_model
    from uqviewer.triage.profile import open_profile, require_profile_room, save_profile

    model = open_model(options.model)
    base, cases = open_profile(model, options.profile), cases_of(options)
    require_profile_room(options.out, options.overwrite)
    name = base.named(options.name or options.out.stem).name
    usual, split = cases_in(cases, options.split, VALIDATION)
    familiar = [case for case in cases if case.split == TRAIN and split == VALIDATION]
    runner = CohortRunner(
        model, options.device, options.cache or options.out.parent / CACHE_FOLDER, say
    )
    evaluation = runner.run(calibration_plan(usual, familiar), split)
    profile = calibration.calibrated(evaluation, base).named(name, after=base)
    say(calibration.what_is_set(evaluation))
    for structure in evaluation.labelled if options.catch else ():
        try:
            profile, outcome = slice_threshold(evaluation, structure).catching(
                profile, options.catch
            )
        except UQViewerError as error:
            outcome = f"{error} Its threshold is set by workload instead."
        say(f"{structure}: {outcome}")
    profile = save_profile(profile, options.out, options.overwrite)
    _show(slice_flags(evaluation, profile))
    say(f"\nWrote {profile.title} to {options.out}.")
    say("These scans set its limits, so measure it on other patients with `uqviewer evaluate`.")


def drift(options: Namespace) -> None:
    from uqviewer.commissioning.report.drift import drift_section
    from uqviewer.commissioning.report.page import write_report
    from uqviewer.networks.folder import open_model
    from uqviewer.review.store.store import Store

    model = open_model(options.model).settings
    section = drift_section(Store().summaries(), model.weights_sha256)
    facts = {"Model": f"{model.name}, SHA-256 {model.weights_sha256}"}
    page = write_report(
        options.out / "drift.html", "Drift report", facts, [section], options.overwrite
    )
    _show(section.tables[0])
    say(f"\nThe charts are in {page}.")


def _redo_default(options: Namespace) -> None:
    from uqviewer.cases.case import TRAIN, VALIDATION
    from uqviewer.commissioning.model_card import finish_model
    from uqviewer.networks.folder import RECIPE_FILE, open_model
    from uqviewer.training.recipe import Recipe

    unused = (options.split, options.profile, options.name, options.catch)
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


def _add_cohort(command: ArgumentParser, split: str, cache: str) -> None:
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
        help=f"where predictions are kept (default: {CACHE_FOLDER}, {cache})",
    )
    add_inference(command)


def _add_report(command: ArgumentParser) -> None:
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="report folder")
    command.add_argument("--overwrite", action="store_true", help="replace an earlier report")


def _percent(text: str) -> float:
    try:
        # 0.9 and 1 could be meant as shares, so they are refused.
        if 1 < (value := float(text.removesuffix("%").replace(",", "."))) <= 100:
            return value / 100
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a percentage over 1 and up to 100, such as 90")


def _show(table: "Table") -> None:
    say(f"\n{table.title}\n{table.markdown()}")
