"""Numbers and names in sentences."""

from collections.abc import Callable, Sequence
from itertools import groupby

#: Hears how many items are done, and how many there are in all. It may raise to stop the work.
CountProgress = Callable[[int, int], object]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def numbered_slices(indices: Sequence[int]) -> str:
    """Ascending indices as people count them, from 1: "slices 3 to 5, 9"."""
    runs = []
    for _, members in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]):
        first, *rest = (index + 1 for _, index in members)
        runs.append(f"{first} to {rest[-1]}" if rest else str(first))
    return f"slice{'s' * (len(indices) > 1)} {', '.join(runs)}"


def printable(text: str) -> str:
    """Control characters from a header must not reach a terminal."""
    return "".join(filter(str.isprintable, text))
