"""Something that the user can ask for."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    text: str
    keys: tuple[str, ...]
    run: Callable[[], object]
    #: The text of its button, by which a panel also finds it.
    short: str = ""
    icon: str = ""
    enabled: Callable[[], object] = lambda: True
    checked: Callable[[], bool] | None = None
    #: Whether holding the key repeats it.
    repeats: bool = False
