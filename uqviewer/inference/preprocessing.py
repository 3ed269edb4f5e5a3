"""From a Scan to what the network reads. Training uses the same steps."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Floats, Mask
from uqviewer.imaging.boxes import Box, box_grid
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.scan import Scan
from uqviewer.networks.settings import InputSettings

EXTENT_RANGE_MM = (20.0, 700.0)
# Keeps empty air dark instead of raising its noise to the brightness of tissue.
SHADING_FLOOR = 0.1
# A plane is empty when its blocks of pixels vary by little of the image's range: by less than the
# first share, or, in a noisy image, the second.
PLAIN_SHARES = (0.03, 0.1)
BLOCK_MM, BLOCK_SAMPLES = 5.0, 4
# Empty borders stay unless the rest is less than this share of the scan.
TRIMMED_SHARE = 0.7


class WorkingImage(NamedTuple):
    #: (contrast, slice, row, column)
    image: Floats
    grid: Grid
    #: (axis, 2): whether the search cut off the low and the high side, or None without a search.
    cut_sides: Mask | None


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


def prepare(
    scan: Scan, settings: InputSettings, locate: Callable[[Floats, Grid], Box]
) -> WorkingImage:
    """The part to contour, at the network's scale.

    `locate` finds the anatomy in a scan that is larger than the model's field. The part is
    normalised by itself, so that its surroundings do not matter.
    """
    box = _filled_box(scan)
    filled = box_grid(scan.grid, box)
    grid = working_grid(filled, settings)
    image = Resampler(filled, grid).volume(scan.voxels[box])
    cut_sides = None
    if (np.multiply(grid.shape, grid.spacing_mm) > settings.field_mm).any():
        box = locate(_contrasts(scan, image, grid, settings), grid)
        cut_sides = np.array(
            [(s.start > 0, s.stop < n) for s, n in zip(box, grid.shape, strict=True)]
        )
        image, grid = image[box], box_grid(grid, box)
    return WorkingImage(_contrasts(scan, image, grid, settings), grid, cut_sides)


def _contrasts(scan: Scan, image: Floats, grid: Grid, settings: InputSettings) -> Floats:
    """`image`, a resampled part of the scan, and the companions on its grid, all normalised."""
    wanted = settings.companions
    if len(scan.companions) < len(wanted):
        raise UQViewerError(
            f"This model also reads {' and '.join(wanted)}, which this scan lacks; open a study "
            "that has it, or choose another model."
        )
    others = [_overlaid(companion, grid) for companion in scan.companions[: len(wanted)]]
    return np.stack([normalise(each, grid, settings) for each in [image, *others]])


def _filled_box(scan: Scan) -> Box:
    """Without wide borders of air, noise or padding, which the network has never seen."""
    whole = tuple(slice(0, size) for size in scan.grid.shape)
    skips = [max(1, round(BLOCK_MM / BLOCK_SAMPLES / mm)) for mm in scan.grid.spacing_mm[1:]]
    blocks = scan.voxels[:, :: skips[0], :: skips[1]]
    if min(blocks.shape[1:]) < BLOCK_SAMPLES:
        return whole
    for _ in skips:
        count = blocks.shape[1] // BLOCK_SAMPLES
        blocks = blocks[:, : count * BLOCK_SAMPLES].reshape(len(blocks), count, BLOCK_SAMPLES, -1)
        blocks = np.einsum("sbnc->scb", blocks, dtype=np.float64)
    span = np.ptp(np.percentile(blocks, (0.5, 99.9)))
    steps, box = [1, *(BLOCK_SAMPLES * skip for skip in skips)], []
    for across, step, side in zip(((1, 2), (0, 2), (0, 1)), steps, whole, strict=True):
        ranges = np.ptp(blocks, axis=across)
        # The plainest plane shows how strong the noise is.
        plain = np.clip(1.5 * ranges.min(), *(span * np.array(PLAIN_SHARES)))
        filled = np.flatnonzero(ranges > plain)
        if not len(filled):
            return whole
        stop = side.stop if filled[-1] == len(ranges) - 1 else step * (int(filled[-1]) + 1)
        box.append(slice(step * int(filled[0]), stop))
    kept = scan.voxels[*box]
    wide = max(np.multiply(kept.shape, scan.grid.spacing_mm)[1:]) >= EXTENT_RANGE_MM[0]
    return tuple(box) if wide and kept.size < TRIMMED_SHARE * scan.voxels.size else whole


def normalise(image: Floats, grid: Grid, settings: InputSettings) -> Floats:
    """0 is black and about 1 is average tissue.

    By default brightness is relative to the neighbourhood, which removes the scanner's units and
    most of the coil's shading.
    """
    # A power of two is exact, and keeps the sums of any float32 values finite.
    image = np.ldexp(image, -np.frexp(np.abs(image).max())[1])
    # Resampling leaves rounding noise on a constant image, which must not be amplified.
    if np.ptp(image) <= 1e-6 * np.abs(image).max():
        return np.zeros(image.shape, np.float32)
    if settings.normalisation == "percentiles":
        low, high = np.percentile(image, (5, 95)).astype(np.float32)
        return np.asarray(((image - low) / (high - low or np.ptp(image))).clip(0, 1))
    image = np.maximum(image - np.percentile(image[:, ::2, ::2], 0.5), 0)
    floor = max(SHADING_FLOOR * float(image.mean()), float(np.finfo(np.float32).tiny))
    image /= _shading(image, grid, settings.shading_sigma_mm) + floor
    return np.asarray(np.log2(1 + image))


def context_slices(grid: Grid, context_mm: tuple[float, ...]) -> Array:
    """For each slice, the slices that fill its input channels. The end slices repeat."""
    offsets = np.rint(np.round(np.array(context_mm) / grid.spacing_mm[0], 3)).astype(int)
    slices = grid.shape[0]
    return np.asarray(np.clip(np.arange(slices)[:, None] + offsets, 0, slices - 1))


def _overlaid(scan: Scan, grid: Grid) -> Floats:
    """The scan on a grid of any tilt, and zero beyond its own box."""
    to_scan, shape = np.linalg.solve(scan.grid.affine, grid.affine), grid.shape
    values = ndimage.affine_transform(scan.voxels, to_scan, 0, shape, order=1, mode="nearest")
    everywhere = np.ones(scan.grid.shape, np.uint8)
    inside = ndimage.affine_transform(everywhere, to_scan, 0, shape, order=0, mode="grid-constant")
    if not inside.any():
        raise UQViewerError("The model's input series do not overlap; open series of one session.")
    return np.asarray(values * inside)


def _shading(image: Floats, grid: Grid, sigma_mm: float) -> Floats:
    step_mm = sigma_mm / 3
    shape = np.ceil(np.round(np.multiply(grid.shape, grid.spacing_mm) / step_mm, 2)).astype(int)
    coarse = regrid(grid, np.maximum(shape, 1).tolist(), [step_mm] * 3)
    blurred = ndimage.gaussian_filter(Resampler(grid, coarse).volume(image), 3, mode="reflect")
    return Resampler(coarse, grid).volume(blurred)
