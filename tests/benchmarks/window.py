"""The window's own speed and memory: `python -m tests.benchmarks.window [frames|start|scans]`.

Each time stands beside a baseline from the same run. Set QT_QPA_PLATFORM=xcb to draw on a display.
"""

import argparse
import gc
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from scipy import ndimage

from tests.support.predictions import make_prediction
from tests.support.window import LEFT, Driver, StandInWorker, wait_until
from uqviewer.imaging.boxes import whole_box
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.planes import PLANE_NAMES
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import FIRST_OTHER_ID, SPARE_COLOURS, Role, Source, Structure
from uqviewer.inference.prediction import summarise
from uqviewer.networks.folder import open_model
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer.triage.profile import Calibration, open_profile
from uqviewer_app.window import model_run
from uqviewer_app.window.launch import start_application
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session
from uqviewer_app.window.state import PLACE_FIELDS

PLANNING_SHAPE, PLANNING_SPACING_MM = (300, 512, 512), (1, 400 / 512, 400 / 512)
WINDOW_SIZE, STRUCTURES = (1920, 1080), 20
FRAMES, STROKES, STARTS = 80, 8, 5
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


def planning_case(model):
    """The synthetic pelvis at 1 mm, in the middle of a 400 mm field, with a made-up prediction.

    The window's work depends on the prediction's size and not on who made it, so no network runs.
    """
    pelvis, labels = synthetic_pelvis()
    grid = regrid(pelvis.grid, (72, 246, 246), PLANNING_SPACING_MM)
    voxels = Resampler(pelvis.grid, grid).volume(pelvis.voxels)
    margins = (np.subtract(PLANNING_SHAPE, grid.shape) // 2).repeat(2).reshape(3, 2)
    whole = regrid(grid, PLANNING_SHAPE, PLANNING_SPACING_MM)
    scan = Scan(np.pad(voxels, margins), whole, pelvis.identity, pelvis.acquisition)
    working = regrid(pelvis.grid, (24, 160, 160), (3, 1.2, 1.2))
    blurs = (
        ndimage.gaussian_filter(np.float32(labels == n), (0.4, 2, 2))
        for n in range(1, len(model.settings.structures) + 1)
    )
    coarse = [Resampler(pelvis.grid, working).volume(each) for each in blurs]
    small = make_prediction(model, np.clip(coarse, 0, 1), information=0.01)
    maps = replace(small.maps, grid=whole, working_grid=working)
    parts = small.sampling, "CPU", pelvis.acquisition, small.pass_volumes_ml, {}
    return scan, summarise(maps, model.settings, *parts)


def other_structures(grid, count):
    """A body that nearly fills the scan, two femurs, and smaller organs round the target."""
    random = np.random.default_rng(0)
    shapes = [((0, 0, 0), (400, 115, 180)), *(((-20, 0, x), (70, 25, 25)) for x in (-85, 85))]
    while len(shapes) < count:
        shapes.append((random.uniform(-1, 1, 3) * (12, 35, 35), random.uniform(15, 35, 3)))
    for number, (centre_mm, radii_mm) in enumerate(shapes):
        places = zip(np.ogrid[whole_box(grid.shape)], grid.shape, grid.spacing_mm, strict=True)
        up, down, across = (
            np.float32(((index - size / 2) * mm - centre) / radius) ** 2
            for (index, size, mm), centre, radius in zip(places, centre_mm, radii_mm, strict=True)
        )
        mask = BoxedMask.of(down + across < 1 - up)
        colour = SPARE_COLOURS[number % len(SPARE_COLOURS)]
        yield Structure(
            FIRST_OTHER_ID + number, f"Other {number}", colour, Role.OTHER, Source.IMPORTED, mask
        )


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
    session, viewer = user.session, user.window.viewer
    scan, prediction = planning_case(session.model)
    calibration = Calibration(band_reach=2.5, volume_reach=0.6, patients=50)
    limits = {n: s.changed(calibration=calibration) for n, s in session.profile.structures.items()}
    session.use_profile(session.profile.changed(format_version=2, structures=limits))
    user.window.resize(*WINDOW_SIZE)
    session.open(scan)
    session.cancel_run()
    session.change(lambda record: record.take_prediction(prediction, session.profile))
    review = session.review
    session.adopt(list(other_structures(scan.grid, STRUCTURES - len(review.structures))), "shapes")
    session.autosave.flush()
    QApplication.processEvents()
    middle, bare = session.view.place, bare_layers(scan, viewer.large.size(), clock)
    print(
        f"{PLANNING_SHAPE} voxels, {len(review.structures)} structures, a window of {WINDOW_SIZE}"
    )
    print("{:<40}median   95th percentile, and its ratio to the first line's".format(""))
    print("{:<40}{:6.1f} {:6.1f} ms".format("Two bare pyqtgraph image layers", *bare))

    def report(name, action, count=FRAMES):
        QApplication.processEvents()
        median, high = timed(action, clock, count)
        print(f"{name:<40}{median:6.1f} {high:6.1f} ms  {high / bare[1]:4.1f}x", flush=True)

    def circle(n, radius=150):
        offset = QPoint(round(radius * np.sin(n / 15)), round(radius * np.cos(n / 15)))
        return viewer.large.rect().center() + offset

    def recentre():
        session.go_to(**dict(zip(PLACE_FIELDS, middle, strict=True)))

    def scroll(n):
        user.wheel(120 if (n + 10) % 40 < 20 else -120, widget=viewer.large)

    for name in PLANE_NAMES:
        user.run(f"view.{name}")
        view = viewer.large
        for overlay, key in (("band", "O"), ("entropy", "P"), ("flags", "F")):
            recentre()
            user.press(key)
            report(f"Slice change, {name}, {overlay}", scroll)
        recentre()
        user.press("O", "B")
        QTest.mousePress(view, LEFT, pos=circle(0))
        report(f"Brush move, {name}", lambda n, view=view: QTest.mouseMove(view, circle(n)))
        QTest.mouseRelease(view, LEFT, pos=circle(FRAMES - 1))
        user.press("Ctrl+Z")
        session.autosave.flush()

    user.run("view.transverse")
    recentre()
    ptv = review.named("PTV").id
    for name, key, radius in (("brush", "B", 230), ("pen", "S", None)):
        user.press(key)
        waits = []
        for n in range(STROKES):
            box, before = review.mask(1).box, review.mask(ptv)
            edge = user.at(middle[1], box[2].stop - 1 if n % 2 else box[2].start)
            points = (
                [circle(6 * n + step, radius) for step in range(6)]
                if radius
                else [edge + QPoint(20 if n % 2 else -20, 0)]
            )
            QTest.mousePress(user.viewport, LEFT, pos=points[0])
            for point in points:
                QTest.mouseMove(user.viewport, point)
            release = partial(QTest.mouseRelease, user.viewport, LEFT, pos=points[-1])
            waits.append(timed(lambda _, release=release: release(), clock, 1)[0])
            assert review.mask(ptv) != before
            user.press("Ctrl+Z")
            session.autosave.flush()
        median, high = np.percentile(waits, (50, 95))
        print(f"{f'The PTV follows the {name}':<40}{median:6.1f} {high:6.1f} ms")
    thresholds = user.window.panel.thresholds
    user.window.panel.tabs.setCurrentWidget(thresholds)
    report("Pixel threshold drag", lambda n: thresholds.pixels.slider.setValue(20 + n), 40)
    report("Slice threshold drag", lambda n: thresholds.slices.slider.setValue(20 + n), 40)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"Peak memory of the window's process: {peak_gb:.2f} GB")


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
        user.press("N", "A", "Return", "B")
        user.drag(user.viewport.rect().center(), user.viewport.rect().center() + QPoint(90, 0))
        QApplication.processEvents()
        user.press("Ctrl+W")
        user.wait(lambda: not session.scan)
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        if n % max(1, count // 10) == 0:
            window, worker = map(footprint, (os.getpid(), session.runner.worker.pid))
            objects = len(gc.get_objects())
            print(f"After {n}: window {window}, {objects} objects; worker {worker}", flush=True)
    assert len(session.store.summaries()) >= count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["frames", "start", "scans"], default="frames")
    parser.add_argument("--scans", type=int, default=200)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UQVIEWER_DATA"] = folder
        if options.part == "start":
            start_up()
            return
        start_application()
        if options.part == "frames":
            model_run.Worker = StandInWorker
        model = open_model()
        user = Driver(MainWindow(Session(model, open_profile(model), "auto")), wait_until)
        if options.part == "scans":
            many_scans(user, options.scans)
        else:
            frames(user, time.thread_time if options.cpu_time else time.perf_counter)
        user.dispose()


if __name__ == "__main__":
    main()
