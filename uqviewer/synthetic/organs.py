"""The pelvic organs, their inner structure, and the muscles and veins that wrap them."""

import numpy as np

from uqviewer.imaging.arrays import Array, Labels
from uqviewer.synthetic.outlines import Build, Outlines, rectum_offsets_mm
from uqviewer.synthetic.shapes import Sections, ellipsoid, merge, ramp, section_at
from uqviewer.synthetic.tissue_slice import FLUID, MUSCLE, SMOOTH_MUSCLE, TissueSlice

# The levator ani is a funnel of two spindles a side: beside the prostate, and behind the rectum.
LEVATOR_FRONT: Sections = {
    -30: (9, -12, 13, 24, 3, 4, 4),
    -21: (13, -22, 15, 24, 3, 5, 4),
    -9: (25, -22, 23, 24, 2, 3, 3),
    3: (33, -16, 30, 28, 0.5, 1.5, 2.2),
    15: (40, 0, 38, 36, -1, 0.5, 1.8),
    30: (46, 20, 48, 48, -2, -1, 2),
}
LEVATOR_BACK: Sections = {
    -30: (13, 24, 2, 46, 4, 4, 2),
    -21: (15, 24, 3, 43, 4, 4, 3),
    -9: (23, 24, 2, 48, 3, 3, 3),
    3: (30, 28, 2, 60, 2.2, 2.5, 2),
    15: (38, 36, 6, 71, 1.8, 2.2, 1.5),
    30: (48, 48, 13, 80, 2, 3, 1.5),
    42: (52, 52, 18, 84, 0, 1.5, 1.5),
}
SEMINAL_VESICLE: Sections = {
    9: (4, 17, 12, 18, -3, -3, -3),
    18: (4, 16, 18, 18, 4, 5, 4),
    27: (5, 16, 27, 21, 5, 8, 6),
    36: (12, 19, 32, 26, 3, 7, 6),
    45: (22, 22, 34, 28, -2, 0, 0),
}
# How far back the urethra lies: it bends forwards above and below the verumontanum.
URETHRA: Sections = {-30: (-1,), -18: (1,), -4: (5,), 8: (-1,), 20: (-8,)}


def paint_organs(tissues: TissueSlice, build: Build, slice_mm: float) -> Labels:
    """Paint the organs, and return their labels."""
    below, above = (Outlines.at(tissues, build, tissues.z_mm + k * slice_mm / 2) for k in (-1, 1))
    outlines = Outlines(*((low + high) / 2 for low, high in zip(below, above, strict=True)))
    # A surface that crosses the slice at a slant is smeared by partial volume.
    edges = Outlines(*(0.8 + np.abs(low - high) for low, high in zip(below, above, strict=True)))

    _paint_venous_plexus(tissues, outlines)
    _paint_pelvic_floor(tissues)
    _paint_seminal_vesicles(tissues)
    _paint_rectum(tissues, build, outlines.rectum, edges.rectum)
    _paint_bladder(tissues, build, outlines.bladder, edges.bladder)
    _paint_prostate(tissues, build, outlines.prostate, edges.prostate)
    _paint_urethra(tissues)
    return np.select([shape < 0 for shape in outlines], [1, 2, 3]).astype(np.uint8)


def _paint_venous_plexus(tissues: TissueSlice, outlines: Outlines) -> None:
    side, y, z = tissues.side_mm, tissues.y_mm, tissues.z_mm
    dorsal = ellipsoid((side, y + 19, z + 13), (13, 8, 14))
    pedicles = ellipsoid((side - 27, y - 13, z - 19), (10, 17, 20))
    plexus = np.minimum(outlines.prostate - 2 - 3 * ramp(z, -15, 0), np.minimum(dorsal, pedicles))
    veins = tissues.streaks(1.3, 0.6, 115)
    signal = (0.76 + 0.2 * veins).clip(SMOOTH_MUSCLE, FLUID) - 0.2 * ramp(y, 0, -20)
    tissues.paint(plexus + tissues.blobs(1.2), signal, 4)


def _paint_pelvic_floor(tissues: TissueSlice) -> None:
    grain = tissues.streaks(3.5, 0.5, 115)
    perineum = ellipsoid((tissues.x_mm, tissues.y_mm - 6, tissues.z_mm + 28), (15, 24, 14))
    tissues.paint(perineum, 0.34 + 0.05 * grain + 0.05 * tissues.blobs(1.2), 4)
    levator = merge(tissues.paired(LEVATOR_FRONT), tissues.paired(LEVATOR_BACK), 1)
    tissues.paint(levator + 0.4 * grain, MUSCLE + 0.04 + 0.2 * ramp(grain, 0, 3), 2)


