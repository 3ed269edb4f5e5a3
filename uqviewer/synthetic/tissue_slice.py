"""One transverse slice, painted tissue over tissue."""

from typing import Self

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.synthetic.shapes import Sections, section_at, spindle
from uqviewer.synthetic.textures import Textures

# T2 turbo spin echo signal, relative to fat.
FAT = 1.0
MUSCLE = 0.16
SMOOTH_MUSCLE = 0.27
SKIN = 0.3
FIBROUS = 0.07
FLUID = 1.35


class TissueSlice:
    """Positions are LPS mm from the prostate's centre. `side_mm` draws both sides at once."""

    def __init__(self, x_mm: Array, y_mm: Array, z_mm: float, textures: Textures) -> None:
        self.x_mm, self.y_mm, self.z_mm = x_mm, y_mm, z_mm
        self.side_mm = np.abs(x_mm)
        self.signal = np.full_like(x_mm, FAT)
        self._textures = textures
        self._window = (slice(None), slice(None))

    def window(self, rows: slice, columns: slice) -> Self:
        """A part of a whole tissues that shares its signal and is quicker to paint."""
        part = type(self)(
            self.x_mm[rows, columns], self.y_mm[rows, columns], self.z_mm, self._textures
        )
        part.signal = self.signal[rows, columns]
        part._window = (rows, columns)
        return part

    def paint(self, shape_mm: Array, signal: Array | float, edge_mm: Array | float = 1.0) -> None:
        """`edge_mm` is the width over which the tissue shares its voxels with what lies under."""
        self.tint((0.5 - shape_mm / edge_mm).clip(0, 1), signal)

    def tint(self, fraction: Array, signal: Array | float) -> None:
        self.signal += fraction * (signal - self.signal)

    def paired(self, sections: Sections) -> Array:
        """A spindle on each side of the midline."""
        return spindle(self.side_mm, self.y_mm, section_at(sections, self.z_mm))

    def blobs(self, size_mm: float) -> Array:
        return self._textures.blobs(size_mm)[self._window]

    def streaks(self, length_mm: float, width_mm: float, degrees: float) -> Array:
        """Grain that runs at an angle from outwards towards the back, on both sides."""
        left, right = (self._textures.streaks(length_mm, width_mm, degrees) for _ in range(2))
        return np.where(self.x_mm > 0, left[self._window], right[:, ::-1][self._window])
