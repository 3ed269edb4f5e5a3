"""Nothing is lost: not on closing, a crash, a second window or a failing disk."""

import shutil
import subprocess
import sys
import time
import zlib

import nibabel
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from tests.support.data import REPOSITORY
from tests.support.dicom import write_series
from tests.support.reviews import GRID, dossier_of, made_up_case
from tests.support.window import LEFT
from uqviewer.review.store import database
from uqviewer.review.store.store import Store
from uqviewer_app.window.dialogs.reviews import ReviewsDialog
from uqviewer_app.window.state import Run

KILLS = 4
SHIFT = Qt.KeyboardModifier.ShiftModifier


def paint(user, row=60):
    user.press("B")
    user.stroke((row, 70), (row, 90))
    return user.session.review.labels.copy()


@pytest.fixture
def full_disk(monkeypatch):
    """Returns a switch. SQLite then refuses to grow the file, as it does on a full disk."""
    usual = database.SETTINGS

    def switch(full):
        monkeypatch.setattr(database, "SETTINGS", (*usual, "max_page_count = 1") if full else usual)

    return switch


def test_a_recent_review_reopens_with_its_history_and_no_run(
    no_network, start_window, model, case, tmp_path
):
    write_series(tmp_path / "study", case.scan.voxels, GRID)
    first = start_window(model)
    first.open(tmp_path / "study", until=Run.RUNNING)
    first.deliver(case.prediction)
    first.press("Space", "Return")
    edited, count = paint(first), first.window.navigator.open_count
    first.press("Ctrl+Q")
    assert not first.window.isVisible()

    user = start_window(model)
    recent = user.window.welcome.recent

    def click_recent():
        place = recent.visualItemRect(recent.topLevelItem(0)).center()
        QTest.mouseClick(recent.viewport(), LEFT, pos=place)

    click_recent()
    user.wait(lambda: user.session.scan)
    assert not user.session.runner.worker.scans
    assert user.session.assessment == first.session.assessment
    assert user.window.navigator.open_count == count
    assert np.array_equal(user.session.review.labels, edited)
    user.press("Ctrl+Z")
    assert np.array_equal(user.session.review.labels, case.prediction.labels)

    user.press("Ctrl+W")
    shutil.rmtree(tmp_path / "study")
    click_recent()
    assert "study" in user.answer("Ok")
    assert len(Store().summaries()) == 1


def test_contours_drawn_by_hand_reopen_without_the_model_adding_to_them(no_network, user, case):
    user.session.open(case.scan)
    user.session.cancel_run()
    drawn = paint(user)
    user.press("Ctrl+W")
    user.session.open(case.scan)
    assert user.session.run is Run.NOT_STARTED
    assert np.array_equal(user.session.review.labels, drawn)


def test_killing_the_window_loses_no_finished_stroke(case, profile):
    random = np.random.default_rng(0)
    for seed in range(KILLS):
        command = [sys.executable, "-m", "tests.support.painter", str(seed)]
        with subprocess.Popen(command, cwd=REPOSITORY, stdout=subprocess.PIPE) as process:
            lines = [process.stdout.readline()]
            time.sleep(random.uniform(0, 0.4))
            process.kill()
            lines += process.stdout.readlines()
        count, checksum = map(int, [line for line in lines if line.endswith(b"\n")][-1].split())
        record = dossier_of(case, profile, predicted=False)
        assert Store().load(record)
        review = record.review
        # One more may have been saved before it could be printed.
        if len(review.done) == count + 1:
            review.undo()
        assert (len(review.done), zlib.crc32(review.labels)) == (count, checksum)
    assert count >= KILLS / 2


def test_a_second_window_cannot_take_an_open_review(reviewer, start_window, model, case):
    edited, second = paint(reviewer), start_window(model)
    other = made_up_case(model, seed=1).scan
    second.session.open(other)
    assert not second.session.open(case.scan)
    assert "open in another window" in second.answer("Ok")
    assert second.session.scan is other
    reviewer.press("Ctrl+W")
    assert second.session.open(case.scan)
    assert np.array_equal(second.session.review.labels, edited)


