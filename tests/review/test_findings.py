"""The queue, the corrections that use the model's uncertainty, and approval."""

import getpass
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from tests.support.data import DICOM
from tests.support.predictions import lenient, make_prediction
from tests.support.reviews import DOUBTFUL_SLICE, FRONT_EDGE, GRID, imported, record_of, voxels_of
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.imaging.planes import Plane
from uqviewer.review import membership, tools
from uqviewer.review.alternatives import alternatives
from uqviewer.review.edge import EdgeMove
from uqviewer.review.finding_queue import Status
from uqviewer.settings import Site
from uqviewer.triage.findings.doubts import find_doubts
from uqviewer.triage.findings.finding import Finding, Kind
from uqviewer.triage.verdict import Level


def edges(record):
    return [each for each in record.finding_queue.findings if each.kind is Kind.EDGE]


def checks(record, label):
    found = record.finding_queue.open_findings(label)
    return [each.text for each in found if not each.kind.is_doubt and each.kind is not Kind.VOLUME]


def open_slices(queue):
    return {index for finding in queue.open_findings(1) for index in finding.slices}


def answer_everything(record):
    for index in range(GRID.shape[0]):
        record.finding_queue.seen.mark(index)
    for finding in record.finding_queue.open_findings():
        record.finding_queue.accept(finding)


def test_an_ordinary_border_is_no_finding_and_a_thick_one_is(record, case):
    (finding,) = edges(record)
    band = np.flatnonzero(abs(case.prediction.maps.probability(8, 1)[:60, 56] - 0.5) < 0.4)
    assert (42 - band[0], band[-1] - 42) == (6, 6)
    assert finding.text == "CTV, slice 9: the anterior edge could lie 7 mm out or 6 mm in"
    assert finding.centre == pytest.approx(FRONT_EDGE, abs=2)
    ends = {
        f.slice_index for f in record.finding_queue.open_findings(1) if f.kind is Kind.END_SLICE
    }
    assert ends == {2, 3, 11, 12}


@pytest.mark.parametrize(("turns", "side"), [(1, "right"), (2, "posterior"), (3, "left")])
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
    tools.clear_slice(review, Plane(0, 5), 1)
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
    tools.interpolate(review, Plane(0, 5), 1)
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
    assert (review.mask(1) ^ review.model_mask(1)).indices_along(0) == [DOUBTFUL_SLICE]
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
    assert {f.key: said for f, said in record.finding_queue.outcomes()}[
        finding.key
    ] == "edited, open"


@pytest.mark.parametrize("way", [1, -1])
def test_the_wheel_moves_the_edge_locally_and_turns_back_exactly(record, case, way):
    review, start = record.review, case.prediction.labels
    move, sizes = EdgeMove(review, case.prediction, Plane(0, DOUBTFUL_SLICE), FRONT_EDGE, 1, 12), []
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
    review = record_of(case._replace(prediction=prediction), profile).review
    EdgeMove(review, prediction, Plane(0, 5), (60, 74), 1, 12).turn(6)
    added = review.labels[5] != prediction.labels[5]
    assert added[57:64, 74:81].sum() > 0.9 * added.sum() > 20
    with pytest.raises(UQViewerError, match="no edge"):
        EdgeMove(review, prediction, Plane(0, 5), (5, 100), 1, 12)


def test_cutting_half_a_slice_away_and_erasing_a_hole_are_findings(record):
    review = record.review
    review.erase(voxels_of(5, slice(None), slice(56, None)), 1)
    review.erase(voxels_of(6, slice(58, 61), slice(45, 48)), 1)
    review.finish_edit()
    assert checks(record, 1) == [
        "CTV, slice 7: the contour has a hole",
        "CTV, slice 6: the contour lies well inside those above and below",
    ]
    (filling,) = alternatives(review, None, record.finding_queue.open_findings(1)[0])
    filling.take(review)
    tools.copy_slice(review, Plane(0, 5), 4, 1)
    assert checks(record, 1) == []


