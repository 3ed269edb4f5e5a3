"""The pen, the push and sphere brushes, moving and ending, in every plane."""

import numpy as np
import pydicom
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from scipy import ndimage

from tests.support.data import make_grid
from tests.support.dicom import write_series
from tests.support.processes import kill
from tests.support.reviews import DOUBTFUL_SLICE, FRONT_EDGE
from tests.support.window import LEFT
from uqviewer.imaging.masks import BoxedMask
from uqviewer.inference.messages import Refined
from uqviewer.triage.profile import Calibration
from uqviewer_app.window.layers.band import BandLayer
from uqviewer_app.window.layers.tool import ChangeLayer
from uqviewer_app.window.preferences import remember_the_map
from uqviewer_app.window.state import Overlay, Run

#: On slice 7, from the target's outline out to column 80 and back.
BULGE = (48, 69), (52, 77), (60, 80.5), (68, 77), (72, 69)


def target(user):
    return user.session.review.mask(1).whole(user.session.scan.grid.shape)


@pytest.mark.parametrize("name", ["sagittal", "coronal"])
def test_a_click_in_a_side_view_of_a_tilted_scan_is_exported_where_it_was_seen(
    no_network, user, tmp_path, name
):
    grid = make_grid((12, 40, 30), (3, 1.2, 2.0), (18.5, 4, -6))
    voxels = np.zeros(grid.shape, int)
    voxels[9, 14, 18] = 999
    files = write_series(tmp_path / "study", voxels, grid)
    user.open(tmp_path / "study", until=Run.RUNNING)
    user.click(user.window.banner.button)
    user.session.go_to(row=14, column=18)
    user.session.show(levels=(400, 999))
    user.run(f"view.{name}")
    view = user.window.viewer.large
    user.press("B", *["["] * 6, "H")
    y, x = ndimage.center_of_mass(user.screen(view)[40:-60, 40:-40].min(axis=2) > 100)
    dot = QPoint(round(x) + 40, round(y) + 40)
    # It is towards the head, the front and the patient's left.
    offset = dot - view.rect().center()
    assert offset.y() < 0
    assert offset.x() < 0 if name == "sagittal" else offset.x() > 0
    user.drag(dot, widget=view)
    user.press("Ctrl+S")
    user.type_path(tmp_path / "rs.dcm")
    user.wait(lambda: not user.session.review.has_unexported_edits)

    # Where the scanner's own header puts the bright pixel.
    (image,) = (each for each in map(pydicom.dcmread, files) if each.pixel_array.any())
    (row, column), along = np.argwhere(image.pixel_array)[0], image.ImageOrientationPatient
    steps = np.array([along[3:], along[:3]]) * np.array(image.PixelSpacing)[:, None]
    expected_mm = np.array(image.ImagePositionPatient) + (row, column) @ steps
    (contour,) = pydicom.dcmread(tmp_path / "rs.dcm").ROIContourSequence[0].ContourSequence
    corners_mm = np.reshape(contour.ContourData, (-1, 3)).astype(float)
    assert corners_mm.mean(axis=0) == pytest.approx(expected_mm, abs=0.02)


def test_one_pen_stroke_corrects_the_organ_and_shows_the_change_in_every_plane(reviewer):
    before, review = target(reviewer), reviewer.session.review
    reviewer.press("S")
    reviewer.stroke(*BULGE)
    after = target(reviewer)
    assert np.flatnonzero(after[7, 60]).max() == 80
    assert (after > before)[[6, 8]].any(axis=(1, 2)).all()
    assert np.array_equal(after[..., :45], before[..., :45])
    for view in reviewer.window.viewer.views:
        assert view.plane.of(after != before).any()
        assert not reviewer.drawing(ChangeLayer, view).outlines[0].path.isEmpty()
    assert "CTV +" in reviewer.window.viewer.note.text()
    assert len(review.history) == 1
    reviewer.press("Ctrl+Z")
    assert np.array_equal(target(reviewer), before)
    assert not reviewer.drawing(ChangeLayer).outlines

    reviewer.press("Shift+S")
    reviewer.stroke(*BULGE)
    assert np.flatnonzero((target(reviewer) != before).any(axis=(1, 2))).tolist() == [7]


def test_a_sagittal_line_moves_the_base_and_a_click_moves_the_edge(reviewer):
    sagittal = reviewer.window.viewer.sagittal
    reviewer.press("S")
    reviewer.stroke((11.5, 44), (12.5, 48), (12.5, 72), (11.5, 76), view=sagittal)
    assert target(reviewer)[12, 60, 50:63].all()
    reviewer.stroke((5, 38.5), view=sagittal)
    reviewer.wait(lambda: len(reviewer.session.review.history) == 2)
    assert np.flatnonzero(target(reviewer)[5, :, 56]).min() == pytest.approx(39, abs=1)


