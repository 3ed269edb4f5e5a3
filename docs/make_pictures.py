"""Remake the pictures of the clinician's guide: `python -m docs.make_pictures`."""

import os
import tempfile
from pathlib import Path

from PySide6.QtTest import QTest

from tests.support.window import Driver, wait_until
from uqviewer.imaging.shapes import smooth_outlines
from uqviewer.settings import Site
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer.triage.findings.finding import Kind
from uqviewer.workflows.configuration import configure
from uqviewer_app.window.dialogs.finish import FinishDialog
from uqviewer_app.window.launch import start_application
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session

FOLDER, SIZE = Path(__file__).parent / "images", (1440, 860)


def save(widget, name):
    QTest.qWait(500)
    widget.grab().save(str(FOLDER / f"{name}.png"))


def make_pictures(user):
    session, viewer, (scan, labels) = user.session, user.window.viewer, synthetic_pelvis()
    user.window.resize(*SIZE)
    session.open(scan)
    user.wait(lambda: session.assessment)
    for _ in range(8):
        user.press("Space")
        user.look()
    user.visit(Kind.EDGE)
    user.press("A")
    save(user.window, "window")

    user.press("1", "Home", "P")
    save(viewer, "maps")

    answers = []
    session.runner.refined.connect(answers.append)
    user.press("F7", "S", "C")
    outline = max(smooth_outlines(viewer.sagittal.plane.of(labels == 1)), key=len)
    user.stroke(*map(tuple, outline), view=viewer.sagittal)
    user.wait(lambda: answers)
    save(viewer, "pen")

    user.sweep()
    while user.window.navigator.open_count:
        user.press("N")
        user.look()
        user.press("Return")
    user.press("Ctrl+Return")
    dialog = user.dialog(FinishDialog)
    dialog.form.name.insert("A. Reviewer")
    save(dialog, "finish")


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UQVIEWER_DATA"] = folder
        Site(review={"folder": "/records"}).save()
        start_application()
        in_use = configure()
        user = Driver(MainWindow(Session(in_use.model, in_use.profile, "auto")), wait_until)
        make_pictures(user)
        user.dispose()


if __name__ == "__main__":
    main()
