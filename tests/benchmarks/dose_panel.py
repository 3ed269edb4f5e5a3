"""How soon the dose panel follows a stroke: `python -m tests.benchmarks.dose_panel`.

It uses the synthetic pelvis with its made-up dose, or any scan that is given.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QApplication

from tests.support.dose import with_band
from tests.support.window import Driver, wait_until
from uqviewer import api
from uqviewer.dose.made_up import conformal_dose
from uqviewer.triage.band import has_band
from uqviewer_app.window.dose.layer import DoseLayer
from uqviewer_app.window.dose.open_dose import Display
from uqviewer_app.window.launch import start_application
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import Run, Tool

STROKES = 20


def with_bands(profile):
    """A model that has no calibration gets a usual one, since bands are most of the work."""
    if all(has_band(profile, name) for name in profile.structures):
        return profile
    return with_band(profile, 2.6)


def open_with_dose(path):
    in_use = api.configure()
    session = Session(in_use.model, with_bands(in_use.profile), "cpu")
    user = Driver(MainWindow(session), wait_until)
    session.open(api.open_scan(path) if path else api.synthetic_pelvis()[0])
    user.wait(lambda: session.run is Run.FINISHED)
    feature = user.window.features["add_dose"]
    feature.doses.take(conformal_dose(session.record.target, session.scan.grid))
    user.window.panel.tabs.setCurrentWidget(feature.panel)
    return user, feature


def cpu_and_wall_ms(work):
    started = np.array([time.thread_time(), time.perf_counter()])
    work()
    return 1000 * ([time.thread_time(), time.perf_counter()] - started)


def show(title, times):
    (cpu, wall), worst = np.median(times, axis=0), np.max(times, axis=0)[1]
    print(f"{title}: median {wall:.1f} ms ({cpu:.1f} ms of CPU), worst {worst:.1f} ms")


def measure(user, feature):
    session, (slices, rows, columns) = user.session, user.session.record.target.box
    session.show(tool=Tool.BRUSH)
    times = []
    for n in range(STROKES):
        session.go_to_slice(slices.start + n % (slices.stop - slices.start))
        QApplication.processEvents()
        before, column = feature.doses.review.report, (columns.start + columns.stop) // 2

        def stroke(n=n, before=before, column=column):
            user.stroke((rows.stop - 4, column + n), (rows.stop + 4, column + n))
            user.wait(lambda: feature.doses.review.report is not before)
            feature.panel.repaint()

        times.append(cpu_and_wall_ms(stroke))
    show("From the start of a short stroke to the repainted panel", times)
    (layer,) = (each for each in user.window.viewer.layers if isinstance(each, DoseLayer))
    planes = [session.view.plane()._replace(index=n) for n in range(slices.start, slices.stop)]
    for display in (Display.LINES, Display.WASH):
        feature.doses.show(display)
        show(f"{display} of a slice", [cpu_and_wall_ms(lambda p=p: layer.draw(p)) for p in planes])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", nargs="?", type=Path)
    path = parser.parse_args().scan
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UQVIEWER_DATA"] = folder
        _application = start_application()
        user, feature = open_with_dose(path)
        try:
            measure(user, feature)
        finally:
            user.dispose()


if __name__ == "__main__":
    main()
