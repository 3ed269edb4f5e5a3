"""One structure's DVH and goals, with the range that doubt about its contour leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from uqviewer.dose.histogram import Bins, Dvh, extremes
from uqviewer.formats.goals import Goal, Metric
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.dose import Dose


class Outcome(StrEnum):
    MET = "met"
    FAILED = "failed"
    DEPENDS = "depends on the contour"
    NOT_JUDGED = "not judged"


class Doubt(NamedTuple):
    """Histograms of the part of a structure that is sure, and of what may or may not belong."""

    certain: Array
    optional: Array


@dataclass(frozen=True)
class GoalResult:
    structure: str
    goal: Goal
    outcome: Outcome
    #: Of the contour as it stands.
    value: float | None = None
    #: None if nothing is known of the contour's uncertainty.
    value_range: tuple[float, float] | None = None
    #: Why it is not judged.
    reason: str = ""

    @property
    def verdict(self) -> str:
        """The outcome; and where that depends on the contour, how the contour now stands."""
        if self.outcome is not Outcome.DEPENDS or self.value is None:
            return self.outcome
        return f"{self.outcome} ({'met' if self.goal.is_met_by(self.value) else 'failed'} as drawn)"

    @property
    def figure(self) -> str:
        """Such as "0.82 ml (0.31 to 1.64)", or the reason that there is none."""
        if self.value is None:
            return self.reason
        spread = " ({:.2f} to {:.2f})".format(*self.value_range) if self.value_range else ""
        reason = f"; {self.reason}" if self.reason else ""
        return f"{self.value:.2f} {self.goal.metric.unit}{spread}{reason}"


@dataclass(frozen=True, eq=False)
class StructureDose:
    name: str
    #: What lies beyond the dose grid counts as receiving none.
    dvh: Dvh
    outside_ml: float
    #: The lowest and the highest curve, or None if nothing is known of the contour's uncertainty.
    dvh_range: tuple[Dvh, Dvh] | None
    goals: tuple[GoalResult, ...]
    notes: tuple[str, ...]

    def value_range(self, metric: Metric) -> tuple[float, float] | None:
        return self.dvh_range and _values(self.dvh_range, metric)


def evaluate(
    name: str,
    dose: Dose,
    histogram: Array,
    goals: Sequence[Goal] = (),
    doubt: Doubt | None = None,
    notes: Sequence[str] = (),
) -> StructureDose:
    """Histograms hold the millilitres in each of the dose's bins."""
    bins = Bins.of(dose)
    dvh = Dvh.of(bins.volumes_ml(histogram), bins.step)

    def curves(outside_dose: float) -> tuple[Dvh, Dvh]:
        parts = doubt or (histogram, histogram * 0)
        certain_ml, optional_ml = (bins.volumes_ml(part, outside_dose) for part in parts)
        return extremes(certain_ml, optional_ml, bins.step)

    dvh_range = curves(0) if doubt else None
    outside_ml = float(histogram[-1])
    if outside_ml:
        share = 100 * outside_ml / dvh.volume_ml
        amount = f"{share:.1f}%" if share >= 0.1 else "Under 0.1%"
        notes = (*notes, f"{amount} of {name} lies outside the dose grid, and counts as no dose.")
    with_unknown = curves(dose.highest_on_border) if outside_ml and goals else ()

    def judged(goal: Goal) -> GoalResult:
        if reason := _why_not_judged(dose, dvh, outside_ml):
            return GoalResult(name, goal, Outcome.NOT_JUDGED, reason=reason)
        value, values = dvh.value(goal.metric), dvh_range and _values(dvh_range, goal.metric)
        verdicts = {goal.is_met_by(each) for each in (value, *(values or ()))}
        if len(verdicts) > 1:
            return GoalResult(name, goal, Outcome.DEPENDS, value, values)
        if any(goal.is_met_by(curve.value(goal.metric)) not in verdicts for curve in with_unknown):
            reason = "it depends on the dose outside the grid"
            return GoalResult(name, goal, Outcome.NOT_JUDGED, value, values, reason)
        outcome = Outcome.MET if verdicts.pop() else Outcome.FAILED
        return GoalResult(name, goal, outcome, value, values)

    return StructureDose(name, dvh, outside_ml, dvh_range, tuple(map(judged, goals)), tuple(notes))


def _why_not_judged(dose: Dose, dvh: Dvh, outside_ml: float) -> str:
    if not dose.in_gray:
        return "the dose is not in gray"
    if not dose.whole_plan:
        return "the dose is not that of a whole plan"
    if not dvh.volume_ml:
        return "there is no contour"
    return "it lies outside the dose grid" if outside_ml >= dvh.volume_ml else ""


def _values(curves: tuple[Dvh, Dvh], metric: Metric) -> tuple[float, float]:
    return curves[0].value(metric), curves[1].value(metric)