def test_a_spur_and_a_large_change_of_volume_are_findings_and_a_small_edit_is_none(record):
    review = record.review
    review.erase(voxels_of(5, slice(None), slice(72, None)), 1)
    tools.end_here(review, Plane(0, 10), 1)
    assert checks(record, 1) == []
    review.paint(voxels_of(6, slice(55, 65), slice(70, 84)), 1)
    tools.end_here(review, Plane(0, 8), 1)
    assert checks(record, 1) == [
        "CTV, slice 7: the contour lies well outside those above and below",
        "CTV: the edits took its volume from 27.1 to 18.3 ml",
    ]


@pytest.mark.parametrize(
    ("change", "rows", "what"), [("paint", (36, 43), "hair"), ("erase", (42, 49), "slit")]
)
def test_a_stroke_in_one_sagittal_plane_is_a_finding_that_one_key_mends(record, change, rows, what):
    review = record.review
    getattr(review, change)(voxels_of(slice(5, 7), slice(*rows), 56), 1)
    review.finish_edit()
    assert checks(record, 1) == [f"CTV, slices 6 to 7: the contour has a thin {what}"]
    (mending,) = alternatives(review, None, record.finding_queue.open_findings(1)[0])
    mending.take(review)
    assert checks(record, 1) == []


def test_a_fixed_ptv_that_the_target_has_left_and_an_unseen_overlap_are_findings(record):
    review = record.review
    whole = review.mask(1).whole(GRID.shape)
    ptv = membership.add_structure(review, "PTV_4000", mask=ndimage.binary_dilation(whole))
    boost = membership.add_structure(review, "PTV_boost", mask=whole & (np.arange(112) < 50))
    assert checks(record, ptv) == []
    review.hidden = {3}
    review.paint(voxels_of(slice(3, 12), slice(70, 90), slice(52, 61)), 1)
    review.finish_edit()
    outside_ml = (review.mask(1) - review.mask(ptv)).count * GRID.voxel_ml
    shared_ml = (review.mask(1) & review.mask(3)).count * GRID.voxel_ml
    assert checks(record, ptv) == [
        f"PTV_4000, slices 4 to 12: {outside_ml:.2f} ml of CTV lies outside it"
    ]
    assert checks(record, boost) == []
    assert checks(record, 1) == [
        f"CTV, slices 4 to 12: {shared_ml:.2f} ml was drawn into Rectum, and is now in both"
    ]


def test_an_acceptance_is_one_undo_step_and_covers_only_the_contour_that_was_seen(record):
    review, queue = record.review, record.finding_queue
    tools.end_here(review, Plane(0, 4), 1, towards=1)
    (volume,) = (each for each in queue.open_findings(1) if each.kind is Kind.VOLUME)
    assert queue.accept(volume)
    assert queue.status(volume) is Status.ACCEPTED
    review.undo()
    assert queue.status(volume) is Status.OPEN
    review.redo()
    # Its box and its outline from above stay the same.
    review.erase(voxels_of(4, slice(50, 70), slice(46, 66)), 1)
    review.finish_edit()
    (smaller,) = (each for each in queue.findings if each.key == volume.key)
    assert queue.status(smaller) is Status.OPEN


def test_a_doubt_is_not_said_of_a_contour_that_was_adopted_since(record, case):
    queue = record.finding_queue
    (finding,) = (f for f in queue.open_findings(1) if f.slice_index == 12)
    assert finding.matter.startswith("no contour here")
    queue.accept(finding)
    membership.adopt(record.review, imported(np.roll(case.prediction.labels, 1, axis=0)))
    (finding,) = (f for f in queue.open_findings(1) if f.key == finding.key)
    assert "no contour" not in finding.matter


def test_adopted_contours_do_not_count_as_edited(record, case):
    review = record.review
    membership.adopt(review, imported(np.roll(case.prediction.labels, 12, axis=1)))
    assert not any("edited" in said for _, said in record.finding_queue.outcomes())
    assert not any(review.decided(id, review.box(id)).any() for id in review.structures)


