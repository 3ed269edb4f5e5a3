"""Looking at a result and correcting it, in the real window."""

import nibabel
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QLabel
from scipy import ndimage

from tests.support.data import DICOM, as_nibabel, lps_of, make_grid
from tests.support.window import LEFT
from uqviewer.triage.pixels import PixelFlag
from uqviewer_app.window.state import Overlay


@pytest.fixture
def reviewer(user):
    user.window.files.open_demo()
    user.wait(lambda: user.session.assessment)
    return user


@pytest.mark.real_data
def test_a_real_study_shows_its_t2_at_once_and_then_the_result(user):
    user.open(DICOM / "prostatex_0000", until=None)
    assert user.session.prediction is None
    assert "t2_tse_tra" in user.window.patient.what.text()
    assert user.screen().std() > 30
    assert user.window.banner.progress.isVisible()
    user.wait(lambda: user.session.assessment)
    assert not user.window.banner.progress.isVisible()
    assert "MI where undecided: 0." in user.window.banner.score.text()
    assert not user.window.view.contours[0].path().isEmpty()


def test_maps_flags_and_thresholds(reviewer):
    window, session, prediction = reviewer.window, reviewer.session, reviewer.session.prediction
    assert window.patient.synthetic.isVisible()
    assert window.banner.title.text() == "In distribution"
    assert "unflagged slice can still be wrong" in window.banner.detail.text()
    assert any("not a medical device" in x.text() for x in window.statusBar().findChildren(QLabel))

    index = session.view.slice_index
    entropy = prediction.maps.entropy(index)
    assert np.abs(window.view.overlay.image / 255 * np.log(4) - entropy).max() < 0.003
    pictures = []
    for key in ("M", "A", "P", "F", "C", "H"):
        reviewer.press(key)
        pictures.append(reviewer.screen())
    assert len({picture.tobytes() for picture in pictures}) == 6
    assert np.ptp(pictures[-1][50:-50, 50:-50], axis=2).max() == 0

    slider = window.controls.pixel_threshold.slider
    counts = []
    for x in (slider.width() - 30, 30):
        QTest.mouseClick(slider, Qt.MouseButton.MiddleButton, pos=QPoint(x, 10))
        assert session.view.overlay is Overlay.FLAGS
        counts.append(np.bincount(window.view.overlay.image.ravel(), minlength=4))
    assert counts[0].all()
    assert counts[1][PixelFlag.UNCERTAIN_NEGATIVE] > counts[0][PixelFlag.UNCERTAIN_NEGATIVE]

    flagged = session.flagged_slices()
    window.controls.slice_threshold.slider.setValue(10)
    assert set(session.flagged_slices()) > set(flagged)
    QTest.mouseClick(window.controls.reset, LEFT)
    assert session.flagged_slices() == flagged
    assert session.prediction is prediction


def test_getting_around(reviewer):
    window, session = reviewer.window, reviewer.session
    reviewer.press("Up", "Up", "Down")
    for angle in (120, -60, -60, -120):
        reviewer.wheel(angle)
    assert session.view.slice_index == 12

    reviewer.press("A")
    flagged = session.assessment.structures["CTV"].flagged_slices
    visited = []
    for _ in flagged:
        reviewer.press("N")
        visited.append(session.view.slice_index)
    assert sorted(visited) == list(flagged)
    reviewer.press("Shift+N")
    assert session.view.slice_index == visited[-2]

    cell = window.strip.cell(0, flagged[0]).center().toPoint()
    assert window.strip.grab().toImage().pixelColor(cell).name() == "#e69f00"
    QTest.mouseClick(window.strip, LEFT, pos=window.strip.cell(1, 11).center().toPoint())
    assert session.view.slice_index == 11

    row, column = np.unravel_index(session.prediction.maps.entropy(11, 1).argmax(), (256, 256))
    place = window.view.mapFromScene(window.view.box.mapViewToScene(QPoint(column, row)))
    reviewer.drag(place, place, button=Qt.MouseButton.MiddleButton)
    assert "CTV: PE 0.693, MI 0." in window.readout.text()
    assert "Uncertain" in window.readout.text()

    reviewer.press("F1")
    assert "Next flagged slice" in [x.text() for x in reviewer.dialog(QDialog).findChildren(QLabel)]


