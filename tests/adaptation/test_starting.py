"""Carrying into a review that already holds work."""

from dataclasses import replace

import pytest

from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.structures import Source
from uqviewer.review.membership import restyle_structure, set_recipe
from uqviewer.review.record import ReviewRecord
from uqviewer.settings import Site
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


def with_ptv(course, **values):
    target, *others = course.prior.structures
    ptv = replace(target, id=301, name="PTV", **values)
    prior = replace(course.prior, structures=(replace(target, name="Prostate"), *others, ptv))
    return Proposal.of(replace(course.adaptation, prior=prior))


@pytest.fixture
def start(course, model, profile):
    site = Site(derived={"PTV": {"from": "CTV", "margin_mm": 5}})
    return FractionStart(ReviewRecord(course.today, model.settings.structures, profile, site))


@pytest.mark.parametrize(
    ("today", "recipe"),
    [
        ("nothing", "Prostate, margin 3 mm"),
        ("drawing", "CTV, margin 3 mm"),
        ("recipe", "Prostate, margin 7 mm"),
    ],
)
def test_the_patients_own_margin_comes_before_the_sites(course, start, today, recipe):
    review = start.record.review
    if today == "drawing":
        review.paint(course.drawn[0].mask.flat_voxels(review.grid.shape), CTV)
        review.finish_edit()
    if today == "recipe":
        set_recipe(review, review.named("PTV").id, Derivation(sources="CTV", margin_mm=7))
    approved = Derivation(sources="Prostate", margin_mm=3)
    start.carry(with_ptv(course, source=Source.DERIVED, recipe=approved))
    assert review.named("PTV").recipe.text == recipe


def test_a_ptv_drawn_by_hand_on_the_prior_is_not_replaced_in_silence(course, start):
    start.carry(with_ptv(course, source=Source.DRAWN))
    (finding,) = start.record.finding_queue.open_findings(start.record.review.named("PTV").id)
    assert finding.text == "PTV: it was drawn by hand on the prior, but today it follows its recipe"
