import subprocess
import sys

import nibabel
import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton, QTableWidget

from tests.support.data import as_nibabel
from tests.support.window import Driver, StandInWorker
from uqviewer.commissioning.pictures import REFERENCE_COLOUR
from uqviewer.commissioning.report.writing import save_report
from uqviewer.review.store.store import Store
from uqviewer.triage.profile import open_profile
from uqviewer.workflows.configuration import configure
from uqviewer_app.window.main_window import MainWindow
from uqviewer_app.window.session import Session
from uqviewer_app.window.theme import apply_theme
from uqviewer_app.workbench.window import open_workbench

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def user(qapp, qtbot, model, profile, monkeypatch):
    monkeypatch.setattr("uqviewer_app.window.model_run.Worker", StandInWorker)
    if not qapp.styleSheet():
        apply_theme(qapp)
    driver = Driver(MainWindow(Session(model, profile, "cpu")), qtbot.waitUntil)
    yield driver
    driver.dispose()


@pytest.fixture
def bench(user):
    opened = open_workbench(user.window, user.session)
    QTest.qWaitForWindowExposed(opened)
    yield opened
    opened.close()


@pytest.fixture
def results(evaluation, tmp_path):
    evaluation.write(tmp_path / "evaluation.json")
    return tmp_path / "evaluation.json"


def press(bench, text):
    (button,) = [each for each in bench.findChildren(QPushButton) if each.text().startswith(text)]
    QTest.mouseClick(button, LEFT)


def tuner_on(user, bench, results):
    press(bench, "Open results")
    user.type_path(results)
    user.wait(lambda: bench.tuner)
    bench.grab()
    return bench.tuner


def on_screen(view, x, y):
    return view.plot.mapFromScene(view.plot.getViewBox().mapViewToScene(QPointF(x, y)))


def test_dragging_the_line_tunes_a_profile_that_is_saved_and_used(user, bench, results, tmp_path):
    tuner = tuner_on(user, bench, results)
    before, viewport = tuner.outcome.text(), tuner.items.plot.viewport()
    start, end = (on_screen(tuner.items, x, 0.4) for x in (tuner.line.value(), 0.3))
    QTest.mouseMove(viewport, start)
    QTest.qWait(30)
    QTest.mousePress(viewport, LEFT, pos=start)
    for position in (start + QPoint(10, 0), end):
        # The plot ignores moves that come faster than a hand's.
        QTest.qWait(30)
        QTest.mouseMove(viewport, position)
    assert bench.profile.structures["CTV"].slice_threshold == pytest.approx(0.3, abs=0.005)
    assert tuner.outcome.text() != before
    QTest.mouseRelease(viewport, LEFT, pos=end)

    press(bench, "Find the threshold")
    assert "each of 10 patients judged by a threshold that the others set" in tuner.note.text()
    bench.name.setText("<b>Site</b>")
    press(bench, "Save and use")
    user.type_path(tmp_path / "site.json")
    saved = open_profile(user.session.model, tmp_path / "site.json")
    assert saved.title == "<b>Site</b>, revision 1"
    assert saved.structures["CTV"].slice_threshold == tuner.number.value()
    assert user.session.model_profile == saved == configure().profile
    assert open_workbench(user.window, user.session) is bench


def test_a_point_of_a_shared_report_opens_its_slice_and_stores_nothing(
    user, bench, results, evaluation, profile, no_charts
):
    save_report(results.parent, evaluation, profile, overwrite=True)
    tuner = tuner_on(user, bench, results)
    _, detail = evaluation.details("CTV")[0]
    # The slices that were missed have Dice 0, and all lie on one spot.
    index = detail.slices["dice"].index(0)
    visited = []
    tuner.picked.connect(visited.append)
    point = on_screen(tuner.items, detail.slices["score"][index], 0)
    QTest.mouseClick(tuner.items.plot.viewport(), LEFT, pos=point)
    (place,) = visited
    assert place.scan.measured.structures["CTV"].detail.slices["dice"][place.slice_index] == 0
    user.wait(lambda: bench.viewer.shown)
    assert bench.viewer.slice.value() == place.slice_index
    assert bench.viewer.shown.scan.identity.source == str(place.scan.image)
    image = bench.viewer.picture.pixmap().toImage()
    assert REFERENCE_COLOUR in {image.pixelColor(x, 300).name() for x in range(image.width())}
    assert (user.session.scan, Store().summaries()) == (None, [])


def test_set_all_limits_keeps_what_was_tuned_and_can_be_undone(user, bench, results, tmp_path):
    tuner = tuner_on(user, bench, results)
    press(bench, "Find the threshold")
    tuned = bench.profile
    press(bench, "Set all limits")
    assert bench.profile.structures["CTV"].slice_threshold == tuner.number.value()
    assert tuner.number.value() == tuned.structures["CTV"].slice_threshold
    assert bench.profile.caution_mi != tuned.caution_mi
    press(bench, "Undo")
    assert bench.profile == tuned
    press(bench, "Save and use")
    user.type_path(tmp_path / "Linac 2.json")
    assert configure().profile.title == "Linac 2, revision 1"


def test_every_tab_and_dial_draws_and_the_report_is_saved(user, bench, results, tmp_path):
    tuner = tuner_on(user, bench, results)
    for choice in range(tuner.choice.count()):
        tuner.choice.setCurrentIndex(choice)
        assert "are flagged" in tuner.outcome.text()
    press(bench, "Set all limits")
    assert bench.profile.caution_mi == pytest.approx(tuner.number.value(), abs=1e-4)
    for tab in range(1, bench.tabs.count()):
        bench.tabs.setCurrentIndex(tab)
        assert bench.tabs.currentWidget().findChild(QTableWidget).rowCount()
    press(bench, "Save report")
    results.rename(tmp_path / "report.html")
    user.type_path(tmp_path)
    assert "holds a report" in user.answer("Yes")
    user.wait(lambda: "The report is" in bench.status.text())
    assert "Unsaved changes to" in (tmp_path / "report.html").read_text("utf-8")


def test_damaged_or_other_results_get_a_message(user, bench, results, model):
    text = results.read_text()
    for content, words in (
        (text[:500], "cannot be parsed"),
        (text.replace(model.settings.weights_sha256, "0" * 64), "other weights"),
    ):
        results.write_text(content)
        bench.open_results(results)
        assert words in user.answer("Ok")
    assert bench.evaluation is None


def test_the_real_model_runs_in_its_own_process_which_may_die(
    user, bench, tmp_path, pelvis_and_labels
):
    scan, labels = pelvis_and_labels
    for name, voxels in (("scan.nii", scan.voxels), ("labels.nii", labels.astype(np.uint8))):
        nibabel.save(as_nibabel(voxels, scan.grid), tmp_path / name)
    bench.cohort.cases.setText(str(tmp_path / "cases.csv"))
    press(bench, "Evaluate")
    assert "cases.csv" in user.answer("Ok")
    (tmp_path / "cases.csv").write_text("patient,image,label\nA,scan.nii,labels.nii")
    press(bench, "Evaluate")
    bench.cohort.job.run.process.kill()
    assert "goes on from where it was" in user.answer("Ok")
    press(bench, "Evaluate")
    press(bench, "Stop")
    user.wait(lambda: not bench.cohort.job.run.process.is_alive())
    press(bench, "Evaluate")
    user.wait(lambda: bench.evaluation)
    assert bench.evaluation.usual[0].metric("CTV", "dice") > 0.7


def test_the_workbench_imports_no_torch():
    code = (
        "import sys, uqviewer_app.workbench.window, uqviewer.commissioning.report.page;"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
