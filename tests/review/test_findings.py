"""The queue, the corrections that use the model's uncertainty, and approval."""

import numpy as np
import pytest
from scipy import ndimage

from tests.support.predictions import lenient, make_prediction
from tests.support.reviews import DOUBTFUL_SLICE, FRONT_EDGE, GRID, dossier_of, voxels_of
from uqviewer.errors import UQViewerError
from uqviewer.review import tools
from uqviewer.review.alternatives import alternatives
from uqviewer.review.edge import EdgeMove
from uqviewer.review.finding_queue import Status
from uqviewer.triage.findings.doubts import find_doubts
from uqviewer.triage.findings.finding import Kind
from uqviewer.triage.verdict import Level


def edges(record):
    return [each for each in record.finding_queue.findings if each.kind is Kind.EDGE]


def checks(record, label):
    found = record.finding_queue.open_findings(label)
    return [each.text for each in found if not each.kind.is_doubt and each.kind is not Kind.VOLUME]


def test_an_ordinary_border_is_no_finding_and_a_thick_one_is(record, case):
    (finding,) = edges(record)
    band = np.flatnonzero(abs(case.prediction.maps.probability(8, 1)[:60, 56] - 0.5) < 0.4)
    assert (42 - band[0], band[-1] - 42) == (6, 6)
    assert finding.text == "CTV, slice 9: the front edge could lie 7 mm out or 6 mm in"
    assert finding.centre == pytest.approx(FRONT_EDGE, abs=2)
    ends = {
        f.slice_index for f in record.finding_queue.open_findings(1) if f.kind is Kind.END_SLICE
    }
    assert ends == {2, 3, 11, 12}


@pytest.mark.parametrize(("turns", "side"), [(1, "right"), (2, "back"), (3, "left")])
def test_the_side_is_the_patients(model, case, turns, side):
    probabilities = np.rot90(case.prediction.maps.working_probabilities[1:], turns, (2, 3))
    doubts = find_doubts(make_prediction(model, np.ascontiguousarray(probabilities)))
    (finding,) = (each for each in doubts if each.kind is Kind.EDGE)
    assert finding.matter.startswith(f"the {side} edge")


def test_the_same_doubt_weighs_less_far_from_the_target(model):
    probabilities = np.zeros((3, 7, 30, 120))
    for n, column in enumerate((5, 21, 37)):
        probabilities[n, 2:5, 5:25, column : column + 16] = 1
    doubts = find_doubts(make_prediction(model, probabilities))
    worst = [max((f.weight for f in doubts if f.label == n), default=0) for n in (1, 2, 3)]
    assert worst[0] > worst[1] > worst[2]


def test_plain_checks_follow_the_contours(record):
    review = record.review
    assert checks(record, 1) == []
    tools.clear_slice(review, 5, 1)
    review.paint(voxels_of(7, slice(60, 64), slice(0, 5)), 1)
    review.finish_edit()
    assert checks(record, 1) == [
        "CTV, slice 6: no contour here, but there is above and below",
        "CTV, slice 8: an island of 0.06 ml lies apart from the rest",
        "CTV, slice 8: it reaches the right of the scan, so part may be cut off",
    ]
    (island,) = (each for each in record.finding_queue.findings if each.kind is Kind.ISLAND)
    (removal,) = alternatives(review, None, island)
    removal.take(review)
    tools.interpolate(review, 5, 1)
    assert checks(record, 1) == []

    review.clear(range(GRID.shape[0]), 3)
    review.clear(range(4, GRID.shape[0]), 1)
    review.finish_edit()
    first, second = record.finding_queue.findings[:2]
    assert first.text == "Rectum: there is no contour on any slice"
    assert (second.label, second.kind) == (1, Kind.VOLUME)


def test_the_offered_contours_are_the_passes_own_and_can_be_swapped(record, case):
    review, (finding,) = record.review, edges(record)
    choices = alternatives(review, case.prediction, finding)
    assert len(choices) == 3
    assert (choices[0].title, choices[-1].title) == ("Further in", "Further out")
    passes = case.prediction.maps.drawn(DOUBTFUL_SLICE, 1, 24)[(..., *finding.box[1:])]
    for choice in choices:
        promised = choice.on_slice(review, DOUBTFUL_SLICE)
        assert choice.take(review)
        assert np.array_equal(review.labels[DOUBTFUL_SLICE] == 1, promised)
        taken = promised[finding.box[1:]][finding.region]
        assert (passes[:, finding.region] == taken).all(axis=1).any()
        assert record.finding_queue.status(finding) is Status.CORRECTED
    assert review.edited_slices(1) == {DOUBTFUL_SLICE}
    while review.undo():
        pass
    assert record.finding_queue.status(finding) is Status.OPEN