def test_a_sweep_deals_with_doubts_and_a_changed_slice_must_be_seen_again(case, profile):
    record = record_of(case, lenient(profile))
    review, queue = record.review, record.finding_queue
    slices = [each.slice_index for each in queue.in_sweep_order]
    assert slices == sorted(slices)
    assert set(record.assessment.structures["CTV"].flagged_slices) <= open_slices(queue)
    for index in (*range(7), *range(9, 12), *range(13, 16)):
        queue.seen.mark(index)
    assert open_slices(queue) == {8, 12}
    assert record.concerns(1) == [
        "CTV has 2 open findings.",
        "CTV has not been seen on slices 8 to 9, 13.",
    ]
    answer_everything(record)
    assert record.concerns(1) == []
    tools.lasso(review, Plane(0, 6), [(0, 0), (0, 99), (55, 99), (55, 0)], 1, cut=True)
    review.erase(voxels_of(9, 43, slice(None)), 1)
    review.finish_edit()
    assert queue.unseen_slices(1) == [6]


def test_what_is_far_from_the_target_does_not_hold_up_approval(case, profile):
    def bladder_findings(ring_mm):
        record = record_of(case, profile, site=Site(review={"ring_mm": ring_mm}))
        record.review.paint(voxels_of(8, slice(0, 10), slice(38, 42)), 2)
        record.review.finish_edit()
        queue = record.finding_queue
        return {(f.kind, queue.status(f)) for f in queue.findings if f.label == 2}

    assert {(Kind.CUT_OFF, Status.OPEN), (Kind.END_SLICE, Status.OPEN)} <= bladder_findings(60)
    near = bladder_findings(2)
    assert (Kind.END_SLICE, Status.DISTANT) in near
    assert Kind.CUT_OFF not in dict(near)


def test_seeing_deals_with_an_organ_that_is_cut_off_but_not_with_a_target(case, profile):
    record = record_of(case, profile, site=Site(review={"ring_mm": 60}))
    record.review.paint(voxels_of(8, slice(0, 10), slice(38, 42)), 2)
    record.review.paint(voxels_of(8, slice(60, 64), slice(0, 5)), 1)
    record.review.finish_edit()
    queue = record.finding_queue
    cut = {f.label: f for f in queue.findings if f.kind is Kind.CUT_OFF and 8 in f.slices}
    assert [queue.status(cut[id]) for id in (1, 2)] == [Status.OPEN, Status.OPEN]
    queue.seen.mark(8)
    assert [queue.status(cut[id]) for id in (1, 2)] == [Status.OPEN, Status.SEEN]


def holes_and_parts(mask):
    return ndimage.label(~np.pad(mask, 1))[1] - 1, ndimage.label(mask)[1]


def test_no_offered_contour_has_a_new_hole_or_island(model, case, profile):
    probabilities = case.prediction.maps.working_probabilities[1:].copy()
    probabilities[0, 6, 55:65, 50:60], probabilities[0, 6, 55:65, 78:84] = 0.6, 0.4
    prediction = make_prediction(model, probabilities)
    review = record_of(case._replace(prediction=prediction), profile).review
    finding = Finding(Kind.EDGE, 1, "", "", np.s_[6:7, 35:85, 30:90], np.ones((50, 60), bool), 1)
    assert {holes_and_parts(each) for each in prediction.maps.drawn(6, 1, 24)} >= {(1, 1), (0, 2)}
    for choice in alternatives(review, prediction, finding):
        assert holes_and_parts(choice.on_slice(review, 6)) == (0, 1)


@pytest.mark.real_data
def test_the_contours_offered_on_a_real_scan_are_plausible():
    result = api.segment(DICOM / "prostatex_0000" / "dicom", series=4, model="prostate-t2")
    record = record_of(result, result.assessment.profile)
    offered = 0
    for finding in record.finding_queue.findings:
        plane = Plane(0, finding.slice_index)
        holes, parts = holes_and_parts(record.review.on_plane(finding.label, plane))
        for choice in alternatives(record.review, result.prediction, finding):
            new_holes, new_parts = holes_and_parts(choice.on_slice(record.review, plane.index))
            assert new_holes <= holes
            assert new_parts <= max(parts, 1)
            offered += 1
    assert offered > 10


