"""The window's own speed and memory: `python -m tests.benchmarks.window [start|frames|scans]`.

Each time stands beside a baseline from the same run. Set QT_QPA_PLATFORM=xcb to draw on a display.
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.support.window import LEFT, Driver, wait_until
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.scan import Scan
from uqviewer.networks.folder import open_model
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer.triage.profile import open_profile
from uqviewer_app.window.launch import start_application
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session

PLANNING_SHAPE, PLANNING_SPACING_MM = (300, 512, 512), (1, 400 / 512, 400 / 512)
WINDOW_SIZE, FRAMES, STARTS = (1920, 1080), 200, 7
BARE_START = "from PySide6 import QtWidgets; import pyqtgraph; print(flush=True)"
# The real command, made to speak when its welcome screen is first painted.
REAL_START = """
import os
from uqviewer_app import cli
from uqviewer_app.window import launch, welcome
launch.has_screen = lambda application: True
welcome.Welcome.paintEvent = lambda *_: (print(flush=True), os._exit(0))
cli.main([])
"""


def start_up():
    def seconds(program):
        started = time.perf_counter()
        with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
            assert process.stdout.readline()
            took = time.perf_counter() - started
            # Its worker holds the pipe until it has ended too.
            process.stdout.read()
        return took

    bare, real = np.median([(seconds(BARE_START), seconds(REAL_START)) for _ in range(STARTS)], 0)
    print(f"Importing Qt and pyqtgraph {bare:.2f} s; window shown {real:.2f} s: {real / bare:.1f}x")


def planning_scan():
    """The synthetic pelvis at 1 mm, in the middle of a 400 mm field."""
    pelvis = synthetic_pelvis()[0]
    grid = regrid(pelvis.grid, (72, 246, 246), PLANNING_SPACING_MM)
    voxels = Resampler(pelvis.grid, grid).volume(pelvis.voxels)
    margins = (np.subtract(PLANNING_SHAPE, grid.shape) // 2).repeat(2).reshape(3, 2)
    whole = regrid(grid, PLANNING_SHAPE, PLANNING_SPACING_MM)
    return Scan(np.pad(voxels, margins), whole, pelvis.identity, pelvis.acquisition)


def timed(action, clock, count=FRAMES):
    """Milliseconds from the event to the end of the painting that it causes."""
    times = []
    for n in range(count):
        started = clock()
        action(n)
        QApplication.processEvents()
        times.append(1000 * (clock() - started))
    return np.percentile(times, (50, 95))


def bare_layers(scan, size, clock):
    view, box = pg.GraphicsView(), pg.ViewBox(lockAspect=True)
    view.setCentralItem(box)
    layers = [pg.ImageItem(axisOrder="row-major", opacity=each) for each in (1, 0.5)]
    for layer in layers:
        box.addItem(layer)
    view.resize(size)
    view.show()
    QTest.qWaitForWindowExposed(view)
    planes = scan.voxels[130:170]
    times = timed(lambda n: [x.setImage(planes[n % 40], levels=(0, 700)) for x in layers], clock)
    view.close()
    return times


def frames(user, clock):
    session, scan = user.session, planning_scan()
    user.window.resize(*WINDOW_SIZE)
    session.open(scan)
    wait_until(lambda: session.assessment, 600_000)
    labels = session.prediction.labels
    session.set_reference(np.roll(labels, 3, axis=2), "shifted")
    user.window.panel.tabs.setCurrentWidget(user.window.panel.thresholds)
    middle, centre = session.view.slice_index, user.viewport.rect().center()
    user.press("B")
    # Edited regions are one more overlay.
    for index in range(middle - 10, middle + 11):
        session.go_to_slice(index)
        user.drag(centre, centre + QPoint(150, -60))
    bare = bare_layers(scan, user.viewport.size(), clock)
    print(f"{PLANNING_SHAPE} voxels in a window of {WINDOW_SIZE}; median and 95th percentile")
    print("{:<36}{:5.1f} {:5.1f} ms".format("Two bare image layers", *bare))

    def report(name, action, count=FRAMES):
        QApplication.processEvents()
        median, high = timed(action, clock, count)
        print(f"{name:<36}{median:5.1f} {high:5.1f} ms  {high / bare[1]:4.1f}x")

    def circle(n):
        return centre + QPoint(round(160 * np.sin(n / 15)), round(160 * np.cos(n / 15)))

    for name, key in (("entropy", "P"), ("MI", "M"), ("flags", "F"), ("confidence", "O")):
        user.press(key)
        session.go_to_slice(middle - 10)
        report(f"Slice change, {name}", lambda n: user.wheel(120 if n % 40 < 20 else -120, centre))
    user.press("P")
    session.go_to_slice(middle)
    QTest.mousePress(user.viewport, LEFT, pos=circle(0))
    report("Brush move", lambda n: QTest.mouseMove(user.viewport, circle(n)))
    QTest.mouseRelease(user.viewport, LEFT, pos=circle(0))
    thresholds = user.window.panel.thresholds
    report("Pixel threshold drag", lambda n: thresholds.pixels.slider.setValue(20 + n % 100))
    report("Slice threshold drag", lambda n: thresholds.slices.slider.setValue(20 + n))
    report("A dab, saved and checked", lambda n: user.drag(circle(5 * n) + QPoint(60, 0)), 20)
    report("Next finding", lambda n: user.window.navigator.step(1), 20)


def footprint(pid):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    handles = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    megabytes = int(status["VmRSS"].split()[0]) / 1024
    return f"{megabytes:.0f} MB, {int(status['Threads'])} threads, {handles} handles"


def many_scans(user, count):
    """Each is another patient's, and is contoured by the real worker, edited and closed."""
    session, pelvis = user.session, synthetic_pelvis()[0]
    for n in range(1, count + 1):
        identity = replace(pelvis.identity, patient_id=str(n))
        session.open(replace(pelvis, voxels=pelvis.voxels + n, identity=identity))
        user.wait(lambda: session.assessment)
        user.press("Space", "A", "Return", "B")
        user.drag(user.viewport.rect().center(), user.viewport.rect().center() + QPoint(90, 0))
        QApplication.processEvents()
        user.press("Ctrl+W")
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        if n % max(1, count // 10) == 0:
            window, worker = map(footprint, (os.getpid(), session.runner.worker.pid))
            objects = len(gc.get_objects())
            print(f"After {n}: window {window}, {objects} objects; worker {worker}", flush=True)
    assert len(session.store.summaries()) >= count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["start", "frames", "scans"])
    parser.add_argument("--scans", type=int, default=200)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UQVIEWER_DATA"] = folder
        if options.part in (None, "start"):
            start_up()
        if options.part == "start":
            return
        start_application()
        model = open_model()
        user = Driver(MainWindow(Session(model, open_profile(model), "auto")), wait_until)
        if options.part in (None, "scans"):
            many_scans(user, options.scans)
        if options.part in (None, "frames"):
            frames(user, time.process_time if options.cpu_time else time.perf_counter)
        user.dispose()


if __name__ == "__main__":
    main()
