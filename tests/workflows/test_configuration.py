import json
import shutil
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.networks.folder import open_model
from uqviewer.settings import Site, data_folder, open_site
from uqviewer.triage.profile import open_profile
from uqviewer.triage.provenance import Provenance
from uqviewer.workflows import configuration
from uqviewer.workflows.calibration import CalibrationResult
from uqviewer.workflows.configuration import commission, configure
from uqviewer_app.cli import main
from uqviewer_app.commands.contouring import segmenter_for


def profile_for(model, path, threshold=0.123):
    profile = open_profile(open_model(model)).with_slice_threshold("CTV", threshold)
    profile.named("Ours").write(path)
    return path


def site_file(folder, text):
    (folder / "site.toml").write_text(text)
    return folder / "site.toml"


@pytest.mark.parametrize("model", ["prostate-t2", "van-lente", ["van-lente", "prostate-t2"]])
def test_a_profile_selects_its_weights_and_stays_in_use(tmp_path, model):
    path, weights = profile_for(model, tmp_path / "ours.json"), open_model(model)
    assert configure(profile=path).model == weights
    assert main(["use", "--profile", str(path)]) == 0
    for found in (configure(), configure(model), api.Segmenter().configuration):
        assert (found.model, found.profile.title) == (weights, "Ours, revision 1")
        assert found.departure == ""


def test_options_override_the_site_and_the_departure_is_said(tmp_path):
    assert configure("van-lente").departure == ""
    commission(profile=profile_for("prostate-t2", tmp_path / "ours.json"))
    other = configure("van-lente")
    assert other.profile == open_profile(other.model)
    assert "not the commissioned model, which is prostate-t2" in other.departure
    moved = configure(profile=profile_for("prostate-t2", tmp_path / "moved.json", 0.124))
    assert "not the commissioned profile" in moved.departure


def test_a_lost_profile_stops_work_until_another_is_commissioned(tmp_path):
    path = profile_for("prostate-t2", tmp_path / "ours.json")
    commission(profile=path)
    path.rename(tmp_path / "moved.json")
    with pytest.raises(UQViewerError, match=r"site settings name a profile.*ours\.json"):
        configure()
    assert commission(profile=tmp_path / "moved.json").profile.name == "Ours"


def test_paths_are_relative_to_the_settings_file(tmp_path):
    shutil.copytree(open_model("prostate-t2").folder, tmp_path / "mine")
    profile_for("prostate-t2", tmp_path / "ours.json")
    commission(site=site_file(tmp_path, 'Model = "mine"\nProfile = "ours.json"'))
    assert (configure().model.folder, configure().profile.name) == (tmp_path / "mine", "Ours")
    commission(site=site_file(tmp_path, 'ae_title = "OTHER"'))
    assert (open_site().ae_title, configure().profile.name) == ("OTHER", "Ours")
    assert commission(site=site_file(tmp_path, 'model = "mine"')).profile.name == "Ours"
    assert commission(site=site_file(tmp_path, 'model = "van-lente"')).site.profile is None


def test_a_relative_inbox_does_not_move_with_the_working_folder(tmp_path):
    commission(site=site_file(tmp_path, '[receive]\ninbox = "incoming"'))
    assert open_site().receive.inbox == tmp_path / "incoming"


def test_settings_as_people_type_them(tmp_path):
    text = '[receive]\naccept = "MRSIM, MRL"\n[destinations]\nae_title = "A"\nhost = "b"\nport = 1'
    site = open_site(site_file(tmp_path, text))
    assert (site.receive.accept, site.destination(None).title) == (("MRSIM", "MRL"), "A (b:1)")
    with pytest.raises(UQViewerError, match="with / for each backslash"):
        open_site(site_file(tmp_path, r'profile = "C:\Users\me\ours.json"'))


