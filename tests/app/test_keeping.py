"""Nothing is lost: not on closing, a crash, a second window or a failing disk."""

import shutil
import sqlite3
import subprocess
import sys
import time
import zlib
from contextlib import closing
from dataclasses import replace
from functools import partial

import nibabel
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from tests.support.data import REPOSITORY
from tests.support.dicom import write_series
from tests.support.reviews import GRID, IDENTITY, made_up_case, record_of
from tests.support.store import approved, reopened, saved
from tests.support.window import LEFT
from uqviewer.review.store import database
from uqviewer.review.store.store import Store
from uqviewer_app.window.dialogs.reviews import ReviewsDialog
from uqviewer_app.window.patient_note import NoteDialog
from uqviewer_app.window.state import Run

KILLS = 2
SHIFT = Qt.KeyboardModifier.ShiftModifier


def paint(user, row=60):
    user.press("B")
    user.stroke((row, 70), (row, 90))
    return user.session.review.labels.copy()


def listed(user, count=1):
    view = user.window.welcome.worklist
    user.wait(lambda: view.isVisible() and not view.reading.busy and len(view.table.items) == count)
    return view


def open_first(user):
    view = listed(user)
    place = view.list.visualRect(view.table.index(0, 0)).center()
    QTest.mouseClick(view.list.viewport(), LEFT, pos=place)
    QTest.mouseDClick(view.list.viewport(), LEFT, pos=place)


@pytest.fixture
def full_disk(monkeypatch):
    """Returns a switch. Every write then fails, as even a journal does on a full disk."""
    connect = sqlite3.connect

    class Full(sqlite3.Connection):
        def execute(self, query, *values):
            if query == "COMMIT" and self.total_changes:
                super().execute("PRAGMA max_page_count = 1")
                super().execute("CREATE TABLE filler AS SELECT zeroblob(9e6)")
            return super().execute(query, *values)

    def switch(full):
        factory = Full if full else sqlite3.Connection
        monkeypatch.setattr(sqlite3, "connect", partial(connect, factory=factory))

    return switch


def test_a_listed_review_reopens_with_its_history_and_never_on_another_scan(
    no_network, start_window, model, case, tmp_path
):
    study = tmp_path / "study"
    write_series(study, case.scan.voxels, GRID)
    first = start_window(model)
    first.open(study, until=Run.RUNNING)
    first.deliver(case.prediction)
    edited = paint(first)
    first.press("Ctrl+Q")
    first.wait(lambda: not first.window.isVisible())
    first.session.autosave.wait_for_writes()

    user = start_window(model)
    open_first(user)
    user.wait(lambda: user.session.scan)
    assert not user.session.runner.worker.scans
    assert user.session.assessment == first.session.assessment
    assert np.array_equal(user.session.review.labels, edited)
    user.press("Ctrl+Z")
    assert np.array_equal(user.session.review.labels, case.prediction.labels)

    user.press("Ctrl+W")
    listed(user)
    shutil.rmtree(study)
    open_first(user)
    assert "study. The review is kept" in user.answer("Ok")
    write_series(study, case.scan.voxels + 1, GRID, PatientID="Somebody else")
    open_first(user)
    assert "now holds another patient's scan" in user.answer("Ok")
    assert user.session.scan is None
    assert len(Store().summaries()) == 1


def test_contours_drawn_by_hand_reopen_without_the_model_adding_to_them(no_network, user, case):
    user.session.open(case.scan)
    user.session.cancel_run()
    drawn = paint(user)
    user.press("Ctrl+W")
    user.wait(lambda: not user.session.scan)
    user.session.open(case.scan)
    assert user.session.run is Run.NOT_STARTED
    assert np.array_equal(user.session.review.labels, drawn)


def test_killing_the_window_loses_no_stroke_that_showed_as_saved(case, profile):
    random = np.random.default_rng(0)
    for seed in range(KILLS):
        command = [sys.executable, "-m", "tests.support.painter", str(seed)]
        with subprocess.Popen(command, cwd=REPOSITORY, stdout=subprocess.PIPE) as process:
            lines = [process.stdout.readline()]
            time.sleep(random.uniform(0, 0.4))
            process.kill()
            lines += process.stdout.readlines()
        count, checksum = map(int, [line for line in lines if line.endswith(b"\n")][-1].split())
        review = reopened(case, profile).review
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
    reviewer.wait(lambda: not reviewer.session.scan)
    reviewer.session.autosave.wait_for_writes()
    assert second.session.open(case.scan)
    assert np.array_equal(second.session.review.labels, edited)


