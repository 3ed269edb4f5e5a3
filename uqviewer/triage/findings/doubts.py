"""Where the model's uncertainty is more than the usual border.

Entropy lights every border. A doubt is a stretch where the band of undecided pixels reaches
further from the contour than it does elsewhere on the structure, or a slice at either end.
All of it is worked out on the network's own grid.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Floats, Mask
from uqviewer.imaging.boxes import bounding_box, box_grid, carried_box, corner, grown, is_empty
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.shapes import signed_distance_mm
from uqviewer.inference.prediction import Prediction
from uqviewer.triage.findings.finding import TARGET_LABEL, Finding, Kind, place_of
from uqviewer.triage.pixels import NEIGHBOUR_SHARE

#: The probabilities between which a pixel is in doubt.
CONFIDENCE_LEVELS = (0.1, 0.9)
# The usual border holds this percentage of the band. A stretch is thick where the band reaches
# this much further.
USUAL_PERCENTILE, EXTRA_REACH_MM = 75, 1.0
# The band within this distance of a thick stretch belongs to it.
SPREAD_MM = 6.0
# The network is overconfident about where a structure ends, so at least this share of its first
# and last slice, and of the slices beyond, is expected to be wrong.
END_ERROR_SHARE = 0.25
# An organ's error counts half as much at this distance from the target.
HALVING_MM = 10.0
# Slighter doubts are left out, or the queue would never end.
LEAST_WEIGHT_ML = 0.1
MOST_DOUBTS = 15
# Counted from the patient's left, towards the back.
SIDES = (
    *("left", "left posterior", "posterior", "right posterior"),
    *("right", "right anterior", "anterior", "left anterior"),
)
# What the lower and the upper end are called, of the target and of other structures.
TARGET_ENDS, OTHER_ENDS = ("apex", "base"), ("inferior end", "superior end")


@dataclass(frozen=True)
class _Doubt:
    kind: Kind
    index: int
    region: Mask
    matter: str
    #: Per pixel, the chance that it is wrong.
    error: Array


def find_doubts(prediction: Prediction) -> list[Finding]:
    """Worst first. They depend on no threshold of the profile."""
    maps = prediction.maps
    box = bounding_box(maps.working_probabilities[0] < 1 - CONFIDENCE_LEVELS[0])
    if is_empty(box):
        return []
    margins = (1, *(SPREAD_MM / spacing for spacing in maps.working_grid.spacing_mm[1:]))
    box = grown(box, margins, maps.working_grid.shape)
    grid = box_grid(maps.working_grid, box)
    probabilities = maps.working_probabilities[(slice(None), *box)]
    labels = probabilities.argmax(axis=0)
    nearness = np.ones(grid.shape)
    if (labels == TARGET_LABEL).any():
        away_mm = ndimage.distance_transform_edt(labels != TARGET_LABEL, sampling=grid.spacing_mm)
        nearness = 0.5 ** (away_mm / HALVING_MM)

    weighed = []
    for label in range(1, len(probabilities)):
        end_names = TARGET_ENDS if label == TARGET_LABEL else OTHER_ENDS
        for doubt in _doubts(probabilities[label], labels == label, grid, end_names):
            error = (doubt.error * nearness[doubt.index])[doubt.region].sum()
            weighed.append((float(error) * grid.voxel_ml, label, doubt))
    weighed.sort(key=lambda each: -each[0])
    placed = (
        _on_scan(prediction, grid, label, doubt, weight)
        for weight, label, doubt in weighed[:MOST_DOUBTS]
        if weight >= LEAST_WEIGHT_ML
    )
    return [finding for finding in placed if finding]


def _doubts(
    probability: Floats, mask: Mask, grid: Grid, end_names: tuple[str, str]
) -> Iterator[_Doubt]:
    outer, inner = CONFIDENCE_LEVELS
    band = (probability > outer) & ((probability < inner) | ~mask)
    shares = NEIGHBOUR_SHARE, 1 - 2 * NEIGHBOUR_SHARE, NEIGHBOUR_SHARE
    blended = ndimage.convolve1d(probability, shares, axis=0, mode="nearest")
    error = np.where(mask, 1 - blended, blended)
    filled = np.flatnonzero(mask.any(axis=(1, 2))).tolist()
    ends = list(_ends(filled, mask, band, error, grid, end_names))
    yield from ends
    taken = {doubt.index for doubt in ends}
    for index in set(np.flatnonzero(band.any(axis=(1, 2))).tolist()) - set(filled) - taken:
        region = _spread(band[index], grid)
        matter = "there is no contour here, but there could be"
        yield _Doubt(Kind.END_SLICE, index, region, matter, error[index])

    offsets_mm = {n: signed_distance_mm(mask[n], grid.spacing_mm[1:]) for n in filled}
    reaches_mm = [np.abs(offsets_mm[n][band[n]]) for n in filled]
    if sum(map(len, reaches_mm)):
        usual_mm = float(np.percentile(np.concatenate(reaches_mm), USUAL_PERCENTILE))
        for index in sorted(set(filled) - taken):
            thick = band[index] & (np.abs(offsets_mm[index]) > usual_mm + EXTRA_REACH_MM)
            stretches, count = ndimage.label(_spread(thick, grid))
            for stretch in range(1, count + 1):
                region = stretches == stretch
                matter = _describe(region & band[index], offsets_mm[index], grid)
                yield _Doubt(Kind.EDGE, index, region, matter, error[index])


def _ends(
    filled: list[int], mask: Mask, band: Mask, error: Array, grid: Grid, names: tuple[str, str]
) -> Iterator[_Doubt]:
    """The first and last contoured slices, and the empty ones next to them."""
    if not filled:
        return
    seen = set()
    for index, step, name in ((filled[0], -1, names[0]), (filled[-1], 1, names[1])):
        beyond = index + step
        if not 0 <= beyond < len(mask):
            continue
        floor = END_ERROR_SHARE * mask[index]
        for each, matter in (
            (index, f"its last slice at the {name} is doubtful as a whole"),
            (beyond, f"no contour here, but the {name} could reach this far"),
        ):
            if each not in seen:
                seen.add(each)
                region = _spread(mask[index] | band[each], grid)
                yield _Doubt(Kind.END_SLICE, each, region, matter, np.maximum(error[each], floor))


def _spread(pixels: Mask, grid: Grid) -> Mask:
    if not pixels.any():
        return pixels
    away_mm = ndimage.distance_transform_edt(~pixels, sampling=grid.spacing_mm[1:])
    return np.asarray(away_mm <= SPREAD_MM)


def _describe(band: Mask, offset_mm: Array, grid: Grid) -> str:
    """`offset_mm` is negative inside the contour."""
    offsets_mm = offset_mm[band]
    half_pixel_mm = max(grid.spacing_mm[1:]) / 2
    out_mm, in_mm = (round(float(side.max()) + half_pixel_mm) for side in (offsets_mm, -offsets_mm))
    reach = f"{max(out_mm, in_mm)} mm further {'out' if out_mm > in_mm else 'in'}"
    if min(out_mm, in_mm) * 2 > max(out_mm, in_mm):
        reach = f"{out_mm} mm out or {in_mm} mm in"
    # The side is that of the furthest reach, which is what the millimetres measure.
    furthest = np.argwhere(band)[np.abs(offsets_mm).argmax()]
    down, across = (furthest - np.argwhere(offset_mm < 0).mean(axis=0)) * grid.spacing_mm[1:]
    side = SIDES[round(math.atan2(down, across) / (math.pi / 4)) % len(SIDES)]
    return f"the {side} edge could lie {reach}"


def _on_scan(
    prediction: Prediction, grid: Grid, label: int, doubt: _Doubt, weight: float
) -> Finding | None:
    scan_grid = prediction.grid
    to_scan = np.linalg.inv(scan_grid.affine) @ grid.affine
    scale, shift = np.diag(to_scan)[:3], to_scan[:3, 3]
    own = (slice(doubt.index, doubt.index + 1), *bounding_box(doubt.region))
    in_plane = carried_box(own, to_scan, scan_grid.shape)[1:]
    # The scan's slices whose centres lie in this slice, or else the nearest one.
    centre = doubt.index * scale[0] + shift[0]
    first, stop = (math.ceil(centre + half * scale[0] - 1e-6) for half in (-0.5, 0.5))
    slices = slice(first, stop) if stop > first else slice(round(centre), round(centre) + 1)
    box = grown((slices, *in_plane), (0, 0, 0), scan_grid.shape)
    if is_empty(box):
        return None
    region = ndimage.affine_transform(
        doubt.region.astype(np.float32),
        np.diag(1 / scale[1:]),
        (corner(in_plane) - shift[1:]) / scale[1:],
        tuple(side.stop - side.start for side in in_plane),
        order=1,
        mode="nearest",
    )
    if not (region >= 0.5).any():
        return None
    place = place_of(prediction.model.structures[label - 1].name, box)
    return Finding(doubt.kind, label, place, doubt.matter, box, region >= 0.5, weight)
