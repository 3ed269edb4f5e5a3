import errno
import os
import subprocess
from contextlib import ExitStack, closing
from queue import Empty, SimpleQueue
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from pydicom.uid import MRImageStorage, RTStructureSetStorage
from pynetdicom import AE, evt

from tests.support.data import make_grid
from tests.support.dicom import dicom_scan, write_series
from tests.support.network import dcmtk, needs_dcmtk, storescp, storescu
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.exchange import receiving
from uqviewer.exchange.arrivals import Arrival
from uqviewer.exchange.inbox import Inbox
from uqviewer.exchange.receiving import Receiver
from uqviewer.selection.companions import load_scan
from uqviewer.settings import Site
from uqviewer_app.cli import main

pytestmark = needs_dcmtk

GRID = make_grid((12, 16, 16), (3, 1, 1), (18.5, 0, 0))
VOXELS = np.random.default_rng(0).integers(0, 999, GRID.shape)
QUIET_SECONDS = 0.1


@pytest.fixture
def listen(model, tmp_path):
    def start(wanted=model.settings.input, **settings):
        usual = {"port": 0, "accept": ["SCANNER"], "quiet_seconds": QUIET_SECONDS}
        site, heard = (
            Site(receive=usual | {"inbox": tmp_path / "a/b/inbox"} | settings),
            SimpleQueue(),
        )
        receiver = stack.enter_context(closing(Receiver(site, wanted, heard.put)))
        receiver.next = lambda seconds=60: heard.get(timeout=seconds)
        return receiver

    with ExitStack() as stack:
        yield start


def connect(receiver):
    entity = AE("SCANNER")
    entity.add_requested_context(MRImageStorage)
    return entity.associate("127.0.0.1", receiver.port, ae_title="UQVIEWER")


def assert_whole(arrival):
    assert isinstance(arrival, Arrival), arrival
    scan = arrival.series.load()
    assert np.array_equal(scan.voxels, VOXELS)
    assert scan.grid.matches(GRID, 1e-3)


@pytest.mark.parametrize(("convert", "propose"), [("dcmconv", "-xi"), ("dcmcjpeg", "-xs")])
def test_a_series_from_storescu_arrives_whole_and_once(listen, tmp_path, convert, propose):
    receiver, paths = listen(), write_series(tmp_path / "in", VOXELS, GRID)
    for path in paths:
        subprocess.run([convert, path, path], check=True)
    assert storescu(receiver.port, propose, *paths[::-1]).returncode == 0
    assert_whole(receiver.next())
    with pytest.raises(Empty):
        receiver.next(5 * QUIET_SECONDS)


def test_it_listens_on_loopback_for_listed_titles_only(listen, tmp_path):
    with pytest.raises(UQViewerError, match="No sender is allowed"):
        listen(accept=[])
    receiver, paths = listen(), write_series(tmp_path / "in", VOXELS, GRID)
    assert receiver.title.startswith("UQVIEWER@127.0.0.1:")
    echo = [
        dcmtk("echoscu"),
        "-aet",
        "SCANNER",
        "-aec",
        "UQVIEWER",
        "127.0.0.1",
        str(receiver.port),
    ]
    assert subprocess.run(echo).returncode == 0
    for titles in ({"caller": "STRANGER"}, {"called": "OTHER"}):
        assert "Rejected" in storescu(receiver.port, *paths, **titles).stderr
        assert next(iter(titles.values())) in receiver.next().text
    assert not list(receiver.inbox.folder.iterdir())
    with pytest.raises(UQViewerError, match=r"Cannot listen .*in use"):
        listen(port=receiver.port)


def test_an_image_is_on_disk_when_acknowledged_and_a_pause_ends_nothing(listen, tmp_path):
    receiver, paths = listen(), write_series(tmp_path / "in", VOXELS, GRID)
    association = connect(receiver)
    for count, path in enumerate(paths, start=1):
        assert association.send_c_store(pydicom.dcmread(path)).Status == 0
        assert len(list(receiver.inbox.folder.rglob("*.dcm"))) == count
        if count == 10:
            with pytest.raises(Empty):
                receiver.next(5 * QUIET_SECONDS)
    association.release()
    assert_whole(receiver.next())