def test_a_full_disk_is_shown_until_a_save_succeeds(reviewer, full_disk):
    session, window = reviewer.session, reviewer.window
    session.autosave._archiving.result()
    full_disk(True)
    session.adopt(np.random.default_rng(0).integers(0, 2, GRID.shape, np.uint8), "noise")
    assert window.unsaved.isVisible()
    assert "is full; free some space" in window.unsaved.text()
    assert window.status.text().endswith("Not saved")
    reviewer.press("Ctrl+Q")
    assert "would be lost" in reviewer.answer("Cancel")

    full_disk(False)
    edited = paint(reviewer)
    assert not window.unsaved.isVisible()
    assert np.array_equal(Store().contours(session.record.key).labels, edited)


@pytest.mark.parametrize(
    ("fault", "message"), [("damaged", "is damaged"), ("newer", "newer"), ("locked", "writable")]
)
def test_with_an_unusable_store_the_review_goes_on_and_is_never_dropped_unasked(
    no_network, start_window, model, case, tmp_path, fault, message
):
    path = Store().database.path
    path.parent.mkdir(parents=True)
    if fault == "locked":
        # Permissions do not stop an administrator, and a file in the folder's place does.
        path.parent.rmdir()
        path = path.parent
    if fault == "newer":
        with Store().database.transaction(writing=True) as connection:
            connection.execute("PRAGMA user_version = 9")
    else:
        path.write_bytes(b"not a database" * 99)
    before, user = path.read_bytes(), start_window(model)
    user.session.open(case.scan)
    user.deliver(case.prediction)
    edited = paint(user)
    assert message in user.window.unsaved.text()
    assert user.window.unsaved.isVisible()

    user.press("Ctrl+Q")
    user.answer("Save")
    user.dialog(QFileDialog).reject()
    assert user.window.isVisible()
    user.press("Ctrl+Q")
    user.answer("Save")
    user.type_path(tmp_path / "masks.nii.gz")
    user.wait(lambda: not user.window.isVisible())
    assert np.array_equal(nibabel.load(tmp_path / "masks.nii.gz").get_fdata().T, edited)
    assert path.read_bytes() == before


def test_reviews_are_searched_and_deleted_after_asking(reviewer):
    paint(reviewer)
    reviewer.press("Ctrl+H")
    dialog = reviewer.dialog(ReviewsDialog)
    dialog.list.setCurrentItem(dialog.list.topLevelItem(0))
    dialog.search.setText("nobody")
    assert not dialog.delete.isEnabled()
    dialog.search.setText("made up")
    dialog.list.setCurrentItem(dialog.list.topLevelItem(0))
    for answer, left in (("Cancel", 1), ("Yes", 0)):
        reviewer.click(dialog.delete)
        assert "Made Up, M-1" in reviewer.answer(answer)
        assert len(Store().summaries()) == left
    assert reviewer.session.scan is None


@pytest.mark.parametrize("seed", range(2))
def test_whatever_is_pressed_the_store_holds_what_is_on_screen(reviewer, case, seed):
    random, session = np.random.default_rng(seed), reviewer.session
    menus = reviewer.window.commands.menus
    commands = [c for name in ("&Edit", "&Structure", "&View", "&Review") for c in menus[name] if c]
    keys = [c.keys[0] for c in commands if c.keys and not c.text.endswith("…")]
    keys += ["Space", "A", "D", "B", "Ctrl+Z"] * 3
    session.set_reference(np.roll(case.prediction.labels, 3, axis=1), "shifted")
    for _ in range(150):
        place = reviewer.at(*random.uniform(30, 90, 2))
        match random.integers(8):
            case 0:
                QTest.mousePress(reviewer.viewport, LEFT, pos=place)
            case 1:
                QTest.mouseMove(reviewer.viewport, place)
            case 2:
                QTest.mouseRelease(reviewer.viewport, LEFT, pos=place)
            case 3:
                reviewer.wheel(int(random.choice([-240, 120])), place, SHIFT)
            case _:
                reviewer.press(random.choice(keys))
        QApplication.processEvents()
        if not session.gesture:
            stored = Store().contours(session.record.key)
            assert np.array_equal(stored.labels, session.review.labels)
    QTest.mouseRelease(reviewer.viewport, LEFT, pos=place)
    assert len(session.review.history) > 3