@pytest.mark.parametrize("meanwhile", ["nothing", "a stroke", "the summary", "undo"])
def test_the_networks_contour_replaces_the_first_unless_the_user_has_moved_on(reviewer, meanwhile):
    review, worker = reviewer.session.review, reviewer.session.runner.worker
    reviewer.press("S")
    reviewer.stroke(*BULGE)
    answer = target(reviewer)
    answer[12, 55:65, 50:60] = True
    if meanwhile == "a stroke":
        QTest.mousePress(reviewer.viewport, LEFT, pos=reviewer.at(60, 38))
    elif meanwhile != "nothing":
        reviewer.press("Ctrl+Z" if meanwhile == "undo" else "Ctrl+Return")
    worker.on_reply(Refined(worker.id, BoxedMask.of(answer)))
    QTest.qWait(1)
    assert target(reviewer)[12].any() == (meanwhile == "nothing")
    assert len(review.history) == 1
    if meanwhile == "a stroke":
        assert reviewer.session.gesture
        QTest.mouseRelease(reviewer.viewport, LEFT, pos=reviewer.at(60, 38))


def test_with_a_dead_worker_the_pen_still_corrects_in_three_dimensions(user, case):
    session = user.session
    session.open(case.scan)
    session.cancel_run()
    session.change(lambda record: record.take_prediction(case.prediction, session.profile))
    kill(session.runner.worker.pid)
    user.press("S")
    user.stroke(*BULGE)
    assert (target(user) > (case.prediction.labels == 1))[6:9].any(axis=(1, 2)).all()
    assert session.run is not Run.FAILED


def test_the_push_brush_does_as_the_side_that_it_starts_on(reviewer):
    before = target(reviewer)
    reviewer.press("Shift+B")
    reviewer.stroke((60, 66), (60, 78))
    pushed_out = target(reviewer)
    assert (pushed_out >= before).all()
    assert pushed_out[7, 60, 80]
    reviewer.stroke((60, 30), (60, 42))
    assert (target(reviewer) <= pushed_out).all()
    assert np.flatnonzero(target(reviewer)[7, 60]).min() == pytest.approx(45.5, abs=1)


def test_the_sphere_brush_is_round_in_millimetres(reviewer):
    before = target(reviewer)
    reviewer.press("B", "Shift+S", *["]"] * 8)
    reviewer.stroke((60, 95))
    added = BoxedMask.of(target(reviewer) > before)
    assert np.multiply(added.voxels.shape, (3, 1, 1)) == pytest.approx([15, 14, 14], abs=1)


def test_a_structure_is_moved_turned_and_ended(reviewer):
    before, sagittal = target(reviewer), reviewer.window.viewer.sagittal
    reviewer.press("Shift+M")
    reviewer.stroke((7, 60), (8, 62), (9, 63), view=sagittal)
    assert np.array_equal(target(reviewer), np.roll(before, (2, 3), axis=(0, 1)))
    reviewer.press("Ctrl+Z", "B")
    reviewer.stroke((60, 70), (60, 84))
    reviewer.press("Shift+M")
    # A quarter turn clockwise on the screen takes the spike from the right to the bottom.
    reviewer.stroke((60, 100), (90, 90), (100, 63))
    spike = np.argwhere(target(reviewer)[7] > target(reviewer)[6]).mean(axis=0)
    assert spike - np.argwhere(target(reviewer)[6]).mean(axis=0) == pytest.approx((24, 0), abs=3)

    reviewer.press("Ctrl+Z", "Ctrl+Z", "Up", "Up", "End")
    assert np.array_equal(target(reviewer)[:10], before[:10])
    assert not target(reviewer)[10:].any()


def test_the_band_is_calibrated_or_said_to_be_missing(reviewer):
    session = reviewer.session

    def use(calibration):
        limits = {
            n: s.changed(calibration=calibration) for n, s in session.profile.structures.items()
        }
        session.use_profile(session.profile.changed(format_version=2, structures=limits))

    use(None)
    reviewer.press("O")
    assert "no calibrated band" in reviewer.window.viewer.note.text()
    assert session.view.overlay is Overlay.ENTROPY

    use(Calibration(band_reach=2.5, volume_reach=0.6, patients=50))
    assert session.view.overlay is Overlay.BAND
    assert "90% range" in reviewer.window.panel.structures.detail.text()
    session.go_to_slice(DOUBTFUL_SLICE)
    band = session.record.band(1)
    doubted = (band.outer - band.inner).whole(session.scan.grid.shape)
    for view in reviewer.window.viewer.views:
        assert (
            reviewer.drawing(BandLayer, view).tints[0].indices.sum() == view.plane.of(doubted).sum()
        )
    QTest.mouseMove(reviewer.viewport, reviewer.at(*FRONT_EDGE))
    reviewer.wait(lambda: "CTV: the band is" in reviewer.window.readout.text())
    reviewer.press("B")
    reviewer.stroke(FRONT_EDGE)
    assert reviewer.drawing(BandLayer).tints[0].indices.sum() < doubted[DOUBTFUL_SLICE].sum()
    assert "90% range" not in reviewer.window.panel.structures.detail.text()


def test_the_chosen_map_is_remembered(reviewer, start_window, model, case, monkeypatch, tmp_path):
    monkeypatch.setattr(
        "uqviewer_app.window.preferences.user_config_path", lambda *_, **__: tmp_path
    )
    remember_the_map(reviewer.session)
    reviewer.press("M", "Ctrl+W")
    reviewer.session.autosave.wait_for_writes()
    later = start_window(model)
    remember_the_map(later.session)
    later.session.open(case.scan)
    assert later.session.view.overlay is Overlay.MUTUAL_INFORMATION
