"""What a commissioning report holds, in order."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from uqviewer.commissioning.charts import Chart
from uqviewer.commissioning.report import accuracy, detection, flags, leousi, van_lente
from uqviewer.commissioning.report.table import Section, Table
from uqviewer.commissioning.summaries import EVALUATION_FILE, Evaluation, patients_of
from uqviewer.commissioning.thresholds import (
    Threshold,
    mi_threshold,
    pixel_threshold,
    slice_threshold,
)
from uqviewer.errors import UQViewerError
from uqviewer.networks.folder import PROFILE_FILE
from uqviewer.triage.profile import Profile

REPORT_FILE = "report.html"
#: Not PROFILE_FILE, which a report written into a model's folder would replace.
PROFILE_COPY = f"report-{PROFILE_FILE}"


def save_report(folder: Path, evaluation: Evaluation, profile: Profile, overwrite: bool) -> Path:
    """The page and its tables, with the evaluation and the profile that they came from."""
    # Matplotlib is slow to import, and the workbench shows sections without it.
    from uqviewer.commissioning.report.page import write_report

    sources = {
        EVALUATION_FILE: evaluation.model_dump_json(),
        PROFILE_COPY: profile.model_dump_json(indent=2),
    }
    sections = [make(evaluation, profile) for make in SECTIONS.values()]
    return write_report(
        folder / REPORT_FILE,
        "Commissioning report",
        facts(evaluation, profile),
        sections,
        overwrite,
        sources,
    )


def facts(evaluation: Evaluation, profile: Profile) -> dict[str, str]:
    profile.require_model(evaluation.model)
    usual, sampling = evaluation.usual, evaluation.sampling
    others = Counter(scan.role for scan in evaluation.scans if scan.role != "usual")
    found = {
        "Model": f"{evaluation.model.name}, SHA-256 {evaluation.model.weights_sha256}",
        "Profile": profile.title,
        "Cohort": f"{len(usual)} scans of {len(set(patients_of(usual)))} patients "
        f"(split: {evaluation.split}); {len(evaluation.failures)} left out",
        "Other runs": ", ".join(f"{count} {role}" for role, count in others.items()) or "none",
        "Sampling": f"{sampling.passes} passes, seed {sampling.seed}",
    }
    if seen := sum(scan.measured.fingerprint.startswith(profile.set_on) for scan in usual):
        found["Warning"] = (
            f"{seen} of these scans set the profile's limits, so the flag and verdict figures "
            "flatter it."
        )
    return found


def _accuracy(evaluation: Evaluation, profile: Profile) -> Section:
    left_out = [{"Case": each.name, "Cause": each.message} for each in evaluation.failures]
    return Section(
        "Accuracy",
        "The model's contours against the reference labels. Brackets hold 95% intervals by "
        "patient, here and in every other section.",
        [
            Table("left_out", "Cases left out", left_out),
            accuracy.accuracy(evaluation, profile),
            *accuracy.charts(evaluation),
            accuracy.accuracy_by_scan(evaluation, profile),
        ],
    )


def _flags(evaluation: Evaluation, profile: Profile) -> Section:
    dials = [slice_threshold(evaluation, name) for name in evaluation.labelled]
    return Section(
        "Flags",
        "Whether the flags point to where the model is wrong. Dashed lines are the thresholds.",
        [
            flags.slice_flags(evaluation, profile),
            *(_marked(dial, profile) for dial in dials),
            *(replace(dial.curve(profile), title=dial.chart.title) for dial in dials),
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
        "van Lente",
        "The analyses of van Lente et al.: entropy by outcome, Dice of the certain and uncertain "
        "pixels, and the mean uncertainty of whole scans.",
        [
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
        "Leousi",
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


def _marked(dial: Threshold, profile: Profile) -> Chart:
    return replace(dial.chart, x_guides=[dial.read(profile)])


SECTIONS = {
    "Accuracy": _accuracy,
    "Flags": _flags,
    "Verdict": _verdict,
    "van Lente": _van_lente,
    "Leousi": _leousi,
}
