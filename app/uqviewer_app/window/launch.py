"""Starting the application."""

import signal
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from uqviewer.errors import UQViewerError
from uqviewer.networks.folder import open_model
from uqviewer.triage.profile import open_profile
from uqviewer_app.window.files import Files
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    palette = QPalette(QColor("#2a303a"), QColor("#191d24"))
    palette.setColor(QPalette.ColorRole.Base, QColor("#12151a"))
    palette.setColor(QPalette.ColorRole.Highlight, QColor("#2f6fa3"))
    application.setPalette(palette)
    application.setStyleSheet((files("uqviewer_resources") / "theme.qss").read_text("utf-8"))


def run_window(
    model_name: str | None,
    profile_path: Path | None,
    device: str,
    start: Callable[[Files], None],
    screenshot: Path | None = None,
) -> None:
    """Show the window until it is closed or, with `screenshot`, until there is a result to save."""
    model = open_model(model_name)
    profile = open_profile(model, profile_path)
    application = QApplication(["uqviewer"])
    apply_theme(application)
    session = Session(model, profile, device)
    try:
        window = MainWindow(session)
        window.show()
        start(window.files)
        if screenshot:
            _save_picture(application, window, screenshot)
        else:
            _close_on_signals(window)
            application.exec()
    finally:
        session.worker.close()


def _close_on_signals(window: MainWindow) -> None:
    """Ctrl+C in the terminal asks about unexported edits, as closing does."""
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window.close))
    # Python handles signals only while it runs, and an idle Qt loop never calls it.
    heartbeat = QTimer(window, interval=250)
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()


def _save_picture(application: QApplication, window: MainWindow, path: Path) -> None:
    session = window.session
    window.resize(1400, 920)
    session.run_changed.connect(lambda: session.run is Run.RUNNING or application.exit())
    window.files.reading.failed.connect(lambda: application.exit())
    application.exec()
    if session.run is not Run.FINISHED:
        raise UQViewerError(session.failure or "The demo did not finish; run it again.")
    application.processEvents()
    if not window.grab().save(str(path)):
        raise UQViewerError(f"Cannot save a picture as {path}; give a .png in a writable folder.")
