"""The network end: who may send, what is acknowledged, and what is logged."""

import errno
import re
import socket
import subprocess

import numpy as np
import pydicom
import pytest
from pydicom import uid

from tests.support.data import make_grid
from tests.support.dicom import write_series, write_structure_set
from tests.support.network import dcmtk, storescu
from tests.support.service import GRID, VOXELS, wait_for
from uqviewer.errors import UQViewerError
from uqviewer.exchange import receiving
from uqviewer.exchange.ledger import Ledger, State, list_arrivals, received_files
from uqviewer.imaging.patient import Patient
from uqviewer.workflows.arrival_progress import Contoured, SetAside


@pytest.mark.parametrize(("convert", "propose"), [("dcmconv", "-xi"), ("dcmcjpeg", "-xs")])
def test_a_series_from_storescu_arrives_whole(listen, series, convert, propose):
    service, paths = listen(), series()
    for path in paths:
        subprocess.run([dcmtk(convert), path, path], check=True)
    assert storescu(service.port, "-R", propose, *paths[::-1]).returncode == 0
    arrival = service.next(Contoured).arrival
    assert (arrival.state, arrival.sender) == (State.CONTOURED, "SCANNER@127.0.0.1")
    assert (arrival.result_folder / "rtstruct.dcm").exists()
    assert np.array_equal(service.scans[0].voxels, VOXELS)
    assert service.scans[0].grid.matches(GRID, 1e-3)


def test_it_listens_on_loopback_for_listed_titles_only(listen, series):
    with pytest.raises(UQViewerError, match="No sender is allowed"):
        listen(accept=[])
    service, paths = listen(), series()
    assert service.service.receiver.title.startswith("UQVIEWER@127.0.0.1:")
    echo = [dcmtk("echoscu"), "-aet", "SCANNER", "-aec", "UQVIEWER", "127.0.0.1", str(service.port)]
    assert subprocess.run(echo).returncode == 0
    assert "Rejected" in storescu(service.port, *paths, caller="STRANGER").stderr
    assert "not among those that may send" in service.next(saying="STRANGER").text
    assert "Rejected" in storescu(service.port, *paths, called="OTHER").stderr
    assert service.next(saying="it called OTHER, not UQVIEWER").is_fault
    assert not list(service.inbox.iterdir())
    with pytest.raises(UQViewerError, match=r"Cannot listen .*in use"):
        listen(port=service.port)


def test_on_windows_the_port_is_claimed_exclusively(listen, monkeypatch):
    """Linux has no such option, so this checks what is asked for."""
    options = []
    monkeypatch.setattr(receiving, "sys", type("Windows", (), {"platform": "win32"}))
    monkeypatch.setattr(socket, "SO_EXCLUSIVEADDRUSE", -5, raising=False)
    monkeypatch.setattr(socket.socket, "setsockopt", lambda _, *option: options.append(option))
    listen()
    assert options == [(socket.SOL_SOCKET, -5, 1)]


@pytest.mark.parametrize("lossy", [uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEG2000])
def test_offered_both_it_takes_the_lossless_syntax(listen, lossy):
    service = listen()
    for lossless in (uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.RLELossless, uid.HTJ2KLossless):
        association = service.connect(lossy, lossless)
        assert association.accepted_contexts[0].transfer_syntax == [lossless]
        association.release()


def test_one_association_too_many_is_refused_for_that_reason(listen, monkeypatch):
    monkeypatch.setattr(receiving, "MAX_ASSOCIATIONS", 2)
    service = listen()
    associations = [service.connect() for _ in range(3)]
    assert [each.is_established for each in associations] == [True, True, False]
    assert "2 associations are open already" in service.next(saying="Refused").text
    for each in associations:
        each.release()


def test_an_image_is_on_disk_when_acknowledged(listen, series):
    service = listen()
    association = service.connect()
    for count, path in enumerate(series(), start=1):
        assert association.send_c_store(pydicom.dcmread(path)).Status == 0
        assert len(list(service.inbox.rglob("*.dcm"))) == count
    association.release()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_received_text_never_becomes_a_path_or_a_log_line(listen, series, tmp_path):
    service = listen()
    keywords = ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID")
    texts = dict.fromkeys((*keywords, "SeriesDescription"), "../../out")
    paths = series(EchoTime=10, SOPInstanceUID=lambda n: f"../{n}", **texts)
    service.bring(paths).release()
    notice = service.next(SetAside)
    assert "proton-density" in notice.text
    assert (notice.arrival.state, notice.is_fault) == (State.KEPT, False)
    kept = {path for path in tmp_path.rglob("*") if path.is_file()} - set(paths)
    assert [path.parents[2] for path in kept] == [service.inbox] * 12
    log = "".join(path.read_text() for path in sorted((Ledger().folder / "log").iterdir()))
    assert "../" not in log
    stamp = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d"
    assert re.search(rf"^{stamp} INFO SCANNER@127.0.0.1 Series 1 .* kept", log, re.MULTILINE)


def test_a_full_disk_is_never_acknowledged(listen, series, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    service, paths = listen(), series()
    association = service.bring(paths[:-1])
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        assert association.send_c_store(pydicom.dcmread(paths[-1])).Status == 0xA700
    association.release()
    assert service.next(saying="no space left").is_fault
    assert "cut off" in service.next(SetAside).text
    assert len(list(service.inbox.rglob("*.dcm"))) == 11


def test_an_object_past_the_limit_ends_the_connection(listen, tmp_path, monkeypatch):
    monkeypatch.setattr(receiving, "MAX_OBJECT_BYTES", 200_000)
    grid = make_grid((1, 2000, 2000))
    service, paths = listen(), write_series(tmp_path / "in", np.ones(grid.shape), grid)
    assert storescu(service.port, *paths).returncode != 0
    assert service.next(saying="was refused").is_fault
    assert not list(service.inbox.iterdir())


def test_doses_and_structure_sets_are_kept_for_their_patient(listen, series, tmp_path):
    # The doses of two beams share their series, their number and their position.
    doses = series(
        VOXELS[:2],
        SOPClassUID=uid.RTDoseStorage,
        Modality="RTDOSE",
        InstanceNumber=1,
        ImagePositionPatient=[0, 0, 0],
    )
    structures = write_structure_set(tmp_path / "rs.dcm", {})
    service = listen()
    for path in (*doses, structures):
        assert storescu(service.port, "-R", "--abort", path).returncode == 0
    wait_for(lambda: [each.state for each in list_arrivals()] == [State.KEPT] * 2)
    patient = Patient("p-01", "Test Patient")
    for modality, sent in (("RTDOSE", doses), ("RTSTRUCT", [structures])):
        assert {pydicom.dcmread(p).SOPInstanceUID for p in received_files(patient, modality)} == {
            pydicom.dcmread(path).SOPInstanceUID for path in sent
        }
    assert received_files(Patient("P2", "Test Patient"), "RTDOSE") == []