@pytest.mark.parametrize("change", ["draw", "undo", "approve", "withdraw"])
def test_on_a_full_disk_any_unsaved_state_is_asked_about(reviewer, full_disk, change):
    session, window = reviewer.session, reviewer.window
    if change == "undo":
        paint(reviewer)
    if change == "withdraw":
        session.change(approved)
    before = reviewer.saved().revision
    full_disk(True)
    {
        "draw": lambda: paint(reviewer),
        "undo": lambda: reviewer.press("Ctrl+Z"),
        "approve": lambda: session.change(approved),
        "withdraw": lambda: session.edit(
            lambda review: list(map(review.withdraw_approval, review.structures))
        ),
    }[change]()
    assert not window.status.text().endswith("Saved")
    reviewer.press("Ctrl+Q")
    assert "would be lost" in reviewer.answer("Cancel")
    reviewer.wait(window.unsaved.isVisible)
    assert "is full; free some space" in window.unsaved.text()
    assert window.status.text().endswith("Not saved")
    assert Store().contours(session.record.key).revision == before

    full_disk(False)
    session.autosave.save()
    assert reviewer.saved().revision == session.review.revision != before
    assert not window.unsaved.isVisible()


@pytest.mark.parametrize("lock", ["BEGIN", "BEGIN EXCLUSIVE"])
def test_the_window_goes_on_while_the_store_is_locked(reviewer, monkeypatch, lock):
    # Anything that waited on the window's thread would wait for ever, since it holds the lock.
    monkeypatch.setattr(database, "WAIT_SECONDS", 3600)
    reviewer.saved()
    reviewer.session.autosave.wait_for_writes()
    with closing(sqlite3.connect(Store().database.path, 60, isolation_level=None)) as other:
        other.execute(lock)
        other.execute("SELECT count(*) FROM reviews").fetchall()
        paint(reviewer)
        edited = paint(reviewer, row=70)
        reviewer.press("Ctrl+H")
        reviewer.dialog(ReviewsDialog).reject()
        reviewer.press("Ctrl+W")
        assert reviewer.window.status.text().endswith("Saving…")
        key = reviewer.session.record.key
    reviewer.wait(lambda: not reviewer.session.scan)
    assert np.array_equal(Store().contours(key).labels, edited)


def test_a_store_that_is_moved_away_is_written_anew_unasked(reviewer):
    edited = paint(reviewer)
    reviewer.saved()
    reviewer.session.autosave.wait_for_writes()
    Store().database.path.unlink()
    assert reviewer.session.autosave.work_at_risk
    reviewer.wait(lambda: reviewer.session.autosave.is_saved)
    assert np.array_equal(Store().contours(reviewer.session.record.key).labels, edited)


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
    user.wait(user.window.unsaved.isVisible)
    assert message in user.window.unsaved.text()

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
    view = reviewer.dialog(ReviewsDialog).worklist
    reviewer.wait(lambda: view.table.items)
    view.search.setText("nobody")
    assert not view.delete.isEnabled()
    view.search.setText("made up")
    for answer in ("Cancel", "Yes"):
        assert len(Store().summaries()) == 1
        reviewer.click(view.delete)
        assert "Made Up, M-1" in reviewer.answer(answer)
    reviewer.wait(lambda: not view.table.items)
    assert reviewer.session.scan is None
    assert not Store().summaries()


def test_a_note_written_in_the_worklist_shows_at_the_next_fraction(
    no_network, user, model, profile, case
):
    saved(record_of(made_up_case(model, replace(IDENTITY, patient_id="m01"), seed=1), profile))
    other = made_up_case(model, replace(IDENTITY, patient_id="M-2"), seed=2)
    saved(record_of(other, profile))
    view = listed(user, 2)
    QTest.keyClicks(view.search, "M-1")
    user.click(view.annotate)
    dialog = user.dialog(NoteDialog)
    dialog.text.setPlainText("<b>Left hip</b> implant\nSpare the urethra")
    user.click(dialog.save)
    user.wait(lambda: view.chosen.note)
    assert view.table.index(0, 6).data() == "<b>Left hip</b> implant Spare the urethra"

    user.session.open(case.scan)
    user.wait(user.window.note_bar.isVisible)
    assert user.window.note_bar.text.text() == "<b>Left hip</b> implant Spare the urethra"
    user.session.open(other.scan)
    assert not user.window.note_bar.isVisible()


def test_whatever_is_pressed_the_store_holds_what_is_on_screen(reviewer, case):
    random, session = np.random.default_rng(0), reviewer.session
    menus = map(reviewer.window.commands.in_menu, ("edit", "structure", "view", "review"))
    commands = [command for menu in menus for command in menu if command]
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
            assert reviewer.saved().revision == session.review.revision
    QTest.mouseRelease(reviewer.viewport, LEFT, pos=place)
    assert len(session.review.history) > 3


def test_the_window_closes_when_the_save_ends_just_as_it_is_asked_to(reviewer, monkeypatch):
    answers = iter([True])
    at_risk = property(lambda autosave: next(answers, False))
    monkeypatch.setattr(type(reviewer.session.autosave), "work_at_risk", at_risk)
    reviewer.window.close()
    reviewer.wait(lambda: not reviewer.window.isVisible())
