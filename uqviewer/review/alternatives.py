"""Other contours to take at a finding: those that the passes themselves drew."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import Box, grown, joined, offset_in
from uqviewer.imaging.planes import TRANSVERSE, Plane
from uqviewer.imaging.shapes import blurred, signed_distance_mm
from uqviewer.inference.prediction import KEPT_PASSES, Prediction
from uqviewer.review.edits import Action
from uqviewer.review.focus import maps_within
from uqviewer.review.review import Review
from uqviewer.review.tools import redraw
from uqviewer.triage.findings.finding import Finding, Kind

MOST_ALTERNATIVES = 3
# Outside the finding, an alternative eases back into the present contour over this distance.
EASING_MM = 4.0
# Contours that differ by less than this are the same to the eye.
DISTINCT_MM2 = 8.0


@dataclass(frozen=True, eq=False)
class Alternative:
    label: int
    title: str
    #: Where it comes from: "5 of 24 passes".
    support: str
    box: Box
    #: The structure in the box, if this is taken.
    mask: Mask = field(repr=False)
    #: The (row, column) pixels that taking it decides.
    zone: Mask = field(repr=False)

    def on_slice(self, review: Review, index: int) -> Mask:
        """The structure on a whole slice of the box, if this is taken."""
        plane = review.on_plane(self.label, Plane(TRANSVERSE, index))
        plane[self.box[1:]][self.zone] = self.mask[index - self.box[0].start][self.zone]
        return plane

    def take(self, review: Review) -> bool:
        review.begin_edit(Action.ALTERNATIVE)
        redraw(review, self.label, self.box, self.mask, np.broadcast_to(self.zone, self.mask.shape))
        return review.finish_edit()


def alternatives(
    review: Review, prediction: Prediction | None, finding: Finding
) -> list[Alternative]:
    """Each differs visibly from the present contour and from the others. Smallest first."""
    if finding.kind is Kind.ISLAND:
        return _without_island(review, finding)
    if finding.kind in (Kind.HOLE, Kind.SLIVER):
        return _mended(review, finding)
    if not (finding.kind.is_doubt and prediction):
        return []
    grid, label = review.grid, finding.label
    spacing_mm = grid.spacing_mm[1:]
    box = grown(finding.box, (0, *(EASING_MM / np.array(spacing_mm))), grid.shape)
    present = review.within(label, box)
    region = np.zeros(present.shape[1:], bool)
    region[offset_in(box, finding.box)[1:]] = finding.region
    share = (1 - signed_distance_mm(region, spacing_mm) / EASING_MM).clip(0, 1)
    zone = share > 0

    def eased(mask: Mask) -> Mask:
        other, own = (blurred(each, grid.spacing_mm, (0, 1, 1)) for each in (mask, present))
        between = share * other + (1 - share) * own > 0.5
        return np.where(region, mask, np.where(zone & (mask != present), between, present))

    maps = maps_within(prediction.maps, box)
    passes = min(prediction.sampling.passes, KEPT_PASSES)
    drawn = np.stack([maps.drawn(n, label, passes) for n in range(len(present))], axis=1)
    plain = _whole_slice_choices(review, finding, box) if finding.kind is Kind.END_SLICE else []
    least = DISTINCT_MM2 / (spacing_mm[0] * spacing_mm[1]) * len(present)
    taken, found = [present[:, region]], []
    for title, source, mask in plain:
        if min(np.count_nonzero(mask[:, region] != each) for each in taken) >= least:
            taken.append(mask[:, region])
            found.append(Alternative(label, title, source, box, eased(mask), zone))
    for n, alike in _distinct(drawn[:, :, region], taken, MOST_ALTERNATIVES - len(found), least):
        mask = _plausible(review, label, box, eased(drawn[n]))
        if min(np.count_nonzero(mask[:, region] != each) for each in taken) >= least / 2:
            taken.append(mask[:, region])
            source = f"{alike} of {passes} passes"
            found.append(Alternative(label, _title(mask, present), source, box, mask, zone))
    return sorted(found, key=lambda each: np.count_nonzero(each.mask))


def _plausible(review: Review, label: int, box: Box, mask: Mask) -> Mask:
    """`mask`, without the holes and islands that it would add to the contour on each slice."""
    around = (box[0], *grown(joined(box, review.mask(label).box), (0, 1, 1), review.grid.shape)[1:])
    present = review.within(label, around)
    offered = present.copy()
    offered[offset_in(around, box)] = mask
    for old, new in zip(present, offered, strict=True):
        parts, count = ndimage.label(new)
        if count > 1:
            # Each part of the present contour, or an empty slice, keeps its largest successor.
            old_parts, old_count = ndimage.label(old)
            covered = [parts[(old_parts == n) & new] for n in range(1, old_count + 1)]
            kept = [np.bincount(each).argmax() for each in covered if len(each)]
            new &= np.isin(parts, kept or np.bincount(parts[new]).argmax())
        new |= ndimage.binary_fill_holes(new) & ~(ndimage.binary_fill_holes(old) & ~old)
    return offered[offset_in(around, box)]


def _distinct(drawn: Array, taken: list[Array], most: int, least: float) -> list[tuple[int, int]]:
    """The widest pass, the narrowest, and then those most unlike the rest and `taken`.

    Each comes with how many passes are nearest to it.
    """

    def unlike(mask: Array) -> Array:
        return np.asarray(np.count_nonzero(drawn != mask, axis=(1, 2)))

    distances, chosen = [unlike(mask) for mask in taken], list[int]()
    sizes = np.count_nonzero(drawn, axis=(1, 2))
    extremes = [int(sizes.argmax()), int(sizes.argmin())]
    while len(chosen) < most and (nearest := np.min(distances, axis=0)).max() >= least:
        candidate = extremes.pop(0) if extremes else int(nearest.argmax())
        if nearest[candidate] >= least:
            chosen.append(candidate)
            distances.append(unlike(drawn[candidate]))
    votes = np.bincount(np.argmin(distances, axis=0), minlength=len(distances))
    return list(zip(chosen, votes[len(taken) :].tolist(), strict=True))


def _whole_slice_choices(review: Review, finding: Finding, box: Box) -> list[tuple[str, str, Mask]]:
    """The passes agree too well on where a structure ends, so the plain choices are added."""
    present = review.within(finding.label, box)
    if present.any():
        return [("No contour", "ends sooner", np.zeros_like(present))]
    beside = [n for n in (box[0].start - 1, box[0].stop) if 0 <= n < review.grid.shape[0]]
    for index in beside:
        if (neighbour := review.within(finding.label, (slice(index, index + 1), *box[1:]))).any():
            copied = np.broadcast_to(neighbour, present.shape)
            return [("Carry on", f"as on slice {index + 1}", copied)]
    return []


def _without_island(review: Review, finding: Finding) -> list[Alternative]:
    present = review.within(finding.label, finding.box)
    if finding.voxels is None or not (present & finding.voxels).any():
        return []
    mask = present & ~finding.voxels
    return [
        Alternative(finding.label, "Remove", "keep the rest", finding.box, mask, finding.region)
    ]


def _mended(review: Review, finding: Finding) -> list[Alternative]:
    present = review.within(finding.label, finding.box)
    mask = present ^ np.asarray(finding.voxels)
    words = ("Fill", "close the gap") if mask.sum() > present.sum() else ("Remove", "keep the rest")
    return [Alternative(finding.label, *words, finding.box, mask, finding.region)]


def _title(mask: Mask, present: Mask) -> str:
    added, removed = np.count_nonzero(mask & ~present), np.count_nonzero(present & ~mask)
    if not (mask.any() and present.any()):
        return "A contour" if added else "No contour"
    if min(added, removed) * 3 > max(added, removed):
        return "Reshaped"
    return "Further out" if added > removed else "Further in"
