"""Reviews on disk: what comes back, and what happens when the disk or the file is at fault."""

import shutil
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from tests.support.data import REPOSITORY
from tests.support.reviews import IDENTITY, dossier_of, made_up_case, voxels_of
from uqviewer.errors import UQViewerError
from uqviewer.review import tools
from uqviewer.review.store import database
from uqviewer.review.store.database import OpenElsewhere
from uqviewer.review.store.store import ReviewWriter, Store
from uqviewer_app.cli import main

SAMPLE = REPOSITORY / "tests" / "samples" / "reviews-v1.sqlite"


def work_on(record):
    review = record.review
    review.paint(voxels_of(7, slice(70, 90), slice(50, 60)), 1)
    tools.clear_slice(review, 4, 2)
    tools.clear_slice(review, 3, 3)
    review.undo()
    review.locked.add(2)
    record.finding_queue.accepted.add(record.finding_queue.doubts[0].key)
    record.set_profile(record.profile.with_slice_threshold("CTV", 0.321))
    record.approve([2], "Zoë O'Neil; DROP TABLE reviews", "Seen")


def keep(case, profile, work=work_on):
    record = dossier_of(case, profile, predicted=False)
    with closing(ReviewWriter(Store(), record)) as writer:
        record.take_prediction(case.prediction, profile)
        work(record)
        writer.save()
        writer.archiving()()
    return record


def reopened(case, profile):
    record = dossier_of(case, profile, predicted=False)
    ReviewWriter(Store(), record).close()
    return record


def execute(query):
    with closing(sqlite3.connect(Store().database.path)) as connection, connection:
        connection.execute(query)


def test_a_review_comes_back_whole(case, profile):
    kept, back = keep(case, profile), reopened(case, profile)
    assert np.array_equal(back.prediction.maps.entropy(8), case.prediction.maps.entropy(8))
    assert back.assessment == kept.assessment
    assert back.review.locked == {2}
    assert back.summary().changed(time=kept.started) == kept.summary().changed(time=kept.started)
    assert back.summary().moved_thresholds == {"CTV slices": 0.321}
    for step in ("redo", "undo", "undo", "undo"):
        assert np.array_equal(back.review.labels, kept.review.labels)
        assert all(getattr(each.review, step)() for each in (back, kept))
    assert np.array_equal(back.review.labels, case.prediction.labels)


def test_only_the_user_can_read_it(case, profile):
    keep(case, profile)
    folder = Store().database.path.parent
    assert all(stat.S_IMODE(p.stat().st_mode) & 0o077 == 0 for p in (folder, *folder.iterdir()))


def test_another_image_or_patient_never_gets_the_review(model, case, profile):
    keep(case, profile)
    for other in (
        made_up_case(model, seed=1),
        made_up_case(model, replace(IDENTITY, patient_id="M-2")),
    ):
        assert not reopened(other, profile).review.labels.any()
    moved = made_up_case(model, replace(IDENTITY, source="/elsewhere"))
    assert reopened(moved, profile).review.can_undo


def test_earlier_fractions_are_the_same_patients_only(model, case, profile):
    monday = keep(made_up_case(model, replace(IDENTITY, patient_name="MADE^UP"), seed=1), profile)
    keep(made_up_case(model, replace(IDENTITY, patient_id="M-2"), seed=2), profile)
    keep(made_up_case(model, replace(IDENTITY, patient_name="Other"), seed=3), profile)
    (found,) = Store().earlier_fractions(keep(case, profile))
    assert np.array_equal(Store().contours(found.key).labels, monday.review.labels)


def test_a_review_has_one_keeper_at_a_time(case, profile):
    record = keep(case, profile)
    with closing(ReviewWriter(Store(), dossier_of(case, profile, predicted=False))):
        with pytest.raises(OpenElsewhere):
            reopened(case, profile)
        with pytest.raises(OpenElsewhere):
            Store().delete(record.key)
    with pytest.raises(UQViewerError, match="holds an earlier review"):
        ReviewWriter(Store(), dossier_of(case, profile), resume=False)
    assert reopened(case, profile).review.can_undo