def test_a_slow_sender_is_given_the_time_that_it_has_shown_it_needs(tmp_path, monkeypatch):
    clock, inbox, reported = SimpleNamespace(now=100), Inbox(tmp_path / "inbox", 3), []
    monkeypatch.setattr(
        "uqviewer.exchange.inbox.time", SimpleNamespace(monotonic=lambda: clock.now)
    )
    for count, path in enumerate(write_series(tmp_path / "in", VOXELS, GRID), start=1):
        inbox.note(*inbox.write(path.read_bytes()), carrier=count)
        inbox.ended(count, cleanly=True)
        clock.now += 5 if count < 12 else 10
        reported += [count] * len(inbox.take_settled())
    assert reported == [1, 12]


def test_one_connection_for_each_image_is_one_series(listen, tmp_path):
    receiver = listen(quiet_seconds=2)
    for path in write_series(tmp_path / "in", VOXELS, GRID):
        association = connect(receiver)
        association.send_c_store(pydicom.dcmread(path))
        association.release()
    assert_whole(receiver.next())


@pytest.mark.parametrize("ending", ["abort", "dropped line", "gap", "count"])
def test_a_partial_series_is_reported_and_not_contoured_until_mended(listen, tmp_path, ending):
    count = {"ImagesInAcquisition": 12} if ending == "count" else {}
    receiver, paths = listen(), write_series(tmp_path / "in", VOXELS, GRID, **count)
    lacking = paths.pop(5 if ending == "gap" else -1)
    association = connect(receiver)
    for path in paths:
        association.send_c_store(pydicom.dcmread(path))
    {"abort": association.abort, "dropped line": association.dul.socket.close}.get(
        ending, association.release
    )()
    notice = receiver.next()
    assert notice.is_fault
    assert {"gap": "missing a slice", "count": "should have 12"}.get(
        ending, "cut off"
    ) in notice.text
    storescu(receiver.port, lacking)
    assert_whole(receiver.next())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_received_text_never_becomes_a_path_or_a_log_line(listen, tmp_path):
    receiver = listen()
    texts = dict.fromkeys(
        ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID"), "../../out"
    )
    paths = write_series(
        tmp_path / "in", VOXELS, GRID, EchoTime=10, SOPInstanceUID=lambda n: f"../{n}", **texts
    )
    association = connect(receiver)
    assert {association.send_c_store(pydicom.dcmread(path)).Status for path in paths} == {0}
    association.release()
    notice = receiver.next()
    assert "proton-density" in notice.text
    assert "../" not in notice.text
    kept = {path for path in tmp_path.rglob("*") if path.is_file()} - set(paths)
    assert [path.parents[2] for path in kept] == [receiver.inbox.folder] * 12


