"""Making usual scans unusual, to see what the model loses and whether the verdict says so."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import fft, ndimage

from uqviewer.imaging.arrays import Array, Labels
from uqviewer.imaging.scan import Scan

#: Takes a volume, its pixels' (row, column) size in mm and a level.
Change = Callable[[Array, Array, float], Array]


@dataclass(frozen=True)
class Shift:
    kind: str
    level: float

    @property
    def title(self) -> str:
        unit = KINDS[self.kind].unit
        return self.kind if unit is None else f"{self.kind} {self.level:g}{unit}"

    @property
    def changes_nothing(self) -> bool:
        return self.level == (1 if self.kind in ("scale", "gamma") else 0)

    def apply(self, scan: Scan, labels: Labels) -> tuple[Scan, Labels]:
        """The same scan always changes in the same way."""
        if KINDS[self.kind].moves_anatomy:
            labels = np.ascontiguousarray(self._changed(labels, scan))
        return self._shifted(scan), labels

    def _shifted(self, scan: Scan) -> Scan:
        voxels = np.ascontiguousarray(self._changed(scan.voxels - scan.voxels.min(), scan), "f4")
        return replace(scan, voxels=voxels, companions=tuple(map(self._shifted, scan.companions)))

    def _changed(self, volume: Array, scan: Scan) -> Array:
        return KINDS[self.kind].change(volume, np.array(scan.grid.spacing_mm[1:]), self.level)


@dataclass(frozen=True)
class Kind:
    change: Change
    #: Follows the level in a title; None where the level means nothing.
    unit: str | None = ""
    moves_anatomy: bool = False


def _window(voxels: Array) -> float:
    """Leousi's unit of intensity: from the 5th to the 95th percentile."""
    return float(np.ptp(np.percentile(voxels[:, ::2, ::2], [5, 95])))


def _positions_mm(voxels: Array, pixel_mm: Array) -> Array:
    """(2, row, column), from the middle of the slice."""
    middle = (np.array(voxels.shape[1:]) - 1) / 2
    return np.asarray((np.indices(voxels.shape[1:]).T - middle) * pixel_mm).T


def _warp(volume: Array, pixel_mm: Array, matrix: Array, shift_mm: float = 0) -> Array:
    """Move each slice about its middle. What comes into view is black."""
    back = np.linalg.inv(matrix) * pixel_mm / pixel_mm[:, None]
    middle = (np.array(volume.shape[1:]) - 1) / 2
    offset = middle - back @ (middle + np.array([0, shift_mm]) / pixel_mm)
    order: Literal[0, 1] = 0 if volume.dtype == np.uint8 else 1
    return np.stack([ndimage.affine_transform(each, back, offset, order=order) for each in volume])


def _noise(voxels: Array, _: Array, level: float) -> Array:
    noise = np.random.default_rng(0).standard_normal(voxels.shape, np.float32)
    return np.asarray(voxels + level * _window(voxels) * noise)


def _blur(voxels: Array, pixel_mm: Array, sigma_mm: float) -> Array:
    return np.asarray(ndimage.gaussian_filter(voxels, (0, *(sigma_mm / pixel_mm))))


def _bias_field(voxels: Array, pixel_mm: Array, level: float) -> Array:
    """The log of the gain runs from -level to level along a saddle and a slope."""
    rows, columns = _positions_mm(voxels, pixel_mm) / 60
    return np.asarray(voxels * np.exp(level * np.tanh(columns + rows * columns - rows / 2)))


def _ghosting(voxels: Array, pixel_mm: Array, level: float) -> Array:
    return np.asarray(voxels + level * np.roll(voxels, round(40 / pixel_mm[1]), axis=2))


def _spike(voxels: Array, pixel_mm: Array, level: float) -> Array:
    """One bad sample in k-space lays stripes over the image."""
    rows, columns = _positions_mm(voxels, pixel_mm)
    return np.asarray(np.abs(voxels + level * _window(voxels) * np.sin(0.5 * rows + 0.3 * columns)))


def _motion(voxels: Array, pixel_mm: Array, distance_mm: float) -> Array:
    """The patient lies somewhere else for each line of k-space."""
    rows = voxels.shape[1]
    moved = np.random.default_rng(0).normal(0, distance_mm / pixel_mm[0], (len(voxels), rows, 1))
    phase = np.exp(2j * np.pi * fft.fftfreq(rows)[:, None] * moved).astype(np.complex64)
    return np.asarray(np.abs(fft.ifft(fft.fft(voxels, axis=1) * phase, axis=1)))


