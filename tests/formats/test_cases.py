import nibabel
import numpy as np
import pytest

from tests.support.data import as_nibabel, make_grid
from uqviewer.errors import UQViewerError
from uqviewer.formats.cases import read_cases

CLEAN = "patient,split,image,label\nA,train,i/a.nii,l/a.nii\nB,validation,i/b.nii,l/b.nii\n"


def read(folder, text):
    (folder / "cases.csv").write_bytes(text.encode())
    return [(c.patient, c.split, c.image, c.label) for c in read_cases(folder)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n,,,\r\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("train", "Train").replace("patient", "PATIENT"),
        "\ufeff" + CLEAN,
        "Our cohort\n\n" + CLEAN,
    ],
)
def test_a_list_as_spreadsheets_save_it_reads_like_a_clean_one(tmp_path, text):
    assert read(tmp_path, text) == [
        ("A", "train", tmp_path / "i/a.nii", tmp_path / "l/a.nii"),
        ("B", "validation", tmp_path / "i/b.nii", tmp_path / "l/b.nii"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "a,test,c.nii,d.nii", "puts a in both train and test"),
        (CLEAN + "C,test,i/a.nii,d.nii", r"a\.nii in both train and test"),
        (CLEAN + "C,tset,c.nii,d.nii", "Line 4 .* 'tset'"),
        (CLEAN + "C,test,c.nii", "Line 4 .* no label"),
        ("a,b\n1,2", "no header row"),
    ],
)
def test_leakage_and_faults_are_named(tmp_path, text, message):
    with pytest.raises(UQViewerError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("value", "tilt", "message"), [(4, 0, "whole numbers 0 to 3"), (1, 5, "not on the grid")]
)
def test_unusable_labels_are_refused(tmp_path, value, tilt, message):
    voxels = np.full((6, 10, 8), value, np.uint8)
    nibabel.save(as_nibabel(voxels, make_grid()), tmp_path / "i.nii")
    nibabel.save(as_nibabel(voxels, make_grid(tilt_degrees=(tilt, 0, 0))), tmp_path / "l.nii")
    read(tmp_path, "patient,split,image,label\nA,train,i.nii,l.nii")
    with pytest.raises(UQViewerError, match=message):
        read_cases(tmp_path)[0].load(3)