def test_the_brush_paints_the_voxel_that_is_seen_and_exports_it_in_place(user, tmp_path):
    grid = make_grid((5, 40, 30), (3, 1.2, 2.0), (18.5, 4, -6))
    voxels = np.zeros(grid.shape, np.float32)
    voxels[2, 14, 18] = 1
    stored = as_nibabel(voxels, grid).as_reoriented([[2, -1], [0, 1], [1, -1]])
    nibabel.save(stored, tmp_path / "dot.nii")
    user.open(tmp_path / "dot.nii")
    assert user.window.banner.title.text().startswith("Out of distribution")
    user.session.review.start_from(np.zeros(grid.shape, np.uint8))
    user.press("C", "2", "B", *["["] * 6)

    def dot():
        y, x = ndimage.center_of_mass(user.screen()[40:-40, 40:-40].min(axis=2) > 100)
        return QPoint(round(x) + 40, round(y) + 40)

    # It is anterior and on the patient's left, so it shows above and right of the middle.
    middle = user.viewport.rect().center()
    across, down = (dot() - middle).toTuple()
    assert across / down == pytest.approx((3.5 * 2.0) / (-5.5 * 1.2), rel=0.05)
    user.drag(middle, middle - QPoint(0, 120), button=Qt.MouseButton.RightButton)
    assert (dot() - middle).x() == pytest.approx(across * 2**0.6, rel=0.05)
    before = dot()
    user.drag(middle, middle + QPoint(-70, 45), button=Qt.MouseButton.MiddleButton)
    assert (dot() - before - QPoint(-70, 45)).manhattanLength() <= 2

    # Clicks just inside opposite corners of the pixel both land in it.
    centre, half_row = dot(), 0.5 * abs(down) / 5.5 * 2**0.6
    for sign in (1, -1):
        user.drag(centre + QPoint(int(half_row * 1.3), int(half_row * 0.75)) * sign)
    user.press("Ctrl+S")
    user.type_path(tmp_path / "masks")
    user.wait(lambda: not user.session.review.has_unexported_edits)
    exported = nibabel.load(tmp_path / "masks.nii.gz")
    assert np.array_equal(exported.dataobj, 2 * stored.get_fdata())
    (position,) = lps_of(exported, exported.get_fdata() == 2)
    assert position == pytest.approx(grid.to_patient_mm((2, 14, 18)), abs=1e-3)


def test_a_drag_is_one_undo_step_and_the_prediction_stays(reviewer):
    session, middle = reviewer.session, reviewer.viewport.rect().center()
    predicted = session.prediction.labels.copy()
    reviewer.drag(middle, middle + QPoint(40, 40))
    assert not session.review.can_undo

    reviewer.press("E")
    volume = reviewer.window.controls.volumes[0].text()
    reviewer.drag(middle - QPoint(150, 0), middle, middle + QPoint(150, 0))
    erased = session.review.labels.copy()
    assert ndimage.label(erased[12] == 1)[1] == 2
    assert reviewer.window.controls.volumes[0].text() != volume
    reviewer.press("Up", "Ctrl+Z")
    assert np.array_equal(session.review.labels, predicted)
    assert session.view.slice_index == 12
    reviewer.press("Ctrl+Y")
    assert np.array_equal(session.review.labels, erased)
    assert np.array_equal(session.prediction.labels, predicted)

    reviewer.press("B")
    QTest.mousePress(reviewer.viewport, LEFT, pos=middle)
    reviewer.wheel(120)
    QTest.mouseMove(reviewer.viewport, middle + QPoint(200, 0))
    QTest.mouseRelease(reviewer.viewport, LEFT, pos=middle + QPoint(200, 0))
    assert np.array_equal(session.review.labels[13], predicted[13])
