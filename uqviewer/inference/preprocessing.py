"""From a Scan to what the network reads. Training uses the same steps."""

import math

import numpy as np
from scipy import ndimage

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.scan import Scan
from uqviewer.networks.settings import InputSettings

EXTENT_RANGE_MM = (20.0, 700.0)
# Keeps empty air dark instead of raising its noise to the brightness of tissue.
SHADING_FLOOR = 0.1


def working_grid(grid: Grid, settings: InputSettings) -> Grid:
    """The scan's own box, at the network's scale."""
    extent_mm = np.multiply(grid.shape, grid.spacing_mm)
    smallest, largest = EXTENT_RANGE_MM
    if extent_mm.max() > largest or extent_mm[1:].max() < smallest:
        size = " × ".join(f"{length:.4g}" for length in extent_mm[::-1])
        raise UQViewerError(
            f"The image measures {size} mm, and only {smallest:.0f} to {largest:.0f} mm can be "
            "contoured; check its voxel spacing, or crop it to the pelvis."
        )
    thinnest, thickest = settings.slice_range_mm
    slice_mm = grid.spacing_mm[0]
    if not thinnest <= round(slice_mm, 3) <= thickest:
        slice_mm = settings.slice_mm
    spacing_mm = (slice_mm, settings.pixel_mm, settings.pixel_mm)
    # Rounding first keeps header noise from adding a voxel.
    shape = [max(1, math.ceil(round(count, 2))) for count in extent_mm / spacing_mm]
    return regrid(grid, shape, spacing_mm)


def prepare(scan: Scan, settings: InputSettings) -> tuple[Floats, Grid]:
    """The normalised image on the working grid: 0 is black and about 1 is average tissue.

    Brightness is relative to the neighbourhood, which removes the scanner's units and most of
    the coil's shading.
    """
    grid = working_grid(scan.grid, settings)
    image = Resampler(scan.grid, grid).volume(scan.voxels)
    if scan.voxels.min() == scan.voxels.max():
        return np.zeros_like(image), grid
    image -= np.percentile(image[:, ::2, ::2], 0.5)
    np.maximum(image, 0, out=image)
    floor = max(SHADING_FLOOR * float(image.mean()), float(np.finfo(np.float32).tiny))
    image /= _shading(image, grid, settings.shading_sigma_mm) + floor
    return np.log2(1 + image), grid


def context_slices(grid: Grid, context_mm: tuple[float, ...]) -> Array:
    """For each slice, the slices that fill its input channels. The end slices repeat."""
    offsets = np.rint(np.round(np.array(context_mm) / grid.spacing_mm[0], 3)).astype(int)
    slices = grid.shape[0]
    return np.asarray(np.clip(np.arange(slices)[:, None] + offsets, 0, slices - 1))


def _shading(image: Floats, grid: Grid, sigma_mm: float) -> Floats:
    step_mm = sigma_mm / 3
    shape = np.ceil(np.round(np.multiply(grid.shape, grid.spacing_mm) / step_mm, 2)).astype(int)
    coarse = regrid(grid, np.maximum(shape, 1).tolist(), [step_mm] * 3)
    blurred = ndimage.gaussian_filter(Resampler(grid, coarse).volume(image), 3, mode="reflect")
    return Resampler(coarse, grid).volume(blurred)
