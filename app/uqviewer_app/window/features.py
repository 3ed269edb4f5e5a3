"""The features that add their own layers, panels, commands and record sections to the window."""

from collections.abc import Callable

from uqviewer_app.window.dose.feature import add_dose
from uqviewer_app.window.fractions.feature import add_fractions
from uqviewer_app.window.workspace import Workspace

FEATURES: tuple[Callable[[Workspace], object], ...] = (
    add_fractions,  # Tabs appear in this order.
    add_dose,
)
