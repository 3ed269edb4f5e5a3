"""From a Scan to what the network reads. Training uses the same steps."""

import math

import numpy as np
from scipy import ndimage

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.resampling import Box, Resampler, bounding_box, regrid
from uqviewer.imaging.scan import Scan
from uqviewer.networks.settings import InputSettings

EXTENT_RANGE_MM = (20.0, 700.0)
# Keeps empty air dark instead of raising its noise to the brightness of tissue.
SHADING_FLOOR = 0.1
# Of the brightest tissue.
EMPTY_SHARE = 0.05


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
    """The normalised (contrast, slice, row, column) images on the working grid."""
    image, grid = resample(scan, settings)
    return contrasts(scan, image, grid, settings), grid


def contrasts(scan: Scan, image: Floats, grid: Grid, settings: InputSettings) -> Floats:
    """`image`, a resampled part of the scan, and the companions on its grid, all normalised."""
    wanted = settings.companions
    if len(scan.companions) < len(wanted):
        raise UQViewerError(
            f"This model also reads {' and '.join(wanted)}, which this scan lacks; open a study "
            "that has it, or choose another model."
        )
    others = [_overlaid(companion, grid) for companion in scan.companions[: len(wanted)]]
    return np.stack([normalise(each, grid, settings) for each in [image, *others]])


def resample(scan: Scan, settings: InputSettings) -> tuple[Floats, Grid]:
    """The scan at the network's scale, and its grid."""
    grid = working_grid(scan.grid, settings)
    return Resampler(scan.grid, grid).volume(scan.voxels), grid


def filled_box(image: Floats) -> Box:
    """Where there is more than air or padding, which the network has never seen much of."""
    black, bright = np.percentile(image[:, ::4, ::4], (0.5, 99.9))
    whole = (slice(None),) * 3
    return bounding_box(image > black + EMPTY_SHARE * (bright - black)) or whole


def normalise(image: Floats, grid: Grid, settings: InputSettings) -> Floats:
    """0 is black and about 1 is average tissue.

    By default brightness is relative to the neighbourhood, which removes the scanner's units and
    most of the coil's shading.
    """
    # Resampling leaves rounding noise on a constant image, which must not be amplified.
    if np.ptp(image) <= 1e-6 * np.abs(image).max():
        return np.zeros_like(image)
    if settings.normalisation == "percentiles":
        low, high = np.percentile(image, (5, 95)).astype(np.float32)
        return np.asarray(((image - low) / (high - low or np.ptp(image))).clip(0, 1))
    image = np.maximum(image - np.percentile(image[:, ::2, ::2], 0.5), 0)
    floor = max(SHADING_FLOOR * float(image.mean()), float(np.finfo(np.float32).tiny))
    image /= _shading(image, grid, settings.shading_sigma_mm) + floor
    return np.log2(1 + image)


def context_slices(grid: Grid, context_mm: tuple[float, ...]) -> Array:
    """For each slice, the slices that fill its input channels. The end slices repeat."""
    offsets = np.rint(np.round(np.array(context_mm) / grid.spacing_mm[0], 3)).astype(int)
    slices = grid.shape[0]
    return np.asarray(np.clip(np.arange(slices)[:, None] + offsets, 0, slices - 1))


def _overlaid(scan: Scan, grid: Grid) -> Floats:
    """The scan on a grid of any tilt, and zero beyond its own box."""
    to_scan = np.linalg.solve(scan.grid.affine, grid.affine)
    values, inside = (
        ndimage.affine_transform(
            volume, to_scan, output_shape=grid.shape, output=np.float32, order=order, mode=mode
        )
        for volume, order, mode in (
            (scan.voxels, 1, "nearest"),
            (np.ones(scan.grid.shape, np.uint8), 0, "grid-constant"),
        )
    )
    if not inside.any():
        raise UQViewerError("The model's input series do not overlap; open series of one session.")
    return np.asarray(values * inside)


def _shading(image: Floats, grid: Grid, sigma_mm: float) -> Floats:
    step_mm = sigma_mm / 3
    shape = np.ceil(np.round(np.multiply(grid.shape, grid.spacing_mm) / step_mm, 2)).astype(int)
    coarse = regrid(grid, np.maximum(shape, 1).tolist(), [step_mm] * 3)
    blurred = ndimage.gaussian_filter(Resampler(grid, coarse).volume(image), 3, mode="reflect")
    return Resampler(coarse, grid).volume(blurred)
