"""Carrying into a review that already holds work."""

import pytest

from uqviewer.review.membership import restyle_structure
from uqviewer.review.record import ReviewRecord
from uqviewer.workflows.fractions import FractionStart, Proposal

CTV, RECTUM = 1, 3


@pytest.mark.parametrize(("edited", "nudge_mm"), [(CTV, (0, -8, 0)), (RECTUM, (0, 8, 0))])
def test_a_nudge_takes_nothing_from_an_edited_neighbour(course, model, profile, edited, nudge_mm):
    record = ReviewRecord(course.today, model.settings.structures, profile)
    start, review = FractionStart(record), record.review
    start.carry(Proposal(course.adaptation.use, course.adaptation))
    review.erase(review.mask(edited).flat_voxels(review.grid.shape)[:5], edited)
    review.finish_edit()
    own, nudged = review.mask(edited), course.adaptation.with_nudge(nudge_mm)
    assert nudged.structures[CTV + RECTUM - edited].mask & own

    start.carry(Proposal(nudged.use, nudged))
    assert review.mask(edited) == own
    if edited == CTV:
        assert review.mask(RECTUM) == nudged.structures[RECTUM].mask - own
    else:
        assert review.mask(CTV) == nudged.structures[CTV].mask


def test_a_nudge_moves_a_renamed_structure_and_keeps_its_style(course, model, profile):
    record = ReviewRecord(course.today, model.settings.structures, profile)
    start, review = FractionStart(record), record.review
    start.carry(Proposal(course.adaptation.use, course.adaptation))
    (marker,) = (each for each in course.adaptation.structures.values() if not each.is_of_model)
    id = review.named(marker.name).id
    restyle_structure(review, id, "Seed")
    restyle_structure(review, CTV, "CTV_4000", "#123456")
    for mm in (4, 8):
        nudged = course.adaptation.with_nudge((mm, 0, 0))
        start.carry(Proposal(nudged.use, nudged))
        assert review.named("Seed").mask == nudged.structures[marker.id].mask != marker.mask
        assert review.named("CTV_4000").mask == nudged.structures[CTV].mask
    assert (len(review.structures), review.structures[CTV].colour) == (4, "#123456")


def test_a_reopened_review_is_not_clear_until_its_prior_has_been_checked(course, model, profile):
    record, proposal = (
        ReviewRecord(course.today, model.settings.structures, profile),
        Proposal.of(course.adaptation),
    )
    FractionStart(record).carry(proposal, chosen=True)
    lacking = "The checks against the prior are not available."
    assert lacking not in record.concerns(CTV)
    reopened = FractionStart(record)
    assert lacking in record.concerns(CTV)
    reopened.offer(None)
    assert lacking in record.concerns(CTV)
    reopened.offer(proposal)
    assert lacking not in record.concerns(CTV)
