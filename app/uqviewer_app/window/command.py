"""Something that the user can ask for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    #: Buttons, panels and tests find it by this, such as "edit.undo".
    id: str
    text: str
    keys: tuple[str, ...]
    run: Callable[[], object]
    #: The text of its button.
    short: str = ""
    icon: str = ""
    enabled: Callable[[], object] = lambda: True
    checked: Callable[[], bool] | None = None
    #: Whether holding the key repeats it.
    repeats: bool = False
    #: If not, only its key runs it: neither the menu nor the help lists it.
    listed: bool = True


#: None is a separator.
Menu = Sequence[Command | None]
