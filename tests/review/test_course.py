"""What the store keeps for a patient's course, and the worklist that shows it."""

import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from tests.support.data import make_grid
from tests.support.reviews import IDENTITY, made_up_case, record_of, voxels_of
from tests.support.store import approved, execute, saved
from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Arrival, Ledger, State
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.patient import Patient
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import Role, Source, Structure
from uqviewer.review.store import images
from uqviewer.review.store.store import Store
from uqviewer.workflows.worklist import Stage, read_worklist


@pytest.fixture
def fraction(case, profile):
    """Makes the record of a scan on this day of February."""
    made = iter(range(1, 99))

    def make(day, clock="09:00", **who):
        identity = replace(IDENTITY, acquired=f"2024-02-{day:02} {clock}", **who)
        scan = Scan(case.scan.voxels + next(made), case.scan.grid, identity)
        return record_of(case._replace(scan=scan), profile)

    return make


def hashes(record):
    return {id: each.mask.sha256 for id, each in record.review.structures.items()}


def test_the_course_is_one_patients_scans_in_order_and_numbered_by_day(fraction):
    third = saved(fraction(9, patient_id="m01", patient_name="UP^MADE^MIDDLE"))
    first, again, second = saved(fraction(1)), saved(fraction(1, "09:40")), saved(fraction(5))
    saved(fraction(2, patient_id="M-2"))
    saved(fraction(3, patient_name="Other Man"))
    course = Store().course(IDENTITY.patient)
    assert [each.key for each in course] == [each.key for each in (first, again, second, third)]
    assert [each.fraction for each in course] == [1, 1, 2, 3]


def test_a_scan_without_a_name_never_joins_two_men_and_one_without_an_id_has_no_course(fraction):
    for name in ("", "First Man", "Second Man"):
        saved(approved(fraction(1, patient_name=name)))
    assert len(Store().course(Patient("M-1", "Second Man"))) == 1
    assert Store().prior_for(fraction(2, patient_name="").scan) is None
    saved(approved(fraction(1, patient_id="")))
    assert Store().prior_for(fraction(2, patient_id="").scan) is None
    with pytest.raises(UQViewerError, match="no patient ID"):
        Store().set_note(Patient(name="Made Up"), "A note")


def test_the_prior_is_the_last_earlier_review_with_an_approved_target(fraction):
    saved(approved(fraction(1)))
    wanted = fraction(2)
    wanted.review.paint(voxels_of(7, slice(70, 90), slice(50, 60)), 1)
    saved(approved(wanted, [1, 3]))
    saved(approved(fraction(3), [2]))
    saved(fraction(4))
    saved(approved(fraction(9)))
    prior = Store().prior_for(saved(approved(fraction(5))).scan)
    assert (prior.key, prior.title) == (wanted.key, "Fraction 2, 2024-02-02 09:00")
    assert prior.structures == (wanted.review.structures[1], wanted.review.structures[3])
    assert prior.model_structures[0].mask == wanted.review.model_mask(1) != wanted.review.mask(1)
    assert prior.grid == wanted.scan.grid
    assert prior.image.identity == wanted.scan.identity


def test_a_pinned_reference_comes_first_until_it_is_unpinned(fraction):
    last, planning, today = saved(approved(fraction(2))), fraction(1), fraction(3).scan
    structures = tuple(planning.review.structures.values())
    Store().pin(planning.scan, structures, "Planning MR")
    prior = Store().prior_for(today)
    assert (prior.pinned, prior.title, prior.structures) == (True, "Planning MR", structures)
    assert Store().pinned(Patient("m1")) == "Planning MR"
    assert Store().prior_for(planning.scan) is None
    execute("UPDATE pins SET reference = substr(reference, 1, 999)")
    with pytest.raises(UQViewerError, match="pinned reference is damaged"):
        Store().prior_for(today)
    Store().unpin(today.identity.patient)
    assert Store().prior_for(today).key == last.key


