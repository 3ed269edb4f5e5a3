"""Results reach the destination once, whatever stops on the way."""

import json
import shutil
import sqlite3
import threading
from contextlib import closing
from types import SimpleNamespace

import pydicom
import pytest

from tests.support.data import REPOSITORY
from tests.support.network import free_port, storescp
from tests.support.processes import needs_modes
from tests.support.service import MODEL, VOXELS, stand_in_segment, wait_for
from tests.support.soak import soak
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.exchange import retention
from uqviewer.exchange.courier import Attempted
from uqviewer.exchange.ledger import Ledger, State, list_arrivals
from uqviewer.exchange.outbox import Outbox
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store.access import SHARED_FOLDER
from uqviewer.review.store.store import Store
from uqviewer.triage.verdict import Level
from uqviewer.workflows import arrivals
from uqviewer.workflows.arrival_progress import Contoured, SetAside
from uqviewer.workflows.result import Result
from uqviewer_app.cli import main


@pytest.fixture
def destination(tmp_path):
    with storescp(tmp_path / "tps", "+uf") as port:
        yield port


def delivered(tmp_path):
    return [pydicom.dcmread(path).SOPInstanceUID for path in (tmp_path / "tps").iterdir()]


def becomes(state):
    return wait_for(lambda: [each for each in list_arrivals()[:1] if each.state is state])[0]


def test_sending_is_retried_across_a_restart_until_the_destination_is_up(listen, series, tmp_path):
    service = listen(to=(port := free_port()))
    service.bring(series()).release()
    assert service.next(Attempted, "Cannot reach").is_fault
    assert "Cannot reach TPS" in becomes(State.SENDING).reason
    service.close()
    with storescp(tmp_path / "tps", port=port):
        service = listen()
        becomes(State.SENT)
    assert (len(delivered(tmp_path)), service.scans) == (1, [])


def test_a_corrected_address_mends_what_is_waiting(listen, series, destination):
    def site(port):
        plan = {"name": "Plan", "ae_title": "TPS", "host": "127.0.0.1", "port": port}
        return {"destinations": [plan]}

    service = listen(to="Plan", site=site(free_port()))
    service.bring(series()).release()
    service.next(Attempted)
    service.close()
    listen(to="Plan", site=site(destination))
    assert f":{destination}) stored it" in becomes(State.SENT).reason


def test_a_series_that_came_just_before_a_stop_is_finished(listen, series, destination):
    service = listen(quiet_seconds=999)
    service.bring(series()).release()
    service.close()
    assert becomes(State.RECEIVED)
    listen(to=destination)
    assert becomes(State.SENT).verdict == "in_distribution"


def test_a_series_in_parts_may_have_been_cut_short_by_the_stop(listen, series, destination):
    service, paths = listen(quiet_seconds=999), series()
    for part in (paths[:4], paths[4:9]):
        service.bring(part).release()
    service.close()
    service = listen(to=destination)
    assert "was lost" in becomes(State.HELD).reason
    service.bring(paths[9:]).release()
    assert becomes(State.SENT).files == 12


def test_a_living_receiver_keeps_its_work_and_a_second_one_takes_over_when_it_stops(listen, series):
    first, second = listen(quiet_seconds=999), listen()
    first.bring(series()).release()
    second.bring(series(SeriesInstanceUID="1.2.10")).release()
    assert second.next(Contoured).arrival.identity.series_uid == "1.2.10"
    assert len(second.scans) == 1
    first.close()
    assert second.next(Contoured).arrival.identity.series_uid == "1.2.9"


def test_a_resend_is_logged_and_gets_the_very_same_file(listen, series, destination, tmp_path):
    service, paths = listen(to=destination), series()
    for _ in range(2):
        service.bring(paths).release()
        service.next(Attempted, "stored it")
    assert any("is unchanged" in notice.text for notice in service.notices)
    assert (len(delivered(tmp_path)), len(set(delivered(tmp_path)))) == (2, 1)
    assert len(service.scans) == len(list((tmp_path / "out").iterdir())) == 1


def test_a_second_result_for_a_series_waits_for_a_person(listen, series, destination, tmp_path):
    service = listen(to=destination)
    service.bring(series()).release()
    becomes(State.SENT)
    service.bring(series(VOXELS + 1)).release()
    arrival = becomes(State.HELD)
    assert "already sent other contours" in arrival.reason
    assert len(delivered(tmp_path)) == 1
    assert main(["arrivals", "--release", arrival.id]) == 0
    becomes(State.SENT)
    assert (len(set(delivered(tmp_path))), len(service.scans)) == (2, 2)


