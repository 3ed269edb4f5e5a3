"""A made-up dose that conforms to a target, for the demo and for simulations.

It depends only on the distance from the target. No beam was modelled, so it says nothing about any
real plan.
"""

import numpy as np
from scipy import ndimage

from uqviewer.imaging.boxes import box_grid
from uqviewer.imaging.dose import Dose
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.shapes import signed_distance_mm

MADE_UP = "This dose and its goals are made up, to show how the panel works."
#: Gray by millimetres outside the target: 40 Gy to it, and 36.25 Gy to a margin of 4 mm.
FALL_OFF = {-20: 42.0, 0: 40.5, 4: 36.25, 8: 28.0, 14: 18.0, 28: 8.0, 45: 3.0, 60: 1.0}
SPACING_MM = 2.0
GOALS = {
    "CTV": ("D95% >= 36.25 Gy",),
    "Bladder": ("V37Gy < 5 cc", "V18.1Gy < 40%"),
    "Rectum": ("V36Gy < 1 cc", "V29Gy < 20%", "V18.1Gy < 50%"),
}


def conformal_dose(target: BoxedMask, scan_grid: Grid) -> Dose:
    """`target` must not be empty."""
    padded = np.pad(target.voxels, 1).astype(np.float32)
    tight = box_grid(scan_grid, tuple(slice(s.start - 1, s.stop + 1) for s in target.box))
    extent_mm = np.multiply(tight.shape, tight.spacing_mm) + 2 * max(FALL_OFF)
    grid = regrid(tight, np.ceil(extent_mm / SPACING_MM).astype(int).tolist(), [SPACING_MM] * 3)
    share = Resampler(tight, grid).volume(padded)
    away_mm = signed_distance_mm(share >= min(0.5, share.max()), grid.spacing_mm)
    gray = np.interp(ndimage.gaussian_filter(away_mm, 0.8), list(FALL_OFF), list(FALL_OFF.values()))
    return Dose(gray.astype(np.float32), grid, "Made-up dose", remarks=(MADE_UP,))


def is_made_up(dose: Dose) -> bool:
    return MADE_UP in dose.remarks
