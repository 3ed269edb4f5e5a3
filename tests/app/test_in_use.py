from uqviewer.triage.provenance import Provenance
from uqviewer.workflows.configuration import commission
from uqviewer.workflows.last_check import note_check


def test_the_window_says_what_is_in_use_and_when_it_is_not_the_commissioned_one(
    no_network, start_window, model, profile, case, tmp_path
):
    profile.with_slice_threshold("CTV", 0.2).named("Linac 1").write(tmp_path / "ours.json")
    commission(profile=tmp_path / "ours.json")
    user = start_window(model)
    label, notice = user.window.in_use.label, user.window.in_use.notice
    assert "not the commissioned profile, which is Linac 1" in notice.text()
    assert notice.isVisible()
    user.run("model.commissioned")
    assert label.text() == f"{model.settings.name}  ·  Linac 1, revision 1"
    assert not notice.isVisible()

    user.session.open(case.scan)
    user.deliver(case.prediction)
    user.session.set_profile(user.session.profile.with_slice_threshold("CTV", 0.3))
    assert label.text().endswith("thresholds moved")


def test_the_window_says_when_the_software_has_changed_since_the_last_pass(
    no_network, start_window, model, profile, monkeypatch
):
    commission(model.folder)
    note_check(Provenance.of(model.settings, profile), passed=True)
    assert not start_window(model).window.in_use.notice.isVisible()
    monkeypatch.setattr("uqviewer.workflows.last_check.software_sha256", lambda: "a later build")
    assert "software has changed since" in start_window(model).window.in_use.notice.text()