def test_a_full_disk_is_never_acknowledged(listen, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    receiver, paths = listen(), write_series(tmp_path / "in", VOXELS, GRID)
    association = connect(receiver)
    for path in paths[:-1]:
        association.send_c_store(pydicom.dcmread(path))
    monkeypatch.setattr(os, "fsync", full)
    assert association.send_c_store(pydicom.dcmread(paths[-1])).Status == 0xA700
    association.release()
    assert "no space left" in receiver.next().text
    assert "cut off" in receiver.next().text
    assert len(list(receiver.inbox.folder.rglob("*.dcm"))) == 11


def test_an_object_past_the_limit_ends_the_connection(listen, tmp_path, monkeypatch):
    monkeypatch.setattr(receiving, "MAX_OBJECT_BYTES", 200_000)
    grid = make_grid((1, 2000, 2000))
    receiver, paths = listen(), write_series(tmp_path / "in", np.ones(grid.shape), grid)
    assert storescu(receiver.port, *paths).returncode != 0
    assert "was refused" in receiver.next().text
    assert not list(receiver.inbox.folder.iterdir())


def test_a_scan_waits_for_the_companion_that_the_model_reads(listen, tmp_path, model):
    receiver = listen(model.settings.input.changed(companions=("ADC",)))
    storescu(receiver.port, *write_series(tmp_path / "in", VOXELS, GRID))
    assert "waits for its ADC" in receiver.next().text
    storescu(
        receiver.port, *write_series(tmp_path / "in", VOXELS, GRID, 2, ImageType=["DERIVED", "ADC"])
    )
    assert "Series 2" in receiver.next().text
    assert_whole(receiver.next())


@pytest.mark.parametrize("adc", ["still arriving", "cut off", "paused"])
def test_a_scan_ends_up_contoured_with_the_whole_of_its_companion(listen, tmp_path, model, adc):
    receiver = listen(model.settings.input.changed(companions=("ADC",)))

    def slices_of_next_companion():
        while not isinstance(news := receiver.next(10), Arrival):
            pass
        return news, len(
            load_scan(news.study, news.series, receiver.sorter.wanted).companions[0].voxels
        )

    paths = write_series(tmp_path / "in", VOXELS, GRID, 2, ImageType=["DERIVED", "ADC"])
    association = connect(receiver)
    for path in paths[:6]:
        association.send_c_store(pydicom.dcmread(path))
    if adc != "still arriving":
        (association.abort if adc == "cut off" else association.release)()
        receiver.next()
    storescu(receiver.port, *write_series(tmp_path / "in", VOXELS, GRID))
    if adc == "paused":
        early, _ = slices_of_next_companion()
        assert not early.is_outdated
    else:
        assert "waits for its ADC" in getattr(receiver.next(), "text", "an arrival")
    storescu(receiver.port, *paths[6:])
    association.release()
    arrival, slices = slices_of_next_companion()
    assert (slices, arrival.is_outdated) == (12, False)
    assert adc != "paused" or early.is_outdated


@pytest.fixture
def result(tmp_path):
    scan = dicom_scan(tmp_path / "images", GRID)
    for name in ("rtstruct.dcm", "seg.dcm", "labels.nii.gz"):
        api.export_labels(tmp_path / "result" / name, scan, VOXELS % 4)
    return tmp_path / "result"


def send(path, port):
    return main(["send", str(path), "--to", f"TPS@127.0.0.1:{port}"])


@pytest.mark.parametrize("accepts", ["+xi", "+xe"])
def test_storescp_gets_the_same_contours(result, tmp_path, capsys, accepts):
    with storescp(tmp_path / "got", accepts) as port:
        assert send(result, port) == 0
    assert (
        capsys.readouterr().out
        == "rtstruct.dcm: success (status 0000)\nseg.dcm: success (status 0000)\n"
    )
    got, scan = list((tmp_path / "got").iterdir()), api.open_scan(tmp_path / "images")
    assert [np.array_equal(api.read_labels(path, scan)[0], VOXELS % 4) for path in got] == [
        True
    ] * 2


@pytest.mark.parametrize(
    ("option", "cause"), [("--refuse", "refused the connection"), ("--abort-after", "no answer")]
)
def test_a_receiver_that_refuses_or_hangs_up_is_reported(result, tmp_path, capsys, option, cause):
    with storescp(tmp_path / "got", option) as port:
        assert send(result, port) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("status", "words", "code"),
    [(0xA700, "failure, Refused: Out of Resources", 1), (0xB000, "warning, Coercion", 0)],
)
def test_the_receivers_status_is_put_in_words(result, capsys, status, words, code):
    entity = AE("TPS")
    entity.add_supported_context(RTStructureSetStorage)
    handlers = [(evt.EVT_C_STORE, lambda event: status)]
    port = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers).server_address[
        1
    ]
    try:
        assert send(result / "rtstruct.dcm", port) == code
        assert words in capsys.readouterr().out
        assert send(result / "seg.dcm", port) == 1
        assert "takes no Segmentation Storage" in capsys.readouterr().err
    finally:
        entity.shutdown()
    assert send(result, port) == send(result / "labels.nii.gz", port) == 1
    unreachable, not_dicom = capsys.readouterr().err.splitlines()
    assert unreachable.startswith("Cannot reach TPS")
    assert "holds no DICOM file" in not_dicom
