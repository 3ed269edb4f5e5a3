"""Fat, muscle, bone and vessels: everything around the pelvic organs."""

import numpy as np

from uqviewer.imaging.arrays import Array
from uqviewer.synthetic.shapes import Sections, carve, ellipsoid, merge, ramp, section_at
from uqviewer.synthetic.tissue_slice import FAT, FIBROUS, FLUID, MUSCLE, SKIN, TissueSlice

# Each row is a height, then the numbers of a spindle.
ADDUCTORS_AND_PECTINEUS: Sections = {
    -30: (20, -52, 84, -14, 10, 15, 11),
    -12: (26, -53, 80, -22, 7, 13, 8),
    6: (38, -54, 74, -38, 4, 9, 7),
    24: (52, -50, 64, -46, 2, 4, 3),
    33: (54, -50, 62, -46, -3, -3, -3),
}
OBTURATOR_EXTERNUS: Sections = {
    -30: (20, -28, 86, 20, 10, 21, 19),
    -15: (31, -23, 88, 18, 11, 21, 17),
    -6: (44, -16, 88, 18, 9, 17, 14),
    3: (54, -4, 90, 22, 3, 9, 11),
    15: (60, 0, 92, 22, -4, -4, -4),
}
OBTURATOR_INTERNUS: Sections = {
    -30: (14, -20, 44, 40, 3, 5, 2),
    -18: (24, -22, 47, 46, 5, 9, 3),
    0: (33, -24, 52, 52, 4, 10, 4),
    18: (43, -20, 52, 50, 2, 8, 4),
    39: (50, -10, 54, 42, 1, 5, 2),
}
GEMELLI_AND_PIRIFORMIS: Sections = {
    -18: (66, 54, 98, 42, 8, 10, 9),
    0: (56, 56, 100, 36, 5, 10, 13),
    15: (56, 53, 100, 34, 3, 8, 13),
    39: (66, 50, 102, 38, 2, 8, 13),
}
ILIOPSOAS: Sections = {
    -30: (97, -36, 104, -10, 10, 13, 11),
    0: (86, -41, 104, -30, 11, 16, 17),
    39: (75, -50, 102, -44, 10, 16, 19),
}
RECTUS_ABDOMINIS: Sections = {
    -33: (2, -56, 16, -56, 4, 4, 3),
    -15: (2, -64, 22, -62, 2, 2, 1),
    0: (2, -66, 24, -63, 2, 3, 1),
    39: (4, -75, 34, -71, 5, 7, 2),
}
GLUTEUS_MAXIMUS: Sections = {
    -30: (44, 84, 125, 76, 15, 19, 22),
    0: (29, 82, 125, 74, 12, 18, 22),
    39: (19, 90, 125, 74, 6, 19, 22),
}
# Each muscle with the direction of its fibres in degrees, and how much fat runs between them.
MUSCLES = (
    (ADDUCTORS_AND_PECTINEUS, 35, 0.14),
    (OBTURATOR_EXTERNUS, 35, 0.22),
    (OBTURATOR_INTERNUS, 75, 0.12),
    (GEMELLI_AND_PIRIFORMIS, -12, 0.22),
    (ILIOPSOAS, 75, 0.2),
    (RECTUS_ABDOMINIS, -12, 0.4),
    (GLUTEUS_MAXIMUS, -12, 0.6),
)
PUBIS: Sections = {
    -33: (6, -38, 30, 4, 4, 4, 4),
    -24: (8, -47, 15, -22, 7, 7, 4),
    -15: (13, -51, 14, -34, 11, 12, 8),
    -6: (11, -52, 28, -42, 10, 11, 7),
    0: (13, -55, 48, -37, 5, 7, 8),
    6: (38, -46, 57, -36, 2, 8, 10),
    15: (52, -39, 63, -36, 7, 10, 9),
    39: (59, -33, 72, -30, 8, 11, 10),
}
ISCHIUM: Sections = {
    -33: (42, 24, 60, 44, 3, 7, 11),
    -21: (56, 34, 64, 46, 6, 11, 12),
    -6: (61, 20, 65, 44, 8, 12, 11),
    9: (70, 22, 60, 44, 15, 12, 7),
    21: (74, 22, 57, 44, 16, 10, 3),
    39: (76, 20, 62, 34, 16, 13, 6),
}
ACETABULAR_FLOOR: Sections = {
    -6: (54, -28, 58, 20, -4, -8, -4),
    6: (53, -30, 59, 20, 5, 5, 7),
    39: (58, -30, 64, 20, 6, 8, 8),
}
COCCYX: Sections = {
    3: (0, 70, 1, 70, -2, -2, -2),
    12: (0, 74, 2, 74, 4, 4, 4),
    39: (0, 86, 11, 86, 6, 5, 4),
}
# Artery and vein: each one's distance from the midline, then its distance towards the back.
FEMORAL_VESSELS: Sections = {-30: (86, -52, 75, -47), 0: (76, -60, 64, -58), 39: (65, -68, 55, -60)}


def paint_surroundings(tissues: TissueSlice) -> None:
    _paint_fat(tissues)
    _paint_muscles(tissues)
    _paint_bones(tissues)
    _paint_vessels(tissues)
    _paint_skin(tissues)