def test_a_waiting_result_is_withdrawn_when_its_series_grows(listen, series, tmp_path):
    service, paths = listen(to=(port := free_port())), series()
    service.bring(paths[:9]).release()
    service.next(Attempted)
    association = service.bring(paths[9:])
    with storescp(tmp_path / "tps", "+uf", port=port):
        association.release()
        arrival = becomes(State.SENT)
    whole = pydicom.dcmread(arrival.result_folder / "rtstruct.dcm").SOPInstanceUID
    assert (arrival.files, delivered(tmp_path)) == (12, [whole])


def test_a_result_that_more_images_overtake_is_dropped(listen, series, tmp_path):
    service, paths = listen(), series()
    rest = [paths[9:]]
    service.during_contouring = lambda: rest and service.bring(rest.pop()).release()
    service.bring(paths[:9]).release()
    assert service.next(Contoured).arrival.files == 12
    assert (len(service.scans), len(list((tmp_path / "out").iterdir()))) == (2, 1)


def test_declaring_it_whole_does_not_overrule_the_verdict(listen, series, destination, tmp_path):
    service = listen(to=destination)
    service.level = Level.OUT_OF_DISTRIBUTION
    service.bring(series()).abort()
    assert main(["arrivals", "--release", service.next(SetAside).arrival.id]) == 0
    arrival = service.next(Contoured).arrival
    assert (arrival.state, "out of distribution" in arrival.reason) == (State.HELD, True)
    assert delivered(tmp_path) == []


def test_it_can_be_listed_cancelled_and_tried_again(listen, series, tmp_path, capsys):
    service = listen(to=(port := free_port()))
    service.bring(series()).release()
    service.next(Attempted)
    assert main(["arrivals", "--json"]) == 0
    (listed,) = json.loads(printed := capsys.readouterr().out)
    assert (listed["state"], listed["what"]) == ("sending", "MR series 1, 12 files")
    assert main(["arrivals", "--cancel", listed["id"]]) == main(["arrivals"]) == 0
    printed += capsys.readouterr().out
    assert " cancelled " in printed
    assert "Patient" not in printed
    with Ledger().reading() as ledger:
        assert ledger.dispatches(State.SENDING) == []
    assert main(["arrivals", "--cancel", listed["id"]]) == main(["arrivals", "--retry", "x"]) == 1
    with storescp(tmp_path / "tps", port=port):
        assert main(["arrivals", "--retry", listed["id"]]) == 0
        becomes(State.SENT)


def test_a_failure_is_recorded_without_its_text_and_stops_nothing_else(listen, series):
    def fail():
        raise KeyError("Test Patient")

    service = listen()
    service.during_contouring = fail
    service.bring(series()).release()
    arrival = becomes(State.FAILED)
    assert arrival.reason == "It was not contoured. It failed unexpectedly (KeyError)."
    service.during_contouring = lambda: None
    assert main(["arrivals", "--retry", arrival.id]) == 0
    becomes(State.CONTOURED)


def test_a_series_that_keeps_stopping_the_receiver_is_given_up(listen, series, monkeypatch):
    monkeypatch.setattr(arrivals, "MAX_ATTEMPTS", 1)
    service, started = listen(), threading.Event()
    service.during_contouring = lambda: (started.set(), service.service._closing.wait())
    service.bring(series()).release()
    started.wait(120)
    service.close()
    listen()
    assert "receiver stopped each" in becomes(State.FAILED).reason


def test_reviewed_contours_replace_a_waiting_result_for_good(listen, series, tmp_path):
    service, paths = listen(to=(port := free_port())), series()
    service.bring(paths).release()
    arrival = service.next(Contoured).arrival
    reviewed = pydicom.dcmread(arrival.result_folder / "rtstruct.dcm")
    reviewed.SOPInstanceUID = "1.2.77"
    reviewed.save_as(tmp_path / "reviewed.dcm")
    site = service.service.site
    dispatch = Outbox().add(
        [tmp_path / "reviewed.dcm"],
        arrival.identity,
        site.destination(f"TPS@127.0.0.1:{port}"),
        site,
    )
    (tmp_path / "reviewed.dcm").unlink()
    with storescp(tmp_path / "tps", "+uf", port=port):
        service.next(Attempted, "stored it")
        service.bring(paths).release()
        service.next(Contoured)
        becomes(State.SENT)
    assert delivered(tmp_path) == ["1.2.77"]
    assert Outbox().files(dispatch) == []