def test_replaced_settings_are_named_and_kept(tmp_path, capsys):
    before = commission(site=site_file(tmp_path, '[derived.PTV]\nfrom = "CTV"\nmargin_mm = 5')).site
    use = ["use", "--site", str(site_file(tmp_path, 'ae_title = "OTHER"'))]
    assert (main(use), main(use)) == (0, 0)
    assert capsys.readouterr().out.count("replaced: derived (removed).") == 1
    assert open_site(data_folder() / "site-replaced.json") == before


def test_calibrating_does_not_write_over_the_commissioned_profile(tmp_path, capsys):
    commission(profile=(path := profile_for("prostate-t2", tmp_path / "ours.json")))
    assert main(["calibrate", "cases.csv", "--out", str(path), "--overwrite"]) == 1
    assert "is the commissioned profile" in capsys.readouterr().err
    moved = configure().profile.with_slice_threshold("CTV", 0.5)
    with pytest.raises(UQViewerError, match="is the commissioned profile"):
        CalibrationResult(moved, moved, None, ()).save(path, overwrite=True)
    assert configure().profile.structures["CTV"].slice_threshold == 0.123


def test_a_site_with_stored_reviews_keeps_its_model_when_the_default_changes(monkeypatch):
    monkeypatch.setattr(configuration, "DEFAULT_MODEL", "van-lente")
    assert configure().model.settings.name == "van-lente"
    review = SimpleNamespace(
        started=datetime.now(UTC),
        synthetic=False,
        model_sha256=open_model("prostate-t2").settings.weights_sha256,
    )
    monkeypatch.setattr("uqviewer.review.store.store.Store.summaries", lambda *_: [review])
    assert configure().model.settings.name == "prostate-t2"
    monkeypatch.setattr("uqviewer.review.store.store.Store.summaries", lambda *_: [])
    assert configure().model.settings.name == "prostate-t2"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[structures.Blader]\nname = 'Blase'", "the structure Blader"),
        ("[acceptance.structures.Rectun]\nmin_dice = 0.8", "the structure Rectun"),
        ("[structures.Bladder]\nname = 'rectum'", "both Bladder and Rectum"),
        ("[structures.CTV]\naliases = 'Bladder'", "both CTV and Bladder"),
        ("[acceptance]\nmin_unusual_scans_warned_percent = 0.9", "such as 90"),
        ("model = 'prostate'", "no model at prostate"),
    ],
)
def test_settings_that_do_not_fit_the_model_are_refused(tmp_path, text, cause):
    with pytest.raises(UQViewerError, match=cause):
        commission(site=site_file(tmp_path, text))
    assert open_site() == Site()


def test_a_result_carries_its_provenance(tmp_path, monkeypatch, pelvis, prediction, model):
    commission(profile=profile_for(model.folder, tmp_path / "ours.json"))
    monkeypatch.setattr("uqviewer.inference.predictor.Predictor.predict", lambda *_: prediction)
    api.segment(pelvis).save(tmp_path / "out")
    summary = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (summary["profile"], summary["structures"]["CTV"]["slice_threshold"]) == ("Ours", 0.123)
    assert Provenance(**summary["provenance"]) == configure().provenance
    moved = Provenance.of(model.settings, configure().profile.with_pixel_threshold(0.4))
    assert moved.profile_sha256 != summary["provenance"]["profile_sha256"]


def test_the_command_line_gives_an_ensembles_aleatoric_map_if_any_member_has_one():
    members = ["prostate-t2", "van-lente"]
    has_variance = [open_model(each).settings.network.variance_channel for each in members]
    assert sorted(has_variance) == [False, True]
    options = {"profile": None, "passes": 2, "seed": 0, "device": "cpu", "site": None}
    assert segmenter_for(
        SimpleNamespace(model=members, maps=["aleatoric"], **options)
    ).model.members
    alone = [members[has_variance.index(False)]]
    with pytest.raises(UQViewerError, match="variance channel"):
        segmenter_for(SimpleNamespace(model=alone, maps=["aleatoric"], **options))
