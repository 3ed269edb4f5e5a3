import json
import shutil

import pytest

from tests.support.data import REPOSITORY
from uqviewer.errors import UQViewerError
from uqviewer.networks.folder import open_model
from uqviewer.triage.assessment import assess
from uqviewer.triage.profile import Profile, open_profile, save_profile

SAMPLE = REPOSITORY / "tests" / "samples" / "profile-1.json"


def test_the_sample_of_format_1_opens():
    profile = Profile.read(SAMPLE)
    assert (profile.title, profile.pixel_threshold) == ("Sample, revision 3", 0.32)
    assert profile.structures["CTV"].expected_dice(0.9) == pytest.approx(0.86)
    assert profile.known_features.distance([16 / 9, 49 / 9, 100 / 9]) == pytest.approx(0, abs=0.01)


def test_a_profile_is_bound_to_its_weights(model, profile, prediction, tmp_path):
    other = save_profile(profile.changed(model_sha256="0" * 64), tmp_path / "site.json")
    with pytest.raises(UQViewerError, match="made for other weights"):
        open_profile(model, tmp_path / "site.json")
    with pytest.raises(UQViewerError, match="made for other weights"):
        assess(prediction, other)


def test_an_ensemble_takes_its_first_members_default_and_no_other(model, profile, tmp_path):
    ensemble = open_model([model.folder, shutil.copytree(model.folder, tmp_path / "second")])
    assert open_profile(ensemble).changed(model_sha256=profile.model_sha256) == profile
    with pytest.raises(UQViewerError, match="made for other weights"):
        open_profile(ensemble, model.folder / "profile.json")


def test_saving_over_a_profile_makes_a_later_revision(model, profile, tmp_path):
    path = tmp_path / "site.json"
    assert [save_profile(profile, path, True).revision for _ in range(3)] == [1, 2, 3]
    assert save_profile(profile.named("Other"), path, True) == open_profile(model, path)
    assert open_profile(model, path).title == "Other, revision 1"
    for place, words in ((path, "already exists"), (tmp_path / "site.toml", "end its name in")):
        with pytest.raises(UQViewerError, match=words):
            save_profile(profile, place)


def test_a_profile_reads_the_same_as_people_type_it(model, profile, tmp_path):
    def typed(value):
        if isinstance(value, dict):
            return {key.swapcase(): typed(each) for key, each in value.items()}
        return str(value) if isinstance(value, float) else value

    content = profile.model_dump() | {
        "model_sha256": f" {profile.model_sha256.upper()}",
        "pixel_measure": profile.pixel_measure.replace("_", " ").title(),
    }
    text = json.dumps(typed(content), indent="\t").replace("\n", "\r\n")
    (tmp_path / "SITE.JSON").write_text(text, encoding="utf-8-sig")
    assert open_profile(model, tmp_path / "SITE.JSON") == profile


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"binary_entropy": 0.5', '"binary_entropy": 0,5', "0,5 with a point"),
        ('"binary_entropy": 0.5', '"binary_entropy": "0,5"', "0,5 with a point"),
        ('"binary_entropy": 0.5', '"binary_entropy": NaN', "pixel_thresholds.binary_entropy"),
        ('"binary_entropy": 0.5', '"binary_entrpy": 0.5', "binary_entrpy"),
        ('"slice_threshold": 0.15', '"slice_threshold": 15', "CTV.slice_threshold"),
        ('"caution_mi": 0.11', '"caution_mi": 0.11, "caution_mi": 9', "given twice"),
        ('"caution_mi": 0.11', '"caution_mi": 0.2', "above out_of_distribution_mi"),
        ('"max_volume_ml": 470', '"max_volume_ml": 4.7', "not under max_volume_ml"),
        ('"grain"', '"grian"', "grian is not one of"),
        ("-1.5", "1.5", "from low to high"),
        ('"rows": "', '"rows": "AAAA', "damaged"),
        ('"format_version": 1', '"format_version": 3, "more": 1', "update UQViewer"),
    ],
)
def test_a_mistyped_damaged_or_newer_profile_is_refused(tmp_path, old, new, message):
    (tmp_path / "site.json").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(UQViewerError, match=message):
        Profile.read(tmp_path / "site.json")


def test_a_profile_cut_short_anywhere_gets_a_message(tmp_path):
    content = SAMPLE.read_bytes()
    for length in range(0, len(content) - 1, 7):
        (tmp_path / "site.json").write_bytes(content[:length])
        with pytest.raises(UQViewerError, match="cannot be parsed"):
            Profile.read(tmp_path / "site.json")


@pytest.mark.parametrize("name", ["Colon", "ctv"])
def test_a_profile_must_list_each_structure_once(model, tmp_path, name):
    text = (model.folder / "profile.json").read_text("utf-8").replace('"Rectum"', f'"{name}"')
    (tmp_path / "site.json").write_text(text, "utf-8")
    with pytest.raises(UQViewerError, match="give it exactly CTV, Bladder, Rectum"):
        open_profile(model, tmp_path / "site.json")
