"""A transverse T2 scan of a male pelvis that belongs to nobody, with its true labels."""

import numpy as np

from uqviewer.imaging.arrays import Array, Labels
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Acquisition, Identity, Scan
from uqviewer.synthetic.organs import paint_organs
from uqviewer.synthetic.outlines import Build
from uqviewer.synthetic.surroundings import paint_surroundings
from uqviewer.synthetic.textures import Textures
from uqviewer.synthetic.tissue_slice import TissueSlice

SLICES, PIXELS = 24, 256
SLICE_MM, PIXEL_MM = 3.0, 0.75
HALF_FIELD_MM = PIXEL_MM * (PIXELS - 1) / 2
GRID = Grid(
    (SLICES, PIXELS, PIXELS),
    (-HALF_FIELD_MM, -HALF_FIELD_MM, -30.0),
    ((0, 0, SLICE_MM), (0, PIXEL_MM, 0), (PIXEL_MM, 0, 0)),
)
FIRST_DAY = "2000-01-03"
IDENTITY = Identity(
    patient_name="Synthetic pelvis",
    patient_id="SYNTHETIC",
    acquired=FIRST_DAY,
    description="Synthetic T2, drawn by code",
    synthetic=True,
)
ORGAN_COLUMNS = slice(40, -40)
# The size of each layer of bumps in the warp, and how far it moves tissue.
WARP_LAYERS_MM = ((20, 1.4), (6, 0.6))
FAT_SCANNER_UNITS = 600
NOISE_TO_FAT = 0.024


def synthetic_pelvis(seed: int = 0) -> tuple[Scan, Labels]:
    """Each seed is one patient. The labels are 1 prostate, 2 bladder and 3 rectum."""
    random = np.random.default_rng(seed)
    build = Build.draw(random)
    textures = Textures(random, PIXELS, PIXEL_MM)
    across_mm = np.linspace(-HALF_FIELD_MM, HALF_FIELD_MM, PIXELS, dtype=np.float32)
    x_mm, y_mm = (_warp(axis_mm, random, textures) for axis_mm in np.meshgrid(across_mm, across_mm))
    lowest_mm = GRID.origin_mm[2] + random.uniform(-1.5, 1.5)
    shading = _coil_shading(across_mm, textures)

    voxels, labels = np.empty(GRID.shape, np.float32), np.zeros(GRID.shape, np.uint8)
    for index in range(SLICES):
        tissues = _surroundings(x_mm[index], y_mm[index], lowest_mm + index * SLICE_MM, textures)
        middle = tissues.window(slice(None), ORGAN_COLUMNS)
        labels[index, :, ORGAN_COLUMNS] = paint_organs(middle, build, SLICE_MM)
        voxels[index] = FAT_SCANNER_UNITS * _with_rician_noise(shading * tissues.signal, textures)
    return Scan.from_array(np.rint(voxels), GRID, IDENTITY, Acquisition("MR", "T2")), labels


def _surroundings(x_mm: Array, y_mm: Array, z_mm: float, textures: Textures) -> TissueSlice:
    """The average of the slice's lower and upper halves, which gives partial volume."""
    lower, whole, upper = (
        TissueSlice(x_mm, y_mm, z_mm + k * SLICE_MM / 4, textures) for k in (-1, 0, 1)
    )
    paint_surroundings(lower)
    paint_surroundings(upper)
    whole.signal = (lower.signal + upper.signal) / 2
    return whole


def _warp(axis_mm: Array, random: np.random.Generator, textures: Textures) -> Array:
    """One coordinate for every slice, bent smoothly so that nothing is round or symmetric."""
    warped_mm = np.tile(
        axis_mm * random.uniform(0.97, 1.03) + random.uniform(-3, 3), (SLICES, 1, 1)
    )
    heights_mm = SLICE_MM * np.arange(SLICES, dtype=np.float32)[:, None, None]
    for size_mm, shift_mm in WARP_LAYERS_MM:
        phase = heights_mm / (2 * size_mm)
        warped_mm += shift_mm * np.cos(phase) * textures.blobs(size_mm)
        warped_mm += shift_mm * np.sin(phase) * textures.blobs(size_mm)
    return warped_mm


def _coil_shading(across_mm: Array, textures: Textures) -> Array:
    """Brightest next to the surface coils, which lie in front of and behind the patient."""
    nearness = (across_mm[:, None] / HALF_FIELD_MM) ** 2
    return np.asarray(0.85 + 0.45 * nearness + 0.05 * textures.blobs(30))


def _with_rician_noise(signal: Array, textures: Textures) -> Array:
    real, imaginary = (NOISE_TO_FAT * textures.blobs(PIXEL_MM / 3) for _ in range(2))
    return np.asarray(np.sqrt((signal + real) ** 2 + imaginary**2))
