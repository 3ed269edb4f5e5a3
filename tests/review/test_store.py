"""Reviews on disk: what comes back, and what happens when the disk or the file is at fault."""

import os
import shutil
import stat
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from tests.support.processes import needs_modes
from tests.support.reviews import GRID, IDENTITY, made_up_case, record_of, voxels_of
from tests.support.store import approved, comparable, execute, opened, reopened, saved
from uqviewer.adaptation.prior_use import PriorUse
from uqviewer.errors import UQViewerError
from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.structures import ImportedRoi, Role, Source, Structure
from uqviewer.inference import archive
from uqviewer.review import membership
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store import database
from uqviewer.review.store.database import OpenElsewhere
from uqviewer.review.store.store import Store
from uqviewer.triage.assessment import assess
from uqviewer.triage.findings.doubts import find_doubts
from uqviewer.triage.pixels import pixel_flags
from uqviewer_app.cli import main


def stroke(record, index=7, id=1):
    record.review.paint(voxels_of(index, slice(70, 90), slice(50, 60)), id)
    record.review.finish_edit()
    return record


@pytest.fixture
def worked(record):
    """With every kind of step and structure."""
    review = stroke(record).review
    review.clear(range(4, 5), 2)
    mask = BoxedMask.of_voxels(voxels_of(slice(5, 9), 60, slice(50, 61)), GRID.shape)
    roi = ImportedRoi(mask.sha256, "MANUAL", b"as it was\n\0")
    urethra = Structure(256, "Urethra", "#123456", Role.ORGAN, Source.IMPORTED, mask, imported=roi)
    membership.adopt(review, [urethra])
    recipe = Derivation.model_validate({"from": "CTV", "margin_mm": {"all": 5, "posterior": 3}})
    ptv = membership.add_structure(review, "PTV", recipe=recipe)
    membership.remove_structure(review, membership.add_structure(review, "Scratch"))
    membership.restyle_structure(review, 3, name="Enddarm")
    record.finding_queue.accept(record.finding_queue.doubts[0])
    review.erase(voxels_of(6, slice(90, 100)), 3)
    review.undo()
    review.locked.add(3)
    review.hidden.add(256)
    record.finding_queue.seen.mark(5)
    record.prior = PriorUse(title="Fraction 1", used=True, shift_mm=(1, 2, 3))
    record.set_profile(record.profile.with_slice_threshold("CTV", 0.321))
    record.approve([2, ptv], "Zoë O'Neil; DROP TABLE reviews", "Seen")
    return saved(record)


def test_a_review_comes_back_whole(worked, case, profile):
    back = reopened(case, profile)
    assert comparable(back.review.state()) == comparable(worked.review.state())
    assert back.assessment == worked.assessment
    assert (back.prior, back.finding_queue.seen.indices) == (worked.prior, {5})
    assert back.summary().changed(time=back.started) == worked.summary().changed(time=back.started)
    assert back.summary().moved_thresholds == {"CTV slices": 0.321}


def test_reopening_and_saving_writes_nothing(worked, case, profile):
    before = Store().database.path.read_bytes()
    with closing(Store().writer()) as writer:
        writer.open(record := record_of(case, profile, predicted=False))
        writer.save(record.snapshot())
    assert Store().database.path.read_bytes() == before


def test_a_real_prediction_takes_under_3_mb_and_keeps_its_flags(pelvis, prediction, profile):
    record = ReviewRecord(pelvis, prediction.model.structures, profile)
    record.take_prediction(prediction, profile)
    saved(approved(record))
    assert Store().database.path.stat().st_size < 3e6
    back = opened(ReviewRecord(pelvis, prediction.model.structures, profile)).prediction
    assert assess(back, profile) == record.assessment
    found = [[(each.key, each.text) for each in find_doubts(p)] for p in (back, prediction)]
    assert found[0] == found[1]
    for index in range(6, 18):
        flags = [pixel_flags(each, profile, index) for each in (back, prediction)]
        assert np.array_equal(*flags)
    for name, most in (("entropy", 1e-4), ("mutual_information", 1e-4)):
        planes = [getattr(each.maps, name)(12) for each in (back, prediction)]
        assert np.abs(planes[0] - planes[1]).max() < most


