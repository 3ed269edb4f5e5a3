"""Joining contours on import, and the transverse export, in the window."""

import numpy as np
import pydicom
import pytest
from PySide6.QtWidgets import QFileDialog

from tests.support.data import make_grid
from tests.support.dicom import rectangle, write_series, write_structure_set
from uqviewer_app.window.exchange.importer import MatchSheet

GRID = make_grid((12, 32, 32), (3, 1, 1), (18.5, 0, 0))


@pytest.fixture
def opened(no_network, user, tmp_path):
    write_series(tmp_path / "study", np.random.default_rng(0).integers(0, 999, GRID.shape), GRID)
    user.open(tmp_path / "study", until=None)
    user.session.cancel_run()
    return user


def test_two_zones_are_joined_into_the_target(opened, tmp_path):
    zones = {
        n: (name, [rectangle(GRID, n, (4, 9), (10, 20))]) for n, name in ((5, "PZ"), (6, "TZ"))
    }
    opened.press("Ctrl+Shift+I")
    opened.type_path(write_structure_set(tmp_path / "rs.dcm", zones))
    sheet = opened.dialog(MatchSheet)
    sheet.choices[0].setCurrentText("PZ")
    sheet.join_buttons[0].click()
    sheet.joined[0][1].setCurrentText("and TZ")
    sheet.verb.click()
    opened.wait(lambda: opened.session.review.volume_ml(1))
    assert (opened.session.review.labels == 1).sum() == 100


def test_the_last_format_exports_a_transverse_folder(opened, tmp_path):
    opened.session.change(lambda record: record.review.paint(np.arange(5000, 5010), 3))
    opened.press("Ctrl+S")
    dialog = opened.dialog(QFileDialog)
    dialog.selectNameFilter(dialog.nameFilters()[-1])
    dialog.filterSelected.emit(dialog.selectedNameFilter())
    opened.type_path(tmp_path / "planning")
    opened.wait(lambda: not opened.session.review.has_unexported_edits)
    assert "Exported UNAPPROVED" in opened.answer("Ok")
    image = pydicom.dcmread(tmp_path / "planning" / "transverse-0001.dcm")
    assert image.ImageOrientationPatient == [1, 0, 0, 0, 1, 0]
    assert (tmp_path / "planning" / "rtstruct.dcm").exists()
