"""Starting the application."""

import os
import signal
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import Qt, QTimer, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from uqviewer.errors import UQViewerError
from uqviewer.formats.scratch import scratch_folder
from uqviewer.review.store.store import Store
from uqviewer.workflows.configuration import configure
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.preferences import remember_the_map
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run
from uqviewer_app.window.theme import apply_theme

NO_SCREEN = "offscreen"
PICTURE_SIZE = (1440, 900)


def start_application() -> QApplication:
    """On the user's display if it answers, and otherwise on none: see `has_screen`."""
    arguments = ["uqviewer"]
    if sys.platform.startswith("linux"):
        # Qt aborts the process unless some platform in the list works.
        usual = "wayland;xcb" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
        arguments += ["-platform", f"{os.environ.get('QT_QPA_PLATFORM') or usual};{NO_SCREEN}"]
    quiet = qInstallMessageHandler(lambda *_: None)
    application = QApplication(arguments)
    # With no screen, Qt warns about each window feature that it lacks.
    if has_screen(application):
        qInstallMessageHandler(quiet)
    # Qt would otherwise merge mouse moves, and cut the corners of a fast stroke.
    application.setAttribute(Qt.ApplicationAttribute.AA_CompressHighFrequencyEvents, False)
    application.setDesktopFileName("uqviewer")
    apply_theme(application)
    return application


def has_screen(application: QApplication) -> bool:
    return application.platformName() != NO_SCREEN


def run_window(
    application: QApplication,
    options: Namespace,
    start: Callable[[ScanOpener], None],
    screenshot: Path | None = None,
) -> None:
    """Show the window until it is closed or, with `screenshot`, until there is a result to save."""
    in_use = configure(options.model, options.profile)
    with ExitStack() as stack:
        # A picture shows a fresh run, and leaves the user's reviews alone.
        folder = stack.enter_context(scratch_folder()) if screenshot else None
        session = Session(in_use.model, in_use.profile, options.device, Store(folder))
        stack.callback(session.close)
        window = MainWindow(session)
        if screenshot:
            window.resize(*PICTURE_SIZE)
            window.show()
            start(window.files)
            _save_picture(application, window, screenshot)
        else:
            remember_the_map(session)
            window.showMaximized()
            start(window.files)
            _close_on_signals(window)
            sys.excepthook = partial(report_fault, session)
            application.exec()


def report_fault(
    session: Session, kind: type[BaseException], _: BaseException, trace: TracebackType | None
) -> None:
    """Qt carries on after a fault, so the user must hear of it. Its text could name a patient."""
    traceback.print_tb(trace)
    print(kind.__name__, file=sys.stderr)
    session.note(f"That failed unexpectedly ({kind.__name__}); check the contours.")


def _close_on_signals(window: MainWindow) -> None:
    """Ctrl+C in the terminal closes the window as its own button does."""
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window.close))
    # Python handles signals only while it runs, and an idle Qt loop never calls it.
    heartbeat = QTimer(window, interval=250)
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()


def _save_picture(application: QApplication, window: MainWindow, path: Path) -> None:
    session = window.session
    ended = (Run.FINISHED, Run.FAILED)
    session.run_changed.connect(lambda: session.run in ended and application.exit())
    window.files.reading.failed.connect(lambda: application.exit())
    application.exec()
    if session.run is not Run.FINISHED:
        raise UQViewerError(session.runner.failure or "The demo did not finish; run it again.")
    application.processEvents()
    if not window.grab().save(str(path)):
        raise UQViewerError(f"Cannot save a picture as {path}; give a .png in a writable folder.")
