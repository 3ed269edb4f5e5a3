"""Flagged slices as findings, so that a review has one list to work through."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from uqviewer.imaging.boxes import whole_box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.triage.assessment import Assessment
from uqviewer.triage.findings.finding import Finding, Kind, place_of

# Neighbouring thin slices are one finding, up to this thickness.
GROUP_MM = 4.0
MATTER = "the model is unsure of this slice as a whole"


def flagged_slice_findings(
    assessment: Assessment, masks: Mapping[int, BoxedMask], doubts: Sequence[Finding], grid: Grid
) -> list[Finding]:
    """`masks` are the model's, by label. A slice that has a doubt needs no second finding."""
    found = []
    for label, (name, structure) in enumerate(assessment.structures.items(), start=1):
        doubted = {index for each in doubts if each.label == label for index in each.slices}
        mask, most = masks[label], max(math.floor(GROUP_MM / grid.spacing_mm[0]), 1)
        in_plane = (mask.box if mask else whole_box(grid.shape))[1:]
        for slices in _runs(sorted(set(structure.flagged_slices) - doubted), most):
            box = (slices, *in_plane)
            part = BoxedMask.of(mask.within(box), box)
            box = (slices, *part.box[1:]) if part else box
            region = mask.within(box).any(axis=0) | (not part)
            weight = max(structure.slice_scores[slices]) * part.count * grid.voxel_ml
            # Doubts say where on the slice to look, so they come first.
            weight = min(weight, *(each.weight for each in doubts), math.inf)
            place = place_of(name, box)
            found.append(
                Finding(Kind.FLAGGED, label, place, MATTER, box, np.asarray(region), weight)
            )
    return found


def _runs(indices: Sequence[int], most: int) -> Iterator[slice]:
    start = 0
    for position, index in enumerate(indices, start=1):
        if position - start == most or indices[position : position + 1] != [index + 1]:
            yield slice(indices[start], index + 1)
            start = position
