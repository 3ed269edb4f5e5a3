"""A receiver that is left running notices what its physicist does meanwhile."""

import json
import subprocess
import sys

import pydicom

from tests.support.data import REPOSITORY
from tests.support.network import free_port, storescp
from tests.support.service import MODEL, wait_for
from uqviewer import api
from uqviewer.exchange.ledger import State, list_arrivals
from uqviewer.settings import Site
from uqviewer.triage.verdict import Level
from uqviewer.workflows.arrival_list import list_entries
from uqviewer.workflows.arrival_progress import Contoured
from uqviewer.workflows.configuration import commission, configure
from uqviewer.workflows.last_check import note_check


def test_receive_follows_the_settings_and_waits_while_they_are_broken(series, tmp_path):
    site = Site(model=MODEL, receive={"port": 0, "accept": "UQVIEWER", "quiet_seconds": 0.1})
    profile, path = commission(site=site).profile.named("Ours"), tmp_path / "ours.json"
    command = [sys.executable, "-m", "tests.support.service", "receive", "--out", tmp_path / "out"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*command, "--once"], cwd=REPOSITORY, **pipes) as receiver:
        try:
            address = next(line for line in receiver.stdout if "Listening" in line).split()[2]
            site.changed(profile=path, structures={"CTV": {"name": "CTV_New"}}).save()
            api.send(series(), address.rstrip(";"))
            assert "ours.json" in next(line for line in receiver.stdout if "held up" in line)
            assert [each.state for each in list_arrivals()] == [State.RECEIVED]
            profile.write(tmp_path / "written.json")
            (tmp_path / "written.json").rename(path)
            assert receiver.stdout.read().count("The settings have changed.") == 1
        finally:
            receiver.kill()
    (folder,) = (tmp_path / "out").iterdir()
    assert json.loads((folder / "result.json").read_text())["provenance"]["profile_name"] == "Ours"
    assert pydicom.dcmread(folder / "rtstruct.dcm").StructureSetROISequence[0].ROIName == "CTV_New"


def test_nothing_is_forwarded_after_a_failed_check(listen, series):
    provenance = configure(MODEL).provenance
    note_check(provenance, passed=False)
    service = listen(to=free_port())
    assert service.next(saying="did not pass").is_fault
    service.bring(series()).release()
    held = service.next(Contoured).arrival
    assert (held.state, "`uqviewer check` did not pass" in held.reason) == (State.HELD, True)
    note_check(provenance, passed=True)
    service.bring(series(SeriesInstanceUID="1.2.10")).release()
    assert service.next(Contoured).arrival.state is State.SENDING


def test_a_held_result_shows_every_reason_that_a_release_would_overrule(listen, series, tmp_path):
    with storescp(tmp_path / "tps") as port:
        service = listen(to=port)
        service.bring(series()).release()
        service.next(saying="stored it")
        service.level = Level.OUT_OF_DISTRIBUTION
        service.bring(series()).release()
        reason = service.next(Contoured).arrival.reason
    assert "out of distribution, and TPS" in reason
    assert "already sent other contours" in reason


def test_the_list_says_when_an_arrivals_receiver_has_stopped(listen, series):
    service = listen(quiet_seconds=3600)
    service.bring(series()).release()
    assert wait_for(list_entries)[0].reason == ""
    service.close()
    assert "receiver (receive as UQVIEWER) has stopped" in list_entries()[0].reason