def _paint_fat(tissues: TissueSlice) -> None:
    tissues.signal += 0.035 * tissues.blobs(0.6) + 0.03 * tissues.blobs(3)
    # The zero line of a smooth field winds like a septum.
    behind = ramp(tissues.y_mm, -45, -25)
    winding = behind * tissues.streaks(7, 2.2, 105) + (1 - behind) * tissues.streaks(7, 2, 15)
    tissues.tint(ramp(np.abs(winding), 0.35, 0) * ramp(tissues.blobs(3), -0.8, 1.8), 0.4)
    # Loose tissue and small vessels crowd the planes between the hip muscles.
    crowding = 0.25 + ramp(tissues.side_mm, 35, 60) * ramp(tissues.y_mm, -75, -55)
    tissues.tint(0.7 * crowding * ramp(tissues.streaks(2.2, 0.9, 35), -0.3, 2), MUSCLE)
    vessels = tissues.streaks(2.2, 1.1, 105) + 0.3 * tissues.blobs(5)
    tissues.tint(ramp(vessels, 2.3, 3), 0.05)
    # Chemical shift puts a bright rim beside each small vessel.
    tissues.tint(ramp(np.roll(vessels, 2, axis=1), 2.7, 3.4), FLUID)


def _paint_muscles(tissues: TissueSlice) -> None:
    fibres = {degrees: tissues.streaks(2.6, 0.45, degrees) for degrees in (-12, 35, 75)}
    fatty_patches, lobes_mm = 0.75 * tissues.blobs(5), 0.6 * tissues.blobs(3)
    for sections, degrees, fattiness in MUSCLES:
        grain = fibres[degrees]
        signal = MUSCLE + 0.015 * grain + 0.02 * fatty_patches
        signal += fattiness * ramp(grain + fatty_patches, 0.6, 3)
        muscle = tissues.paired(sections) + lobes_mm + 1.5 * fattiness * grain
        # A broken plane of fat parts each muscle from its neighbours.
        tissues.tint(
            ramp(muscle, 2, 0.8) * ramp(fatty_patches + 0.4 * grain, -1.2, 1.2), 0.85 * FAT
        )
        tissues.paint(muscle, signal, 2)


def _paint_bones(tissues: TissueSlice) -> None:
    side, y, z = tissues.side_mm, tissues.y_mm, tissues.z_mm
    marrow = 0.56 + 0.07 * tissues.blobs(0.5) + 0.05 * tissues.blobs(1.2) + 0.07 * tissues.blobs(5)
    head = ellipsoid((side - 87, y + 5, z - 19), (22, 22, 22))
    fossa = ellipsoid((side - 65, y + 4, z - 16), (7, 14, 17))
    hip = merge(tissues.paired(PUBIS), tissues.paired(ACETABULAR_FLOOR), 6)
    hip = merge(hip, tissues.paired(ISCHIUM), 6)
    hip = carve(hip, np.minimum(head - 2, fossa), 2)
    hip = carve(hip, side - 1.2, 2) + 0.3 * tissues.blobs(1.2)

    tissues.paint(ellipsoid((side, y + 46, z + 18), (10, 15, 15)), MUSCLE, 2)
    # Ligaments and tendons tie the muscles to the bone.
    tissues.paint(hip - 1.5 - tissues.blobs(3), MUSCLE, 3)
    tissues.paint(head - 5 - tissues.blobs(3), FIBROUS + 0.15 * marrow, 3)
    tissues.paint(fossa, 0.75 * FAT + 0.25 * tissues.streaks(3.5, 0.8, 75), 2)
    tissues.paint(head - 2, 0.35 + 0.15 * tissues.blobs(3))
    for bone, signal in ((hip, marrow), (head, marrow + 0.14), (tissues.paired(COCCYX), marrow)):
        tissues.paint(bone - 0.6, FIBROUS + 0.1 * marrow)
        tissues.paint(bone + 0.9, signal, 2.2)


def _paint_vessels(tissues: TissueSlice) -> None:
    side, y, z = tissues.side_mm, tissues.y_mm, tissues.z_mm
    artery_x, artery_y, vein_x, vein_y = section_at(FEMORAL_VESSELS, z)
    for x_mm, y_mm, radius_mm, blood in ((vein_x, vein_y, 6, 0.14), (artery_x, artery_y, 5, 0.03)):
        vessel = _disc(side - x_mm, y - y_mm, radius_mm)
        tissues.paint(vessel - 0.5, 0.25)
        tissues.paint(vessel + 0.8, blood)

    cord = _disc(side - 34 - 0.3 * z, 1.3 * (y + 75), 7) + tissues.blobs(2)
    sciatic_nerve = _disc(0.5 * (side - 80 + 0.3 * z), y - 58, 3)
    obturator_bundle = _disc(side - 42 - 0.1 * z, 0.5 * (y + 24 - 0.3 * z), 3 if z > -4 else -2)
    bundles = np.minimum(np.minimum(cord, sciatic_nerve), obturator_bundle)
    tissues.paint(np.abs(cord) - 0.2, 0.5)
    tissues.paint(bundles + 0.5, (0.6 + 0.35 * tissues.blobs(0.8)).clip(MUSCLE, FLUID), 2)


def _paint_skin(tissues: TissueSlice) -> None:
    side, y = tissues.side_mm, tissues.y_mm
    cleft = _disc(side, np.minimum(y - 88 - 0.7 * tissues.z_mm, 0), 0.9)
    tissues.paint(cleft, SKIN, 2)
    air = y + 97 - 0.0014 * side**2
    tissues.paint(air - 1.5, SKIN)
    tissues.paint(air, 0)


def _disc(x_mm: Array, y_mm: Array, radius_mm: float) -> Array:
    return np.asarray(np.sqrt(x_mm**2 + y_mm**2) - radius_mm)
