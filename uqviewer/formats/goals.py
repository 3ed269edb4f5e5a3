"""Dose goals as a protocol writes them, such as "D95% >= 36.25 Gy" or "V36Gy < 1 cc"."""

import operator
import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SPELLINGS = {"≤": "<=", "≥": ">=", "=<": "<=", "=>": ">=", "cm3": "ml", "cc": "ml"}
GRAYS = {"gy": 1, "cgy": 100}
NUMBER = r"\d+(?:[.,]\d+)?"
GOAL = re.compile(
    rf"(?:d?(?P<statistic>mean|max|min)(?:dose)?|(?P<kind>[dv])(?P<at>{NUMBER})(?P<of>%|ml|c?gy)?)"
    rf"(?P<comparison>[<>]=?)(?P<limit>{NUMBER})(?P<unit>%|ml|c?gy)"
)


@dataclass(frozen=True)
class Metric:
    """One figure of a DVH."""

    #: "D" is the least dose in the hottest `at` of the volume. "V" is the volume with `at` Gy.
    kind: Literal["D", "V", "mean", "max", "min"]
    at: float = 0
    #: The unit of the volume, whether that is `at` or the result.
    volume_unit: Literal["%", "ml"] = "%"

    def __str__(self) -> str:
        if self.kind in ("D", "V"):
            return f"{self.kind}{self.at:g}{'Gy' if self.kind == 'V' else self.volume_unit}"
        return f"D{self.kind}"

    @property
    def unit(self) -> str:
        return self.volume_unit if self.kind == "V" else "Gy"


@dataclass(frozen=True)
class Goal:
    metric: Metric
    comparison: str
    limit: float

    def __str__(self) -> str:
        return f"{self.metric} {self.comparison} {self.limit:g} {self.metric.unit}"

    def is_met_by(self, value: float) -> bool:
        # A figure that equals the limit must not fall to either side of it by rounding.
        return bool(COMPARISONS[self.comparison](round(value, 6), round(self.limit, 6)))


def parse_goal(typed: str) -> Goal:
    """Raises ValueError with the reason."""
    plain = unicodedata.normalize("NFKC", typed).casefold()
    if re.search(r"[1-9],\d{3}(?!\d)|\d\s+\d", plain):
        raise ValueError(f'"{typed}" can be read in two ways; write numbers as 3625 or 36.25')
    plain = "".join(plain.split())
    for spelling, ours in SPELLINGS.items():
        plain = plain.replace(spelling, ours)
    if not (parts := GOAL.fullmatch(plain)):
        raise ValueError(f'"{typed}" is not a goal like "D95% >= 36.25 Gy" or "V36Gy < 1 cc"')
    at, limit = (float((parts[name] or "0").replace(",", ".")) for name in ("at", "limit"))
    if parts["kind"] == "v":
        dose_unit, volume_unit = parts["of"] or "gy", parts["unit"]
    else:
        dose_unit, volume_unit = parts["unit"], parts["of"] or "%"
    if dose_unit not in GRAYS or volume_unit in GRAYS:
        raise ValueError(f'in "{typed}", give the dose in Gy or cGy, and the volume in % or cc')
    if parts["kind"] == "v":
        at, volume = at / GRAYS[dose_unit], limit
    else:
        limit, volume = limit / GRAYS[dose_unit], at
    if volume_unit == "%" and volume > 100:
        raise ValueError(f'"{typed}" asks for over 100% of a volume')
    kind = parts["statistic"] or parts["kind"].upper()
    metric = Metric(kind, at, volume_unit)  # type: ignore[arg-type]
    return Goal(metric, parts["comparison"], limit)


def checked_goal(typed: str) -> str:
    parse_goal(typed)
    return typed