def test_retention_spares_unfinished_work_and_patients_under_treatment(listen, series, destination):
    service = listen(to=destination)
    ages = {"1.1": ("gone", 40), "1.2": ("course", 40), "1.3": ("course", 1), "1.4": ("held", 40)}
    for uid, (patient, _) in ages.items():
        association = service.bring(series(SeriesInstanceUID=uid, PatientID=patient))
        (association.abort if patient == "held" else association.release)()
        becomes(State.HELD if patient == "held" else State.SENT)
    service.close()
    with Ledger().writing() as ledger:
        for each in ledger.arrivals():
            then = each.last_received - ages[each.identity.series_uid][1] * retention.DAY_SECONDS
            ledger.put(each.changed(last_received=then))
            for dispatch in ledger.dispatches_for(each.identity):
                ledger.put(dispatch.changed(created=then))
    listen(keep_days=30).next(saying="was deleted after 30 days")
    assert len(list(service.inbox.rglob("*.dcm"))) == 36
    assert len(list(Outbox().folder.iterdir())) == 2
    (purged,) = (each for each in list_arrivals() if each.is_purged)
    assert (purged.state, purged.verdict) == (State.SENT, "in_distribution")
    assert b'"gone"' not in Ledger().path.read_bytes()


def test_the_kept_sample_of_the_ledger_opens():
    Ledger().folder.mkdir(parents=True)
    shutil.copy(REPOSITORY / "tests/samples/ledger-v1.sqlite", Ledger().path)
    (arrival,) = list_arrivals()
    assert (arrival.state, arrival.identity.patient_id) == (State.SENDING, "P1")
    with Ledger().reading() as ledger:
        assert ledger.confirmed_images(arrival.id) == {"d-e.dcm": 1}
        assert ledger.dispatches_for(arrival.identity)[0].review.mask_hashes == {1: "0"}


def test_a_newer_or_damaged_ledger_is_named(listen):
    assert (list_arrivals(), Ledger().path.exists()) == ([], False)
    listen().close()
    with closing(sqlite3.connect(Ledger().path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(UQViewerError, match="newer release"):
        list_arrivals()
    Ledger().path.write_bytes(b"x" * 999)
    with pytest.raises(UQViewerError, match="is damaged"):
        listen()


def test_a_short_soak_loses_nothing(tmp_path):
    tally = soak(tmp_path, count=12, seed=0, kill_every=6, switch_every=5)
    assert (tally.whole, tally.partial, tally.kills, tally.outages) == (7, 5, 2, 1)
    assert tally[-4:] == ({}, {}, {}, {})


@needs_modes
def test_in_a_shared_data_folder_the_group_can_do_all_of_it(listen, series, destination):
    data = Ledger().folder.parent
    data.mkdir(parents=True, exist_ok=True)
    data.chmod(SHARED_FOLDER)
    service = listen(to=destination, inbox=None)
    service.bring(series()).release()
    service.next(Attempted, "stored it")
    service.close()
    for path in data.rglob("*"):
        needed = 0o070 if path.is_dir() else 0o040 if path.suffix == ".dcm" else 0o060
        assert path.stat().st_mode & needed == needed, path


def test_the_stored_prior_is_used_and_can_hold_the_result(listen, series, destination, monkeypatch):
    earlier = series(VOXELS + 1, SeriesInstanceUID="1.2.8", SeriesDate="20240130")
    planned = stand_in_segment(api.Segmenter(MODEL), api.open_scan(earlier[0].parent))
    prediction, profile = planned.prediction, planned.assessment.profile
    record = ReviewRecord(planned.scan, prediction.model.structures, profile)
    with closing(Store().writer()) as writer:
        writer.open(record, record.key)
        record.take_prediction(prediction, profile)
        record.approve(list(record.review.structures), "A Reviewer", "It is made up.")
        writer.save(record.snapshot())
    on_target = [SimpleNamespace(label=1, text="The CTV has shrunk.")]
    monkeypatch.setattr(Result, "prior_findings", on_target)
    service = listen(to=destination)
    service.bring(series()).release()
    arrival = becomes(State.HELD)
    assert "prior and today's scan disagree on CTV" in arrival.reason
    assert "prior" in json.loads((arrival.result_folder / "result.json").read_text())
