from contextlib import closing

import numpy as np
import pytest

from tests.support.cases import GRID, PELVIC, WANTED, noise, organs, structures
from tests.support.dicom import write_series
from uqviewer.cases.sources import read_cases, structure_names
from uqviewer.errors import UQViewerError
from uqviewer.formats.study import open_study
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store.store import Store


@pytest.fixture
def review(tmp_path, profile, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def store(seed, approved):
        write_series(tmp_path / str(seed), noise(seed), GRID, PatientID=f"P{seed}")
        record = ReviewRecord(open_study(tmp_path / str(seed)).series[0].load(), PELVIC, profile)
        with closing(Store().writer()) as writer:
            record.review.start_from(organs())
            record.approve(approved, "Reviewer", "Checked")
            writer.save(record.snapshot())

    return store


def test_only_reviews_that_are_approved_whole_become_cases(review):
    review(0, approved=[1, 2])
    with pytest.raises(UQViewerError, match="No stored review has all"):
        read_cases("reviews")
    review(1, approved=[1, 2, 3])
    (case,) = read_cases("reviews")
    scan, labels = case.load(structures("Rectum", "CTV"), WANTED)
    assert (case.patient, structure_names([case])) == ("P1", ("CTV", "Bladder", "Rectum"))
    assert np.array_equal(scan.voxels, noise(1))
    assert np.array_equal(labels, organs(2, 0, 1))


def test_contours_are_never_laid_on_a_scan_that_has_replaced_the_reviewed_one(review, tmp_path):
    review(0, approved=[1, 2, 3])
    write_series(tmp_path / "0", noise(9), GRID, PatientID="P0")
    with pytest.raises(UQViewerError, match="no longer holds the scan that was reviewed"):
        read_cases("reviews")[0].load(PELVIC, WANTED)