def _void(voxels: Array, pixel_mm: Array, radius_mm: float) -> Array:
    """Metal takes the signal from one side of the middle."""
    rows, columns = _positions_mm(voxels, pixel_mm)
    return np.asarray(voxels * (1 - np.exp(-((np.hypot(rows, columns - 15) / radius_mm) ** 4))))


def _turn(volume: Array, pixel_mm: Array, degrees: float) -> Array:
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return _warp(volume, pixel_mm, np.array([[cosine, -sine], [sine, cosine]]))


def _few_levels(voxels: Array, _: Array, count: float) -> Array:
    step = max(_window(voxels), 1e-9) / (count - 1)
    return np.asarray(np.minimum(np.rint(voxels / step), count - 1) * step)


def _ripple(volume: Array, pixel_mm: Array, distance_mm: float) -> Array:
    """Rows slide sideways in a wave, as in a distorted field."""
    wave = distance_mm * np.sin(_positions_mm(volume, pixel_mm)[0] / 8) / pixel_mm[1]
    columns = np.rint(np.arange(volume.shape[2]) + wave).clip(0, volume.shape[2] - 1)
    return np.take_along_axis(volume, columns.astype(int)[None], axis=2)


def _shuffle(volume: Array, _: Array, __: float) -> Array:
    return np.random.default_rng(0).permutation(volume)


KINDS = {
    "noise": Kind(_noise),
    "blur": Kind(_blur, " mm"),
    "inverted contrast": Kind(lambda voxels, *_: voxels.max() - voxels, None),
    "bias field": Kind(_bias_field),
    "ghosting": Kind(_ghosting),
    "scale": Kind(lambda v, mm, factor: _warp(v, mm, np.eye(2) * factor), "", True),
    "shear": Kind(lambda v, mm, slope: _warp(v, mm, np.array([[1, 0], [slope, 1]])), "", True),
    "shift": Kind(lambda v, mm, shift_mm: _warp(v, mm, np.eye(2), shift_mm), " mm", True),
    "front-back flip": Kind(lambda volume, *_: volume[:, ::-1], None, True),
    "head-foot flip": Kind(lambda volume, *_: volume[::-1], None, True),
    "k-space spike": Kind(_spike),
    "motion": Kind(_motion, " mm"),
    "signal void": Kind(_void, " mm"),
    "rotation": Kind(_turn, "°", True),
    "gamma": Kind(lambda voxels, _, power: (voxels / max(voxels.max(), 1e-9)) ** power),
    "grey levels": Kind(_few_levels),
    "ripple": Kind(_ripple, " mm", True),
    "shuffled slices": Kind(_shuffle, None, True),
}


def _shifts(levels: dict[str, list[float]]) -> tuple[Shift, ...]:
    return tuple(Shift(kind, float(level)) for kind in levels for level in levels[kind])


#: The kinds with which the verdict was designed.
DESIGN_SHIFTS = _shifts(
    {
        "noise": [0.7],
        "blur": [3],
        "inverted contrast": [1],
        "bias field": [2],
        "ghosting": [0.7],
        "scale": [0.5, 1.75],
        "shear": [0.75],
        "shift": [80],
        "front-back flip": [1],
        "head-foot flip": [1],
        "k-space spike": [0.5],
        "shuffled slices": [1],
    }
)
#: Kinds for which no check was written or tuned. They test whether it knows unfamiliarity itself.
HELD_OUT_SHIFTS = _shifts(
    {
        "motion": [4],
        "signal void": [20],
        "rotation": [60],
        "gamma": [3],
        "grey levels": [3],
        "ripple": [8],
    }
)
STRESS_SHIFTS = DESIGN_SHIFTS + HELD_OUT_SHIFTS
#: Leousi's Table VI. Each kind has a level that changes nothing.
SWEEP_SHIFTS = _shifts(
    {
        "noise": [0, 0.1, 0.3, 0.5, 0.7, 0.9],
        "blur": [n / 4 for n in range(9)],
        "scale": [n / 4 for n in range(1, 10)],
        "shear": [n / 4 for n in range(-4, 6)],
        "shift": [n * 20 for n in range(-4, 5)],
    }
)
