"""The File menu."""

from PySide6.QtWidgets import QMainWindow

from uqviewer_app.window.command import Command
from uqviewer_app.window.files import Files
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run


def file_commands(window: QMainWindow, session: Session, files: Files) -> list[Command]:
    return [
        Command("Open folder…", ("Ctrl+O",), files.ask_for_folder, "Open", "folder"),
        Command("Open file…", ("Ctrl+Shift+O",), files.ask_for_file),
        Command("Open the synthetic pelvis", (), files.open_demo),
        Command(
            "Choose another series…",
            ("Ctrl+L",),
            files.ask_for_series,
            "Series",
            "series",
            lambda: files.study and len(files.study.volumes) > 1,
        ),
        Command(
            "Export the masks…",
            ("Ctrl+S",),
            files.ask_to_export,
            "Export",
            "export",
            # While the model runs, the masks lack what it is about to add.
            lambda: (
                (session.prediction or (session.review and session.review.can_undo))
                and session.run is not Run.RUNNING
            ),
        ),
        Command("Quit", ("Ctrl+Q",), window.close),
    ]
