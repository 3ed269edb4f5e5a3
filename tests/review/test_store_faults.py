"""A seeded walk over edits, undo, approval, kills, full disks and swapped store files."""

import shutil
from contextlib import closing, suppress

import numpy as np
import pytest

from tests.support.data import REPOSITORY, make_grid
from tests.support.predictions import make_prediction
from tests.support.reviews import IDENTITY
from tests.support.store import comparable
from uqviewer.errors import UQViewerError
from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.scan import Scan
from uqviewer.review import membership
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store import database
from uqviewer.review.store.store import Store

GRID = make_grid((5, 24, 24), (3, 1, 1))
STEPS = 60


class Walk:
    def __init__(self, seed, model, profile, monkeypatch, tmp_path):
        self.random, self.model, self.profile = np.random.default_rng(seed), model, profile
        self.patch, self.crash_folder = monkeypatch, tmp_path / "crash"
        self.scan = Scan.from_array(self.random.random(GRID.shape), GRID, IDENTITY)
        self.path, self.settings = Store().database.path, database.SETTINGS
        #: Every mask that was ever approved, by the approval's reason.
        self.signed = {}
        self.backups, self.failures, self.kills = [], 0, 0
        self.open()
        self.save()

    def new_record(self):
        return ReviewRecord(self.scan, self.model.settings.structures, self.profile)

    def open(self):
        self.record, self.writer = self.new_record(), Store().writer()
        self.writer.open(self.record)

    def on_disk(self, folder=None):
        """What would reopen. No approval in it may cover another mask than it was given for."""
        review = Store(folder).contours(self.record.key)
        for id, approval in review.approvals.items():
            assert review.mask(id) == self.signed[approval.reason]
        return comparable(review.state())

    def save(self):
        self.writer.save(self.record.snapshot())
        self.last_saved = comparable(self.record.review.state())
        assert self.on_disk() == self.last_saved
        self.backups.append(self.path.read_bytes())

    def work(self):
        record, random, review = self.record, self.random, self.record.review
        id = int(random.choice(list(review.structures)))
        voxels = np.flatnonzero(random.random(np.prod(GRID.shape)) < random.choice([0.02, 0.5]))
        with suppress(UQViewerError):
            match random.integers(12):
                case 0 | 1 | 2:
                    review.paint(voxels, id)
                case 3:
                    review.erase(voxels, id)
                case 4 | 5:
                    review.undo()
                case 6:
                    review.redo()
                case 7 if id not in review.approvals:
                    self.signed[reason := str(len(self.signed))] = review.mask(id)
                    record.approve([id], "Made-up reviewer", reason)
                case 8 | 9:
                    review.withdraw_approval(next(iter(review.approvals), id))
                case 10:
                    recipe = Derivation(sources=(review.structures[id].name,), ring_mm=2)
                    membership.add_structure(review, f"Ring {random.integers(2)}", recipe=recipe)
                case 11:
                    count = len(record.model_structures)
                    shares = random.dirichlet([0.2] * (count + 1), GRID.shape)
                    prediction = make_prediction(self.model, np.moveaxis(shares, -1, 0)[1:])
                    record.take_prediction(prediction, self.profile)
            review.finish_edit()
        review.abandon_edit()

    def fill_disk(self):
        with self.patch.context() as patch:
            patch.setattr(database, "SETTINGS", (*self.settings, "max_page_count = 1"))
            try:
                self.save()
            except UQViewerError:
                self.failures += 1
        assert self.on_disk() == self.last_saved

    def swap_file(self):
        match self.random.integers(4):
            case 0:
                self.path.unlink()
            case 1:
                shutil.copy(REPOSITORY / "tests" / "samples" / "reviews-v1.sqlite", self.path)
            case 2:
                self.path.write_bytes(self.path.read_bytes()[:3000])
                with pytest.raises(UQViewerError, match="damaged"):
                    self.save()
                self.path.write_bytes(self.backups[self.random.integers(len(self.backups))])
            case 3:
                self.path.write_bytes(self.backups[self.random.integers(len(self.backups))])
        self.save()

    def kill(self):
        """The files are copied in the middle of a save, which is how a kill leaves them."""
        connect, countdown = (
            database.sqlite3.connect,
            iter(range(self.random.integers(8, 30), -99, -1)),
        )
        shutil.rmtree(self.crash_folder, ignore_errors=True)

        def copy_files(statement):
            due = next(countdown, 0) <= 0 or statement == "COMMIT"
            if due and not self.crash_folder.exists():
                shutil.copytree(self.path.parent, self.crash_folder / "reviews")

        def traced(*arguments, **options):
            connection = connect(*arguments, **options)
            # With no room to hold them, changed pages go to the file before the commit.
            connection.execute("PRAGMA cache_size = 1")
            connection.set_trace_callback(copy_files)
            return connection

        with self.patch.context() as patch:
            patch.setattr(database.sqlite3, "connect", traced)
            self.writer.save(self.record.snapshot())
        self.writer.close()
        self.kills += any(self.crash_folder.rglob("*-journal"))
        shutil.copytree(self.crash_folder / "reviews", self.path.parent, dirs_exist_ok=True)
        assert self.on_disk() == self.last_saved
        self.open()
        assert comparable(self.record.review.state()) == self.last_saved


@pytest.mark.parametrize("seed", range(3))
def test_what_reopens_is_what_was_last_saved(seed, model, profile, monkeypatch, tmp_path):
    walk = Walk(seed, model, profile, monkeypatch, tmp_path)
    events = (walk.save, walk.fill_disk, walk.swap_file, walk.kill)
    for _ in range(STEPS):
        walk.work()
        if walk.random.random() < 0.6:
            events[walk.random.integers(len(events))]()
    with closing(walk.writer):
        walk.save()
    assert min(walk.failures, walk.kills, len(walk.signed)) > 0
