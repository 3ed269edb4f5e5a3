"""A window that paints for ever, and prints a hash of the labels whenever it says "Saved"."""

import sys
import zlib

import numpy as np
from PySide6.QtWidgets import QApplication

from tests.support.reviews import made_up_case
from tests.support.window import Driver, StandInWorker, wait_until
from uqviewer.networks.folder import open_model
from uqviewer.triage.profile import open_profile
from uqviewer_app.window import model_run
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session

if __name__ == "__main__":
    model_run.Worker = StandInWorker
    application, model = QApplication(["painter"]), open_model()
    user = Driver(MainWindow(Session(model, open_profile(model), "cpu")), wait_until)
    case, random = made_up_case(model), np.random.default_rng(int(sys.argv[1]))
    assert user.session.open(case.scan)
    if not user.session.review.can_undo:
        user.deliver(case.prediction)
    review = user.session.review
    while True:
        user.session.show(slice_index=int(random.integers(16)))
        user.press(str(random.integers(1, 4)), random.choice(["B", "B", "E"]))
        user.stroke(*random.uniform(20, 100, (3, 2)))
        user.wait(lambda: user.window.status.text().endswith("Saved"))
        print(len(review.done), zlib.crc32(review.labels), flush=True)
