"""A warm window, from choosing a series to its contours. Memory is read as Linux reports it."""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from tests.support.window import Driver, wait_until
from uqviewer.formats.study import open_study
from uqviewer.networks.folder import open_model
from uqviewer.review.store.store import Store
from uqviewer.selection.suitability import choose_series
from uqviewer.triage.profile import open_profile
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run
from uqviewer_app.window.theme import apply_theme


def peak_gigabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1e6


def once(source):
    """Seconds to the first contours, to the queue and of inference; the longest stall; memory."""
    with tempfile.TemporaryDirectory() as store:
        model = open_model()
        session = Session(model, open_profile(model), "auto", Store(Path(store)))
        user = Driver(MainWindow(session), wait_until)
        user.window.files.open_demo()
        user.wait(lambda: session.assessment)
        study = open_study(source)
        series = choose_series(study, model.settings.input, None)

        ticks, early, timer, events = [], [], QTimer(interval=2), QEventLoop()
        timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
        session.runner.provisional_changed.connect(lambda: early.append(time.perf_counter()))
        session.runner.finished.connect(events.quit)
        timer.start()
        started = time.perf_counter()
        user.window.files.open_series(study, series)
        events.exec()
        QApplication.processEvents()
        finished = time.perf_counter()
        assert session.run is Run.FINISHED
        stalls = np.diff([started, *ticks, finished])
        memory = peak_gigabytes(os.getpid()) + peak_gigabytes(session.runner.worker.pid)
        found = early[0] - started, finished - started, session.runner.seconds
        user.dispose()
    return *found, 1000 * np.percentile(stalls, 95), 1000 * stalls.max(), memory


if __name__ == "__main__":
    if not os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    apply_theme(QApplication([]))
    runs = np.array([once(Path(sys.argv[1])) for _ in range(3)])
    first, queue, inference, usual_ms, longest_ms, _ = np.median(runs, axis=0)
    print(
        f"first contours {first:.2f} s and the queue {queue:.2f} s, {first / inference:.2f} and "
        f"{queue / inference:.2f} times inference; event loop {usual_ms:.0f} ms at the 95th "
        f"percentile and {longest_ms:.0f} ms at most; window and worker {runs[0, -1]:.2f} GB"
    )
