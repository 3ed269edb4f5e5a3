"""Smooth random fields of unit variance."""

import math

import numpy as np
from scipy import fft

from uqviewer.imaging.arrays import Array


class Textures:
    """Square patterns. Each kind is filtered once and then reused at random offsets, for speed."""

    def __init__(self, random: np.random.Generator, pixels: int, pixel_mm: float) -> None:
        self._random = random
        self._pixels = pixels
        self._pixel_mm = pixel_mm
        self._tiles: dict[tuple[float, float, float], Array] = {}

    def blobs(self, size_mm: float) -> Array:
        return self.streaks(size_mm, size_mm, 0)

    def streaks(self, length_mm: float, width_mm: float, degrees: float) -> Array:
        """Grain that runs at an angle from the patient's left towards the back."""
        kind = (length_mm, width_mm, degrees)
        if kind not in self._tiles:
            self._tiles[kind] = self._tile(*kind)
        rows, columns = self._random.integers(self._pixels, size=2)
        return np.roll(self._tiles[kind], (rows, columns), axis=(0, 1))

    def _tile(self, length_mm: float, width_mm: float, degrees: float) -> Array:
        down = 2 * np.pi * fft.fftfreq(self._pixels, self._pixel_mm)[:, None]
        right = 2 * np.pi * fft.rfftfreq(self._pixels, self._pixel_mm)
        cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        along, across = right * cosine + down * sine, down * cosine - right * sine
        passband = np.exp(-((along * length_mm) ** 2 + (across * width_mm) ** 2) / 2)
        white = self._random.standard_normal((self._pixels, self._pixels))
        tile = fft.irfft2(fft.rfft2(white) * passband)
        return np.asarray((tile - tile.mean()) / tile.std(), dtype=np.float32)
