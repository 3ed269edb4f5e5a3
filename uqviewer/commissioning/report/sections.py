"""What a commissioning report holds, in order."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from uqviewer.commissioning.charts import Chart
from uqviewer.commissioning.conformal import band_coverage
from uqviewer.commissioning.decision import AcceptanceDecision, decide
from uqviewer.commissioning.pictures import LEGEND
from uqviewer.commissioning.report import accuracy, detection, errors, flags, leousi, van_lente
from uqviewer.commissioning.report.table import Cell, Section, Table
from uqviewer.commissioning.summaries import Evaluation, patients_of
from uqviewer.commissioning.thresholds import (
    Threshold,
    mi_threshold,
    pixel_threshold,
    slice_threshold,
)
from uqviewer.commissioning.tuning import bad_slice_rules
from uqviewer.errors import UQViewerError
from uqviewer.imaging.counting import counted
from uqviewer.triage.profile import Profile
from uqviewer.triage.provenance import Provenance


def facts(evaluation: Evaluation, profile: Profile) -> dict[str, str]:
    profile.require_model(evaluation.model)
    usual, sampling = evaluation.usual, evaluation.sampling
    others = Counter(scan.role for scan in evaluation.scans if scan.role != "usual")
    # Results may be opened by a later release than the one that measured them.
    measured_by = {"software_version": evaluation.software_version or "(version not recorded)"}
    return Provenance.of(evaluation.model, profile).changed(**measured_by).facts | {
        "Cohort": f"{counted(len(usual), 'scan')} of "
        f"{counted(len(set(patients_of(usual))), 'patient')} (split: {evaluation.split}); "
        f"{len(evaluation.failures)} left out",
        "Other runs": ", ".join(f"{count} {role}" for role, count in others.items()) or "none",
        "Sampling": f"{sampling.passes} passes, seed {sampling.seed}",
        "A bad slice": bad_slice_rules(evaluation)[0].title,
    }


def criteria(decision: AcceptanceDecision) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Criterion": each.title,
            "Limit": f"{each.bound} {each.limit:g}",
            "Measured": each.measured,
            "Result": each.outcome,
        }
        for each in decision.criteria
    ]
    by_interval = any(each.by_interval for each in decision.criteria)
    note = (
        "Brackets hold 95% intervals by patient. "
        f"{'The worse end of each' if by_interval else 'The figure before them'} is judged. "
        "A criterion that was not measured is not met."
    )
    return Table("criteria", "Acceptance criteria", rows, note)


def _decision(evaluation: Evaluation, profile: Profile) -> Section:
    decision = decide(evaluation, profile)
    omissions = [{"What these figures do not cover": each} for each in decision.omissions]
    nothing = [{"What these figures do not cover": "No case and no structure was left out."}]
    return Section(
        "Decision",
        " ".join([*decision.warnings, decision.conclusion]),
        [criteria(decision), Table("omissions", "Left out", omissions or nothing)],
    )


def _accuracy(evaluation: Evaluation, profile: Profile) -> Section:
    left_out = [{"Case": each.name, "Cause": each.message} for each in evaluation.failures]
    return Section(
        "Accuracy",
        "The model's contours against the reference labels. Brackets hold 95% intervals by "
        "patient, here and in every other section.",
        [
            accuracy.accuracy(evaluation, profile),
            band_coverage(evaluation, profile),
            Table("left_out", "Cases left out", left_out),
        ],
    )


def _errors(evaluation: Evaluation, profile: Profile) -> Section:
    return Section(
        "Where the errors are",
        "By level and by side, as means over patients. The pictures show the worst slice of each "
        f"structure's worst cases. {LEGEND}",
        [
            errors.by_third(evaluation),
            errors.by_side(evaluation),
            *errors.worst_cases(evaluation),
            errors.by_column(evaluation),
            accuracy.accuracy_by_scan(evaluation, profile),
        ],
    )


def _flags(evaluation: Evaluation, profile: Profile) -> Section:
    thresholds = [slice_threshold(evaluation, name) for name in evaluation.labelled]
    return Section(
        "Flags",
        "Whether the flags point to where the model is wrong. Dashed lines are the thresholds.",
        [
            flags.slice_flags(evaluation, profile),
            *(_marked(threshold, profile) for threshold in thresholds),
            *(replace(each.curve(profile), title=each.chart.title) for each in thresholds),
            flags.pixel_flags(evaluation, profile),
            _marked(pixels := pixel_threshold(evaluation, profile.pixel_measure), profile),
            pixels.curve(profile),
        ],
        [flags.slice_rows(evaluation, profile)],
    )


def _verdict(evaluation: Evaluation, profile: Profile) -> Section:
    charts = []
    with suppress(UQViewerError):
        charts.append(_marked(mi_threshold(evaluation), profile))
    return Section(
        "Verdict",
        "Whether the verdict warns of scans that the model should not be used on, and passes the "
        "others. Shifted scans come from the stress test.",
        [
            detection.detection(evaluation, profile),
            *charts,
            detection.detection_by_shift(evaluation, profile),
            detection.detection_by_check(evaluation, profile),
            detection.verdicts(evaluation, profile),
        ],
        [detection.run_rows(evaluation, profile)],
    )


def _van_lente(evaluation: Evaluation, _: Profile) -> Section:
    return Section(
        "Appendix A: whether uncertain pixels are the wrong ones",
        "How well the probabilities are calibrated, and the analyses of van Lente et al.: entropy "
        "by outcome, Dice of the certain and uncertain pixels, and the mean uncertainty of whole "
        "scans. TN, FP, FN and TP are true and false negatives and positives.",
        [
            *accuracy.charts(evaluation),
            van_lente.separation(evaluation),
            *van_lente.charts(evaluation),
            van_lente.groups(evaluation),
            van_lente.scan_means(evaluation),
            *van_lente.scan_charts(evaluation),
        ],
        [van_lente.histogram_rows(evaluation)],
    )


def _leousi(evaluation: Evaluation, profile: Profile) -> Section:
    return Section(
        "Appendix B: whether a slice's uncertainty follows its accuracy",
        "The analyses of Leousi: uncertainty as a stand-in for a slice's accuracy, and, "
        "if the sweep was run, both under perturbation.",
        [
            leousi.correlations(evaluation),
            *(leousi.scatter(evaluation, name) for name in evaluation.labelled),
            leousi.picked_slices(evaluation),
            *leousi.sweep_charts(evaluation),
            leousi.sweep(evaluation, profile),
        ],
    )


def _marked(threshold: Threshold, profile: Profile) -> Chart:
    return replace(threshold.chart, x_guides=[threshold.read(profile)])


#: By the short titles that the workbench's tabs have.
SECTIONS = {
    "Decision": _decision,
    "Accuracy": _accuracy,
    "Errors": _errors,
    "Flags": _flags,
    "Verdict": _verdict,
    "Pixel uncertainty": _van_lente,
    "Slice uncertainty": _leousi,
}
