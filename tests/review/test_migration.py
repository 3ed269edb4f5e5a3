"""Stores that version 1 wrote, against what that release showed for them."""

import io
import json
import shutil
import subprocess
import sys
import zipfile
from contextlib import closing

import numpy as np
import pytest

from tests.support.data import REPOSITORY
from tests.support.store import execute, opened
from uqviewer.errors import UQViewerError
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Identity, Scan
from uqviewer.networks.folder import open_model
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store import database
from uqviewer.review.store.store import Store
from uqviewer.triage.profile import open_profile

SAMPLES = REPOSITORY / "tests" / "samples"
with zipfile.ZipFile(SAMPLES / "reviews-v1-worked.zip") as sample:
    SHOWN = json.loads(sample.read("shown.json"))
    ARRAYS = dict(np.load(io.BytesIO(sample.read("arrays.npz"))))
    OLD_FILE = sample.read("reviews.sqlite")
KEYS = {name: shown["summary"]["key"] for name, shown in SHOWN.items()}


@pytest.fixture(autouse=True)
def path(home):
    path = Store().database.path
    path.parent.mkdir(parents=True)
    path.write_bytes(OLD_FILE)
    return path


def new_record(name):
    summary, voxels = SHOWN[name]["summary"], ARRAYS[f"{name}.voxels"]
    identity = Identity(summary["patient_name"], summary["patient_id"], summary["acquired"])
    scan = Scan(voxels, Grid.from_affine(voxels.shape, ARRAYS["affine"]), identity)
    model = open_model()
    return ReviewRecord(scan, model.settings.structures, open_profile(model))


def files(path):
    return {each.name for each in path.parent.iterdir() if each.suffix != ".lock"}


def assert_as_shown(name):
    shown, review = SHOWN[name], Store().contours(KEYS[name])
    steps, summary = ARRAYS[f"{name}.steps"], shown["summary"]
    assert np.array_equal(review.labels, steps[summary["edits"]])
    assert sorted(review.locked) == shown["locked"]
    assert [edit.action for edit in review.history] == shown["actions"]
    for id, each in enumerate(summary["structures"].values(), start=1):
        old, new = each["approval"], review.approvals.get(id)
        assert (new and [new.reviewer, new.reason, list(new.concerns)]) == (
            old and [old["reviewer"], old["reason"], old["concerns"]]
        )
        review.withdraw_approval(id)
    review.locked.clear()
    while review.undo():
        pass
    for labels in steps:
        # Label maps would hide an overlap, which version 1 could not have.
        for id, structure in review.structures.items():
            assert np.array_equal(structure.mask.whole(labels.shape), labels == id)
        review.redo()


def test_contours_history_locks_and_approvals_come_over(path):
    for name in SHOWN:
        assert_as_shown(name)
    assert files(path) == {path.name}
    assert [entry.fraction for entry in Store().course(Identity("Made Up", "M1").patient)] == [
        *range(1, len(SHOWN) + 1)
    ]


@pytest.mark.parametrize("name", ["evicting", "adopted", "never_predicted"])
def test_the_scan_finds_its_review_with_verdict_and_findings(name):
    shown = SHOWN[name]
    with closing(Store().writer()) as writer:
        record = new_record(name)
        assert writer.open(record)
        assert (record.assessment and record.assessment.verdict.level) == shown["summary"][
            "verdict"
        ]
        queue = record.finding_queue
        accepted = [each.key for each in queue.findings if queue.status(each) == "accepted"]
        assert sorted(accepted) == shown["accepted"]
        writer.save(record.snapshot())
    assert record.summary().moved_thresholds == shown["summary"]["moved_thresholds"]
    assert len(Store().entries()) == len(SHOWN)
    assert bool(Store().prior(record.key).image) == bool(record.review.approvals)


def test_the_first_sample_opens_as_the_manual_shows(path):
    shutil.copy(SAMPLES / "reviews-v1.sqlite", path)
    (summary,) = Store().summaries()
    assert (summary.patient_id, summary.edits, summary.state) == ("M-1", 2, "1 of 3 approved")
    review = Store().contours(summary.key)
    assert review.labels.shape == (16, 128, 112)
    assert review.volume_ml(1) == pytest.approx(summary.structures["CTV"].volume_ml)
    assert review.approvals[2].reviewer.startswith("Zoë")


def test_a_kill_midway_loses_nothing_and_the_work_goes_on(path):
    code = (
        "import os; from uqviewer.review.store.store import Store;"
        "Store().entries(lambda done, total: done == 3 and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode != 0
    assert path.read_bytes() == OLD_FILE
    assert len(files(path)) == 2
    for name in SHOWN:
        assert_as_shown(name)
    assert files(path) == {path.name}


def test_a_full_disk_leaves_the_old_file(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "SETTINGS", (*database.SETTINGS, "max_page_count = 30"))
        with pytest.raises(UQViewerError, match="is full"):
            Store().entries()
    assert path.read_bytes() == OLD_FILE
    assert len(Store().summaries()) == len(SHOWN)


def test_one_bad_review_stops_no_other_and_the_old_file_stays(path):
    execute(f"DELETE FROM edits WHERE position = 1 AND key = '{KEYS['evicting']}'")
    execute(f"UPDATE predictions SET archive = x'00' WHERE key = '{KEYS['drawn_first']}'")
    unknown = "summary = json_set(summary, '$.unknown', 1)"
    execute(f"UPDATE reviews SET {unknown} WHERE key = '{KEYS['untouched']}'")
    before = path.read_bytes()
    problems = {entry.key: entry.problem for entry in Store().entries() if entry.problem}
    assert problems == {KEYS["evicting"]: "Damaged", KEYS["untouched"]: "From a newer release"}
    assert path.with_name("reviews-version-1.sqlite").read_bytes() == before
    for name in SHOWN.keys() - {"evicting"}:
        assert_as_shown(name)
    with pytest.raises(UQViewerError, match="damaged before the upgrade"):
        opened(new_record("evicting"))


def test_an_approval_that_version_1_stored_beside_other_edits_is_dropped():
    """As after a backup was restored under an open review."""
    other = f"SELECT decisions FROM edits WHERE position = 4 AND key = '{KEYS['drawn_first']}'"
    execute(
        f"UPDATE edits SET decisions = ({other}) WHERE position = 1 AND key = '{KEYS['adopted']}'"
    )
    assert list(Store().contours(KEYS["adopted"]).approvals) == [2]
    assert not any(summary.approved for summary in Store().summaries())
