"""A cohort of drawn scans, and a stand-in for the network that reads them by their brightness."""

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from tests.support.data import as_nibabel, make_grid
from uqviewer.cases.sources import read_cases
from uqviewer.commissioning.calibration import calibrated
from uqviewer.commissioning.cohort import CohortRunner
from uqviewer.commissioning.shifts import Shift
from uqviewer.commissioning.trials import plan
from uqviewer.inference.descriptors import describe
from uqviewer.inference.measures import binary_entropy
from uqviewer.inference.prediction import Maps, Sampling, summarise
from uqviewer.networks.folder import open_model
from uqviewer.triage.profile import open_profile

GRID = make_grid((14, 48, 40), (3, 1.5, 1.5))
# The CTV, the bladder above it and the rectum behind.
CENTRES_MM = np.array([(14, 28, 30), (33, 18, 30), (16, 54, 30)])
RADII_MM = np.array([(9, 12, 14), (7, 12, 16), (12, 8, 8)])
PATIENTS = 10
#: The drawn scans have its three structures.
MODEL = "prostate-t2"


def draw(seed):
    """The labels' CTV goes on for a slice below what the image shows."""
    rng = np.random.default_rng(seed)
    positions = np.moveaxis(np.indices(GRID.shape), 0, -1) * GRID.spacing_mm
    labels = np.zeros(GRID.shape, np.uint8)
    for label, (centre, radii) in enumerate(zip(CENTRES_MM, RADII_MM, strict=True), start=1):
        offsets = (positions - centre - rng.uniform(-1, 1, 3)) / radii / rng.uniform(0.9, 1.1, 3)
        labels[np.linalg.norm(offsets, axis=-1) < 1] = label
    image = 1 + labels + rng.normal(0, 0.1, GRID.shape)
    lowest = np.flatnonzero((labels == 1).any(axis=(1, 2)))[0]
    labels[lowest - 1][labels[lowest] == 1] = 1
    return image.astype(np.float32), labels


def write_cohort(folder, patients=PATIENTS, split="test", names=None):
    lines = ["patient,split,image,label"]
    for n in range(patients):
        for name, voxels in zip((f"{n}.nii", f"{n}-label.nii"), draw(n), strict=True):
            nibabel.save(as_nibabel(voxels, GRID), folder / name)
        lines.append(f"{names[n] if names else f'P{n}'},{split},{n}.nii,{n}-label.nii")
    (folder / "cases.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "cases.csv"


class BrightnessReader:
    runs = 0

    def __init__(self, model, device):
        self.settings = model.settings
        self.feature_count = open_profile(open_model(MODEL)).known_features.size

    def predict(self, scan, sampling):
        BrightnessReader.runs += 1
        image = scan.voxels - np.median(scan.voxels)
        classes = np.arange(4)[:, None, None, None] == np.rint(image).clip(0, 3)
        probabilities = ndimage.gaussian_filter(classes.astype(np.float32), (0, 0, 0.8, 0.8))
        # Doubt grows with the noise.
        information = binary_entropy(probabilities) * np.abs(np.diff(image)).mean()
        maps = Maps(scan.grid, scan.grid, probabilities, information, classes[1:].astype(np.int32))
        features = np.stack([image, *np.abs(np.gradient(image))], axis=1)[..., ::2, ::2]
        descriptors = describe(scan.voxels, scan.grid, probabilities, features)
        descriptors["features"] = np.resize(descriptors["features"], self.feature_count)
        volumes_ml = np.ones((3, sampling.passes))
        return summarise(
            maps, self.settings, sampling, "CPU", scan.acquisition, volumes_ml, descriptors
        )


@pytest.fixture(scope="session")
def model():
    return open_model(MODEL)


@pytest.fixture(scope="session")
def profile(model):
    return open_profile(model)


@pytest.fixture
def reader(monkeypatch):
    monkeypatch.setattr("uqviewer.workflows.configuration.DEFAULT_MODEL", MODEL)
    monkeypatch.setattr("uqviewer.inference.predictor.Predictor", BrightnessReader)
    monkeypatch.setattr(BrightnessReader, "runs", 0)
    return BrightnessReader


@pytest.fixture
def no_charts(monkeypatch):
    """Drawing them takes most of a small report's time."""
    monkeypatch.setattr("uqviewer.commissioning.report.page._picture", lambda chart: "")


@pytest.fixture
def cohort(tmp_path):
    return lambda *arguments, **options: write_cohort(tmp_path, *arguments, **options)


@pytest.fixture(scope="session")
def evaluation(model, tmp_path_factory):
    cases = read_cases(write_cohort(tmp_path_factory.mktemp("cohort")))
    stress = [Shift("noise", 0.7), Shift("head-foot flip", 1)]
    trials = plan(cases, Sampling(), stress=stress, sweep=[Shift("blur", 0), Shift("blur", 2)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("uqviewer.inference.predictor.Predictor", BrightnessReader)
        return CohortRunner(model, "cpu", tmp_path_factory.mktemp("cache"), lambda line: None).run(
            trials, "test"
        )


@pytest.fixture(scope="session")
def fitted(evaluation):
    return calibrated(evaluation)
