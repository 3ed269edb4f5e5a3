"""Other contours to take at a finding: those that the passes themselves drew."""

from dataclasses import dataclass, field

import numpy as np

from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import Box, grown, offset_in
from uqviewer.imaging.shapes import blurred, signed_distance_mm
from uqviewer.inference.prediction import KEPT_PASSES, Prediction
from uqviewer.review.edits import Action
from uqviewer.review.focus import maps_within
from uqviewer.review.review import Review
from uqviewer.review.tools import settle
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
    #: The (row, column) pixels that taking it settles.
    zone: Mask = field(repr=False)

    def on_slice(self, review: Review, index: int) -> Mask:
        """The structure on a whole slice of the box, if this is taken."""
        plane: Mask = review.labels[index] == self.label
        plane[self.box[1:]][self.zone] = self.mask[index - self.box[0].start][self.zone]
        return plane

    def take(self, review: Review) -> bool:
        review.begin_edit(Action.ALTERNATIVE)
        settle(review, self.label, self.box, self.mask, np.broadcast_to(self.zone, self.mask.shape))
        return review.finish_edit()


def alternatives(
    review: Review, prediction: Prediction | None, finding: Finding
) -> list[Alternative]:
    """Each differs visibly from the present contour and from the others. Smallest first."""
    if finding.kind is Kind.ISLAND:
        return _without_island(review, finding)
    if not (finding.kind.is_doubt and prediction):
        return []
    grid, label = review.grid, finding.label
    spacing_mm = grid.spacing_mm[1:]
    box = grown(finding.box, (0, *(EASING_MM / np.array(spacing_mm))), grid.shape)
    present = review.labels[box] == label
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
        mask = eased(drawn[n])
        source = f"{alike} of {passes} passes"
        found.append(Alternative(label, _title(mask, present), source, box, mask, zone))
    return sorted(found, key=lambda each: np.count_nonzero(each.mask))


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
    present = review.labels[box] == finding.label
    if present.any():
        return [("No contour", "ends sooner", np.zeros_like(present))]
    beside = [n for n in (box[0].start - 1, box[0].stop) if 0 <= n < review.grid.shape[0]]
    for index in beside:
        if (neighbour := review.labels[index][box[1:]] == finding.label).any():
            copied = np.broadcast_to(neighbour, present.shape)
            return [("Carry on", f"as on slice {index + 1}", copied)]
    return []


def _without_island(review: Review, finding: Finding) -> list[Alternative]:
    present = review.labels[finding.box] == finding.label
    if finding.voxels is None or not (present & finding.voxels).any():
        return []
    mask = present & ~finding.voxels
    return [
        Alternative(finding.label, "Remove", "keep the rest", finding.box, mask, finding.region)
    ]


def _title(mask: Mask, present: Mask) -> str:
    added, removed = np.count_nonzero(mask & ~present), np.count_nonzero(present & ~mask)
    if not (mask.any() and present.any()):
        return "A contour" if added else "No contour"
    if min(added, removed) * 3 > max(added, removed):
        return "Reshaped"
    return "Further out" if added > removed else "Further in"
