"""What the window shows: maps, flags, linked views and comparisons."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QLabel
from scipy.special import entr

from tests.support.data import DICOM
from tests.support.reviews import DOUBTFUL_SLICE, FRONT_EDGE, GRID, made_up_case
from tests.support.window import LEFT
from uqviewer.imaging.boxes import whole_box
from uqviewer.triage.pixels import PixelFlag
from uqviewer_app import wording
from uqviewer_app.window.comparing import ComparisonLayer
from uqviewer_app.window.layers.contours import ContourLayer
from uqviewer_app.window.layers.maps import ALEATORIC_TOP, MapLayer
from uqviewer_app.window.state import Overlay
from uqviewer_app.window.views.captions import direction_letters
from uqviewer_app.window.views.drawing import rect_of


def shown_map(user, view=None, layer=MapLayer):
    """Its colour indices, on the whole plane."""
    view = view or user.viewport
    (tint,), whole = user.drawing(layer, view).tints, np.zeros(view.plane.pair(GRID.shape), int)
    (top, left), (height, width) = tint.corner, tint.indices.shape
    whole[top : top + height, left : left + width] = tint.indices
    return whole


def is_grey(pixels):
    return np.ptp(pixels[60:-80, 50:-50], axis=2).max() == 0


@pytest.mark.real_data
def test_a_real_study_shows_its_t2_at_once_and_then_the_result(user):
    window = user.window
    user.open(DICOM / "prostatex_0000", until=None)
    assert user.session.prediction is None
    assert window.patient.what.text() == "Series 4 · t2_tse_tra"
    assert user.screen().std() > 30
    assert window.banner.progress.isVisible()
    user.wait(lambda: user.session.assessment)
    assert not window.banner.progress.isVisible()
    assert not user.drawing(ContourLayer).outlines[-1].path.isEmpty()
    assert window.navigator.open_count


def test_each_map_shows_its_own_values_on_a_fixed_scale(no_network, user, case):
    variance = np.full(GRID.shape, 0.25, np.float32)
    maps = replace(case.prediction.maps, working_variance=variance)
    user.session.open(case.scan)
    assert not user.window.commands["map.aleatoric"].isEnabled()
    user.deliver(replace(case.prediction, maps=maps))
    user.session.go_to_slice(DOUBTFUL_SLICE)
    probabilities = maps.working_probabilities.clip(0, 1)
    entropy = entr(probabilities).sum(axis=0)
    for command, values, top in (
        ("Predictive entropy", entropy, np.log(4)),
        ("Mutual information", 0.01 + 0 * entropy, 0.1),
        ("Aleatoric variance", 0.25 + 0 * entropy, ALEATORIC_TOP),
        ("Total: entropy + aleatoric", 0.25 + entropy, ALEATORIC_TOP + np.log(4)),
        ("1 \u2212 max softmax", 1 - probabilities.max(axis=0), 0.75),
    ):
        user.choose(command)
        for view in user.window.viewer.views:
            assert np.abs(shown_map(user, view) - 255 * view.plane.of(values) / top).max() < 0.6

    user.drag(user.at(*FRONT_EDGE), user.at(42.1, 56), button=Qt.MouseButton.MiddleButton)
    user.wait(lambda: "PE" in user.window.readout.text())
    assert "PE 0.693, MI 0.0100 nats, 1 \u2212 max softmax 0.500" in user.window.readout.text()
    user.session.open(made_up_case(user.session.model, seed=1).scan)
    assert is_grey(user.screen())


def test_one_key_hides_everything(reviewer):
    pictures = []
    for key in ("M", "P", "T", "F", "C", "Up", "H"):
        reviewer.press(key)
        pictures.append(reviewer.screen())
    assert len({picture.tobytes() for picture in pictures}) == len(pictures)
    assert [is_grey(picture) for picture in pictures] == [False] * 6 + [True]


def test_an_edit_voids_the_doubt_there_and_nowhere_else(reviewer):
    reviewer.session.go_to_slice(DOUBTFUL_SLICE)
    reviewer.press("P")
    before = shown_map(reviewer)
    reviewer.press("B")
    reviewer.stroke(FRONT_EDGE)
    after = shown_map(reviewer)
    assert before[FRONT_EDGE] > 100
    assert not after[41:44, 55:58].any()
    assert np.array_equal(after[47:], before[47:])
    reviewer.press("Del")
    assert np.array_equal(shown_map(reviewer)[84:], before[84:])
    assert before[84:].max() > 100


def test_thresholds_move_live_by_drag_only_and_for_one_scan(reviewer, model):
    session, panel = reviewer.session, reviewer.window.panel.thresholds
    prediction, default = session.prediction, session.profile

    def flagged():
        return [n for finding, _ in reviewer.window.navigator.queue for n in finding.slices]

    reviewer.window.panel.tabs.setCurrentWidget(panel)
    QApplication.processEvents()
    for widget in (panel.pixels.slider, panel.slices.slider, panel.measure):
        reviewer.wheel(-120, widget=widget)
    assert session.profile == default

    slider, counts = panel.pixels.slider, []
    for x in (slider.width() - 60, 30):
        QTest.mouseClick(slider, Qt.MouseButton.MiddleButton, pos=QPoint(x, 10))
        assert session.view.overlay is Overlay.FLAGS
        counts.append(np.bincount(shown_map(reviewer).ravel(), minlength=4))
    assert counts[0].all()
    assert counts[1][PixelFlag.UNCERTAIN_NEGATIVE] > counts[0][PixelFlag.UNCERTAIN_NEGATIVE]

    before = flagged()
    panel.slices.slider.setValue(1)
    assert len(flagged()) > len(before)
    reviewer.click(panel.reset)
    assert flagged() == before
    assert session.prediction is prediction
    panel.slices.slider.setValue(1)
    session.open(made_up_case(model, seed=1).scan)
    assert session.profile == default


def test_getting_around(reviewer):
    window, session = reviewer.window, reviewer.session
    assert session.view.place == (7, 60, 56)
    reviewer.press("Up", "Up", "Down")
    for angle in (120, -60, -60, -120):
        reviewer.wheel(angle)
    assert session.view.slice_index == 7

    scores = session.assessment.structures["CTV"].slice_scores
    assert window.strip.score_text(0) == f"{scores[7]:.3f}"
    QTest.mouseClick(window.strip, LEFT, pos=window.strip.cell(1, 11).center().toPoint())
    assert session.view.slice_index == 11


def test_the_views_are_linked_and_in_true_proportions(reviewer):
    viewer, session = reviewer.window.viewer, reviewer.session
    reviewer.drag(reviewer.at(98, 50))
    assert session.view.place == (7, 98, 50)
    for view, across, place in ((viewer.sagittal, 20, (10, 20, 50)), (viewer.coronal, 40, None)):
        step = view.to_position((11, across + 3)) - view.to_position((10, across))
        # One slice is as long as three pixels, and the head is up.
        assert step.x() == pytest.approx(-step.y())
        assert step.x() > 0
        reviewer.drag(view.to_position((10, across)).toPoint(), widget=view)
        assert session.view.place == (place or (10, 20, 40))
    assert [direction_letters(each) for each in GRID.directions] == ["S", "P", "L"]
    assert direction_letters(np.array([0, -0.8, 0.6])) == "AS"


def test_a_double_click_enlarges_a_view_and_draws_nothing(reviewer, case):
    viewer, session = reviewer.window.viewer, reviewer.session
    reviewer.press("B")
    place = reviewer.at(13, 60, viewer.sagittal)
    QTest.mouseClick(viewer.sagittal, LEFT, pos=place)
    QTest.mouseDClick(viewer.sagittal, LEFT, pos=place)
    QTest.mouseRelease(viewer.sagittal, LEFT, pos=place)
    QApplication.processEvents()
    assert viewer.sagittal.width() > 1.5 * viewer.transverse.width()
    assert not session.review.history
    assert np.array_equal(session.review.labels, case.prediction.labels)
    reviewer.press("Up")
    assert session.view.place == (7, 60, 57)

    # A single click there is a dab like any other.
    reviewer.stroke((60, 78))
    reviewer.wait(lambda: session.review.history)
    assert session.review.labels[7, 60, 78] == 1


@pytest.mark.parametrize("size", [(1366, 700), (1920, 1010)])
def test_the_small_views_fill_their_space_with_the_target_in_sight(reviewer, size):
    reviewer.window.resize(*size)
    QApplication.processEvents()
    target = reviewer.session.review.mask(1).box
    for view in (reviewer.window.viewer.sagittal, reviewer.window.viewer.coronal):
        whole = view.to_device().mapRect(rect_of(whole_box(GRID.shape), view.axis))
        assert (whole & view.room).size().toSize() == view.size()
        assert view.room.contains(view.to_device().mapRect(rect_of(target, view.axis)))


def test_level_zoom_and_ruler(reviewer):
    session, editor = reviewer.session, reviewer.window.editor
    (low, high), middle = session.view.levels, reviewer.viewport.rect().center()
    reviewer.drag(middle, middle + QPoint(200, 0))
    assert np.ptp(session.view.levels) == pytest.approx(2 * (high - low))
    reviewer.press("U")
    reviewer.stroke((40, 40), (70, 80))
    assert editor.ruler.length_mm == pytest.approx(50, abs=0.3)
    assert not session.review.can_undo
    framed = reviewer.at(0, 100) - reviewer.at(0, 0)
    reviewer.wheel(480, modifier=Qt.KeyboardModifier.ControlModifier)
    assert (reviewer.at(0, 100) - reviewer.at(0, 0)).x() > 1.5 * framed.x()
    reviewer.press("R", "Z")
    assert session.view.levels == (low, high)
    assert (reviewer.at(0, 100) - reviewer.at(0, 0) - framed).manhattanLength() <= 2


def test_other_contours_are_compared_and_adopted(reviewer, model, case):
    session, panel = reviewer.session, reviewer.window.features["add_fractions"].compare
    today = made_up_case(model, seed=1)
    session.open(today.scan)
    reviewer.deliver(replace(today.prediction, labels=np.roll(case.prediction.labels, 5, axis=2)))
    session.set_reference(case.prediction.labels, "a file")
    assert panel.isVisible()
    assert panel.figures[0][2:] == ("+0.0 ml", "5.0 mm", "5.0 left, 0.5 anterior, 0.3 inferior")
    reviewer.press("Y")
    errors = shown_map(reviewer, layer=ComparisonLayer)
    assert (errors[60, 77], errors[60, 56], errors[60, 40]) == (1, 0, 2)
    reviewer.click(panel.adopt)
    assert np.array_equal(session.review.labels, case.prediction.labels)
    assert not shown_map(reviewer, layer=ComparisonLayer).any()
    reviewer.press("Ctrl+Z")
    assert np.array_equal(session.review.labels, session.prediction.labels)


def test_the_verdict_the_limits_and_the_help_can_be_read(reviewer):
    window, verdict = reviewer.window, reviewer.session.assessment.verdict
    assert window.banner.title.text().startswith(wording.VERDICT_TITLES[verdict.level])
    assert any("not a medical device" in x.text() for x in window.statusBar().findChildren(QLabel))
    reviewer.click(window.banner.details)
    text = " ".join(x.text() for x in reviewer.dialog(QDialog).findChildren(QLabel))
    limit = f"{reviewer.session.profile.out_of_distribution_mi:.4f}"
    assert all(each in text for each in (*verdict.reasons, limit, "whole image", wording.UNFLAGGED))
    reviewer.dialog(QDialog).reject()

    reviewer.press("F1")
    listed = {x.text() for x in reviewer.dialog(QDialog).findChildren(QLabel)}
    keyed = [c for menu in window.commands.menus for c in window.commands.in_menu(menu) if c.keys]
    assert {command.text.rstrip("…") for command in keyed} <= listed
    assert max(Counter(key for command in keyed for key in command.keys).values()) == 1


def test_it_fits_a_small_laptop(reviewer):
    reviewer.press("Space", "B")
    reviewer.window.resize(1366, 700)
    QApplication.processEvents()
    assert reviewer.window.size().toTuple() == (1366, 700)
    assert min(reviewer.viewport.size().toTuple()) > 480
