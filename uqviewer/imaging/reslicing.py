"""Resampling between any two grids, however they are turned, through SimpleITK.

SimpleITK is slow to import, so import this module where it is first needed. Between parallel grids,
`resampling.Resampler` is faster and does not alias.
"""

from typing import TypeAlias

import numpy as np
import SimpleITK

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.grid import Grid

#: A 4 x 4 matrix in LPS millimetres, or a SimpleITK transform.
Transform: TypeAlias = Array | SimpleITK.Transform


def reslice(
    volume: Array,
    source: Grid,
    target: Grid,
    to_source: Transform | None = None,
    outside: float | None = 0.0,
) -> Floats:
    """`volume` at the voxel centres of `target`, by linear interpolation.

    `to_source` takes a position in the target's space to the source's: a 4 x 4 matrix in LPS
    millimetres, or a SimpleITK transform. Without it the two share their space. The source reaches
    to the outer faces of its voxels. Beyond them the value is `outside`, which may be NaN; None
    continues the edge's value.
    """
    return voxels_of(reslice_image(itk_image(volume, source), target, to_source, outside))


def reslice_image(
    image: SimpleITK.Image,
    target: Grid,
    to_source: Transform | None = None,
    outside: float | None = 0.0,
) -> SimpleITK.Image:
    """As `reslice`, for a volume that is converted once and resampled often."""
    resampler = SimpleITK.ResampleImageFilter()
    resampler.SetSize(target.shape[::-1])
    resampler.SetOutputOrigin(target.origin_mm)
    resampler.SetOutputSpacing(target.spacing_mm[::-1])
    resampler.SetOutputDirection(_itk_direction(target))
    if to_source is not None:
        is_matrix = isinstance(to_source, np.ndarray)
        resampler.SetTransform(itk_transform(np.asarray(to_source)) if is_matrix else to_source)
    if outside is None:
        resampler.UseNearestNeighborExtrapolatorOn()
    else:
        resampler.SetDefaultPixelValue(outside)
    resampled: SimpleITK.Image = resampler.Execute(image)
    return resampled


def itk_image(volume: Array, grid: Grid) -> SimpleITK.Image:
    """A float32 copy of a volume. One with a fourth axis of vectors becomes float64 vectors."""
    has_vectors = volume.ndim == 4
    voxels = np.asarray(volume, np.float64 if has_vectors else np.float32)
    image = SimpleITK.GetImageFromArray(voxels, isVector=has_vectors)
    image.SetOrigin(grid.origin_mm)
    image.SetSpacing(grid.spacing_mm[::-1])
    image.SetDirection(_itk_direction(grid))
    return image


def voxels_of(image: SimpleITK.Image) -> Floats:
    return np.asarray(SimpleITK.GetArrayFromImage(image))


def itk_transform(matrix: Array) -> SimpleITK.Transform:
    """From a 4 x 4 matrix."""
    return SimpleITK.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())


def _itk_direction(grid: Grid) -> list[float]:
    """ITK counts the axes in the opposite order, and holds their directions as columns."""
    return [float(cosine) for cosine in grid.directions[::-1].T.ravel()]
