import os
import shutil

import pytest
from hypothesis import settings

from tests.support.data import SHARED
from uqviewer.networks.folder import open_model
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer.triage.profile import open_profile

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not SHARED.is_dir():
        pytest.skip("the real scans are not here")


def _move_home(patch, home):
    """Subprocesses inherit this. The first name works on every system; Qt reads the others."""
    patch.setenv("UQVIEWER_DATA", str(home / "data"))
    for kind in ("DATA", "CONFIG", "STATE"):
        patch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))


@pytest.fixture(scope="session", autouse=True)
def _shared_home(tmp_path_factory):
    """For fixtures that outlive one test."""
    with pytest.MonkeyPatch.context() as patch:
        _move_home(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def home(_shared_home, tmp_path_factory):
    """Each test has its own data and settings folders, and never sees the user's."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        _move_home(patch, folder)
        yield folder
    # Windows deletes no file that is still open.
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def model():
    """Made-up predictions have its three structures."""
    return open_model("prostate-t2")


@pytest.fixture(scope="session")
def profile(model):
    return open_profile(model)


@pytest.fixture(scope="session")
def predictor(model):
    from uqviewer.inference.predictor import Predictor

    return Predictor(model, "cpu")


@pytest.fixture(scope="session")
def pelvis_and_labels():
    return synthetic_pelvis()


@pytest.fixture(scope="session")
def pelvis(pelvis_and_labels):
    return pelvis_and_labels[0]


@pytest.fixture(scope="session")
def prediction(predictor, pelvis):
    return predictor.predict(pelvis)
