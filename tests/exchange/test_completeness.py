"""Nothing is contoured from a series that is known to be incomplete, or forwarded in doubt."""

from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.data import SHARED
from tests.support.network import free_port, storescu
from tests.support.service import VOXELS, wait_for
from uqviewer.exchange import inbox
from uqviewer.exchange.intake import Connection, Intake
from uqviewer.exchange.ledger import Ledger, State, list_arrivals
from uqviewer.network_settings import Listener
from uqviewer.workflows.arrival_decisions import release
from uqviewer.workflows.arrival_progress import Contoured, SetAside


def uids(paths):
    return [pydicom.dcmread(path).SOPInstanceUID for path in paths]


def assert_contoured_whole(service, paths):
    service.next(Contoured)
    (scan,) = service.scans
    assert np.array_equal(scan.voxels, VOXELS)
    assert [image.instance_uid for image in scan.dicom.images] == uids(paths)


@pytest.mark.parametrize("ending", ["abort", "dropped line"])
@pytest.mark.parametrize("resent", [slice(7, 9), slice(9, 11)])
def test_after_a_break_a_few_more_images_do_not_make_it_whole(listen, series, ending, resent):
    service, paths = listen(), series()
    association = service.bring(paths[:9])
    (association.abort if ending == "abort" else association.dul.socket.close)()
    assert "cut off" in service.next(SetAside).text
    service.bring(paths[resent]).release()
    notice = service.next(SetAside, "cut off")
    assert (notice.arrival.state, notice.is_fault) == (State.HELD, True)
    service.bring(paths).release()
    assert_contoured_whole(service, paths)


def test_one_of_two_associations_is_aborted_and_sent_again(listen, series):
    service, paths = listen(), series()
    first, second = service.bring(paths[:6]), service.bring(paths[6:9])
    second.abort()
    first.release()
    assert "cut off" in service.next(SetAside).text
    service.bring(paths[6:]).release()
    assert_contoured_whole(service, paths)


def test_a_second_association_that_breaks_before_its_first_image_raises_doubt(listen, series):
    service, paths = listen(to=free_port()), series()
    first = service.bring(paths[:9])
    service.connect().abort()
    wait_for(lambda: list_arrivals()[0].lost_connection_at)
    first.release()
    arrival = service.next(Contoured).arrival
    assert (arrival.state, "was lost" in arrival.reason) == (State.HELD, True)
    service.bring(paths[9:]).release()
    assert service.next(Contoured).arrival.state is State.SENDING


def test_a_resend_with_new_uids_is_used_whole(listen, series):
    service, old, new = listen(), series(), series()
    service.bring(old[:9]).abort()
    service.next(SetAside)
    assert storescu(service.port, "-R", *new).returncode == 0
    assert_contoured_whole(service, new)


def test_an_aborted_resend_with_new_uids_leaves_the_whole_series_as_it_was(listen, series):
    service, old, new = listen(), series(), series()
    service.bring(old).release()
    assert_contoured_whole(service, old)
    service.bring(new[:9]).abort()
    assert service.next(Contoured).outcome is None


@pytest.mark.parametrize(("lacking", "words"), [(5, "missing a slice"), (-1, "should have 12")])
def test_a_gap_or_a_short_count_is_mended_by_the_lacking_image(listen, series, lacking, words):
    service, paths = listen(), series(**{"ImagesInAcquisition": 12} if lacking < 0 else {})
    service.bring([path for path in paths if path != paths[lacking]]).release()
    assert service.next(SetAside, words).arrival.state is State.HELD
    service.bring([paths[lacking]]).release()
    assert_contoured_whole(service, paths)


def test_the_scanners_count_lets_a_sender_go_on_where_it_broke_off(listen, series):
    service, paths = listen(), series(ImagesInAcquisition=12)
    service.bring(paths[:9]).abort()
    service.bring(paths[9:]).release()
    assert_contoured_whole(service, paths)


def test_a_person_can_declare_it_whole(listen, series):
    service, paths = listen(), series()
    service.bring(paths).abort()
    release(service.next(SetAside).arrival.id)
    assert_contoured_whole(service, paths)


@pytest.mark.parametrize(("first", "state"), [(4, State.HELD), (13, State.SENDING)])
def test_numbers_that_start_late_raise_doubt(listen, series, first, state):
    service = listen(to=free_port())
    service.bring(series(InstanceNumber=lambda n: first + n)).release()
    assert service.next(Contoured).arrival.state is state


@pytest.mark.parametrize("ending", ["release", "abort"])
def test_an_association_left_open_is_contoured_and_forwarded_on_release(listen, series, ending):
    service, paths = listen(to=free_port(), idle_seconds=2), series()
    association = service.bring(paths)
    while (arrival := service.next(Contoured).arrival).files < 12:
        pass
    assert (arrival.state, "without closing" in arrival.reason) == (State.HELD, True)
    getattr(association, ending)()
    if ending == "release":
        notice = service.next(Contoured)
        assert (notice.arrival.state, notice.outcome) == (State.SENDING, None)
    else:
        service.close()
        assert list_arrivals() == [arrival]


