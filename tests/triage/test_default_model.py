"""What the default model and its profile must do together."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.data import COHORT
from uqviewer import api
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.boxes import box_grid, whole_box
from uqviewer.imaging.resampling import regrid
from uqviewer.imaging.scan import Scan
from uqviewer.triage.verdict import Level


@pytest.fixture(scope="module")
def segmenter():
    return api.Segmenter("prostate-t2-sv", device="cpu")


def test_the_synthetic_pelvis_gets_four_structures_with_bands(segmenter, pelvis_and_labels):
    scan, labels = pelvis_and_labels
    result = segmenter.segment(scan)
    assert result.assessment.verdict.level == Level.IN_DISTRIBUTION
    assert list(result.assessment.structures) == ["CTV", "Bladder", "Rectum", "SeminalVes"]
    for label, (name, structure) in enumerate(result.assessment.structures.items(), start=1):
        inner, outer = result.band(name)
        assert inner.sum() < np.count_nonzero(result.prediction.labels == label) < outer.sum()
        assert structure.volume_range_ml[0] < structure.volume_ml < structure.volume_range_ml[1]
    assert min(volume_dice(result.prediction.labels == n, labels == n) for n in (1, 2, 3)) > 0.88


@pytest.mark.real_data
@pytest.mark.parametrize("factor", [0.7, 1.4])
def test_a_wrong_pixel_spacing_draws_a_warning(segmenter, factor):
    scan = api.open_scan(COHORT / "images" / "promise12-27.nii.gz")
    spacing_mm = np.multiply(scan.grid.spacing_mm, (1, factor, factor))
    result = segmenter.segment(replace(scan, grid=regrid(scan.grid, scan.grid.shape, spacing_mm)))
    assert "check the image's pixel spacing" in " ".join(result.assessment.verdict.reasons)


def test_vesicles_that_are_cut_off_draw_no_warning(segmenter, pelvis_and_labels):
    scan, labels = pelvis_and_labels
    top = np.flatnonzero((labels == 1).any(axis=(1, 2)))[-1]
    box = (slice(0, top + 3), *whole_box(scan.grid.shape)[1:])
    result = segmenter.segment(Scan.from_array(scan.voxels[box], box_grid(scan.grid, box)))
    assert (result.prediction.labels[-1] == 4).any()
    assert "SeminalVes" not in " ".join(result.assessment.verdict.reasons)
