"""The traits of an image and of its anatomy, and what too little or too much of each means."""

from collections.abc import Mapping
from typing import NamedTuple


class Trait(NamedTuple):
    low: str
    high: str
    #: A smaller spread than this among usual scans is not to be trusted.
    least_spread: float = 0.02


#: The words follow "the image".
IMAGE_TRAITS = {
    "grain": Trait("is smoother", "is noisier"),
    "detail": Trait("has less fine detail", "has more fine detail"),
    "contrast": Trait("has less contrast", "has more contrast"),
    "shading": Trait("is flatter", "is more unevenly lit"),
    "darkness": Trait("has more black in it", "has less black in it"),
    "streaks": Trait("is drawn out from anterior to posterior", "is drawn out from side to side"),
    "slant": Trait("is slanted", "is slanted"),
    "jumps": Trait("changes less between slices", "changes more between slices"),
    "stripes": Trait("has an odd spectrum", "has stripes"),
    "ghost": Trait("has an odd spectrum", "repeats itself, as with ghosting"),
}
#: The words follow a structure's name. Places are from the first structure.
STRUCTURE_TRAITS = {
    "up_mm": Trait("lies further towards the feet", "lies further towards the head", 2),
    "back_mm": Trait("lies further anterior", "lies further posterior", 2),
    "left_mm": Trait("lies further to the right", "lies further to the left", 2),
    "wide": Trait("is narrower", "is wider", 0.05),
    "tall": Trait("is flatter", "is taller", 0.05),
    "skew": Trait("is more slanted", "is more slanted", 0.04),
    "scattered": Trait("is more compact", "is in more pieces", 0.06),
    "brightness": Trait("is darker", "is brighter"),
}
PLACES = ("up_mm", "back_mm", "left_mm")

Range = tuple[float, float]


def excesses(values: Mapping[str, float], ranges: Mapping[str, Range]) -> dict[str, float]:
    """For each value outside its range, how far: in widths of the range, and negative below it."""
    found = {}
    for name, (low, high) in ranges.items():
        if name in values and not low <= values[name] <= high:
            found[name] = (values[name] - (low if values[name] < low else high)) / (high - low)
    return found


def in_words(excess: Mapping[str, float], traits: Mapping[str, Trait]) -> str:
    """The three furthest."""
    names = sorted(excess, key=lambda name: -abs(excess[name]))[:3]
    *others, last = dict.fromkeys(traits[n].low if excess[n] < 0 else traits[n].high for n in names)
    return f"{', '.join(others)} and {last}" if others else last
