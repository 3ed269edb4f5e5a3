"""Planning scans made from diagnostic ones: off centre, in a larger body, on a finer grid."""

import numpy as np
from scipy import ndimage

from uqviewer.imaging.boxes import box_grid
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.scan import Scan


def rescanned(scan, labels, grid):
    resampler = Resampler(scan.grid, grid)
    shares = np.stack([resampler.volume(labels == n) for n in range(labels.max() + 1)])
    return Scan.from_array(resampler.volume(scan.voxels), grid), shares.argmax(axis=0).astype("u1")


def at_spacing(scan, labels, spacing_mm):
    shape = np.rint(np.multiply(scan.grid.shape, scan.grid.spacing_mm) / spacing_mm).astype(int)
    return rescanned(scan, labels, regrid(scan.grid, shape.tolist(), spacing_mm))


def tightly_cropped(scan, labels, field_mm=110):
    box = [slice(0, len(labels))]
    for count, spacing_mm in zip(scan.grid.shape[1:], scan.grid.spacing_mm[1:], strict=True):
        cut = max(0, round((count - field_mm / spacing_mm) / 2))
        box.append(slice(cut, count - cut))
    return Scan.from_array(scan.voxels[*box], box_grid(scan.grid, tuple(box))), labels[*box]


def surrounded(scan, labels, tissue, extent_mm=(300, 400, 400), place=(0.3, 0.6, 0.35)):
    """`tissue` gives the surroundings' voxels, for a shape. `place` is from 0 to 1 on each axis."""
    shape = np.rint(np.divide(extent_mm, scan.grid.spacing_mm)).astype(int)
    starts = np.rint((shape - scan.grid.shape) * place).astype(int)
    box = tuple(map(slice, starts, starts + scan.grid.shape))
    voxels, placed = np.array(tissue(shape), np.float32), np.zeros(shape, np.uint8)
    voxels[box], placed[box] = scan.voxels, labels
    return Scan.from_array(voxels, regrid(scan.grid, shape.tolist(), scan.grid.spacing_mm)), placed


def air(scan):
    rng = np.random.default_rng(0)
    return lambda shape: rng.random(shape, np.float32) * 0.1 * scan.voxels.mean()


def mottled_tissue(scan):
    """Blobs of fat and muscle, as bright as the scan's own."""

    def tissue(shape):
        knots = np.ceil(shape * np.array(scan.grid.spacing_mm) / 20).astype(int)
        field = np.random.default_rng(0).standard_normal(knots, np.float32)
        coarse = regrid(scan.grid, knots.tolist(), (20, 20, 20))
        field = Resampler(coarse, regrid(scan.grid, shape.tolist(), scan.grid.spacing_mm)).volume(
            field
        )
        dark, bright = np.percentile(scan.voxels, (15, 85))
        return np.where(field > 0, bright, dark) + air(scan)(shape)

    return tissue


def other_anatomy(scan, other):
    """Another real scan, such as a thigh, at its true size and mirrored outwards."""

    def tissue(shape):
        voxels = ndimage.zoom(
            other.voxels, np.divide(other.grid.spacing_mm, scan.grid.spacing_mm), order=0
        )
        voxels *= np.percentile(scan.voxels, 95) / np.percentile(voxels, 95)
        voxels = voxels[*map(slice, shape)]
        return np.pad(voxels, [(0, n) for n in shape - voxels.shape], mode="reflect")

    return tissue
