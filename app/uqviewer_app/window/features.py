"""The features that add their own layers, panels, commands and record sections to the window."""

from collections.abc import Callable

from uqviewer_app.window.comparing import add_comparing
from uqviewer_app.window.workspace import Workspace

FEATURES: tuple[Callable[[Workspace], object], ...] = (
    add_comparing,  # Tabs appear in this order.
)
