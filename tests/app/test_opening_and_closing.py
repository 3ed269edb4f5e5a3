"""Runs that are cut short, input that cannot be used, and edits that must not be lost."""

import os
import shutil
import signal

import nibabel
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialogButtonBox, QFileDialog

from tests.support.data import as_nibabel, make_grid
from tests.support.dicom import write_series
from tests.support.window import LEFT
from uqviewer.inference.messages import Finished
from uqviewer.networks.folder import open_model
from uqviewer_app.window.series_chooser import SeriesChooser
from uqviewer_app.window.state import Run

SMALL = make_grid((12, 32, 32), (3, 1, 1))
NOISE = np.random.default_rng(0).integers(0, 999, SMALL.shape)


@pytest.fixture
def pelvis_file(pelvis, tmp_path):
    nibabel.save(as_nibabel(pelvis.voxels, pelvis.grid), tmp_path / "pelvis.nii")
    return tmp_path / "pelvis.nii"


@pytest.fixture
def small_study(tmp_path):
    write_series(tmp_path / "small", NOISE, SMALL)
    return tmp_path / "small"


def paint(user):
    user.press("3", "B")
    user.drag(user.viewport.rect().center(), user.viewport.rect().center() + QPoint(30, 0))
    assert user.session.review.has_unexported_edits


def freeze_mid_run(user, path):
    """Holding the worker still makes "during the run" certain on any machine."""
    pid = user.session.worker.pid
    user.session.run_changed.connect(
        stop := lambda: user.session.progress and os.kill(pid, signal.SIGSTOP)
    )
    user.open(path, until=None)
    user.wait(lambda: user.session.progress)
    user.session.run_changed.disconnect(stop)
    assert user.session.run is Run.RUNNING
    return pid


def test_the_window_works_during_a_run_and_the_result_spares_edits(user, pelvis_file, prediction):
    pid = freeze_mid_run(user, pelvis_file)
    user.press("Up")
    paint(user)
    painted = user.session.review.labels == 3
    assert painted[13].any()
    user.press("Ctrl+S")
    assert not user.window.findChildren(QFileDialog)
    os.kill(pid, signal.SIGCONT)
    user.wait(lambda: user.session.assessment)
    assert np.array_equal(user.session.review.labels, np.where(painted, 3, prediction.labels))


def test_another_scan_mid_run_gets_no_stale_result(user, pelvis_file, small_study, prediction):
    pid = freeze_mid_run(user, pelvis_file)
    user.open(small_study, until=None)
    # The first run's result, as if it had already been on its way.
    user.session.worker._on_reply(Finished(1, prediction, 0.0))
    QTest.qWait(50)
    assert user.session.prediction is None
    assert user.window.banner.title.text() == "Contouring…"
    os.kill(pid, signal.SIGCONT)
    user.wait(lambda: user.session.prediction)
    assert user.session.prediction.grid.matches(SMALL)

    user.open(pelvis_file, until=None)
    assert not user.session.review.labels.any()
    assert not user.window.view.overlay.isVisible()
    assert not user.window.banner.score.text()


def test_cancel_a_dead_worker_and_run_again(user, pelvis_file):
    banner, pid = user.window.banner, freeze_mid_run(user, pelvis_file)
    QTest.mouseClick(banner.button, LEFT)
    assert banner.detail.text() == "The run was cancelled."
    paint(user)
    QTest.mouseClick(banner.button, LEFT)
    os.kill(pid, signal.SIGKILL)
    user.wait(lambda: "process stopped" in banner.detail.text())
    QTest.mouseClick(banner.button, LEFT)
    user.wait(lambda: user.session.assessment)
    assert user.session.review.can_undo


def test_closing_mid_run_leaves_no_process(user, pelvis_file):
    pid = freeze_mid_run(user, pelvis_file)
    user.press("Ctrl+Q")
    assert not user.window.isVisible()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_without_weights_there_is_a_message_and_no_contour(start_window, model, small_study):
    shutil.copy(model.folder / "model.json", small_study)
    user = start_window(open_model(small_study))
    user.open(small_study, until=Run.FAILED)
    assert "Cannot read the model's weights" in user.window.banner.detail.text()
    assert not user.session.review.labels.any()


def test_bad_input_is_explained_and_the_open_review_stays(user, small_study, tmp_path):
    user.open(small_study)
    paint(user)
    review = user.session.review
    (tmp_path / "empty").mkdir()
    write_series(tmp_path / "gap", NOISE, SMALL)[4].unlink()
    cut = write_series(tmp_path / "cut", NOISE, SMALL)[0]
    cut.write_bytes(cut.read_bytes()[:-100])
    for name, cause in (("empty", "is empty"), ("gap", "missing a slice"), ("cut", "truncated")):
        user.press("Ctrl+O")
        user.type_path(tmp_path / name)
        assert cause in user.answer("Ok")
        assert user.session.review is review


def test_edits_are_never_dropped_unasked(user, small_study, pelvis_file, tmp_path):
    user.open(small_study)
    paint(user)
    review = user.session.review
    user.window.files.open_path(pelvis_file)
    assert "would be lost" in user.answer("Cancel")
    user.press("Ctrl+Q")
    user.answer("Save")
    user.dialog(QFileDialog).reject()
    assert user.window.isVisible()

    user.press("Ctrl+Q")
    user.answer("Save")
    user.type_path("/proc/masks.nii.gz")
    assert "Cannot write" in user.answer("Ok")
    assert user.window.isVisible()
    assert user.session.review is review

    user.press("Ctrl+Q")
    user.answer("Save")
    user.type_path(tmp_path / "masks.nii.gz")
    user.wait(lambda: not user.window.isVisible())
    assert np.array_equal(nibabel.load(tmp_path / "masks.nii.gz").get_fdata().T, review.labels)


def test_discarding_goes_on_to_the_next_scan_and_closes(user, small_study, pelvis_file):
    user.open(small_study)
    paint(user)
    user.window.files.open_path(pelvis_file)
    user.answer("Discard")
    assert user.window.patient.what.text() == "pelvis.nii"
    paint(user)
    user.press("Ctrl+Q")
    user.answer("Discard")
    assert not user.window.isVisible()


def test_two_fitting_series_are_offered_and_names_stay_text(user, small_study):
    name = "<b>Bold</b>"
    write_series(small_study, NOISE + 1, SMALL, number=2, PatientName=name)
    user.window.files.open_path(small_study)
    chooser = user.dialog(SeriesChooser)
    button = chooser.buttons.button(QDialogButtonBox.StandardButton.Open)
    assert not button.isEnabled()
    second = chooser.tree.visualItemRect(chooser.tree.topLevelItem(1))
    QTest.mouseClick(chooser.tree.viewport(), LEFT, pos=second.center())
    QTest.mouseClick(button, LEFT)
    user.wait(lambda: user.session.scan)
    assert np.array_equal(user.session.scan.voxels, NOISE + 1)
    assert user.window.patient.who.text().startswith(name)
    assert user.window.patient.who.textFormat() == Qt.TextFormat.PlainText
