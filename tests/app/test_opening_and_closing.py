"""Runs that are cut short, input that cannot be used, and other models and profiles."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest

from tests.support.data import as_nibabel, make_grid
from tests.support.dicom import write_series
from tests.support.processes import freeze, kill
from tests.support.reviews import made_up_case
from tests.support.window import LEFT
from uqviewer.imaging.scan import Scan
from uqviewer.inference.messages import Finished, Provisional
from uqviewer.networks.folder import open_model
from uqviewer_app.window.launch import report_fault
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
    assert user.session.review.can_undo


def freeze_mid_run(user, path):
    """Holding the worker still makes "during the run" certain on any machine."""
    runner = user.session.runner
    pid = runner.worker.pid
    runner.changed.connect(stop := lambda: runner.progress and freeze(pid))
    user.open(path, until=None)
    user.wait(lambda: runner.progress)
    runner.changed.disconnect(stop)
    assert user.session.run is Run.RUNNING
    return pid


def other_model(model, profile, folder, structures, **changes):
    folder.mkdir()
    digest = "a" * 64
    model.settings.changed(
        name="other", weights_sha256=digest, structures=structures, **changes
    ).write(folder / "model.json")
    limits = {each.name: profile.structures["CTV"] for each in structures}
    profile.changed(model_sha256=digest, structures=limits).write(folder / "profile.json")
    return folder


def test_work_during_a_run_survives_a_cancel_a_killed_worker_and_the_result(user, pelvis_file):
    session, banner, pid = user.session, user.window.banner, freeze_mid_run(user, pelvis_file)
    paint(user)
    painted = session.review.labels == 3
    assert not any(
        user.window.commands[each].isEnabled() for each in ("file.export", "review.approve")
    )
    user.click(banner.button)
    assert "cancelled" in banner.detail.text()
    user.click(banner.button)
    assert "underneath your edits" in user.answer("Yes")
    kill(pid)
    user.wait(lambda: "process stopped" in banner.detail.text())
    assert user.window.commands["file.export"].isEnabled()
    user.click(banner.button)
    user.answer("Yes")
    user.wait(lambda: session.assessment)
    assert session.prediction.labels.any()
    assert np.array_equal(session.review.labels == 3, painted | (session.prediction.labels == 3))


def test_closing_mid_run_leaves_no_process(user, pelvis_file):
    pid = freeze_mid_run(user, pelvis_file)
    user.press("Ctrl+Q")
    user.wait(lambda: not user.window.isVisible())
    assert pid not in [child.pid for child in multiprocessing.active_children()]


def test_without_weights_there_is_no_contour_but_one_can_be_drawn(start_window, model, small_study):
    shutil.copy(model.folder / "model.json", small_study)
    user = start_window(open_model(small_study))
    user.open(small_study, until=Run.FAILED)
    assert "Cannot read the model's weights" in user.window.banner.detail.text()
    assert not user.session.review.labels.any()
    paint(user)
    assert "CTV: there is no contour on any slice" in [
        f.text for f, _ in user.window.navigator.queue
    ]


def test_another_scan_mid_run_gets_no_stale_result(no_network, user, case, small_study):
    session, worker = user.session, user.session.runner.worker
    session.open(case.scan)
    first = worker.id
    # One result is being weighed as the scan changes, and another is still on its way.
    worker.on_reply(Finished(first, case.prediction, 0.0))
    user.wait(lambda: session.runner._doubting.busy or session.prediction)
    session.open(Scan.from_array(NOISE, SMALL))
    worker.on_reply(Provisional(first, case.prediction.labels))
    worker.on_reply(Finished(first, case.prediction, 0.0))
    QTest.qWait(300)
    assert session.prediction is session.runner.provisional is None
    assert user.window.banner.title.text() == "Contouring…"


def test_provisional_masks_are_drawn_but_are_no_contours(no_network, user, case):
    session, worker = user.session, user.session.runner.worker
    session.open(case.scan)
    worker.on_reply(Provisional(worker.id, case.prediction.labels))
    user.wait(lambda: session.runner.provisional is not None)
    assert np.ptp(user.screen()[60:-80, 50:-50], axis=2).max() > 50
    user.press("E")
    user.stroke((60, 56), (60, 80))
    assert "Provisional" in user.window.viewer.note.text()
    assert not session.review.labels.any()
    user.click(user.window.banner.button)
    assert session.runner.provisional is None
    user.click(user.window.banner.button)
    user.deliver(case.prediction)
    assert np.array_equal(session.review.labels, case.prediction.labels)


def test_bad_input_is_explained_and_the_open_review_stays(reviewer, tmp_path):
    review = reviewer.session.review
    (tmp_path / "empty").mkdir()
    write_series(tmp_path / "gap", NOISE, SMALL)[4].unlink()
    cut = write_series(tmp_path / "cut", NOISE, SMALL)[0]
    cut.write_bytes(cut.read_bytes()[:-100])
    for name, cause in (("empty", "is empty"), ("gap", "missing a slice"), ("cut", "truncated")):
        reviewer.press("Ctrl+O")
        reviewer.type_path(tmp_path / name)
        assert cause in reviewer.answer("Ok")
        assert reviewer.session.review is review


@pytest.mark.parametrize(
    ("shape", "spacing_mm", "value"),
    [((1, 32, 32), (3, 1, 1), -5), ((4, 1, 9), (900, 0.01, 40), 1e30), ((3, 8, 8), (3, 1, 1), 0)],
)
def test_odd_scans_can_be_looked_at_and_drawn_on(no_network, user, shape, spacing_mm, value):
    user.session.open(Scan.from_array(np.full(shape, value), make_grid(shape, spacing_mm)))
    user.session.cancel_run()
    paint(user)
    user.press("Space", "Space", "Return", "Q", "K", "I", "Ctrl+Up", "Z", "O", "Ctrl+Z", "R")
    assert not user.window.grab().isNull()
    user.saved()
    assert user.session.store.summaries()[0].structures["CTV"].open_findings <= 1


def test_a_dropped_folder_opens(no_network, user, small_study):
    content = QMimeData()
    content.setUrls([QUrl.fromLocalFile(small_study)])
    plain = Qt.KeyboardModifier.NoModifier
    user.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, content, LEFT, plain))
    user.wait(lambda: user.session.scan)
    assert np.array_equal(user.session.scan.voxels, NOISE)


def test_another_model_runs_underneath_the_edits_only_when_asked(
    reviewer, model, profile, case, tmp_path
):
    session = reviewer.session
    paint(reviewer)
    edited = session.review.labels.copy()
    reviewer.saved()
    reviewer.choose("Model from a folder…")
    reviewer.type_path(other_model(model, profile, tmp_path / "m", model.settings.structures))
    assert session.model.settings.name == "other"
    assert not session.runner.worker.scans
    assert f"earlier run, of {model.settings.name}" in reviewer.window.banner.detail.text()
    reviewer.press("Ctrl+R")
    reviewer.answer("Yes")
    labels = np.roll(case.prediction.labels, 2, axis=2)
    reviewer.deliver(replace(case.prediction, model=session.model.settings, labels=labels))
    painted = edited != case.prediction.labels
    assert np.array_equal(session.review.labels[painted], edited[painted])
    reviewer.saved()
    assert session.store.summaries()[0].model_name == "other"


def test_a_model_with_other_structures_has_its_own_review(reviewer, model, profile, tmp_path):
    session, window = reviewer.session, reviewer.window
    paint(reviewer)
    edited = session.review.labels.copy()
    reviewer.saved()
    gland = model.settings.structures[0].changed(name="A & <b>B")
    window.models.choose(other_model(model, profile, tmp_path / "m", [gland]))
    assert len(window.panel.structures.list.entries) == 1
    assert session.run is Run.RUNNING
    assert not window.grab().isNull()
    reviewer.choose(model.settings.name)
    assert np.array_equal(session.review.labels, edited)
    window.models.choose(tmp_path)
    assert "There is no model at" in reviewer.answer("Ok")


@pytest.mark.parametrize("structures", [3, 1])
def test_each_model_is_given_the_companions_that_it_reads_and_no_others(
    no_network, user, model, profile, tmp_path, structures
):
    session, study, grid = user.session, tmp_path / "study", make_grid((12, 32, 32), (3, 1, 1))
    noise = np.random.default_rng(0).integers(0, 999, grid.shape)
    write_series(study, noise, grid)
    for number in (2, 3):
        write_series(study, noise + number, grid, number, ImageType=["DERIVED", "ADC"])

    def switch_to_reader_of(contrast):
        wanted = model.settings.input.changed(companions=(contrast,))
        own = model.settings.structures[:structures]
        folder = other_model(model, profile, tmp_path / contrast, own, input=wanted)
        user.window.models.choose(folder)
        return session.runner.worker.scans

    user.open(study, until=None)
    given = switch_to_reader_of("ADC")
    user.dialog(SeriesChooser).chosen.emit(user.window.files.study.find(3))
    user.wait(lambda: given[-1].companions)
    assert np.array_equal(given[-1].companions[0].voxels, noise + 3)
    given = switch_to_reader_of("T1")
    assert "also reads T1" in user.answer("Ok")
    assert not any(scan.companions for scan in given)


def test_a_loaded_profile_becomes_the_default(reviewer, model, profile, tmp_path):
    session = reviewer.session
    profile.changed(name="ours").with_slice_threshold("CTV", 0.001).write(tmp_path / "ours.json")
    profile.changed(model_sha256="a" * 64).write(tmp_path / "foreign.json")
    for name in ("ours", "foreign"):
        reviewer.choose("Load a profile…")
        reviewer.type_path(tmp_path / f"{name}.json")
    assert "other weights" in reviewer.answer("Ok")
    assert 7 in session.assessment.structures["CTV"].flagged_slices
    assert not session.record.summary().moved_thresholds
    session.open(made_up_case(model, seed=1).scan)
    assert session.profile.name == "ours"


def test_a_fault_is_told_to_the_user_and_its_log_names_nobody(reviewer, capsys):
    try:
        int(reviewer.session.scan.identity.patient_name)
    except ValueError:
        report_fault(reviewer.session, *sys.exc_info())
    log = capsys.readouterr().err
    assert "ValueError" in log
    assert "Made Up" not in log + repr(reviewer.session.scan) + repr(
        reviewer.session.record.summary()
    )
    assert "failed unexpectedly" in reviewer.window.viewer.note.text()


@pytest.mark.skipif(sys.platform != "linux", reason="only X11 displays go stale")
def test_a_display_that_does_not_answer_gets_one_sentence():
    names = ("QT_QPA_PLATFORM", "WAYLAND_DISPLAY")
    environment = {k: v for k, v in os.environ.items() if k not in names} | {"DISPLAY": "stale"}
    command = [sys.executable, "-m", "uqviewer_app"]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    assert ended.stderr.startswith("There is no display")
    assert ended.stderr.count("\n") == 1
