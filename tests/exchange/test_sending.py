"""Sending files once, and C-ECHO."""

import numpy as np
import pytest
from pydicom import Dataset
from pydicom.uid import RTStructureSetStorage
from pynetdicom import AE, AllStoragePresentationContexts, evt

from tests.support.dicom import dicom_scan
from tests.support.network import free_port, storescp
from tests.support.service import GRID, VOXELS
from uqviewer import api
from uqviewer.exchange.courier import Attempted
from uqviewer.exchange.ledger import Ledger
from uqviewer.exchange.outbox import Outbox
from uqviewer.settings import Site
from uqviewer_app.cli import main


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


def test_api_send_and_echo_use_the_sites_only_destination(result, tmp_path, capsys):
    with storescp(tmp_path / "got") as port:
        Site(destinations=[{"ae_title": "TPS", "host": "127.0.0.1", "port": port}]).save()
        assert [(each.name, each.stored) for each in api.send(result)] == [
            ("rtstruct.dcm", True),
            ("seg.dcm", True),
        ]
        assert main(["echo"]) == 0
    assert len(list((tmp_path / "got").iterdir())) == 2
    assert main(["echo"]) == 1
    with pytest.raises(api.UQViewerError, match="Cannot reach"):
        api.send([result / "seg.dcm"], f"TPS@127.0.0.1:{free_port()}")


def test_only_what_was_refused_is_retried_and_its_comment_is_not_logged(listen, result, tmp_path):
    got = []

    def store(event):
        got.append(event.dataset.Modality)
        answer = Dataset()
        answer.Status = 0xA700 if got[-1] == "SEG" and got.count("SEG") < 3 else 0
        answer.ErrorComment = "Test Patient is locked"
        return answer

    entity = AE("TPS")
    entity.supported_contexts = AllStoragePresentationContexts
    server = entity.start_server(("127.0.0.1", 0), False, evt_handlers=[(evt.EVT_C_STORE, store)])
    try:
        service, identity = listen(), api.open_scan(tmp_path / "images").identity
        to = Site().destination(f"TPS@127.0.0.1:{server.server_address[1]}")
        Outbox().add(sorted(result.glob("*.dcm")), identity, to, Site())
        assert "Out of Resources" in service.next(Attempted).text
        assert not service.next(Attempted).is_fault
    finally:
        entity.shutdown()
    assert sorted(got) == ["RTSTRUCT", "SEG", "SEG", "SEG"]
    assert not any("Patient" in path.read_text() for path in Ledger().folder.glob("log/*"))
