"""Every figure of docs/accuracy.md, for any model. It reports, and sets nothing."""

import sys
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from tests.benchmarks.vesicle_cohort import write_cohort
from tests.support.data import DICOM, REPOSITORY
from uqviewer.cases.case import FOREIGN, Case
from uqviewer.cases.naming import parse_names
from uqviewer.cases.sources import read_cases
from uqviewer.commissioning.cohort import CohortRunner
from uqviewer.commissioning.decision import is_warned
from uqviewer.commissioning.report.accuracy import calibration_error
from uqviewer.commissioning.report.detection import count_text
from uqviewer.commissioning.report.sections import SECTIONS, facts
from uqviewer.commissioning.report.table import Table
from uqviewer.commissioning.report.writing import save_report
from uqviewer.commissioning.shifts import STRESS_SHIFTS, SWEEP_SHIFTS
from uqviewer.commissioning.trials import Trial, plan
from uqviewer.commissioning.tuning import (
    Slices,
    pixel_tradeoff,
    scan_tradeoff,
    undecided_mi,
    unusual_scans,
)
from uqviewer.inference.prediction import Sampling
from uqviewer.networks.folder import open_model
from uqviewer.triage.profile import open_profile

# Every readable volume that is not a transverse T2 of the prostate. Of the phantom's time series,
# the first of each stands for the rest.
FOREIGN_SERIES = {
    "prostatex_0000": "3 5 6.1 6.2 6.3 7 8 9",
    "prostatex_0001": "1.1 1.2 1.3 2.1 2.2 2.3 3 4 5 7.1 7.2 7.3 8 9 11",
    "sts001_mr_t2_mim": "10",
    "ge_phantom": "1.1 1.2 1.3 2.1 6.1",
    "philips_enhanced_vs_classic": "1901.1 1901.2",
    "rs_raystation_phantom": "3",
    "seg_dcmqi": "2 123456",
}
SHORT_FOREIGN_SERIES = {"prostatex_0000": "3 5 6.1 7 9"}
SHORT_KINDS = ("noise", "inverted contrast", "ghosting", "shear")
SHORT_SCANS = 3
LABELS = ["CTV=1", "Bladder=2", "Rectum=3", "SeminalVes=4"]


def foreign_cases(series):
    return [
        Case(
            name=f"{folder} {id}",
            patient=folder,
            split=FOREIGN,
            place=f"{folder} {id}",
            image=DICOM / folder / "dicom",
            series=id,
        )
        for folder, ids in series.items()
        for id in ids.split()
    ]


def trials_of(cases, short, sweep):
    if not short:
        foreign, swept = foreign_cases(FOREIGN_SERIES), SWEEP_SHIFTS if sweep else ()
        return plan(
            cases, Sampling(), foreign=foreign, stress=STRESS_SHIFTS, sweep=swept, reseeded=True
        )
    return plan(cases, Sampling(), foreign=foreign_cases(SHORT_FOREIGN_SERIES)) + [
        Trial(case, Sampling(), "stress", shift)
        for case in cases[:: len(cases) // SHORT_SCANS][:SHORT_SCANS]
        for shift in STRESS_SHIFTS
        if shift.kind in SHORT_KINDS
    ]


def one_row(evaluation, profile):
    """Figures without a structure's name are the target's."""
    target, usual = evaluation.names[0], evaluation.usual

    def values(name, metric):
        return [scan.metric(name, metric) for scan in usual]

    def warned(scans):
        return count_text(scans, lambda scan: is_warned(scan, profile))

    row = {"Model": evaluation.model.name}
    row |= {f"{name} Dice": np.mean(values(name, "dice")) for name in evaluation.names}
    row |= {
        "Lowest Dice": min(min(values(name, "dice")) for name in evaluation.names),
        "HD95, mm": np.mean(values(target, "hd95_mm")),
        "Calibration error": calibration_error(evaluation, target),
        "Slice AUROC": Slices.of(evaluation, target).tradeoff(digits=6).auroc().value,
        "Pixel AUROC": pixel_tradeoff(evaluation, [target], "binary_entropy").auroc().value,
        "Mean MI AUROC": scan_tradeoff(evaluation, lambda s: s.measured.mean_mi, 8).auroc().value,
        "Undecided MI AUROC": scan_tradeoff(evaluation, digits=8).auroc().value,
        "Unusual warned": warned(unusual_scans(evaluation)),
        "Usual warned": warned(usual),
    }
    return Table("comparison", "Comparison", [row])


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append")
    parser.add_argument("--profile", type=Path)
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--short", action="store_true", help="one row, from 26 runs")
    parser.add_argument("--no-sweep", action="store_true", help="leave out Leousi's Table VI")
    parser.add_argument("--cache", type=Path, default=REPOSITORY / "runs" / "accuracy-cache")
    parser.add_argument("--report", type=Path, help="also write the report to this folder")
    options = parser.parse_args()
    model = open_model(options.model)
    profile = open_profile(model, options.profile)
    names = parse_names(LABELS[: len(model.settings.structures)])
    cohort = write_cohort(options.cache / "cohort")
    cases = [case for case in read_cases(cohort, names) if case.split == options.split]
    runner = CohortRunner(model, "auto", options.cache, lambda line: print(line, file=sys.stderr))
    evaluation = runner.run(trials_of(cases, options.short, not options.no_sweep), options.split)
    if options.report:
        save_report(options.report, evaluation, profile, overwrite=True)
    if options.short:
        print(one_row(evaluation, profile).markdown())
        return
    print(*(f"{name}: {fact}" for name, fact in facts(evaluation, profile).items()), sep="\n")
    for make in SECTIONS.values():
        for item in make(evaluation, profile).shown:
            if isinstance(item, Table):
                print(f"\n{item.title}\n\n{item.markdown()}")
    pairs = zip(evaluation.usual, evaluation.of("reseeded"), strict=True)
    moved = [np.log(undecided_mi(other) / undecided_mi(first)) for first, other in pairs]
    print(f"\nWith another seed, undecided MI moves {np.mean(moved):+.1%} ± {np.std(moved):.1%}.")


if __name__ == "__main__":
    main()