def _paint_seminal_vesicles(tissues: TissueSlice) -> None:
    coils = tissues.blobs(1.5)
    vesicles = tissues.paired(SEMINAL_VESICLE) - 0.8 * np.abs(coils)
    fluid = ramp(np.abs(coils), 0.15, 1.3) * ramp(tissues.side_mm, 2, 12)
    tissues.paint(vesicles - 0.8, 0.42, 2.5)
    tissues.paint(vesicles + 0.8, 0.45 + 0.7 * fluid, 1.6)


def _paint_rectum(tissues: TissueSlice, build: Build, rectum_mm: Array, edge_mm: Array) -> None:
    _, y = rectum_offsets_mm(tissues, build, tissues.z_mm)
    closed = float(ramp(tissues.z_mm, 4, -16))
    folds, grain = tissues.blobs(2), tissues.blobs(0.6)
    tissues.paint(rectum_mm, SMOOTH_MUSCLE - 0.04 + 0.1 * closed + 0.025 * grain, edge_mm)
    tissues.paint(rectum_mm + 2.2 + closed + 0.3 * folds, 0.48 + 0.07 * grain, edge_mm)
    tissues.paint(rectum_mm + 3.3 + 2 * closed + (0.4 + closed) * folds, SMOOTH_MUSCLE, edge_mm)
    stool = 0.13 + 0.04 * grain + 0.4 * ramp(tissues.blobs(0.8) + 0.5 * folds, 0.3, 3)
    # Gas rises to the front in a patient who lies on his back.
    contents = 0.02 + stool * ramp(y + 2 * tissues.blobs(3), -5, -1)
    tissues.paint(rectum_mm + 4.2 + 7 * closed + (0.5 + closed) * folds, contents, edge_mm)


def _paint_bladder(tissues: TissueSlice, build: Build, bladder_mm: Array, edge_mm: Array) -> None:
    trigone = ramp(tissues.y_mm, -25, 0) * ramp(tissues.z_mm, 36, 20)
    wall_mm = build.bladder_wall_mm + 1.5 * trigone + 0.35 * tissues.blobs(1.5)
    tissues.paint(bladder_mm, SMOOTH_MUSCLE + 0.03 * tissues.blobs(0.8), edge_mm)
    tissues.paint(bladder_mm + wall_mm, FLUID + 0.025 * tissues.blobs(5), edge_mm + 0.5)


def _paint_prostate(tissues: TissueSlice, build: Build, prostate_mm: Array, edge_mm: Array) -> None:
    scale, zone = build.prostate_scale, build.transition_zone_scale
    side, y, z = tissues.side_mm / scale, tissues.y_mm / scale, tissues.z_mm / scale
    grain, nodules = tissues.blobs(0.6), tissues.blobs(2.4)

    signal = 0.92 + 0.09 * tissues.streaks(1.8, 0.7, 40) + 0.08 * tissues.blobs(2)
    central = ellipsoid((side, y - 11, z - 16), (17, 9, 12))
    signal += ramp(central, 3, -3) * (0.48 + 0.06 * grain - signal)

    lobes = ellipsoid((side - 6, y + 3, z - 4), (12 * zone, 14 * zone, 19)) + 0.5 * nodules
    # Each nodule, glandular and bright or stromal and dark, has a thin dark rim.
    transition = 0.59 + 0.11 * nodules + 0.06 * grain - 0.13 * ramp(np.abs(nodules), 0.35, 0)
    transition += 0.55 * ramp(tissues.blobs(0.8) + 0.5 * nodules, 1.4, 3)
    signal += ramp(lobes, 1.5, 0) * (0.33 - signal)
    signal += ramp(lobes, -0.3, -1.8) * (transition - signal)

    stroma = ellipsoid((side, y + 18, z), (12, 8, 30)) + 0.6 * nodules
    stroma = merge(stroma, ellipsoid((side, y + 8, z - 10), (3, 9, 16)), 5)
    signal += ramp(stroma, 2, -2) * (SMOOTH_MUSCLE + 0.03 * grain - signal)

    tissues.paint(prostate_mm - 0.4, 0.38 + 0.06 * nodules, edge_mm)
    tissues.paint(prostate_mm + 0.7, signal, edge_mm)


def _paint_urethra(tissues: TissueSlice) -> None:
    z = tissues.z_mm
    if z > max(URETHRA) + 4:
        return
    (back_mm,) = section_at(URETHRA, z)
    radius_mm = np.sqrt(tissues.x_mm**2 + (0.8 * (tissues.y_mm - back_mm)) ** 2)
    sphincter_mm = 3 + 2.5 * ramp(z, -9, -20)
    tissues.tint(0.75 * ramp(radius_mm - sphincter_mm, 1, -1), SMOOTH_MUSCLE)
    tissues.paint(radius_mm - 1.7, 0.7 + 0.3 * ramp(z, -20, 0) + 0.1 * tissues.blobs(0.6), 2)
