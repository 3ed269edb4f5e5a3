from collections import Counter
from pathlib import Path

import nibabel
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cases import GRID, noise, save
from tests.support.data import as_nibabel
from tests.support.dicom import write_series
from uqviewer.cases.case import Case
from uqviewer.cases.splits import split_by_patient
from uqviewer.errors import UQViewerError


def case(patient, image, split=""):
    return Case(name=patient, patient=patient, split=split, place=patient, image=Path(image))


def drawn(patients):
    cases = split_by_patient([case(str(each), f"absent/{each}.nii") for each in patients])
    return {each.patient: each.split for each in cases}


def test_a_drawn_split_is_the_same_in_every_release_and_order():
    splits = drawn(range(12))
    assert splits == drawn(reversed(range(12)))
    assert {patient: split for patient, split in splits.items() if split != "train"} == {
        "9": "test",
        "8": "validation",
        "10": "validation",
        "4": "validation",
    }


def test_about_seven_in_ten_patients_are_trained_on():
    counts = Counter(drawn(range(2000)).values())
    assert dict(counts) == pytest.approx({"train": 1400, "validation": 300, "test": 300}, abs=60)


@given(st.sets(st.integers(0, 999), min_size=5, max_size=30), st.sets(st.integers(0, 999)))
def test_a_patient_who_was_trained_on_is_never_held_out_as_the_cohort_grows(first, more):
    before, after = drawn(first), drawn(first | more)
    counts = Counter(before.values())
    assert counts["test"] >= 1
    assert counts["validation"] >= min(3, len(first) - counts["test"])
    assert all(after[patient] == "train" for patient in before if before[patient] == "train")


def test_a_patients_scans_and_their_copies_stay_together(tmp_path):
    cases = []
    for number in range(12):
        for name in (f"{number}.nii", f"copy{number}.nii.gz"):
            save(tmp_path / name, noise(number))
        cases += [
            case(f"P{number}", tmp_path / f"{number}.nii"),
            case(f"p-00{number}", tmp_path / f"absent{number}.nii"),
            case(f"anonymous{number}", tmp_path / f"copy{number}.nii.gz"),
        ]
    splits = [each.split for each in split_by_patient(cases)]
    assert splits[0::3] == splits[1::3] == splits[2::3]
    assert set(splits) == {"train", "validation", "test"}


@pytest.mark.parametrize(("one", "other"), [("A", "a"), ("007", "7"), ("Zoë 1", "ZOE_01")])
def test_one_patient_in_two_splits_is_refused(one, other):
    with pytest.raises(UQViewerError, match=rf"{one} \(train\) and {other} \(test\) are of one"):
        split_by_patient([case(one, "a.nii", "train"), case(other, "b.nii", "test")])


def test_patients_whose_numbers_only_run_together_alike_are_two():
    cases = [case("1-11", "a.nii", "train"), case("11-1", "b.nii", "test")]
    assert split_by_patient(cases) == cases


@pytest.mark.parametrize("twin", ["sub/../a.nii", "mirrored.nii.gz", "dicom"])
def test_one_image_in_two_splits_is_refused_in_any_format(tmp_path, twin):
    save(tmp_path / "a.nii", noise(0))
    save(tmp_path / "sub/b.nii", noise(1))
    mirrored = as_nibabel(noise(0), GRID).as_reoriented([[0, -1], [1, -1], [2, -1]])
    nibabel.save(mirrored, tmp_path / "mirrored.nii.gz")
    write_series(tmp_path / "dicom", noise(0), GRID)
    fair = [case("A", tmp_path / "a.nii", "train"), case("B", tmp_path / "sub/b.nii", "test")]
    assert split_by_patient(fair) == fair
    with pytest.raises(UQViewerError, match=r"A \(train\) and C \(test\) show the same image"):
        split_by_patient([*fair, case("C", tmp_path / twin, "test")])