def test_approval_needs_a_name_and_a_reason_and_locks_the_structure(record):
    review = record.review
    with pytest.raises(UQViewerError, match="reviewer's name"):
        record.approve([1], " \u200b", "why")
    with pytest.raises(UQViewerError, match="give a reason"):
        record.approve([1, 2], "A. Reviewer")
    assert not review.approvals
    review.paint(voxels_of(7, 41, 56), 1)
    record.approve([1, 2, 3], "A. Reviewer", "Seen on every slice")
    approved = review.mask(1)
    assert "CTV has" in review.approvals[1].concerns[-1]
    assert review.approvals[1].login == getpass.getuser()
    assert record.summary().state == "Approved"

    for change in (lambda: review.paint(voxels_of(7, 20, 40), 1), review.undo):
        with pytest.raises(UQViewerError, match="CTV is approved; withdraw"):
            change()
    review.withdraw_approval(3)
    review.paint(voxels_of(7, slice(60, 98), 56), 3)
    review.finish_edit()
    assert (review.mask(1), review.blocked_by) == (approved, {1})
    assert not review.mask(3) & approved
    assert record.summary().state == "2 of 3 approved"


def test_an_approval_of_another_mask_is_dropped_on_opening(record):
    record.approve([1, 2], "A. Reviewer", "Seen")
    state = record.review.state()
    swapped = {1: state.approvals[2], 2: state.approvals[2]}
    record.restore(replace(state, approvals=swapped))
    assert set(record.review.approvals) == {2}
    with pytest.raises(ValueError, match="do not give the stored contours"):
        record.restore(replace(state, structures=state.structures[:2]))


def test_a_site_may_ask_for_a_second_signer(case, profile):
    record = record_of(case, profile, site=Site(review={"second_signer": True}))
    record.approve([1, 2, 3], "A. Reviewer", "Seen")
    assert (record.is_approved, record.summary().state) == (False, "Awaits a second signer")
    for same in ("Ann Reviewer", "reviewer, a", "Dr. A Reviewer, MD"):
        with pytest.raises(UQViewerError, match="somebody else"):
            record.approve([1, 2, 3], same)
    record.approve([1, 2, 3], "B. Checker", "Agreed")
    assert record.is_approved
    assert record.review.approvals[1].reason == "Seen / Second signer: Agreed"
    assert record.review.approvals[1].second.reviewer == "B. Checker"


def test_an_out_of_distribution_verdict_needs_a_reason_even_with_no_finding_open(case, profile):
    record = record_of(case, profile.changed(caution_mi=1e-4, out_of_distribution_mi=1e-3))
    assert record.assessment.verdict.level is Level.OUT_OF_DISTRIBUTION
    answer_everything(record)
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


def test_a_new_prediction_leaves_approved_structures_as_they_are(record, case):
    record.approve([1], "A. Reviewer", "Seen")
    before, after = case.prediction.labels, np.roll(case.prediction.labels, -12, axis=1)
    record.review.start_from(after)
    assert set(record.review.approvals) == {1}
    assert np.array_equal(record.review.labels, np.where(before == 1, 1, after * (after != 1)))
    assert not record.review.mask(3) & record.review.mask(1)


def test_time_spent_leaves_out_pauses(record):
    for clock in (100, 103, 110, 5000, 5002):
        record.note_action(clock)
    assert record.seconds == 3 + 7 + 60 + 2


def test_a_structure_locked_while_the_model_runs_still_gets_its_contour(case, profile):
    record = record_of(case, profile, predicted=False)
    record.review.locked = {2}
    record.take_prediction(case.prediction, profile)
    assert np.array_equal(record.review.labels, case.prediction.labels)
