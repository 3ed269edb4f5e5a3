"""The sizes and outer surfaces of one patient's prostate, bladder and rectum."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.synthetic.shapes import Sections, carve, ellipsoid, merge, ramp, section_at
from uqviewer.synthetic.tissue_slice import TissueSlice

# How far back the front wall lies, then half the width and half the depth.
RECTUM: Sections = {
    -33: (15, 9, 12),
    -21: (15, 10, 11.5),
    -9: (18, 13, 11.5),
    3: (20, 18, 14.5),
    15: (22, 21, 18),
    27: (28, 21, 19),
    42: (36, 19, 18),
}


@dataclass(frozen=True)
class Build:
    """What differs between patients. Scales are about 1."""

    prostate_scale: float
    transition_zone_scale: float
    bladder_scale: float
    bladder_wall_mm: float
    rectum_scale: float
    rectum_lean: float

    @classmethod
    def draw(cls, random: np.random.Generator) -> Self:
        return cls(
            prostate_scale=random.uniform(0.9, 1.08),
            transition_zone_scale=random.uniform(0.92, 1.08),
            bladder_scale=random.uniform(0.9, 1.1),
            bladder_wall_mm=random.uniform(3, 4.5),
            rectum_scale=random.uniform(0.85, 1.1),
            rectum_lean=random.uniform(-0.15, 0.15),
        )


class Outlines(NamedTuple):
    """Signed distances in mm, in the order of the labels."""

    prostate: Array
    bladder: Array
    rectum: Array

    @classmethod
    def at(cls, tissues: TissueSlice, build: Build, z_mm: float) -> Self:
        rectum = _rectum(tissues, build, z_mm)
        prostate = carve(_prostate(tissues, build, z_mm), rectum - 2, 5)
        return cls(prostate, carve(_bladder(tissues, build, z_mm), prostate, 2), rectum)


def rectum_offsets_mm(tissues: TissueSlice, build: Build, z_mm: float) -> tuple[Array, Array]:
    """Each pixel's position relative to the middle of the rectum."""
    front_mm, _, half_depth_mm = section_at(RECTUM, z_mm)
    middle_mm = front_mm + half_depth_mm * build.rectum_scale
    return tissues.x_mm - build.rectum_lean * max(z_mm, 0), tissues.y_mm - middle_mm


def _rectum(tissues: TissueSlice, build: Build, z_mm: float) -> Array:
    _, half_width_mm, half_depth_mm = (build.rectum_scale * n for n in section_at(RECTUM, z_mm))
    x, y = rectum_offsets_mm(tissues, build, z_mm)
    # The pelvic floor pinches the back of the lower rectum.
    taper = 1 - 0.2 * ramp(z_mm, 30, 5) * (y / half_depth_mm).clip(-1, 1)
    return ellipsoid((x, y), (half_width_mm * taper, half_depth_mm))


def _prostate(tissues: TissueSlice, build: Build, z_mm: float) -> Array:
    scale = build.prostate_scale
    x, y, z = tissues.x_mm / scale, tissues.y_mm / scale, z_mm / scale
    # A chestnut: widest at the back and near the base.
    taper = 1 + 0.16 * (y / 19).clip(-1, 1) + 0.005 * z
    return scale * ellipsoid((x, y - 1, z), (24 * taper, 19.5, 22))


def _bladder(tissues: TissueSlice, build: Build, z_mm: float) -> Array:
    scale = build.bladder_scale
    x, y = tissues.x_mm, tissues.y_mm
    dome = ellipsoid((x, y + 35, z_mm - 31), (32 * scale, 27 * scale, 27))
    horns = ellipsoid((x, y + 18, z_mm - 36), (37 * scale, 24, 22))
    neck = ellipsoid((x, y + 12, z_mm - 21), (15, 16, 9))
    return merge(merge(dome, horns, 6), neck, 5)
