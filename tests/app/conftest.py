import multiprocessing

import pytest

from tests.support.reviews import made_up_case
from tests.support.window import Driver, StandInWorker
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session
from uqviewer_app.window.theme import apply_theme


@pytest.fixture
def start_window(qapp, qtbot, profile, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if not qapp.styleSheet():
        apply_theme(qapp)
    # Each slice then needs only a moment on screen.
    monkeypatch.setattr("uqviewer_app.window.finding_navigator.LOOK_RANGE_MS", (20, 20))
    monkeypatch.setattr("uqviewer_app.window.finding_navigator.ACCEPT_AFTER_SECONDS", 0.02)
    drivers = []

    def start(model):
        drivers.append(Driver(MainWindow(Session(model, profile, "cpu")), qtbot.waitUntil))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.dispose()
    assert not multiprocessing.active_children()


@pytest.fixture
def user(start_window, model):
    return start_window(model)


@pytest.fixture
def case(model):
    return made_up_case(model)


@pytest.fixture
def no_network(monkeypatch):
    """Runs then end only by `deliver`."""
    monkeypatch.setattr("uqviewer_app.window.model_run.Worker", StandInWorker)


@pytest.fixture
def reviewer(no_network, user, case):
    """At the start of the review of the made-up case."""
    user.session.open(case.scan)
    user.deliver(case.prediction)
    return user