def test_a_structure_can_be_ended_or_carried_on(record, case):
    review = record.review
    ends = {
        f.slice_index: f for f in record.finding_queue.open_findings(1) if f.kind is Kind.END_SLICE
    }
    for index, title in ((12, "Carry on"), (3, "No contour")):
        choices = alternatives(review, case.prediction, ends[index])
        next(each for each in choices if each.title == title).take(review)
    assert np.array_equal(review.labels[12] == 1, review.labels[11] == 1)
    assert 1 not in review.labels[3]


def test_a_dab_does_not_close_a_finding(record):
    (finding,) = edges(record)
    record.review.paint(voxels_of(DOUBTFUL_SLICE, slice(40, 42), slice(55, 57)), 1)
    record.review.finish_edit()
    assert dict(record.finding_queue.outcomes())[finding] == "edited, open"


@pytest.mark.parametrize("way", [1, -1])
def test_the_wheel_moves_the_edge_locally_and_turns_back_exactly(record, case, way):
    review, start = record.review, case.prediction.labels
    move, sizes = EdgeMove(review, case.prediction, DOUBTFUL_SLICE, FRONT_EDGE, 1, 12), []
    for _ in range(8):
        move.turn(way)
        sizes.append(way * int((review.labels == 1).sum()))
    assert (np.diff(sizes) > 0).all()
    moved = np.argwhere(review.labels != start)
    assert np.linalg.norm(moved - (DOUBTFUL_SLICE, *FRONT_EDGE), axis=1).max() < 12
    mask = review.labels[DOUBTFUL_SLICE] == 1
    assert ndimage.label(mask)[1] == ndimage.label(~mask)[1] == 1
    move.turn(-8 * way)
    assert not review.finish_edit()
    assert np.array_equal(review.labels, start)


def test_the_wheel_follows_the_probability_and_not_the_distance(model, case, profile):
    probabilities = case.prediction.maps.working_probabilities[1:].copy()
    probabilities[0, 5, 57:64, 74:81] = np.maximum(probabilities[0, 5, 57:64, 74:81], 0.4)
    prediction = make_prediction(model, probabilities)
    review = dossier_of(case._replace(prediction=prediction), profile).review
    EdgeMove(review, prediction, 5, (60, 74), 1, 12).turn(6)
    added = review.labels[5] != prediction.labels[5]
    assert added[57:64, 74:81].sum() > 0.9 * added.sum() > 20
    with pytest.raises(UQViewerError, match="no edge"):
        EdgeMove(review, prediction, 5, (5, 100), 1, 12)


def test_approval_needs_a_name_and_a_reason_and_an_edit_voids_it(record):
    review = record.review
    with pytest.raises(UQViewerError, match="by name"):
        record.approve([1], " ", "why")
    with pytest.raises(UQViewerError, match="give a reason"):
        record.approve([1, 2], "A. Reviewer")
    assert not review.approvals
    record.approve([1, 2, 3], "A. Reviewer", "Seen on every slice")
    assert "CTV has" in review.approvals[1].concerns[-1]
    assert record.summary().state == "Approved"

    review.paint(voxels_of(7, 20, 40), 1)
    assert set(review.approvals) == {3}
    review.undo()
    assert record.summary().state == "1 of 3 approved"


def test_an_out_of_distribution_verdict_needs_a_reason_even_with_no_finding_open(case, profile):
    record = dossier_of(case, profile.changed(caution_mi=1e-4, out_of_distribution_mi=1e-3))
    assert record.assessment.verdict.level is Level.OUT_OF_DISTRIBUTION
    record.finding_queue.accepted = {each.key for each in record.finding_queue.findings}
    with pytest.raises(UQViewerError, match="out of distribution; give a reason"):
        record.approve([1], "A. Reviewer")


def test_a_later_out_of_distribution_verdict_voids_approvals_made_without_it(record, profile):
    strict = lenient(profile).changed(caution_mi=1e-4, out_of_distribution_mi=1e-3)
    record.set_profile(lenient(profile))
    assert record.assessment.verdict.level is not Level.OUT_OF_DISTRIBUTION
    record.approve([1, 2, 3], "A. Reviewer", "Seen")
    record.set_profile(strict)
    assert not record.review.approvals
    record.approve([1], "A. Reviewer", "Seen again")
    record.set_profile(strict)
    assert set(record.review.approvals) == {1}


def test_a_new_prediction_voids_the_approvals_of_what_it_changes(record, case):
    record.approve([1, 2, 3], "A. Reviewer", "Seen")
    labels = case.prediction.labels.copy()
    labels[7, 98, 56] = 0
    record.review.start_from(labels)
    assert set(record.review.approvals) == {1, 2}


def test_time_spent_leaves_out_pauses(record):
    for clock in (100, 103, 110, 5000, 5002):
        record.note_action(clock)
    assert record.seconds == 3 + 7 + 60 + 2
