"""The findings that only a prior can give."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.linalg import inv
from scipy import ndimage

from uqviewer.adaptation.adaptation import Adaptation
from uqviewer.adaptation.carrying import CONTINUED_MM, Carrier
from uqviewer.adaptation.prior import counterpart, mask_of
from uqviewer.adaptation.prior_use import Method
from uqviewer.adaptation.regions import Placed
from uqviewer.adaptation.texture import coarse_grid
from uqviewer.imaging.boxes import Box, box_grid, covered_box
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.imaging.resampling import Resampler
from uqviewer.imaging.structures import Role, Source, Structure
from uqviewer.triage.findings.finding import Finding, Kind, failed_check

LEAST_DISAGREEMENT_ML = {Role.TARGET: 0.4, Role.ORGAN: 1.5, Role.OTHER: 1.5}
LISTED_DISAGREEMENTS = 3
LEAST_DICE_ON_PRIOR = 0.5
# The ratio of today's volume to the prior's, or its inverse, beyond which it is a jump. A prostate
# swells by up to about a tenth under treatment, and a bladder can well fill by half.
LARGEST_VOLUME_RATIO = {Role.TARGET: 1.15, Role.ORGAN: 1.75, Role.OTHER: 1.75}
# Smaller changes come from the slices falling differently.
LEAST_JUMP_ML = 1.0
# Below this Jacobian determinant, tissue has been crushed to almost nothing or turned inside out.
FOLDED = 0.1
LEAST_FOLD_ML = 0.1
LEAST_UNMATCHED_SHARE = 0.1


class PriorChecks:
    """Making this takes a moment. After that, checking the contours as they stand is quick."""

    def __init__(self, adaptation: Adaptation) -> None:
        self._adaptation = adaptation
        methods = adaptation.methods if adaptation.registration else {}
        self._known = {id for id in methods if adaptation.prior.approved_mask(id)}
        self._carried = {id for id in self._known if methods[id] is not Method.AFRESH}
        self._changes = {
            each.id: adaptation.model_change(each.id)
            for each in adaptation.drawn
            if each.id in self._carried
        }
        self._folds = _folds(adaptation) if self._carried else EMPTY
        self._unseen = {id: self._beyond_prior(id) for id in self._carried}
        self._last: dict[int, tuple[Structure, list[Finding]]] = {}

    def findings(
        self, structures: Mapping[int, Structure], carried_as: Mapping[int, str] | None = None
    ) -> list[Finding]:
        """`structures` are the present ones. A review numbers all but the model's anew."""
        found, members = [], self._adaptation.members
        for id in sorted(self._known):
            if not (present := counterpart(members[id], structures, carried_as or {})):
                continue
            if id not in self._last or self._last[id][0] != present:
                self._last[id] = present, list(self._checked(id, present))
            found += self._last[id][1]
        return found

    def _checked(self, id: int, present: Structure) -> Iterator[Finding]:
        if present.recipe:
            if self._adaptation.members[id].source is Source.DRAWN and present.mask:
                matter = "it was drawn by hand on the prior, but today it follows its recipe"
                yield failed_check(Kind.VOLUME_JUMP, present, matter, present.mask)
            return
        yield from self._volume_jump(id, present)
        if id not in self._carried:
            return
        if id in self._changes:
            yield from self._disagreements(id, present)
            yield from self._misplaced_on_prior(id, present)
        folded = present.mask & self._folds
        if self._adaptation.methods[id] is not Method.RIGID and self._ml(folded) >= LEAST_FOLD_ML:
            matter = "the deformation folds here, so the carried contour may be wrong"
            yield failed_check(Kind.FOLD, present, matter, folded)
        if unseen := present.mask & self._unseen[id]:
            matter = "the prior could not be matched this far out, so the contour is a guess here"
            yield failed_check(Kind.PRIOR_DISAGREES, present, matter, unseen)

    def _volume_jump(self, id: int, present: Structure) -> Iterator[Finding]:
        """Of the part that both scans show, so that another field of view is no jump."""
        if not present.mask:
            return
        prior, grid = self._adaptation.prior, self._adaptation.grid
        to_today = self._adaptation.carrier(Method.RIGID).to_today
        before, now = Placed(prior.approved_mask(id), prior.grid), Placed(present.mask, grid)
        shares = before.share_in_view(grid, to_today), now.share_in_view(prior.grid, inv(to_today))
        before_ml, now_ml = np.multiply([before.volume_ml, now.volume_ml], shares)
        smaller, larger = sorted([before_ml, now_ml])
        if larger > max(smaller * LARGEST_VOLUME_RATIO[present.role], smaller + LEAST_JUMP_ML):
            matter = f"{now_ml:.1f} ml today, and {before_ml:.1f} ml on the prior"
            matter += "" if min(shares) == 1 else ", in the part that both scans show"
            yield failed_check(Kind.VOLUME_JUMP, present, matter, present.mask)

    def _disagreements(self, id: int, present: Structure) -> Iterator[Finding]:
        model, change = mask_of(self._adaptation.drawn, id), self._changes[id]
        parts = []
        for differing, what in ((model - present.mask, "more"), (present.mask - model, "less")):
            if differing := differing & change:
                labels, _ = ndimage.label(differing.voxels)
                sizes = np.bincount(labels.ravel())[1:]
                for label in np.argsort(-sizes)[:LISTED_DISAGREEMENTS] + 1:
                    parts.append((BoxedMask.of(labels == label, differing.box), what))
        for part, what in sorted(parts, key=lambda each: -each[0].count)[:LISTED_DISAGREEMENTS]:
            if (volume_ml := self._ml(part)) >= LEAST_DISAGREEMENT_ML[present.role]:
                matter = (
                    f"the model sees {volume_ml:.1f} ml {what} here, which it did not on the prior"
                )
                yield failed_check(Kind.PRIOR_DISAGREES, present, matter, part)

    def _misplaced_on_prior(self, id: int, present: Structure) -> Iterator[Finding]:
        """Contours of another scan than the prior's would otherwise be carried unnoticed."""
        approved, drawn = (
            self._adaptation.prior.approved_mask(id),
            self._adaptation.prior.model_mask(id),
        )
        if present.role is Role.TARGET and present.mask and drawn:
            dice = 2 * (approved & drawn).count / (approved.count + drawn.count)
            if dice < LEAST_DICE_ON_PRIOR:
                matter = (
                    f"on the prior, this contour and the model's hardly agreed (Dice {dice:.2f}), "
                    "so it may belong to another scan"
                )
                yield failed_check(Kind.PRIOR_DISAGREES, present, matter, present.mask)

    def _beyond_prior(self, id: int) -> BoxedMask:
        """The part of a structure that neither the registration nor the model can vouch for."""
        adaptation = self._adaptation
        assert adaptation.registration
        mask = adaptation.structures[id].mask
        if not mask or id in self._changes:
            return EMPTY
        carrier = adaptation.carrier(adaptation.methods[id])
        box = covered_box(adaptation.grid, adaptation.registration.deformation.wide_grid)
        unmatched = mask - BoxedMask.of(mask.within(box), box)
        if unmatched.count < LEAST_UNMATCHED_SHARE * mask.count:
            unmatched = EMPTY
        beyond = carrier.depth_in_prior_mm(mask.box) < -CONTINUED_MM / 3
        return unmatched | BoxedMask.of(mask.voxels & beyond, mask.box)

    def _ml(self, mask: BoxedMask) -> float:
        return mask.count * self._adaptation.grid.voxel_ml


def _folds(adaptation: Adaptation) -> BoxedMask:
    assert adaptation.registration
    box = covered_box(adaptation.grid, adaptation.registration.deformation.wide_grid)
    return folded_voxels(adaptation.carrier(Method.DEFORMABLE), box)


def folded_voxels(carrier: Carrier, box: Box) -> BoxedMask:
    """Within a box of today's scan."""
    grid = coarse_grid(carrier.grid, box, 3.0, 100_000)
    if min(grid.shape) < 2:
        return EMPTY
    along = np.gradient(carrier.places_in_prior_mm(grid), axis=(0, 1, 2))
    volumes = np.einsum("...i,...i", along[0], np.cross(along[1], along[2]))
    determinants = (volumes / np.linalg.det(grid.steps_mm)).astype(np.float32)
    if determinants.min() >= FOLDED:
        return EMPTY
    return BoxedMask.of(
        Resampler(grid, box_grid(carrier.grid, box)).volume(determinants) < FOLDED, box
    )
