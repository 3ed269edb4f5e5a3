"""Small labelled scans in which each structure has a known place."""

import nibabel
import numpy as np

from tests.support.data import as_nibabel, make_grid
from uqviewer.imaging.structures import ModelStructure
from uqviewer.networks.settings import InputSettings

GRID = make_grid((8, 16, 12), tilt_degrees=(10, 0, 0))
WANTED = InputSettings(
    modality="MR",
    contrast="T2",
    pixel_mm=1,
    slice_range_mm=(2, 4),
    slice_mm=3,
    context_mm=(0,),
    shading_sigma_mm=30,
)


def structures(*names):
    return tuple(ModelStructure(name=name, colour="#ffffff") for name in names)


PELVIC = structures("CTV", "Bladder", "Rectum")


def organs(ctv=1, bladder=2, rectum=3):
    labels = np.zeros(GRID.shape, np.uint8)
    labels[1:4, 4:8, 3:8] = ctv
    labels[5:7, 1:7, 2:9] = bladder
    labels[1:6, 10:14, 4:7] = rectum
    return labels


def noise(seed):
    return np.random.default_rng(seed).integers(0, 999, GRID.shape).astype(np.uint16)


def save(path, *volumes, grid=GRID):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(as_nibabel(volumes[0] if len(volumes) == 1 else np.stack(volumes), grid), path)
