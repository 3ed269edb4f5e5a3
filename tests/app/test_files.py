"""The File menu, in the real window."""

import shutil

import nibabel
import numpy as np
import pydicom
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QLineEdit

from tests.support.data import as_nibabel, make_grid
from tests.support.dicom import rectangle, write_series, write_structure_set
from tests.support.window import LEFT
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer_app.window.exchange.importer import MatchSheet
from uqviewer_app.window.series_chooser import SeriesChooser
from uqviewer_app.window.state import Run

GRID = make_grid((12, 32, 32), (3, 1, 1), (18.5, 0, 0))
NOISE = np.random.default_rng(0).integers(0, 999, GRID.shape)
SQUARE = [rectangle(GRID, 5, (4, 9), (10, 20))]


@pytest.fixture
def study(tmp_path):
    write_series(tmp_path / "study", NOISE, GRID)
    return tmp_path / "study"


@pytest.fixture
def drawn(user, study):
    """A user who has drawn on a scan without waiting for the model."""
    user.open(study, until=None)
    user.session.cancel_run()
    user.session.change(lambda record: record.review.paint(np.arange(5000, 5010), 3))
    return user


def choose(user, text):
    menus = (action.menu() for action in user.window.menuBar().actions())
    (action,) = (each for each in next(menus).actions() if each.text().startswith(text))
    assert action.isEnabled()
    action.trigger()
    return action


def test_the_browser_shows_pictures_and_reasons_and_preselects_what_fits(user, study):
    markup = "<b>Bold</b>"
    write_series(study, NOISE * 0, GRID, 0, EchoTime=10, SeriesDescription=markup)
    write_series(study, NOISE + 1, GRID, 2)
    write_series(study, NOISE, GRID, 3)[4].unlink()
    user.window.files.open_path(study)
    chooser = user.dialog(SeriesChooser)
    rows = [chooser.tree.topLevelItem(n) for n in range(4)]
    assert [row.isSelected() for row in rows] == [True, False, False, False]
    assert (rows[2].text(1), rows[2].text(6)) == (
        markup,
        "No. The header says proton-density, not plain T2.",
    )
    user.wait(lambda: rows[1].icon(0).pixmap(72).toImage().pixelColor(36, 36).red())
    for row, usable, reason in ((rows[3], False, "missing a slice"), (rows[1], True, "")):
        QTest.mouseClick(
            chooser.tree.viewport(), LEFT, pos=chooser.tree.visualItemRect(row).center()
        )
        assert chooser.verb.isEnabled() == usable
        assert reason in chooser.reason.text()
    QTest.mouseClick(chooser.verb, LEFT)
    user.wait(lambda: user.session.scan)
    assert np.array_equal(user.session.scan.voxels, NOISE + 1)


def test_among_several_patients_nothing_is_preselected(user, study):
    write_series(study, NOISE, GRID, 2, PatientID="P2")
    user.window.files.open_path(study)
    assert not user.dialog(SeriesChooser).verb.isEnabled()


@pytest.mark.parametrize(
    ("kind", "typed", "written", "modality"),
    [
        (0, None, "P1_2024-01-31_series_1_rtstruct.dcm", "RTSTRUCT"),
        (1, "plan 1.5", "plan 1.5.dcm", "SEG"),
        (0, "a.nii.gz", "a.nii.gz", None),
    ],
)
def test_exports_hold_the_edits_even_if_the_images_are_gone(
    drawn, study, tmp_path, kind, typed, written, modality
):
    shutil.rmtree(study)
    drawn.press("Ctrl+S")
    dialog = drawn.dialog(QFileDialog)
    if kind:
        dialog.selectNameFilter(dialog.nameFilters()[kind])
    drawn.type_path(tmp_path / (typed or dialog.selectedFiles()[0].rpartition("/")[2]))
    drawn.wait(lambda: not drawn.session.review.has_unexported_edits)
    assert "Exported UNAPPROVED" in drawn.answer("Ok")
    labels, _ = api.read_labels(tmp_path / written, drawn.session.scan)
    assert np.flatnonzero(labels == 3).tolist() == list(range(5000, 5010))
    assert modality is None or pydicom.dcmread(tmp_path / written).Modality == modality
    # The next dialog starts in this folder, and would select a file with the name it suggests.
    (tmp_path / written).unlink()