def test_a_large_prediction_is_rounded_further_and_keeps_its_doubts(case, profile, monkeypatch):
    usual = len(archive.to_compact_bytes(case.prediction))
    monkeypatch.setattr(archive, "COMPACT_BYTES", 0)
    back = archive.from_bytes(stored := archive.to_compact_bytes(case.prediction))
    assert len(stored) < usual
    assert assess(back, profile) == assess(case.prediction, profile)
    assert [f.key for f in find_doubts(back)] == [f.key for f in find_doubts(case.prediction)]


def test_a_commit_is_flushed_with_its_folder(record):
    with Store().database.transaction() as connection:
        pragmas = [
            connection.execute(f"PRAGMA {p}").fetchone() for p in ("synchronous", "fullfsync")
        ]
    assert pragmas == [(3,), (1,)]


def modes():
    folder = Store().database.path.parent
    return {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}


@needs_modes
def test_it_is_private_until_it_is_shared(model, record, profile, capsys):
    import grp

    saved(record)
    assert modes() == {0o700, 0o600}
    assert main(["reviews", "--share", "no such group"]) == 1
    assert modes() == {0o700, 0o600}
    assert main(["reviews", "--share", grp.getgrgid(os.getegid()).gr_name]) == 0
    shutil.rmtree(Store().database.path.parent)
    saved(record)
    assert modes() == {0o2770, 0o660}
    assert main(["reviews", "--private"]) == 0
    assert modes() == {0o700, 0o600}


def test_another_image_or_patient_never_gets_the_review(model, worked, profile):
    other_patient = replace(IDENTITY, patient_id="M-2")
    for other in (made_up_case(model, seed=1), made_up_case(model, other_patient)):
        assert not reopened(other, profile).review.labels.any()
    retyped = made_up_case(model, replace(IDENTITY, patient_id="m01", source="/elsewhere"))
    assert reopened(retyped, profile).key == worked.key


def test_the_review_with_work_is_found_whatever_todays_model_lists(case, record, profile):
    def by_another_model():
        fewer = profile.changed(structures={"CTV": profile.structures["CTV"]})
        return ReviewRecord(case.scan, record.model_structures[:1], fewer)

    saved(record)
    assert opened(by_another_model()).key != record.key
    saved(by_another_model())
    saved(stroke(record))
    back = opened(by_another_model())
    assert (back.key, back.assessment) == (record.key, record.assessment)
    assert back.review.structures == record.review.structures
    own = by_another_model()
    assert list(opened(own, own.key).review.structures) == [1]
    assert len(Store().course(IDENTITY.patient)) == 1 < len(Store().entries())


def test_a_review_has_one_writer_at_a_time(worked, case, profile):
    with closing(Store().writer()) as writer:
        writer.open(record_of(case, profile, predicted=False))
        with pytest.raises(OpenElsewhere):
            reopened(case, profile)
        with pytest.raises(OpenElsewhere):
            Store().delete(worked.key)
    with pytest.raises(UQViewerError, match="holds an earlier review"):
        saved(record_of(case, profile))
    Store().keep_prediction(case.scan, case.prediction, profile)
    assert comparable(Store().contours(worked.key).state()) == comparable(worked.review.state())


@pytest.mark.parametrize("remedy", ["restore", "move away"])
def test_the_writer_does_not_trust_its_memory_of_the_file(case, record, profile, remedy):
    path = Store().database.path
    saved(stroke(record))
    backup = path.read_bytes()
    with closing(Store().writer()) as writer:
        writer.open(record := record_of(case, profile, predicted=False))
        record.review.undo()
        writer.save(stroke(record, 8).snapshot())
        path.write_bytes(b"not a database" * 99)
        with pytest.raises(UQViewerError, match="is damaged"):
            writer.save(stroke(record, 9).snapshot())
        path.write_bytes(backup) if remedy == "restore" else path.unlink()
        writer.save(approved(record).snapshot())
    back = reopened(case, profile)
    assert comparable(back.review.state()) == comparable(record.review.state())
    assert back.is_approved
    assert back.assessment == record.assessment


