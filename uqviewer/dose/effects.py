"""How much each doubtful voxel could do to a goal, and so which stretch of edge decides it."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from uqviewer.dose.evaluation import GoalResult
from uqviewer.dose.voxels import DoseOnScan
from uqviewer.formats.goals import Goal
from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.boxes import box_shape, corner, offset_in, shared_box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.triage.findings.finding import Finding, Kind, place_of

# Thinner slices are taken several at a time, or a stretch would be too slight to matter.
STRETCH_THICKNESS_MM = 3.0
NEIGHBOURHOOD_MM = 10.0
# Counted from the patient's left, towards the back.
SIDES = ("left", "posterior", "right", "anterior")


class Effect:
    """For one goal: the share of the way to the other outcome that each voxel of `band` could go.

    Where the band could go more than the whole way, the shares add up to one.
    """

    def __init__(
        self, on_scan: DoseOnScan, result: GoalResult, mask: BoxedMask, band: BoxedMask
    ) -> None:
        self._box = band.box
        self._neighbourhood = [math.ceil(NEIGHBOURHOOD_MM / mm) for mm in on_scan.grid.spacing_mm]
        pull, needed = _pull(result.goal, on_scan)
        excess = float(on_scan.histogram(mask) @ pull) - needed
        # A voxel in the mask can only be taken out, and one outside it only put in.
        change = pull[on_scan.bin_numbers(band)].mean(axis=0) * on_scan.grid.voxel_ml
        change[mask.within(band.box)[band.voxels]] *= -1
        towards_other = (-change if excess > 0 else change).clip(min=0)
        self._shares: Floats = np.zeros(band.voxels.shape, np.float32)
        self._shares[band.voxels] = towards_other / max(towards_other.sum(), abs(excess), 1e-12)

    @property
    def centre(self) -> tuple[int, ...]:
        """The voxel round which the shares are densest."""
        density = ndimage.uniform_filter(self._shares, self._neighbourhood, mode="constant")
        voxel = np.unravel_index(density.argmax(), density.shape) + corner(self._box)
        return tuple(map(int, voxel))

    def within(self, finding: Finding) -> float:
        box = shared_box(self._box, finding.box)
        if not all(box_shape(box)):
            return 0.0
        region = finding.region[offset_in(finding.box, box)[1:]]
        return float(self._shares[offset_in(self._box, box)].sum(where=region))


def _pull(goal: Goal, on_scan: DoseOnScan) -> tuple[Array, float]:
    """Every goal is a sum over voxels: its figure is high when their pulls exceed a threshold.

    Returns the pull of a millilitre in each bin, and that threshold.
    """
    metric, bins = goal.metric, on_scan.bins
    doses = np.append(np.arange(bins.outside) * bins.step, 0)
    if metric.kind == "mean":
        return doses - goal.limit, 0
    gray, volume = (metric.at, goal.limit) if metric.kind == "V" else (goal.limit, metric.at)
    hot = (doses >= gray - bins.step / 2).astype(float)
    if metric.kind in ("max", "min"):
        half_sample_ml = on_scan.sample_ml / 2
        return (hot, half_sample_ml) if metric.kind == "max" else (hot - 1, -half_sample_ml)
    return (hot, volume) if metric.volume_unit == "ml" else (hot - volume / 100, 0)


def zone_of(finding: Finding) -> BoxedMask:
    return BoxedMask.of(np.broadcast_to(finding.region, box_shape(finding.box)), finding.box)


def stretches(id: int, name: str, outer: BoxedMask, grid: Grid) -> Iterator[Finding]:
    """The four sides of each slice of a band's outer mask. They follow no edit and no dose."""
    step = max(1, round(STRETCH_THICKNESS_MM / grid.spacing_mm[0]))
    slices, *in_plane = outer.box
    for first in range(slices.start, slices.stop, step):
        box = (slice(first, min(first + step, slices.stop)), *in_plane)
        area = outer.within(box).any(axis=0)
        if not area.any():
            continue
        rows, columns = np.nonzero(area)
        _, row_mm, column_mm = grid.spacing_mm
        angles = np.arctan2((rows - rows.mean()) * row_mm, (columns - columns.mean()) * column_mm)
        sides = np.full(area.shape, -1)
        sides[area] = np.rint(angles / (math.pi / 2)) % len(SIDES)
        for number, side in enumerate(SIDES):
            if part := BoxedMask.of(np.broadcast_to(sides == number, box_shape(box)), box):
                place, matter = place_of(name, part.box), f"the {side} edge"
                yield Finding(Kind.EDGE, id, place, matter, part.box, part.voxels[0], 0)
