"""Pairs of scans of one man, and a physician's changes to carry between them."""

from dataclasses import replace

import numpy as np

from tests.support.data import DICOM, SHARED
from uqviewer import api
from uqviewer.adaptation.regions import Placed, voxel_positions_mm
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.structures import Role, Source, Structure

REAL_PAIRS = {
    "prostatex_0001": (DICOM / "prostatex_0001", 6, 10),
    "needle_biopsy": (SHARED / "more-scans" / "needle_biopsy", 3, 13),
}
MARKER_ID = 300


def open_pair(name):
    path, *numbers = REAL_PAIRS[name]
    return [api.open_scan(path, series=number) for number in numbers]


def ball(grid, centre_mm, radius_mm):
    return BoxedMask.of(np.linalg.norm(voxel_positions_mm(grid) - centre_mm, axis=-1) <= radius_mm)


def with_edit_and_marker(drawn, grid):
    """The CTV gains about 3.5 ml where a vesicle lies, and a lesion is added. Returns that gain."""
    target, *organs = drawn
    centre_mm = Placed(target.mask, grid).centre_mm
    top_mm = grid.to_patient_mm(np.argwhere(target.mask.whole(grid.shape)))[:, 2].max()
    edit = ball(grid, [centre_mm[0] + 14, centre_mm[1] + 14, top_mm - 4], 10) - target.mask
    lesion = ball(grid, np.add(centre_mm, [-9, 6, -3]), 6)
    return (
        replace(target, mask=target.mask | edit),
        *(replace(each, mask=each.mask - edit) for each in organs),
        Structure(MARKER_ID, "Lesion", "#f0e442", Role.OTHER, Source.DRAWN, lesion),
    ), edit


def structures_of(masks, names=("CTV", "Bladder", "Rectum")):
    """As a model would give them."""
    return tuple(
        Structure(id, name, "#ff8866", Role.guessed(name), Source.MODEL, BoxedMask.of(mask))
        for id, (name, mask) in enumerate(zip(names, masks, strict=True), start=1)
    )
