"""A simulated later fraction of any labelled scan. Real fractions are harder.

The patient is set up anew, the prostate pitches and shifts, the bladder and rectum fill or empty,
all tissue moves a little, and the image gets other noise, shading, contrast and coordinates. The
first scan's own texture moves along, which is what makes the simulation easier than life.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK
from scipy import ndimage
from scipy.spatial.transform import Rotation

from uqviewer.imaging.arrays import Array, Floats, Mask
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.reslicing import itk_image, reslice
from uqviewer.imaging.scan import Scan

MOTION_SPACING_MM = 4.0
# Standard deviations, in LPS order where there are three.
SET_UP_MM, SET_UP_DEGREES = (3.0, 4.0, 2.5), 1.2
PROSTATE_SHIFT_MM, PROSTATE_DEGREES = (0.7, 2.0, 1.5), (5.0, 1.5, 1.5)
WOBBLE_MM, WOBBLE_SIZE_MM = 1.2, 14.0
# Ranges of the ratio of today's to the first scan's.
BLADDER_VOLUME, RECTUM_AREA, GAMMA = (0.6, 1.7), (0.6, 1.7), (0.75, 1.3)
SHADING, NOISE_TO_PROSTATE = 0.15, (0.05, 0.12)
FLOW_STEPS = 6


@dataclass(frozen=True, eq=False)
class LaterFraction:
    scan: Scan
    first_grid: Grid
    #: From positions in the later scan to where that tissue lay in the first.
    to_first: SimpleITK.Transform = field(repr=False)

    def moved(self, mask: Mask) -> Mask:
        """The true place of anything that was marked on the first scan."""
        return reslice(mask, self.first_grid, self.scan.grid, self.to_first, outside=None) >= 0.5


def later_fraction(
    scan: Scan, prostate: Mask, bladder: Mask, rectum: Mask, seed: int, origin_mm: float = 80
) -> LaterFraction:
    """Each seed is another day. The scan has no DICOM source, because it was never acquired.

    Its coordinates move by up to `origin_mm` along each axis, as in another frame of reference.
    """
    random = np.random.default_rng(seed)
    centre_mm = scan.grid.to_patient_mm(np.argwhere(prostate).mean(axis=0))
    grid = scan.grid
    origin_shift_mm = random.uniform(-origin_mm, origin_mm, 3)
    later_grid = replace(grid, origin_mm=tuple((grid.origin_mm + origin_shift_mm).tolist()))

    set_up = SimpleITK.Euler3DTransform((centre_mm + origin_shift_mm).tolist())
    set_up.SetRotation(*np.radians(_within_two_sd(random, SET_UP_DEGREES)).tolist())
    set_up.SetTranslation((_within_two_sd(random, SET_UP_MM) - origin_shift_mm).tolist())
    organs = _organ_motion(grid, prostate, bladder, rectum, random)
    to_first = SimpleITK.CompositeTransform([organs, set_up])

    voxels = reslice(scan.voxels, grid, later_grid, to_first, outside=None)
    fraction = LaterFraction(Scan(voxels, later_grid), grid, to_first)
    voxels = _with_gas(voxels, fraction.moved(rectum), later_grid, random)
    voxels = _imaged_anew(voxels, later_grid, float(scan.voxels[prostate].mean()), random)
    identity = replace(scan.identity, source="", series_id="", series_uid="")
    return replace(fraction, scan=Scan(voxels, later_grid, identity, scan.acquisition))


def _within_two_sd(random: np.random.Generator, sd: float | tuple[float, ...]) -> Array:
    return np.asarray(random.standard_normal(3).clip(-2, 2) * sd)


def _ratio(random: np.random.Generator, limits: tuple[float, float]) -> float:
    return float(np.exp(random.uniform(*np.log(limits))))


def _organ_motion(
    grid: Grid, prostate: Mask, bladder: Mask, rectum: Mask, random: np.random.Generator
) -> SimpleITK.Transform:
    """Tissue flows along a smooth field of velocities, so that it never folds."""
    extent_mm = np.multiply(grid.shape, grid.spacing_mm)
    shape = (extent_mm / MOTION_SPACING_MM).astype(int) + 12
    coarse = regrid(grid, shape.tolist(), [MOTION_SPACING_MM] * 3)
    places_mm = coarse.to_patient_mm(np.moveaxis(np.indices(coarse.shape), 0, -1))
    to_coarse = Resampler(grid, coarse)
    prostate, bladder, rectum = (
        to_coarse.volume(mask.astype(np.float32)) >= 0.5 for mask in (prostate, bladder, rectum)
    )

    gland_mm = places_mm[prostate]
    apex_mm = gland_mm.mean(axis=0)
    apex_mm[2] = gland_mm[:, 2].min()
    turn = Rotation.from_euler("xyz", _within_two_sd(random, PROSTATE_DEGREES), degrees=True)
    pitch = np.cross(turn.as_rotvec(), places_mm - apex_mm)
    pitch += _within_two_sd(random, PROSTATE_SHIFT_MM)

    # The bladder grows away from its neck, which the prostate holds.
    wall_mm = places_mm[bladder]
    neck_mm = wall_mm[np.linalg.norm(wall_mm - gland_mm.mean(axis=0), axis=1).argmin()]
    filling = -np.log(_ratio(random, BLADDER_VOLUME)) / 3 * (places_mm - neck_mm)

    # The rectum swells about its own axis, by an amount that varies along it.
    counts = ndimage.gaussian_filter1d(rectum.sum(axis=(1, 2)).astype(float), 2) + 1e-9
    sums_mm = ndimage.gaussian_filter1d((places_mm * rectum[..., None]).sum(axis=(1, 2)), 2, axis=0)
    outwards_mm = places_mm - (sums_mm / counts[:, None])[:, None, None]
    outwards_mm -= (outwards_mm @ coarse.directions[0])[..., None] * coarse.directions[0]
    knots = [np.log(_ratio(random, RECTUM_AREA)) for _ in range(4)]
    along = np.interp(np.linspace(0, 3, coarse.shape[0]), range(4), knots)
    swelling = -along[:, None, None, None] / 2 * outwards_mm

    firm = _nearness(prostate, 6)
    velocity = _nearness(prostate, 14) * pitch
    velocity += (1 - 0.8 * firm) * (_nearness(bladder, 14) * filling)
    velocity += (1 - 0.6 * firm) * (_nearness(rectum, 9) * swelling)
    wobble = [_smooth_noise(random, coarse, WOBBLE_SIZE_MM) for _ in range(3)]
    velocity += WOBBLE_MM * np.stack(wobble, axis=-1)

    flowed_mm = places_mm.copy()
    for _ in range(FLOW_STEPS):
        indices = np.moveaxis(coarse.to_indices(flowed_mm), -1, 0)
        for axis in range(3):
            speed = ndimage.map_coordinates(velocity[..., axis], indices, order=1, mode="nearest")
            flowed_mm[..., axis] += speed / FLOW_STEPS
    return SimpleITK.DisplacementFieldTransform(itk_image(flowed_mm - places_mm, coarse))


def _nearness(organ: Mask, reach_mm: float) -> Array:
    """1 inside the organ, fading outside it."""
    distance_mm = ndimage.distance_transform_edt(~organ, MOTION_SPACING_MM)
    return np.asarray(np.exp(-((distance_mm / reach_mm) ** 2) / 2)[..., None])


def _smooth_noise(random: np.random.Generator, grid: Grid, size_mm: float) -> Array:
    """Of unit variance."""
    white = random.standard_normal(grid.shape, np.float32)
    noise = ndimage.gaussian_filter(white, size_mm / np.array(grid.spacing_mm), mode="wrap")
    return np.asarray((noise - noise.mean()) / noise.std())


def _pattern(random: np.random.Generator, grid: Grid, size_mm: float) -> Floats:
    """As `_smooth_noise`, and quick on a fine grid."""
    shape = (np.multiply(grid.shape, grid.spacing_mm) / (size_mm / 2)).astype(int) + 4
    coarse = regrid(grid, shape.tolist(), [size_mm / 2] * 3)
    return Resampler(coarse, grid).volume(_smooth_noise(random, coarse, size_mm))


def _with_gas(voxels: Floats, rectum: Mask, grid: Grid, random: np.random.Generator) -> Floats:
    """New pockets of gas, which match nothing in the first scan."""
    sigmas = (0, *(3 / np.array(grid.spacing_mm[1:])))
    lumen = (ndimage.gaussian_filter(rectum.astype(np.float32), sigmas) - 0.85).clip(0, 0.1) / 0.1
    pockets = (2 * _pattern(random, grid, 8)).clip(0, 1)
    return np.asarray(voxels * (1 - 0.9 * lumen * pockets), np.float32)


def _imaged_anew(voxels: Floats, grid: Grid, typical: float, random: np.random.Generator) -> Floats:
    signal = (voxels.clip(0) / typical) ** _ratio(random, GAMMA)
    signal *= np.exp(SHADING * _pattern(random, grid, 40))
    real, imaginary = random.uniform(*NOISE_TO_PROSTATE) * random.standard_normal(
        (2, *grid.shape), np.float32
    )
    gain = typical * _ratio(random, (0.7, 1.4))
    return np.asarray(gain * np.hypot(signal + real, imaginary), np.float32)
