"""The sweep from apex to base, and the findings that it meets."""

import numpy as np
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.support.reviews import DOUBTFUL_SLICE
from uqviewer.review.finding_queue import Status
from uqviewer.review.record import FOREIGN_CONCERN
from uqviewer.triage.findings.finding import Kind
from uqviewer_app.window.layers.contours import ContourLayer
from uqviewer_app.window.layers.findings import FindingLayer

AMBER = "#e69f00"


def strip_colour(user, row, index):
    strip = user.window.strip
    place = strip.cell(row, index).center().toPoint()
    return strip.grab().toImage().pixelColor(place.x() + 5, place.y()).name()


def status_of(user, finding):
    return next(status for each, status in user.window.navigator.queue if each.key == finding.key)


def test_the_sweep_runs_from_the_apex_and_a_seen_slice_stops_being_amber(reviewer):
    navigator, session = reviewer.window.navigator, reviewer.session
    reviewer.look()
    assert strip_colour(reviewer, 0, DOUBTFUL_SLICE) == AMBER
    expected, visited = sorted(navigator.unseen), []
    while navigator.unseen:
        reviewer.press("Space")
        visited.append(session.view.slice_index)
        if visited[-1] == DOUBTFUL_SLICE:
            assert navigator.current.kind is Kind.EDGE
            assert reviewer.drawing(FindingLayer).marks
        reviewer.look()
    assert visited == sorted(set(visited))
    assert set(visited) >= set(expected) == {*range(2, 14)} - {7}
    assert strip_colour(reviewer, 0, DOUBTFUL_SLICE) != AMBER
    assert session.record.concerns(1) in ([], [FOREIGN_CONCERN])


def test_a_slice_is_not_seen_in_passing_or_while_its_contours_are_hidden(reviewer):
    navigator = reviewer.window.navigator
    reviewer.look()
    # No event is handled between these, as when a key repeats faster than the eye can follow.
    for _ in range(3):
        reviewer.session.step_plane(0, -1)
    reviewer.look()
    assert navigator.seen == {4, 7}
    for key in ("H", "Shift+H", "F7"):
        reviewer.press(key)
        reviewer.session.go_to_slice(10)
        QTest.qWait(80)
        reviewer.session.go_to_slice(7)
        reviewer.press("F5" if key == "F7" else key)
    assert navigator.seen == {4, 7}
    assert reviewer.session.record.finding_queue.unseen_slices(1) == [2, 3, 5, 6, *range(8, 13)]
    assert "has not been seen on" in reviewer.session.record.concerns(1)[-1]


def test_a_slice_is_not_seen_while_part_of_the_target_is_off_the_screen(reviewer):
    navigator = reviewer.window.navigator
    reviewer.wheel(1800, modifier=Qt.KeyboardModifier.ControlModifier)
    reviewer.press("Up")
    QTest.qWait(80)
    assert 8 not in navigator.seen
    assert "Zoom out" in reviewer.window.panel.findings.card.advice.text()
    reviewer.press("Z")
    reviewer.wait(lambda: 8 in navigator.seen)


def test_worst_first_is_one_key_away(reviewer):
    navigator, queue = reviewer.window.navigator, reviewer.session.record.finding_queue
    worst = queue.open_findings()[0]
    reviewer.press("N")
    assert navigator.current.key == worst.key
    assert reviewer.session.view.slice_index in worst.slices
    weights = [finding.weight for finding, _ in navigator.queue]
    assert weights == sorted(weights, reverse=True)


def test_holding_enter_accepts_one_finding_and_undo_takes_that_back(reviewer, monkeypatch):
    review, finding = reviewer.session.review, reviewer.visit(Kind.EDGE)
    monkeypatch.setattr("uqviewer_app.window.finding_navigator.ACCEPT_AFTER_SECONDS", 600)
    # Some remote desktops send a held key as separate presses.
    reviewer.press(*["Return"] * 20)
    held = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_Return, Qt.KeyboardModifier(0), "", True)
    QApplication.sendEvent(reviewer.window, held)
    assert len(review.accepted) == 1
    assert status_of(reviewer, finding) is Status.ACCEPTED
    reviewer.press("Ctrl+Z")
    assert not review.accepted


