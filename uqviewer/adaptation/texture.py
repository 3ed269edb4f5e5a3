"""Images as registration sees them: coarse, and with shading and contrast taken out."""

import math
from dataclasses import dataclass, field

import numpy as np
import SimpleITK
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.boxes import Box, box_grid
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.reslicing import itk_image
from uqviewer.imaging.scan import Scan

# Flat tissue keeps this share of the usual variance as a floor, so that its noise stays faint.
VARIANCE_FLOOR = 0.3


@dataclass(frozen=True, eq=False)
class Texture:
    """Each voxel's difference from its neighbourhood, in that neighbourhood's deviations."""

    values: Floats = field(repr=False)
    grid: Grid

    @property
    def image(self) -> SimpleITK.Image:
        return itk_image(self.values, self.grid)

    def part(self, box: Box) -> "Texture":
        return Texture(self.values[box], box_grid(self.grid, box))


def coarse_grid(grid: Grid, box: Box, spacing_mm: float, most_voxels: float = math.inf) -> Grid:
    """Covers the box with voxels of at least this spacing. Thicker slices are kept as they are."""
    part = box_grid(grid, box)
    extent_mm = np.multiply(part.shape, part.spacing_mm)
    while True:
        shape = np.rint(extent_mm / np.maximum(part.spacing_mm, spacing_mm)).clip(1).astype(int)
        if shape.prod() <= most_voxels:
            return regrid(part, shape.tolist(), (extent_mm / shape).tolist())
        spacing_mm *= 1.05


def texture_of(scan: Scan, grid: Grid, neighbourhood_mm: float) -> Texture:
    """On a grid that `coarse_grid` made from the scan's."""
    voxels = Resampler(scan.grid, grid).volume(scan.voxels)
    voxels -= voxels.min()
    # The root keeps bright fat and urine from drowning the darker tissue beside them.
    root = np.sqrt(voxels / (voxels.mean() or 1))
    detail = root - local_mean(root, grid, neighbourhood_mm)
    variance = local_mean(detail**2, grid, neighbourhood_mm)
    floor = max(VARIANCE_FLOOR * np.median(variance), 1e-6)
    return Texture(np.asarray(detail / np.sqrt(variance + floor), np.float32), grid)


def local_mean(values: Array, grid: Grid, size_mm: float) -> Array:
    sigmas = size_mm / np.array(grid.spacing_mm)
    return np.asarray(ndimage.gaussian_filter(values, sigmas, truncate=2.5))


def correlation(first: Array, second: Array) -> float:
    """Pearson's, or 0 if either is flat or empty."""
    if not first.size:
        return 0.0
    first, second = first - first.mean(), second - second.mean()
    spread = math.sqrt(float(np.square(first).sum()) * float(np.square(second).sum()))
    return float((first * second).sum() / spread) if spread > 1e-3 else 0.0
