"""The review store: a review's size, saving, reopening, and a worklist of 5,000 reviews.

    python -m tests.benchmarks.store

It runs the shipped model once on the synthetic pelvis. The 5,000 reviews are copies of that one's
rows, without its volumes, which no list reads.
"""

import os
import statistics
import tempfile
import time
from contextlib import closing

import numpy as np
from PySide6.QtWidgets import QApplication

from tests.support.window import StandInWorker, wait_until
from uqviewer import api
from uqviewer.imaging.patient import Patient
from uqviewer.inference import archive
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store import patients
from uqviewer.review.store.reviews import read_row, write_review
from uqviewer.review.store.store import Store
from uqviewer.workflows.worklist import read_worklist
from uqviewer_app.window import model_run
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session
from uqviewer_app.window.theme import apply_theme

REVIEWS, FRACTIONS = 5000, 20


def report(what, work, repeats=5):
    clock, own = [], []
    for _ in range(repeats):
        started, used = time.perf_counter(), time.thread_time()
        work()
        clock.append(time.perf_counter() - started)
        own.append(time.thread_time() - used)
    wall_ms, cpu_ms = (statistics.median(each) * 1000 for each in (clock, own))
    print(f"{what:58}{wall_ms:8.1f} ms, {cpu_ms:6.1f} ms of this thread's CPU")


def fill(store, record):
    summary = record.summary()
    with store.database.transaction(writing=True) as connection:
        row = read_row(connection, record.key)
        for number in range(REVIEWS - 1):
            patient = Patient(f"P-{number // FRACTIONS:04}", f"Made Up {number // FRACTIONS}")
            acquired = f"2024-02-{number % FRACTIONS + 1:02} 09:15"
            own = summary.changed(patient_id=patient.id, patient_name=patient.name)
            scan = patients.add_scan(connection, patient, acquired, None)
            copy = row._replace(key=f"{number:064x}", scan=scan, summary=own.model_dump_json())
            write_review(connection, copy, {}, {})


def main():
    segmenter, scan, store = api.Segmenter(), api.synthetic_pelvis()[0], Store()
    model, profile, prediction = (
        segmenter.model,
        segmenter.profile,
        segmenter.predictor.predict(scan),
    )
    model_run.Worker = StandInWorker
    apply_theme(application := QApplication(["store", "-platform", "offscreen"]))
    record, strokes = ReviewRecord(scan, model.settings.structures, profile), iter(range(999))
    record.take_prediction(prediction, profile)

    def stroke():
        number = next(strokes)
        start = 8 + number % 8, (100, 100 + number // 8)
        record.review.paint(api.swept_voxels(scan.grid, *start, (150, 120), 6), 1)
        record.review.finish_edit()

    with closing(store.writer()) as writer:
        report("First save, with the prediction", lambda: writer.save(record.snapshot()), 1)
        for _ in range(100):
            stroke()
        writer.save(record.snapshot())
        report(
            "A stroke and its save, after 100 strokes",
            lambda: [stroke(), writer.save(record.snapshot())],
        )
        record.approve(list(record.review.structures), "Made-up reviewer", "A benchmark")
        writer.save(record.snapshot())
    size_mb, exact_mb = (
        store.database.path.stat().st_size / 1e6,
        len(archive.to_bytes(prediction)) / 1e6,
    )
    print(
        f"The approved review takes {size_mb:.2f} MB; its exact prediction alone, {exact_mb:.1f} MB"
    )

    def reopen():
        with closing(store.writer()) as writer:
            writer.open(back := ReviewRecord(scan, model.settings.structures, profile))
        assert np.array_equal(back.review.labels, record.review.labels)

    fill(store, record)
    report(f"Reopening it, among {REVIEWS:,}", reopen)
    report("Reading the worklist, off the window's thread", lambda: read_worklist(store), 3)
    window = MainWindow(session := Session(model, profile, "cpu"))
    window.show()
    view = window.welcome.worklist
    wait_until(lambda: len(view.worklist.items) == REVIEWS, 60_000)
    typed = iter(["m", "ma", "made", "made u", "made up 1", "made up 12", "p12"])
    report(
        "A key in the search, with redrawing",
        lambda: [view.search.setText(next(typed)), application.processEvents()],
        7,
    )
    session.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UQVIEWER_DATA"] = folder
        main()
