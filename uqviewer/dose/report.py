"""The DVHs and goals of a structure set, as the window, the record and `uqviewer dvh` show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uqviewer.dose.evaluation import GoalResult, Outcome, StructureDose
from uqviewer.formats.goals import Goal, Metric, parse_goal
from uqviewer.imaging.dose import Dose
from uqviewer.settings import Site

FIGURES = {
    "mean": Metric("mean"),
    "min": Metric("min"),
    "max": Metric("max"),
    **{f"d{percent}": Metric("D", percent) for percent in (99, 98, 95, 50, 5, 2, 1)},
}
CURVE_POINTS = 201
# Of the highest dose. Isodose lines are drawn at these where the goals leave a gap.
USUAL_ISODOSE_SHARES = (0.95, 0.8, 0.5, 0.3)
# Lines that are nearer than these shares of the highest dose would crowd each other.
GOAL_LINES_APART, USUAL_LINES_APART = 0.04, 0.12


def goals_for(name: str, site: Site) -> list[Goal]:
    """Goals may use the structure's own name, the site's name for it, or an alias."""
    keys = [key for key in site.goals if _same_structure(key, name, site)]
    return [parse_goal(text) for key in keys for text in site.goals[key]]


@dataclass(frozen=True, eq=False)
class DoseReport:
    dose: Dose
    structures: dict[str, StructureDose]
    #: In the order of the site's settings, with those for which there is no structure.
    goals: tuple[GoalResult, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, dose: Dose, structures: Sequence[StructureDose], site: Site, notes: Sequence[str] = ()
    ) -> "DoseReport":
        goals: list[GoalResult] = []
        for key, texts in site.goals.items():
            own = [each for each in structures if _same_structure(key, each.name, site)]
            for goal in map(parse_goal, texts):
                found = [result for each in own for result in each.goals if result.goal == goal]
                reason = "there is no structure of this name"
                goals += found or [GoalResult(key, goal, Outcome.NOT_JUDGED, reason=reason)]
        every = (*dose.remarks, *notes, *(note for each in structures for note in each.notes))
        by_name = {each.name: each for each in structures}
        return cls(dose, by_name, tuple(dict.fromkeys(goals)), tuple(dict.fromkeys(every)))

    @property
    def isodose_levels(self) -> list[float]:
        """Highest first: the doses that the goals name, and round ones between them."""
        highest, levels = self.dose.highest, list[float]()
        goals = [each.goal for each in self.goals if self.dose.in_gray and self.dose.whole_plan]
        named = [
            (g.metric.at if g.metric.kind == "V" else g.limit, GOAL_LINES_APART) for g in goals
        ]
        usual = [(float(f"{s * highest:.2g}"), USUAL_LINES_APART) for s in USUAL_ISODOSE_SHARES]
        for level, share in named + usual:
            if 0 < level < highest and all(abs(level - each) > share * highest for each in levels):
                levels.append(level)
        return sorted(levels, reverse=True)

    def summary(self) -> dict[str, Any]:
        """What `uqviewer dvh --json` prints."""
        return {
            "format_version": 1,
            "dose": {"unit": self.dose.unit, "whole_plan": self.dose.whole_plan},
            "notes": list(self.notes),
            "structures": {name: self._figures(each) for name, each in self.structures.items()},
            "goals": [
                {
                    "structure": result.structure,
                    "goal": str(result.goal),
                    "outcome": result.outcome.value,
                    "value": result.value,
                    "range": result.value_range and list(result.value_range),
                    "reason": result.reason,
                }
                for result in self.goals
            ],
        }

    def _figures(self, structure: StructureDose) -> dict[str, Any]:
        dvh, unit = structure.dvh, self.dose.unit.lower()
        figures: dict[str, Any] = {"volume_ml": dvh.volume_ml, "outside_ml": structure.outside_ml}
        known = dvh.volume_ml > structure.outside_ml
        for name, metric in FIGURES.items():
            figures[f"{name}_gy"] = None
            figures[f"{name}_{unit}"] = dvh.value(metric) if known else None
            if known and (values := structure.value_range(metric)):
                figures[f"{name}_range_{unit}"] = list(values)
        points = np.linspace(0, len(dvh.ml) - 1, CURVE_POINTS).round().astype(int)
        figures["curve"] = {
            f"dose_{unit}": dvh.doses[points].round(9).tolist(),
            "volume_percent": dvh.percent[points].round(4).tolist(),
        }
        return figures


def _same_structure(one: str, other: str, site: Site) -> bool:
    first, second = (site.structure_named(n, list(site.structures)) or n for n in (one, other))
    return first.strip().casefold() == second.strip().casefold()
