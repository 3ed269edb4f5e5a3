"""Masks as smooth shapes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Mask

FAR_MM = 1000.0


def signed_distance_mm(mask: Mask, spacing_mm: Sequence[float]) -> Array:
    """From each voxel's centre to the mask's surface; negative inside."""
    if mask.all() or not mask.any():
        return np.where(mask, -FAR_MM, FAR_MM)
    outside, inside = (
        ndimage.distance_transform_edt(side, sampling=spacing_mm) for side in (~mask, mask)
    )
    half_mm = min(spacing_mm) / 2
    return np.where(mask, half_mm - inside, outside - half_mm)


def blurred(mask: Mask, spacing_mm: Sequence[float], sigma_mm: ArrayLike) -> Array:
    sigmas = np.divide(sigma_mm, spacing_mm)
    return np.asarray(ndimage.gaussian_filter(mask.astype(np.float32), sigmas, mode="nearest"))


def highest(values: Array, count: int) -> Mask:
    """The `count` voxels with the highest values."""
    mask = np.zeros(values.size, bool)
    mask[np.argsort(-values, axis=None, kind="stable")[:count]] = True
    return mask.reshape(values.shape)