def test_a_held_key_that_qt_takes_for_new_presses_repeats_only_what_should(reviewer):
    def is_held_back(key, pressed_ms):
        kinds = {QEvent.Type.KeyRelease: 1000, QEvent.Type.ShortcutOverride: pressed_ms}
        for kind, time_ms in kinds.items():
            event = QKeyEvent(kind, key, Qt.KeyboardModifier.NoModifier)
            event.setTimestamp(time_ms)
            event.ignore()
            QApplication.sendEvent(reviewer.window, event)
        return event.isAccepted()

    assert is_held_back(Qt.Key.Key_Return, 1000)
    assert not is_held_back(Qt.Key.Key_Return, 1050)
    assert not is_held_back(Qt.Key.Key_Up, 1000)


def test_a_finding_is_accepted_only_while_it_is_in_sight(reviewer):
    finding = reviewer.visit(Kind.EDGE)
    reviewer.press("H", "Return")
    assert not reviewer.session.review.accepted
    assert not reviewer.session.view.overlays_hidden
    reviewer.look()
    reviewer.press("Return")
    assert status_of(reviewer, finding) is Status.ACCEPTED
    reviewer.visit(Kind.EDGE)
    reviewer.press("Shift+Return")
    assert status_of(reviewer, finding) is Status.SEEN


def test_other_contours_show_one_at_a_time_beneath_the_present_one(reviewer, case):
    navigator, review = reviewer.window.navigator, reviewer.session.review
    finding = reviewer.visit(Kind.EDGE)
    shown = []
    for _ in range(len(navigator.choices) + 1):
        shown.append(len(reviewer.drawing(FindingLayer).outlines))
        reviewer.press("A")
    assert shown == [0, 1, 1, 1]
    assert FindingLayer.depth < ContourLayer.depth
    assert not review.history

    promised = navigator.choices[0].on_slice(review, DOUBTFUL_SLICE)
    reviewer.press("A", "Return")
    assert np.array_equal(review.labels[DOUBTFUL_SLICE] == 1, promised)
    assert status_of(reviewer, finding) is Status.CORRECTED
    reviewer.press("Ctrl+Z")
    assert np.array_equal(review.labels, case.prediction.labels)
    assert status_of(reviewer, finding) is not Status.CORRECTED


def test_an_offered_contour_never_undoes_a_later_stroke_unseen(reviewer):
    navigator, review = reviewer.window.navigator, reviewer.session.review
    finding = reviewer.visit(Kind.EDGE)
    reviewer.press("A", "B")
    outside = finding.box[1].start - 3, 56
    reviewer.stroke((50, 56), outside)
    assert navigator.previewed is None
    reviewer.press("A")
    promised = navigator.choices[0].on_slice(review, DOUBTFUL_SLICE)
    reviewer.press("Return")
    assert np.array_equal(review.labels[DOUBTFUL_SLICE] == 1, promised)


def test_a_hole_and_a_cut_each_raise_a_finding_that_seeing_does_not_close(reviewer):
    navigator = reviewer.window.navigator
    reviewer.press("X")
    reviewer.stroke((38, 56), (38, 80), (82, 80), (82, 56))
    reviewer.press("Down", "Down", "E")
    reviewer.stroke((60, 54), (60, 58))
    reviewer.sweep()
    still_open = {each.kind for each, status in navigator.queue if status is Status.OPEN}
    assert {Kind.HOLE, Kind.STEP} <= still_open
    assert not navigator.is_done


def test_a_check_that_a_stroke_raises_takes_the_card_from_another_structure(reviewer):
    doubt = reviewer.visit(Kind.EDGE)
    reviewer.press("3", "E")
    reviewer.stroke((98, 56), (98, 57))
    current = reviewer.window.navigator.current
    assert current.kind is Kind.HOLE
    assert doubt.slice_index in current.slices
