import multiprocessing

import pytest

from tests.support.window import Driver
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session
from uqviewer_app.window.theme import apply_theme


@pytest.fixture
def start_window(qapp, qtbot, profile, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    apply_theme(qapp)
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