def test_the_kept_image_lies_where_the_scan_did_and_is_small():
    grid = make_grid((120, 300, 300), (1, 0.6, 0.6), (18.5, 4, -6))
    slope = np.array([1.0, 2.0, 3.0])
    ramps = np.ogrid[tuple(map(slice, grid.shape))]
    voxels = sum(
        ramp * (np.array(step) @ slope) for ramp, step in zip(ramps, grid.steps_mm, strict=True)
    )
    scan = Scan.from_array(voxels + np.array(grid.origin_mm) @ slope, grid)
    mask = BoxedMask.of(np.ones((70, 150, 150), bool), np.s_[30:100, 60:210, 100:250])
    source = images.ImageSource.of(
        scan, [Structure(1, "CTV", "#ffffff", Role.TARGET, Source.DRAWN, mask)]
    )
    kept = images.image_from_bytes(images.image_to_bytes(source))
    assert kept.voxels.size <= images.MOST_VOXELS
    places = np.random.default_rng(0).integers(15, 85, (200, 3))
    errors = kept.voxels[tuple(places.T)] - kept.grid.to_patient_mm(places) @ slope
    # A shift of half a voxel along any axis would show in the mean.
    assert abs(errors.mean()) < 0.2
    assert np.abs(errors).max() < np.ptp(kept.voxels) / 200


def arrive(record, **facts):
    facts = {"last_received": time.time(), "identity": record.scan.identity} | facts
    with Ledger().writing() as ledger:
        ledger.put(Arrival(id=record.key, first_received=0, folder="inbox", **facts))


def test_a_scan_goes_from_arrived_to_sent_and_an_edit_takes_that_back(fraction):
    def listed():
        (item,) = read_worklist(Store()).matching("02-05")
        assert (item.fraction, item.note.text) == (2, "Spare the urethra")
        return item.stage, item.state

    saved(fraction(1))
    Store().set_note(Patient("m-001", "Made Up"), " Spare the urethra\n")
    arrive(record := fraction(5, series_uid="1.2"))
    arrive(fraction(5, series_uid="1.3"), state=State.KEPT)
    assert listed() == (Stage.ARRIVED, "Arrived")
    arrive(record, state=State.HELD, verdict="caution", scan_key=record.scan.ref.key)
    Store().keep_prediction(record.scan, record.prediction, record.profile)
    assert listed() == (Stage.CONTOURED, "Contoured, held")
    with closing(Store().writer()) as writer:
        writer.open(record)
        Store().mark_sent(record.key, hashes(record), "Monaco", approved=False)
        assert listed() == (Stage.CONTOURED, "Sent unapproved")
        writer.save(approved(record).snapshot())
        assert listed() == (Stage.APPROVED, "Approved")
        Store().mark_sent(record.key, hashes(record), "Monaco", approved=True)
        assert listed() == (Stage.SENT, "Sent")
        record.review.withdraw_approval(1)
        record.review.paint(voxels_of(0, 0, 0), 1)
        writer.save(approved(record).snapshot())
        assert listed() == (Stage.APPROVED, "Approved")


def test_the_search_ignores_case_accents_and_how_an_id_is_typed(fraction):
    saved(fraction(1, patient_name="Müller Jan", patient_id="P-007"))
    saved(approved(fraction(2, patient_name="100% <b>O'Neil", patient_id="Q-1")))
    Store().set_note(Patient("Q1"), "Hip implant")
    worklist = read_worklist(Store())
    for typed, ids in {
        "": ["Q-1", "P-007"],
        "jan MULLER": ["P-007"],
        "p7": ["P-007"],
        "%": ["Q-1"],
        "hip 02-02": ["Q-1"],
        "hip jan": [],
    }.items():
        assert [item.patient.id for item in worklist.matching(typed)] == ids
    assert [item.patient.id for item in worklist.matching("", [Stage.APPROVED])] == ["Q-1"]


def test_arrivals_are_listed_beside_a_damaged_store(fraction):
    arrive(saved(fraction(1)))
    Store().database.path.write_bytes(b"not a database" * 99)
    worklist = read_worklist(Store())
    assert len(worklist.items) == 1
    assert "is damaged" in worklist.problems[0]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"patient_id": "M-2"}, "another patient's scan"),
        ({}, "the same series with other images"),
        ({"series_uid": "1.3"}, "another scan"),
    ],
)
def test_a_review_refuses_another_scan_and_says_why(model, profile, change, reason):
    identity = replace(IDENTITY, series_uid="1.2", source="/scans")
    record = saved(record_of(made_up_case(model, identity), profile))
    (entry,) = Store().entries()
    entry.require_scan(record.scan)
    other = Scan(record.scan.voxels + 1, record.scan.grid, replace(identity, **change))
    with pytest.raises(UQViewerError, match=f"/scans now holds {reason}"):
        entry.require_scan(other)