def test_a_full_disk_is_named_and_the_next_save_catches_up(record, monkeypatch):
    with closing(Store().writer()) as writer:
        writer.save(record.snapshot())
        before = record.review.labels
        speckles = np.flatnonzero(np.random.default_rng(0).random(before.size) < 0.3)
        record.review.paint(speckles, 1)
        record.review.finish_edit()
        with monkeypatch.context() as patch:
            # SQLite then refuses to grow the file, as it does on a full disk.
            patch.setattr(database, "SETTINGS", (*database.SETTINGS, "max_page_count = 1"))
            with pytest.raises(UQViewerError, match="is full; free some space"):
                writer.save(record.snapshot())
        assert np.array_equal(Store().contours(record.key).labels, before)
        writer.save(record.snapshot())
    assert np.array_equal(Store().contours(record.key).labels, record.review.labels)


SMALLEST_PART = "rowid = (SELECT rowid FROM parts ORDER BY length(content) LIMIT 1)"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("PRAGMA user_version = 3", "newer release"),
        ("UPDATE reviews SET format_version = 3", "newer release"),
        ("UPDATE reviews SET state = 'x'", "damaged.*--delete"),
        (f"UPDATE parts SET content = substr(content, 2) WHERE {SMALLEST_PART}", "damaged"),
        (f"DELETE FROM parts WHERE {SMALLEST_PART}", "damaged.*--delete"),
        ("UPDATE approvals SET approval = '[1'", "damaged.*--delete"),
    ],
)
def test_a_damaged_or_newer_review_is_refused_and_left_alone(worked, case, profile, query, message):
    execute(query)
    before = Store().database.path.read_bytes()
    with pytest.raises(UQViewerError, match=message):
        reopened(case, profile)
    with pytest.raises(UQViewerError):
        saved(record_of(case, profile))
    assert Store().database.path.read_bytes() == before


def test_an_approval_of_another_mask_does_not_come_back(worked, case, profile):
    execute("UPDATE approvals SET structure = 1 WHERE structure = 2")
    assert not reopened(case, profile).review.approvals.keys() & {1, 2}
    assert [each.name for each in Store().prior(worked.key).structures] == ["PTV"]


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ("summary = json_set(summary, '$.unknown', 1)", "From a newer release"),
        ("summary = json_set(summary, '$.verdict', 'unknown')", "From a newer release"),
        ("format_version = 3", "From a newer release"),
        ("summary = '{'", "Damaged"),
    ],
)
def test_a_review_that_cannot_be_read_is_still_listed(record, capsys, change, state):
    saved(record)
    execute(f"UPDATE reviews SET {change}")
    assert main(["reviews"]) == 0
    assert f"Made Up  M-1  2024-01-31 09:15  {state}" in capsys.readouterr().out


@pytest.mark.parametrize("content", [b"not a database" * 99, None])
def test_a_damaged_file_is_named(record, content, capsys):
    saved(record)
    path = Store().database.path
    path.write_bytes(content or path.read_bytes()[:5000])
    assert main(["reviews"]) == 1
    assert f"{path} is damaged" in capsys.readouterr().err


def test_the_contours_outlive_a_damaged_prediction(case, record, profile):
    saved(stroke(record))
    largest = "rowid = (SELECT rowid FROM parts ORDER BY length(content) DESC LIMIT 1)"
    execute(f"UPDATE parts SET content = substr(content, 2) WHERE {largest}")
    back = reopened(case, profile)
    assert back.prediction is None
    assert np.array_equal(back.review.labels, record.review.labels)
    assert "verdict and doubts are not available" in back.concerns(1)[0]


def test_reviews_are_listed_and_deleted_without_a_trace(model, profile, capsys):
    identity = replace(IDENTITY, patient_name="Ünique\x1b[2J\nName")
    record = saved(approved(record_of(made_up_case(model, identity), profile), [2]))
    Store().set_note(identity.patient, "A unique note")
    Store().pin(record.scan, list(record.review.structures.values()), "A unique title")
    assert main(["reviews"]) == 0
    _, line = capsys.readouterr().out.splitlines()
    assert line.startswith(f"{record.key[:8]}  Ünique[2J Name  M-1")
    assert f"1 of {len(record.review.structures)} approved" in line
    assert main(["reviews", "--delete", ""]) == main(["reviews", "--delete", "xyz"]) == 1
    assert main(["reviews", "--delete", record.key[:8].upper()]) == 0
    assert not Store().summaries()
    assert b"nique" not in Store().database.path.read_bytes()
