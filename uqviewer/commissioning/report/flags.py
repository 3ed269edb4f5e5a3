"""How well the flags find the bad slices and the wrong pixels."""

from uqviewer.commissioning.intervals import Estimate
from uqviewer.commissioning.report.table import Cell, Table
from uqviewer.commissioning.summaries import NEAR_CONTOUR_MM, Evaluation
from uqviewer.commissioning.tuning import Slices, bad_slice_rules, pixel_tradeoff
from uqviewer.triage.pixels import MEASURE_TITLES
from uqviewer.triage.profile import Profile

PIXEL_SCORES = {
    "distance": "Distance",
    "in_plane_distance": "Distance in plane",
    "mutual_information": "Mutual information",
} | {str(measure): title for measure, title in MEASURE_TITLES.items()}


def slice_flags(evaluation: Evaluation, profile: Profile) -> Table:
    rows: list[dict[str, Cell]] = []
    for rule in bad_slice_rules(evaluation):
        for name in evaluation.labelled:
            slices, threshold = (
                Slices.of(evaluation, name, rule),
                profile.structures[name].slice_threshold,
            )
            tradeoff = slices.tradeoff(digits=6)
            outcome = tradeoff.at(threshold)
            spared, low, high = (1 - share for share in outcome.workload)
            rows.append(
                {
                    "Structure": name,
                    "Bad means": rule.title,
                    "Threshold": threshold,
                    "Bad flagged": f"{outcome.bad_flagged} of {outcome.bad}",
                    "Share flagged": outcome.caught,
                    "Good unflagged": f"{outcome.good - outcome.good_flagged} of {outcome.good}",
                    "Share unflagged": Estimate(spared, high, low),
                    "Empty flagged": slices.empty_flagged(threshold),
                    "AUROC": tradeoff.auroc(),
                    "Ends first": slices.tradeoff("ends_first", 6).auroc().value,
                    "Smallest first": slices.tradeoff("smallest_first", 6).auroc().value,
                }
            )
    note = (
        "A slice that the model missed, or drew in vain, is bad. An empty one is rightly without "
        "the structure, and counts as neither bad nor good. The last two columns are the AUROC "
        "of rules that need no uncertainty."
    )
    return Table("slice_flags", "Slice flags", rows, note)


def pixel_flags(evaluation: Evaluation, profile: Profile) -> Table:
    rows: list[dict[str, Cell]] = []
    for name in evaluation.labelled:
        used, distance = (
            pixel_tradeoff(evaluation, [name], score)
            for score in (profile.pixel_measure, "distance")
        )
        outcome = used.at(profile.pixel_threshold)
        rows.append(
            {
                "Structure": name,
                "Wrong flagged": outcome.caught,
                "Right flagged": outcome.workload,
                "AUROC": used.auroc(),
                "Lead over distance": used.auroc(less=distance),
                **{
                    title: pixel_tradeoff(evaluation, [name], score).auroc().value
                    for score, title in PIXEL_SCORES.items()
                    if score != profile.pixel_measure
                },
            }
        )
    note = (
        f"Pixels within {NEAR_CONTOUR_MM:g} mm of the model's contour, in three dimensions. The "
        f"flag: {MEASURE_TITLES[profile.pixel_measure]}, over {profile.pixel_threshold:g} nats. "
        "The last columns are the AUROC of other scores; distance puts the nearest pixels first."
    )
    return Table("pixel_flags", "Pixel flags", rows, note)


def slice_rows(evaluation: Evaluation, profile: Profile) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "case": scan.name,
            "patient": scan.patient,
            "structure": name,
            "slice_from_feet": index,
            "flagged": int(score > profile.structures[name].slice_threshold),
            **{column: values[index] for column, values in detail.slices.items()},
        }
        for name in evaluation.labelled
        for scan, detail in evaluation.details(name)
        for index, score in enumerate(detail.slices["score"])
    ]
    return Table("slices", "Every slice", rows)
