"""The three kinds of threshold that a physicist can tune, each with what it costs and catches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uqviewer.commissioning.charts import Chart, ChartSeries, Place
from uqviewer.commissioning.summaries import BIN_NATS, NATS_BINS, NEAR_CONTOUR_MM, Evaluation
from uqviewer.commissioning.tuning import (
    Slices,
    Tradeoff,
    pixel_tradeoff,
    scan_tradeoff,
    undecided_mi,
    unusual_scans,
)
from uqviewer.criteria import BadSlice
from uqviewer.errors import UQViewerError
from uqviewer.triage.pixels import MEASURE_TITLES, PEAK_NATS
from uqviewer.triage.profile import PixelMeasure, Profile

MI_STEP = 0.0001
# A missed slice is infinitely far off, and has to be drawn somewhere.
FURTHEST_DRAWN_MM = 20.0


@dataclass(frozen=True, eq=False)
class Threshold:
    #: Its x axis is the score that the threshold cuts.
    chart: Chart
    tradeoff: Tradeoff
    #: What is to be caught, and what is not.
    nouns: tuple[str, str]
    step: float
    limits: tuple[float, float]
    read: Callable[[Profile], float]
    _write: Callable[[Profile, float], Profile]
    #: A sentence on any other work that a threshold makes.
    _aside: Callable[[float], str] = lambda threshold: ""

    def set_to(self, profile: Profile, threshold: float) -> Profile:
        """The profile with this threshold, rounded to a value whose outcome is known exactly."""
        low, high = self.limits
        steps = min(round(max(threshold, low) / self.step), int(high / self.step + 1e-9))
        return self._write(profile, round(steps * self.step, 6))

    def outcome(self, profile: Profile) -> str:
        threshold = self.read(profile)
        return f"{self.tradeoff.at(threshold).text(*self.nouns)}.{self._aside(threshold)}"

    def catching(self, profile: Profile, share: float) -> tuple[Profile, str]:
        """The profile that catches this share here, and what to expect of it on new patients."""
        choice = self.tradeoff.to_catch(share)
        # Rounding down errs towards catching more.
        profile = self.set_to(profile, np.floor(choice.threshold / self.step + 1e-6) * self.step)
        return profile, (
            f"To catch {share:.0%}, the threshold is {self.read(profile):g}. With each of "
            f"{choice.patients} patients judged by a threshold that the others set, "
            f"{choice.held_out.text(*self.nouns)}."
        )

    def curve(self, profile: Profile) -> Chart:
        """Errors caught against workload, with guides that cross at the profile's threshold."""
        workload, caught = self.tradeoff.curve
        outcome = self.tradeoff.at(self.read(profile))
        bad, good = self.nouns
        return Chart(
            "Errors caught against workload",
            f"Share of {good} flagged",
            f"Share of {bad} flagged",
            [ChartSeries("", workload, caught)],
            [outcome.workload.value],
            [outcome.caught.value],
        )


def slice_threshold(
    evaluation: Evaluation, structure: str, rule: BadSlice | None = None
) -> Threshold:
    slices, label = Slices.of(evaluation, structure, rule), evaluation.names.index(structure) + 1
    scores, bad = slices.columns["score"], slices.bad()
    by = "dice" if slices.rule.dice_under else "hausdorff_mm"
    values = np.minimum(slices.columns[by], FURTHEST_DRAWN_MM)
    series = [
        ChartSeries(name, scores[own], values[own], "points", slices.places(label, own))
        for name, own in (("Good", ~bad), ("Bad", bad))
    ]
    distance = f"Largest distance, mm, up to {FURTHEST_DRAWN_MM:g}"
    y_name = "Dice" if by == "dice" else distance
    limit = slices.rule.dice_under or slices.rule.off_by_over_mm or 0
    title = f"{structure} slices; bad means {slices.rule.title}"
    return Threshold(
        Chart(title, "Expected Dice loss", y_name, series, y_guides=[limit]),
        slices.tradeoff(),
        ("bad slices", "good slices"),
        0.001,
        (0, 1),
        lambda profile: profile.structures[structure].slice_threshold,
        lambda profile, value: profile.with_slice_threshold(structure, value),
        lambda value: f" So are {slices.empty_flagged(value)} rightly empty slices.",
    )


def pixel_threshold(evaluation: Evaluation, measure: PixelMeasure) -> Threshold:
    """One threshold serves every structure, so their pixels are pooled."""
    tradeoff = pixel_tradeoff(evaluation, evaluation.labelled, measure)
    starts, shown = np.searchsorted(tradeoff.thresholds, NATS_BINS), PEAK_NATS[measure] > NATS_BINS
    series = [
        ChartSeries(name, NATS_BINS[shown], np.add.reduceat(counts.sum(axis=0), starts)[shown])
        for name, counts in (("Right", tradeoff.good), ("Wrong", tradeoff.bad))
    ]
    x_name = f"{MEASURE_TITLES[measure]}, nats"
    title = f"Pixels within {NEAR_CONTOUR_MM:g} mm of a contour"
    return Threshold(
        Chart(title, x_name, "Pixels", series, log_y=True),
        tradeoff,
        ("wrong pixels", "right pixels"),
        BIN_NATS,
        (0, PEAK_NATS[measure]),
        lambda profile: profile.with_pixel_measure(measure).pixel_threshold,
        lambda profile, value: profile.with_pixel_measure(measure).with_pixel_threshold(value),
    )


def mi_threshold(evaluation: Evaluation) -> Threshold:
    """The caution limit on mutual information, without the verdict's other checks."""
    target = evaluation.target
    if not (unusual := unusual_scans(evaluation)):
        raise UQViewerError(
            "There is no unusual scan to set this limit against; evaluate with the stress test, "
            "or add foreign cases."
        )
    series = [
        ChartSeries(
            name,
            np.array(list(map(undecided_mi, scans))),
            np.nan_to_num([scan.metric(target, "dice") for scan in scans]),
            "points",
            [Place(scan) for scan in scans],
        )
        for name, scans in (("Usual", evaluation.usual), ("Foreign or harmed", unusual))
    ]
    title = f"Whole scans, with {target} Dice; one without labels is drawn at 0"
    return Threshold(
        Chart(title, "Mutual information where undecided, nats", "Dice", series),
        scan_tradeoff(evaluation),
        ("unusual scans", "usual scans"),
        MI_STEP,
        (MI_STEP, float(np.log(len(evaluation.names) + 1))),
        lambda profile: profile.caution_mi,
        Profile.with_caution_mi,
    )