def test_a_release_during_the_contouring_lifts_the_doubt_too(listen, series):
    service = listen(to=free_port(), idle_seconds=1)
    association = service.bring(series())
    service.during_contouring = association.release
    assert service.next(Contoured).arrival.state is State.SENDING


def test_a_site_can_have_it_forwarded_while_the_association_is_open(listen, series):
    service = listen(to=free_port(), idle_seconds=0.5, forward_when_idle=True)
    association = service.bring(series())
    assert service.next(Contoured).arrival.state is State.SENDING
    association.release()


def test_a_slow_sender_is_given_the_time_that_it_has_shown_it_needs(series, tmp_path, monkeypatch):
    clock, quiet = SimpleNamespace(now=100), []
    fake = SimpleNamespace(monotonic=lambda: clock.now, time=lambda: clock.now)
    monkeypatch.setattr("uqviewer.exchange.intake.time", fake)
    intake = Intake(Ledger(), Listener(), tmp_path / "inbox", "test", "me", lambda notice: None)
    for count, path in enumerate(series(), start=1):
        intake.store(connection := Connection("SCANNER"), path.read_bytes())
        intake.end(connection, released=True)
        clock.now += 5 if count < 12 else 10
        quiet += [count] * bool(intake.take_if_quiet(list_arrivals()[0].id))
    assert quiet == [1, 12]


def test_images_that_differ_only_in_their_uid_are_all_kept(series, tmp_path):
    paths = series(InstanceNumber=1, ImagePositionPatient=[0, 0, 0])
    intake = Intake(Ledger(), Listener(), tmp_path / "inbox", "test", "me", lambda notice: None)
    connection = Connection("SCANNER")
    for path in paths:
        intake.store(connection, path.read_bytes())
    assert len(inbox.arrange(list_arrivals()[0].folder, [])) == 12


def test_files_that_the_first_release_stored_are_not_doubled_by_a_resend(listen, series):
    service, old, new = listen(), series(), series()
    for path in old[:9]:
        instance = inbox.Instance.of(path.read_bytes())
        (folder := instance.folder_in(service.inbox)).mkdir(parents=True, exist_ok=True)
        path.rename(folder / f"{instance.uid_hash}.dcm")
    service.bring(new).release()
    assert_contoured_whole(service, new)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("xyz"), st.booleans())))
def test_arranging_loses_no_file_and_doubles_no_slot(tmp_path_factory, sent):
    folder, names, confirmed = tmp_path_factory.mktemp("inbox") / "study" / "series", set(), []
    for slot, version, is_confirmed in sent:
        inbox.write(folder, name := inbox.file_name(slot, slot + version), b"")
        names.add(name)
        confirmed += [name] * is_confirmed
        chosen = inbox.arrange(folder, confirmed)
        assert chosen == sorted(path.name for path in folder.iterdir())
        assert [name[0] for name in chosen] == sorted({name[0] for name in names})
        assert set({name[0]: name for name in confirmed}.values()) <= set(chosen)
    assert {path.name for path in folder.parents[1].rglob("*.dcm")} == names


@pytest.mark.real_data
def test_the_count_is_read_from_three_makers_headers():
    def counts(folder):
        files = (path for path in (SHARED / folder).rglob("*") if path.is_file())
        found = set()
        for content in (path.read_bytes() for path in files):
            if content[128:132] == b"DICM":
                found.add(inbox.Instance.of(content).expected_images)
        return found - {0}

    assert counts("more-scans/needle_biopsy") == {20, 40}
    assert counts("dicom/ge_phantom/dicom") == {21, 50}
    assert counts("dicom/philips_enhanced_vs_classic/dicom") == {40}


@pytest.mark.parametrize("adc", ["absent", "still arriving", "cut off", "paused"])
def test_a_scan_ends_up_contoured_with_the_whole_of_its_companion(listen, series, model, adc):
    service = listen(wanted=model.settings.input.changed(companions=("ADC",)), idle_seconds=999)
    paths = series(SeriesInstanceUID="1.2.10", SeriesNumber=2, ImageType=["DERIVED", "ADC"])
    association = service.bring([] if adc == "absent" else paths[:6])
    if adc in ("cut off", "paused"):
        (association.abort if adc == "cut off" else association.release)()
        service.next(SetAside)
    service.bring(series()).release()
    service.next(Contoured) if adc == "paused" else service.next(saying="waits for its ADC")
    association.release()
    service.bring(paths).release()
    wait_for(lambda: service.scans and len(service.scans[-1].companions[0].voxels) == 12)
