import json

import numpy as np
import pytest
import SimpleITK

from tests.support.cases import PELVIC, WANTED, noise, organs, save, structures
from uqviewer.cases.naming import parse_names
from uqviewer.cases.sources import read_cases, structure_names
from uqviewer.errors import UQViewerError

BY_VALUE = {"0": "background", "1": "rectum", "2": "prostate", "3": "bladder"}
BY_NAME = {name: int(value) for value, name in BY_VALUE.items()}
CHANNELS = {"0": "ADC", "1": "T2w"}
LISTED = [{"image": "./imagesTr/p_1.nii.gz", "label": "./labelsTr/p_1.nii.gz"}]
WITH_ADC = WANTED.changed(companions=("ADC",))


def describe(folder, **content):
    (folder / "dataset.json").write_text(json.dumps({"licence": "none", **content}))


def add_case(folder, name, seed, ending="Tr", channels=1):
    for channel in range(channels):
        save(folder / f"images{ending}/{name}_000{channel}.nii.gz", noise(seed + channel))
    save(folder / f"labels{ending}/{name}.nii.gz", organs(2, 3, 1))


def decathlon(folder):
    save(folder / "imagesTr/p_1.nii.gz", noise(0), noise(1))
    save(folder / "labelsTr/p_1.nii.gz", organs(2, 3, 1))
    describe(folder, labels=BY_VALUE, modality=CHANNELS, training=LISTED, test=["./imagesTs/x.nii"])


def nnunet_1(folder):
    add_case(folder, "p_1", 0, channels=2)
    describe(folder, labels=BY_VALUE, modality=CHANNELS, training=LISTED, test=[])


def nnunet_2(folder):
    add_case(folder, "p_1", 0, channels=2)
    (folder / "labelsTr/._p_1.nii.gz").write_bytes(b"left by macOS")
    describe(folder, labels=BY_NAME, channel_names=CHANNELS, file_ending=".nii.gz")


def nnunet_2_as_metaimage(folder):
    nnunet_2(folder)
    for path in folder.glob("*/p_1*.nii.gz"):
        SimpleITK.WriteImage(SimpleITK.ReadImage(path), str(path).replace(".nii.gz", ".mha"))
        path.unlink()


def nnunet_2_with_listed_files(folder):
    add_case(folder, "p_1", 0, ending="Elsewhere", channels=2)
    files = {
        "images": [f"imagesElsewhere/p_1_000{n}.nii.gz" for n in range(2)],
        "label": "labelsElsewhere/p_1.nii.gz",
    }
    describe(folder, labels=BY_NAME, channel_names=CHANNELS, dataset={"p_1": files})


@pytest.mark.parametrize(
    "write", [decathlon, nnunet_1, nnunet_2, nnunet_2_as_metaimage, nnunet_2_with_listed_files]
)
def test_channels_and_labels_are_taken_by_name(tmp_path, write):
    write(tmp_path)
    (case,) = read_cases(tmp_path)
    scan, labels = case.load(PELVIC, WITH_ADC)
    assert (case.name, structure_names([case])) == ("p_1", ("rectum", "prostate", "bladder"))
    assert np.array_equal(scan.voxels, noise(1))
    assert np.array_equal(scan.companions[0].voxels, noise(0))
    assert np.array_equal(labels, organs())


def test_regions_join_values(tmp_path):
    add_case(tmp_path, "p_1", 0)
    regions = {"background": 0, "organs": [1, 3], "target": 2}
    describe(tmp_path, labels=regions, channel_names={"0": "MRI"})
    (case,) = read_cases(tmp_path)
    assert np.array_equal(case.load(structures("Target", "Organs"), WANTED)[1], organs(1, 2, 2))
    assert structure_names([case]) == ("target", "organs")


@pytest.mark.parametrize(
    ("rules", "trained"),
    [
        (["bladder=Blaas"], ("CTV", "Bladder", "Rectum")),
        (["CTV=PZ+TZ", "Bladder=", "Rectum="], ("CTV",)),
        (["Urethra", "CTV=Prostate"], ("Urethra", "CTV")),
    ],
)
def test_rules_amend_the_known_structures_unless_they_bring_a_new_one(tmp_path, rules, trained):
    nnunet_2(tmp_path)
    cases = read_cases(tmp_path, parse_names(rules))
    assert structure_names(cases, ["CTV", "Bladder", "Rectum"]) == trained


def test_a_patients_fractions_stay_together_and_a_labelled_test_folder_is_the_test_split(tmp_path):
    for patient in range(8):
        for fraction in range(2):
            add_case(tmp_path, f"pat{patient}_fx{fraction}", 2 * patient + fraction)
    add_case(tmp_path, "pat8_fx0", 20, "Ts")
    describe(tmp_path, labels=BY_NAME, channel_names={"0": "T2"})
    cases = read_cases(tmp_path)
    assert len({(case.patient, case.split) for case in cases}) == 9
    assert [case.name for case in cases if case.split == "test"] == ["pat8_fx0"]
    assert [case.name for case in cases if case.split_given] == ["pat8_fx0"]

    add_case(tmp_path, "pat3_fx2", 21, "Ts")
    with pytest.raises(UQViewerError, match=r"labelsTs/pat3_fx2.nii.gz \(test\) are of one"):
        read_cases(tmp_path)


def test_a_set_without_the_models_contrast_is_refused(tmp_path):
    add_case(tmp_path, "p_1", 0, channels=2)
    describe(tmp_path, labels=BY_NAME, channel_names={"0": "T1", "1": "FLAIR"})
    with pytest.raises(UQViewerError, match=r"no T2 image \(its channels: T1, FLAIR\)"):
        read_cases(tmp_path)[0].load(PELVIC, WANTED)


@pytest.mark.parametrize("text", ["{", "[]", '{"labels": {"CTV": "one"}}', '{"labels": [1]}'])
def test_a_faulty_description_is_named(tmp_path, text):
    (tmp_path / "dataset.json").write_text(text)
    with pytest.raises(UQViewerError, match=r"dataset\.json .*correct the file"):
        read_cases(tmp_path)
