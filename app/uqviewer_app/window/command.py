"""Something that the user can ask for."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    text: str
    keys: tuple[str, ...]
    run: Callable[[], object]
    #: The button's text. With an icon it is on the toolbar, and without one in the side panel.
    short: str = ""
    icon: str = ""
    enabled: Callable[[], object] = lambda: True
    checked: Callable[[], bool] | None = None