def test_a_full_disk_is_named_and_the_next_save_catches_up(case, profile, monkeypatch):
    keep(case, profile)
    record = dossier_of(case, profile, predicted=False)
    with closing(ReviewWriter(Store(), record)) as writer:
        saved = record.review.labels.copy()
        speckles = np.flatnonzero(np.random.default_rng(0).random(saved.size) < 0.3)
        record.review.paint(speckles, 1)
        record.review.finish_edit()
        with monkeypatch.context() as patch:
            # SQLite then refuses to grow the file, as it does on a full disk.
            patch.setattr(database, "SETTINGS", (*database.SETTINGS, "max_page_count = 1"))
            with pytest.raises(UQViewerError, match="is full; free some space"):
                writer.save()
        assert np.array_equal(Store().contours(record.key).labels, saved)
        writer.save()
    assert np.array_equal(Store().contours(record.key).labels, record.review.labels)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("PRAGMA user_version = 2", "newer release"),
        ("UPDATE reviews SET state = json_set(state, '$.format_version', 2)", "newer release"),
        ("UPDATE reviews SET state = '[1'", "damaged.*--delete"),
        ("UPDATE edits SET decisions = substr(decisions, 1, 9)", "damaged.*--delete"),
        ("DELETE FROM edits WHERE position = 0", "damaged.*--delete"),
        ("UPDATE bases SET labels = x'00'", "damaged.*--delete"),
    ],
)
def test_a_damaged_or_newer_review_is_refused_and_left_alone(case, profile, query, message):
    keep(case, profile)
    execute(query)
    before = Store().database.path.read_bytes()
    with pytest.raises(UQViewerError, match=message):
        reopened(case, profile)
    assert Store().database.path.read_bytes() == before


@pytest.mark.parametrize("content", [b"not a database" * 99, None])
def test_a_damaged_file_is_named(case, profile, content, capsys):
    keep(case, profile)
    path = Store().database.path
    path.write_bytes(content or path.read_bytes()[:5000])
    assert main(["reviews"]) == 1
    assert f"{path} is damaged" in capsys.readouterr().err


def test_the_contours_outlive_a_damaged_prediction(case, profile):
    kept = keep(case, profile)
    execute("UPDATE predictions SET archive = substr(archive, 2)")
    back = reopened(case, profile)
    assert back.prediction is None
    assert np.array_equal(back.review.labels, kept.review.labels)
    assert "verdict and doubts are not available" in back.concerns(1)[0]


def test_reviews_are_listed_and_deleted_without_a_trace(model, profile, capsys):
    name = "Ünique\x1b[2J\nName"
    key = keep(made_up_case(model, replace(IDENTITY, patient_name=name)), profile).key
    assert main(["reviews"]) == 0
    _, line = capsys.readouterr().out.splitlines()
    assert line.startswith(f"{key[:8]}  Ünique [2J Name  M-1")
    assert "1 of 3 approved" in line
    assert main(["reviews", "--delete", ""]) == main(["reviews", "--delete", "xyz"]) == 1
    assert main(["reviews", "--delete", key[:8].upper()]) == 0
    assert not Store().summaries()
    assert b"nique" not in Store().database.path.read_bytes()


def test_the_sample_of_version_1_opens(case, profile):
    Store().database.path.parent.mkdir(parents=True)
    shutil.copy(SAMPLE, Store().database.path)
    (summary,) = Store().summaries()
    assert (summary.patient_id, summary.edits, summary.state) == ("M-1", 2, "1 of 3 approved")
    back, expected = reopened(case, profile), dossier_of(case, profile)
    work_on(expected)
    assert back.review.approvals[2].reviewer.startswith("Zoë")
    for _ in range(2):
        assert np.array_equal(back.review.labels, expected.review.labels)
        back.review.redo(), expected.review.redo()