def test_an_export_is_of_the_scan_that_was_open_when_it_was_asked_for(drawn, tmp_path):
    write_series(tmp_path / "other", NOISE + 1, GRID, PatientID="P2")
    drawn.press("Ctrl+S")
    drawn.open(tmp_path / "other", until=None)
    drawn.type_path(tmp_path / "a.dcm")
    drawn.wait((tmp_path / "a.dcm").exists)
    assert pydicom.dcmread(tmp_path / "a.dcm").PatientID == "P1"


def test_contours_whose_verdict_was_not_stored_are_exported_with_a_caution(
    reviewer, case, tmp_path, monkeypatch
):
    session = reviewer.session
    session.change(lambda record: record.review.paint(np.arange(5000, 5010), 3))
    session.close_scan()
    session.autosave.wait_for_writes()

    def damaged(content):
        raise UQViewerError("damaged")

    monkeypatch.setattr("uqviewer.inference.archive.from_bytes", damaged)
    session.open(case.scan)
    reviewer.press("Ctrl+S")
    reviewer.type_path(tmp_path / "a.nii")
    reviewer.wait((tmp_path / "a.nii").exists)
    remarks = open_contours(tmp_path / "a.nii").remarks
    assert (remarks.verdict, remarks.model) == ("caution", "unrecorded")


def test_nothing_is_exported_mid_run_or_to_an_unwritable_place(drawn, study):
    drawn.session.runner.state = Run.RUNNING
    drawn.window.files.ask_to_export()
    assert "still contouring" in drawn.answer("Ok")
    drawn.session.runner.state = Run.CANCELLED
    drawn.press("Ctrl+S")
    dialog = drawn.dialog(QFileDialog)
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(study / "gone" / "a.dcm"))
    (study / "gone").write_text("a file, not a folder")
    dialog.accepted.emit()
    dialog.close()
    assert "is not a folder" in drawn.answer("Ok")
    assert drawn.session.review.has_unexported_edits


def test_the_maps_are_exported_and_never_replaced(user, study, tmp_path):
    user.open(study)
    (tmp_path / "maps").mkdir()
    for _ in range(2):
        choose(user, "Export the uncertainty maps")
        user.type_path(tmp_path / "maps")
        user.wait(
            lambda: list(tmp_path.glob("maps/*.nii.gz")) and not user.window.files.writing.busy
        )
    assert "already exists" in user.answer("Ok")
    (entropy,) = tmp_path.glob("maps/P1_*_entropy.nii.gz")
    assert np.array_equal(
        nibabel.load(entropy).get_fdata().T, user.session.prediction.maps.entropy_volume()
    )


def test_the_user_decides_unclear_names_and_the_contours_are_adopted(drawn, tmp_path):
    rois = {1: ("CTV_6000", SQUARE), 2: ("CTV_5400", [rectangle(GRID, 6, (1, 3), (1, 3))])}
    drawn.press("Ctrl+Shift+I")
    drawn.type_path(write_structure_set(tmp_path / "rs.dcm", rois))
    sheet = drawn.dialog(MatchSheet)
    assert not sheet.verb.isEnabled()
    sheet.choices[0].setCurrentText("CTV_6000")
    QTest.mouseClick(sheet.verb, LEFT)
    drawn.wait(lambda: drawn.session.review.volume_ml(1))
    assert (
        (drawn.session.review.labels == 1).sum()
        == (drawn.session.review.labels[5, 4:9, 10:20] == 1).sum()
        == 50
    )


def test_contours_to_compare_with_must_be_this_patients(drawn, tmp_path):
    rois = {1: ("Prostate", SQUARE)}
    drawn.press("Ctrl+I")
    drawn.type_path(write_structure_set(tmp_path / "other.dcm", rois, PatientID="P2"))
    assert "another patient's" in drawn.answer("Ok")
    elsewhere = GRID.part((0, 2.4, 0), GRID.shape)
    nibabel.save(as_nibabel((NOISE > 990).astype(np.uint8), elsewhere), tmp_path / "a.nii")
    drawn.window.files.open_path(tmp_path / "a.nii")
    QTest.mouseClick(drawn.dialog(MatchSheet).verb, LEFT)
    assert "names no patient" in drawn.answer("Cancel")
    assert drawn.session.comparison is None
    drawn.window.files.open_path(write_structure_set(tmp_path / "own.dcm", rois))
    QTest.mouseClick(drawn.dialog(MatchSheet).verb, LEFT)
    drawn.wait(lambda: drawn.session.comparison)
    assert not drawn.session.review.volume_ml(1)
