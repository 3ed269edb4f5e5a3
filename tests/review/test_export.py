import errno

import nibabel
import numpy as np
import pytest

from tests.support.data import lps_of, make_grid
from uqviewer.errors import UQViewerError
from uqviewer.imaging.scan import Scan
from uqviewer.review import export
from uqviewer.review.export import export_labels
from uqviewer.triage.verdict import Level, Verdict

SCAN = Scan.from_array(np.zeros((6, 10, 8)), make_grid(tilt_degrees=(18.5, 5, -3)))
LABELS = np.zeros(SCAN.grid.shape, np.uint8)
LABELS[4, 7, 1] = 2


def test_a_voxel_lands_at_its_patient_position_with_the_verdict(tmp_path):
    export_labels(tmp_path / "a.nii.gz", SCAN, LABELS, Verdict(Level.OUT_OF_DISTRIBUTION, ()))
    image = nibabel.load(tmp_path / "a.nii.gz")
    (position,) = lps_of(image, np.asarray(image.dataobj) == 2)
    assert position == pytest.approx(SCAN.grid.to_patient_mm((4, 7, 1)), abs=1e-3)
    assert image.get_data_dtype() == np.uint8
    assert b"out_of_distribution" in image.header["descrip"].item()


def test_a_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "a.nii"
    path.write_text("earlier work")
    with pytest.raises(UQViewerError, match="already exists"):
        export_labels(path, SCAN, LABELS)
    assert path.read_text() == "earlier work"
    export_labels(path, SCAN, LABELS, overwrite=True)
    assert nibabel.load(path).shape == (8, 10, 6)


def test_a_full_disk_keeps_the_earlier_file_and_leaves_nothing(tmp_path, monkeypatch):
    def fill_up(image, path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(nibabel, "save", fill_up)
    (tmp_path / "a.nii").write_text("earlier work")
    for path in (tmp_path / "a.nii", tmp_path / "new" / "deeper" / "a.nii"):
        with pytest.raises(UQViewerError, match="no space left"):
            export_labels(path, SCAN, LABELS, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier work"]


def test_a_mirrored_file_is_caught_on_reading_back(tmp_path, monkeypatch):
    write = export.write_nifti
    monkeypatch.setattr(export, "write_nifti", lambda p, v, *rest: write(p, v[..., ::-1], *rest))
    with pytest.raises(UQViewerError, match="did not read back"):
        export_labels(tmp_path / "a.nii", SCAN, LABELS)
    assert not list(tmp_path.iterdir())
