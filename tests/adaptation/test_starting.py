"""Carrying into a review that already holds work."""

import pytest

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
