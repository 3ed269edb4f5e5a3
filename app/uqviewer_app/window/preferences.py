"""What the window remembers for each account, from one start to the next."""

from platformdirs import user_config_path
from PySide6.QtCore import QSettings

from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Overlay


def remember_the_map(session: Session) -> None:
    """Start with the map that was chosen last, and note each new choice."""
    path = user_config_path("UQViewer", appauthor=False) / "window.ini"
    settings = QSettings(str(path), QSettings.Format.IniFormat, session)
    if (stored := str(settings.value("map"))) in list(Overlay):
        session.chosen_overlay = Overlay(stored)
    session.overlay_chosen.connect(lambda: settings.setValue("map", session.chosen_overlay.value))
