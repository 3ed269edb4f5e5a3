"""`make benchmark`: times from one run, each beside what it should be compared with."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
from PySide6.QtCore import QPoint, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.benchmarks.plain_loop import plain_loop_seconds
from tests.support.data import DICOM, as_nibabel
from tests.support.window import LEFT, Driver
from uqviewer import api
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.networks.folder import open_model
from uqviewer.triage.profile import open_profile
from uqviewer_app.window.launch import apply_theme
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session

STUDY = DICOM / "prostatex_0000"
FRAME_MS = 1000 / 60


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command_line(source, **environment):
    """Seconds of inference, and of the whole process."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "uqviewer_app", "segment", source, "--out", out]
        env = os.environ | environment
        whole = seconds(lambda: subprocess.run(command, capture_output=True, check=True, env=env))
        inference = json.loads(Path(out, "result.json").read_text())["seconds"]["inference"]
    return inference, whole


def write_planning_scan(path):
    """A real scan at 1 mm, mirrored outwards to 512 x 512 x 300 over 400 mm."""
    scan = api.open_scan(DICOM / "prostatex_0001", series=6)
    grid = regrid(scan.grid, (56, 246, 246), (1, 400 / 512, 400 / 512))
    voxels = Resampler(scan.grid, grid).volume(scan.voxels).astype(np.int16)
    voxels = np.pad(voxels, [(122, 122), (133, 133), (133, 133)], mode="reflect")
    nibabel.save(as_nibabel(voxels, regrid(grid, voxels.shape, grid.spacing_mm)), path)


def wait_until(condition, timeout):
    deadline = time.monotonic() + timeout / 1000
    while not condition():
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.001)


def through_the_window(user, name, source):
    ticks, timer = [], QTimer(interval=2)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    image = seconds(lambda: user.open(source, until=None))
    shown = len(ticks)
    result = image + seconds(lambda: user.wait(lambda: user.session.assessment))
    timer.stop()
    stalls_ms = 1000 * np.diff(ticks[shown:])
    print(f"Window, {name}: image after {image:.2f} s, contours after {result:.2f} s")
    print(
        f"  event loop during the run: 99th percentile {np.percentile(stalls_ms, 99):.0f} ms, "
        f"longest {stalls_ms.max():.0f} ms"
    )

    def report(action, step):
        def once(n):
            step(n)
            QApplication.processEvents()
            QApplication.processEvents()

        ms = np.percentile([1000 * seconds(lambda n=n: once(n)) for n in range(100)], 95)
        print(f"  {action}: 95th percentile {ms:.1f} ms, {ms / FRAME_MS:.2f} of a frame")

    middle = user.viewport.rect().center()
    user.press("P", "B")
    report("slice change", lambda n: user.wheel(120 if n % 10 < 5 else -120))
    QTest.mousePress(user.viewport, LEFT, pos=middle)
    report("brush move", lambda n: QTest.mouseMove(user.viewport, middle + QPoint(2 * n, n)))
    QTest.mouseRelease(user.viewport, LEFT, pos=middle)
    user.press("Ctrl+Z")
    report("threshold drag", lambda n: user.window.controls.pixel_threshold.slider.setValue(20 + n))


def main():
    plain = plain_loop_seconds()
    print(f"Plain loop: {plain:.1f} s")
    torch_import = seconds(lambda: subprocess.run([sys.executable, "-c", "import torch"]))
    inference, whole = np.median([command_line(STUDY) for _ in range(5)], axis=0)
    print(f"segment, seconds.inference: {inference:.2f} s, {plain / inference:.0f} times faster")
    print(
        f"  whole process: {whole:.2f} s, {whole / (torch_import + inference):.2f} times "
        "(import torch + inference)"
    )
    limited = command_line(STUDY, ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2")[0]
    print(f"  limited to AVX2: {limited:.2f} s, {plain / limited:.0f} times faster")
    warm = np.median([api.segment(STUDY).inference_seconds for _ in range(5)])
    print(f"Python, warm: {warm:.2f} s, {plain / warm:.0f} times faster")

    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder, "planning.nii")
        write_planning_scan(large)
        big, big_whole = command_line(large)
        print(f"512 x 512 x 300: {big:.1f} s, {big / inference:.0f} times prostatex_0000")
        print(f"  whole process: {big_whole:.1f} s")

        apply_theme(QApplication.instance() or QApplication([]))
        model = open_model()
        user = Driver(MainWindow(Session(model, open_profile(model), "auto")), wait_until)
        user.window.files.open_demo()
        user.wait(lambda: user.session.assessment)
        through_the_window(user, "prostatex_0000", STUDY)
        through_the_window(user, "512 x 512 x 300", large)
        user.dispose()


if __name__ == "__main__":
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    main()
