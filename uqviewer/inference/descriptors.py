"""Small summaries of a scan, by which triage knows an unfamiliar one.

Most are taken round the target, the first structure, so that the field of view does not count.
"""

import numpy as np
from scipy import fft, ndimage

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.boxes import grown
from uqviewer.imaging.grid import Grid

#: Names the statistics of the image among the descriptors.
IMAGE = "image."
#: Anatomy counts by a Gaussian of its distance from the target's centre, this wide.
NEARNESS_MM = 25.0
REACH_MM = (24.0, 50.0, 50.0)
BAND_SIGMAS_MM = (1.25, 2.5, 5.0, 10.0)
NEIGHBOUR_SLICE_MM = 3.0
# Nearer than this, any image resembles itself.
SHORTEST_ECHO_MM = 12.0
SMALLEST_IMAGE_PIXELS = 16
DARKEST_SIDE = "darkest_side"
VOID_PATCH_MM, VOID_REACH_MM = (3.0, 15.0, 15.0), 20.0
TINY = 1e-6


def describe(
    image: Floats, grid: Grid, probabilities: Floats, features: Floats
) -> dict[str, Array]:
    """`image` and the (class, ...) `probabilities` lie on `grid`.

    `features` is the network's coarsest deterministic map, (slice, channel, row, column), and
    spans the image. It is averaged over each class: "features" is (class, channel).
    """
    spacing_mm = np.array(grid.spacing_mm)
    centre = centre_of(probabilities[1])
    weights = probabilities * nearness(centre, grid)
    point = tuple(slice(round(place), round(place) + 1) for place in centre)
    box = grown(point, REACH_MM / spacing_mm, grid.shape)
    statistics: dict[str, float] = {}
    if min(image[box].shape[1:]) >= SMALLEST_IMAGE_PIXELS and np.ptp(image[box]) > 0:
        statistics = _texture(image[box], spacing_mm) | _repetition(image[box[0]], spacing_mm)
        statistics |= _darkest_side(image[box], probabilities[:, *box], spacing_mm)
    return {
        "features": _pooled(features, weights),
        "brightness": _pooled(image[:, None], weights)[:, 0],
        **{IMAGE + name: np.array([value]) for name, value in statistics.items()},
    }


def centre_of(weights: Array) -> Array:
    """The index of the centre of mass, or of the middle where there is no mass."""
    plane = weights.sum(axis=0, dtype=np.float64)
    sums = weights.sum(axis=(1, 2), dtype=np.float64), plane.sum(axis=1), plane.sum(axis=0)
    return np.array([np.average(np.arange(len(each)), weights=each + 1e-12) for each in sums])


def nearness(centre: Array, grid: Grid) -> Floats:
    slices, rows, columns = (
        np.exp(-0.5 * ((np.arange(size) - place) * mm / NEARNESS_MM) ** 2).astype(np.float32)
        for size, place, mm in zip(grid.shape, centre, grid.spacing_mm, strict=True)
    )
    return np.asarray(slices[:, None, None] * (rows[:, None] * columns))


def _pooled(maps: Floats, weights: Floats) -> Floats:
    """(class, channel) means of (slice, channel, row, column) maps, which may be coarser."""
    for axis, size in zip((1, 2, 3), np.delete(maps.shape, 1), strict=True):
        if size != weights.shape[axis]:
            starts = np.arange(size) * weights.shape[axis] // size
            weights = np.add.reduceat(weights, starts, axis)
    sums = np.tensordot(weights, maps, ([1, 2, 3], [0, 2, 3]))
    return np.asarray(sums / (weights.sum(axis=(1, 2, 3))[:, None] + TINY), np.float32)


def _texture(image: Floats, spacing_mm: Array) -> dict[str, float]:
    blurs = [ndimage.gaussian_filter(image, (0, *(mm / spacing_mm[1:]))) for mm in BAND_SIGMAS_MM]
    finest, fine, middle, coarse = np.array([image, *blurs[:-1]]) - blurs
    down, across = (each.ravel() for each in np.gradient(blurs[0], axis=(1, 2)))
    tissue = fine + middle
    found = {
        "grain": _log_ratio(np.median(np.abs(finest)), np.median(np.abs(middle))),
        "detail": _log_ratio(fine.std(), coarse.std()),
        "contrast": _log_ratio(tissue.std(), image.mean()),
        "shading": _log_ratio(blurs[-1].std(), image.mean()),
        "darkness": float(np.percentile(blurs[0][:, ::2, ::2], 10) / image.mean()),
        "streaks": _log_ratio(down.std(), across.std()),
        "slant": _correlation(down, across),
    }
    step = max(1, round(NEIGHBOUR_SLICE_MM / spacing_mm[0]))
    if len(image) > step:
        unlike = 1 - _correlation(tissue[step:], tissue[:-step])
        found["jumps"] = _log_ratio(unlike, step * spacing_mm[0])
    return found


def _darkest_side(image: Floats, probabilities: Floats, spacing_mm: Array) -> dict[str, float]:
    """The brightness of the darkest patch left or right of the target, where an implant darkens.

    A patch counts by its brightest part, so that the thin black cortex of a bone does not.
    """
    patch = np.rint(VOID_PATCH_MM / spacing_mm).astype(int).clip(1).tolist()
    reach = 2 * round(VOID_REACH_MM / spacing_mm[2]) + 1
    beside = ndimage.maximum_filter1d(probabilities[1] > 0.5, reach, axis=2)
    # Gas and coils are black too, but they lie in an organ.
    beside &= ~ndimage.maximum_filter(probabilities[2:].sum(axis=0) > 0.5, patch)
    if not beside.any():
        return {}
    brightest = ndimage.maximum_filter(ndimage.uniform_filter(image, (1, 3, 3)), patch)
    return {DARKEST_SIDE: float(brightest[beside].min())}


def _repetition(image: Floats, spacing_mm: Array) -> dict[str, float]:
    """Stripes are a peak in the spectrum, and a ghost is a peak in the spectrum's own spectrum."""
    _, rows, columns = image.shape
    taper = np.outer(np.hanning(rows), np.hanning(columns)).astype(np.float32)
    tapered = (image - image.mean(axis=(1, 2), keepdims=True)) * taper
    power = np.log(np.square(np.abs(fft.fft2(tapered))).mean(axis=0) + TINY)
    peaks = power - ndimage.uniform_filter(power, 7, mode="wrap")
    down, across = fft.fftfreq(rows)[:, None], fft.fftfreq(columns)
    # The body's own outline fills the lowest frequencies.
    cycles_per_mm = np.hypot(down / spacing_mm[1], across / spacing_mm[2])
    far = np.hypot(down * rows * spacing_mm[1], across * columns * spacing_mm[2]) > SHORTEST_ECHO_MM
    return {
        "stripes": float(peaks[cycles_per_mm > 0.04].max(initial=0)),
        "ghost": _log_ratio(fft.ifft2(power).real[far].max(initial=0), 1),
    }


def _log_ratio(one: float | np.floating, other: float | np.floating) -> float:
    return float(np.log((max(float(one), 0) + TINY) / (float(other) + TINY)))


def _correlation(one: Array, other: Array) -> float:
    return float(np.sum(one * other) / (np.linalg.norm(one) * np.linalg.norm(other) + TINY))
