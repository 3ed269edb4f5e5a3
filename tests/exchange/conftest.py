from contextlib import ExitStack, closing

import pytest

from tests.support.dicom import write_series
from tests.support.network import make_certificates
from tests.support.service import GRID, VOXELS, RunningService
from uqviewer.settings import Site


@pytest.fixture
def listen(tmp_path, monkeypatch):
    monkeypatch.setattr("uqviewer.exchange.courier.RETRY_SECONDS", (0.05, 0.2))
    monkeypatch.setattr("uqviewer.exchange.courier.POLL_SECONDS", 0.1)

    def start(to=None, wanted=None, site=None, **settings):
        usual = {"port": 0, "accept": ["SCANNER"], "quiet_seconds": 0.1}
        receive = usual | {"inbox": tmp_path / "a/b/inbox"} | settings
        to = f"TPS@127.0.0.1:{to}" if isinstance(to, int) else to
        service = RunningService(Site(receive=receive, **site or {}), tmp_path / "out", to, wanted)
        return stack.enter_context(closing(service))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def series(tmp_path):
    """Each call writes the same series under new instance UIDs."""

    def write(voxels=VOXELS, **attributes):
        folder = tmp_path / f"in{len(list(tmp_path.glob('in*')))}"
        return write_series(folder, voxels, GRID, **{"SeriesInstanceUID": "1.2.9"} | attributes)

    return write


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))
