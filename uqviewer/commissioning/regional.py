"""Where a structure's errors lie: at which level, and towards which side."""

import math
from collections.abc import Sequence

import numpy as np

from uqviewer.criteria import StructureCriteria
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.boxes import bounding_box

#: From the feet up. For a prostate these are the apex, the middle and the base.
THIRDS = ("lower", "middle", "upper")
#: The low and the high end of each axis. Right and left are the patient's.
SIDES = (("inferior", "superior"), ("anterior", "posterior"), ("right", "left"))
# A line that only grazes a structure turns a small error into a long one.
LONGEST_LINES_PERCENTILE = 75


def scored_slices(
    reference: Mask, target: Mask, criteria: StructureCriteria, slice_mm: float
) -> slice:
    """A scan without a labelled target is scored within the reference's extent instead."""
    if criteria.extent == "whole":
        return slice(0, len(reference))
    if criteria.extent == "reference" or not target.any():
        return bounding_box(reference)[0]
    own, margin = bounding_box(target)[0], int(criteria.near_target_mm / slice_mm + 1e-3)
    return slice(max(own.start - margin, 0), min(own.stop + margin, len(reference)))


def dice_by_third(drawn: Mask, reference: Mask) -> dict[str, float]:
    """Thirds of the reference's length. What is drawn beyond it counts against the nearest."""
    extent = bounding_box(reference)[0]
    if (count := extent.stop - extent.start) < len(THIRDS):
        return {}
    end = round(count / len(THIRDS))
    cuts = [extent.start + end, extent.stop - end]
    parts = zip(THIRDS, np.split(drawn, cuts), np.split(reference, cuts), strict=True)
    return {f"dice_{third}": volume_dice(own, theirs) for third, own, theirs in parts}


def bias_by_side(drawn: Mask, reference: Mask, spacing_mm: Sequence[float]) -> dict[str, float]:
    """How far the drawn edge lies outside the reference's, in mm, along lines through both.

    It is NaN on a side where the reference is cut off, since its true edge is not known there.
    """
    box, found = bounding_box(drawn | reference), {}
    for axis, sides in enumerate(SIDES):
        own, theirs = (np.moveaxis(mask[box], axis, -1) for mask in (drawn, reference))
        lengths = theirs.sum(axis=-1)
        long = lengths >= np.percentile(lengths[lengths > 0], LONGEST_LINES_PERCENTILE)
        lines = long & own.any(axis=-1)
        for side, end, step in zip(sides, (0, -1), (1, -1), strict=True):
            outside = theirs[lines, ::step].argmax(axis=-1) - own[lines, ::step].argmax(axis=-1)
            known = lines.any() and not reference.take(end, axis).any()
            found[f"bias_{side}_mm"] = outside.mean() * spacing_mm[axis] if known else math.nan
    return found
