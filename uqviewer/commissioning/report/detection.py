"""What the verdict says of usual, foreign and shifted scans."""

from collections.abc import Callable, Sequence

import numpy as np

from uqviewer.commissioning.decision import is_warned, share_warned
from uqviewer.commissioning.report.table import Cell, Table
from uqviewer.commissioning.shifts import HELD_OUT_SHIFTS
from uqviewer.commissioning.summaries import Evaluation, ScanSummary
from uqviewer.commissioning.tuning import (
    FAILED_DICE,
    HARMFUL_DICE_COST,
    undecided_mi,
    unusual_scans,
)
from uqviewer.triage.profile import Profile
from uqviewer.triage.verdict import Check, Level, concerns, weigh


def detection(evaluation: Evaluation, profile: Profile) -> Table:
    unusual, target = unusual_scans(evaluation), evaluation.target
    cost = f"cost over {HARMFUL_DICE_COST:.2f}"
    groups = {
        "Usual scans": evaluation.usual,
        f"Usual scans that show the whole {target}": [
            scan
            for scan in evaluation.usual
            if (score := scan.measured.structures.get(target)) and not score.reference_edges
        ],
        "Usual scans with other seeds": evaluation.of("reseeded"),
        "Foreign series, without headers": evaluation.of("foreign"),
        f"Foreign series and shifts that {cost} {target} Dice": unusual,
        "Of those, kinds of shift held out of the design": [
            scan for scan in unusual if scan.shift in HELD_OUT_SHIFTS
        ],
    }
    for name in evaluation.labelled:
        groups[f"Shifts that {cost} {name} Dice"] = evaluation.harmed(name, HARMFUL_DICE_COST)
        groups[f"Runs with {name} Dice under {FAILED_DICE:g}"] = [
            scan for scan in evaluation.scans if scan.metric(name, "dice") < FAILED_DICE
        ]
    rows = [{"Scans": title} | _levels(scans, profile) for title, scans in groups.items() if scans]
    note = "Warned means caution or out of distribution."
    return Table("detection", "The verdict", rows, note)


def detection_by_shift(evaluation: Evaluation, profile: Profile) -> Table:
    target, rows = evaluation.target, []
    unusual = unusual_scans(evaluation)
    for shift in dict.fromkeys(scan.shift for scan in evaluation.of("stress") if scan.shift):
        scans = [scan for scan in evaluation.of("stress") if scan.shift == shift]
        harmful = [scan for scan in unusual if scan.shift == shift]
        row: dict[str, Cell] = {
            "Shift": shift.title,
            f"Mean {target} Dice": mean_of([scan.metric(target, "dice") for scan in scans]),
            "Warned": count_text(scans, lambda scan: is_warned(scan, profile)),
            "Harmful ones warned": count_text(harmful, lambda scan: is_warned(scan, profile)),
        }
        rows.append(row)
    return Table("detection_by_shift", "The verdict on each shift", rows)


def detection_by_check(evaluation: Evaluation, profile: Profile) -> Table:
    unusual = unusual_scans(evaluation)
    fired = {
        id(scan): {concern.check for concern in concerns(scan.measured.evidence, profile)}
        for scan in evaluation.usual + unusual
    }

    def row(check: Check) -> dict[str, Cell]:
        return {
            "Check": check.value,
            "Usual scans warned": count_text(evaluation.usual, lambda s: check in fired[id(s)]),
            "Unusual scans warned": count_text(unusual, lambda s: check in fired[id(s)]),
            "By this check alone": sum(fired[id(scan)] == {check} for scan in unusual),
        }

    note = "Unusual scans are the foreign series and the harmful shifts."
    rows = list(map(row, Check)) if unusual else []
    return Table("detection_by_check", "What each check adds", rows, note)


def verdicts(evaluation: Evaluation, profile: Profile) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "Case": scan.name,
            "Role": scan.role,
            "Undecided MI": undecided_mi(scan),
            "Verdict": verdict.level.replace("_", " "),
            "First reason": next(iter(verdict.reasons), ""),
        }
        for scan in evaluation.usual + evaluation.of("foreign")
        for verdict in [weigh(scan.measured.evidence, profile)]
    ]
    return Table("verdicts", "The verdict on each scan", rows, "All reasons are in runs.csv.")


def run_rows(evaluation: Evaluation, profile: Profile) -> Table:
    rows: list[dict[str, Cell]] = []
    for scan in evaluation.scans:
        verdict, measured = weigh(scan.measured.evidence, profile), scan.measured
        rows.append(
            {
                "Case": scan.name,
                "Role": scan.role,
                "Shift": scan.shift.title if scan.shift else "",
                "Seed": measured.sampling.seed,
                **{f"{name} Dice": scan.metric(name, "dice") for name in evaluation.labelled},
                "Undecided MI": undecided_mi(scan),
                "Mean MI": measured.mean_mi,
                "Mean PE": measured.mean_entropy,
                "Feature distance": profile.known_features.distance(measured.evidence.features),
                "Verdict": verdict.level.value,
                "Reasons": " ".join(verdict.reasons),
            }
        )
    return Table("runs", "Every run", rows)


def count_text(scans: Sequence[ScanSummary], test: Callable[[ScanSummary], bool]) -> str:
    return f"{sum(map(test, scans))} of {len(scans)}"


def mean_of(values: Sequence[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan


def _levels(scans: Sequence[ScanSummary], profile: Profile) -> dict[str, Cell]:
    levels = [weigh(scan.measured.evidence, profile).level for scan in scans]
    return {
        "Warned": f"{len(scans) - levels.count(Level.IN_DISTRIBUTION)} of {len(scans)}",
        "Share warned": share_warned(scans, profile),
        "Out of distribution": f"{levels.count(Level.OUT_OF_DISTRIBUTION)} of {len(scans)}",
    }
