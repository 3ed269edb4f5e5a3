"""Registering a prior to today's scan, and refusing a result that cannot be trusted."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from uqviewer.adaptation.deformable import Deformation, match_deformably
from uqviewer.adaptation.prior import Prior
from uqviewer.adaptation.regions import Placed, box_on
from uqviewer.adaptation.rigid import match_rigidly
from uqviewer.adaptation.texture import coarse_grid, correlation, texture_of
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import Box, is_empty, joined, shared_box
from uqviewer.imaging.grid import Vector
from uqviewer.imaging.reslicing import reslice
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import Role, Structure

# The first only saves work on a hopeless prior. The second lies between what strangers reach and
# what one man's scans do: see docs/fractions.md.
LEAST_RIGID_MATCH, LEAST_MATCH = 0.1, 0.6
# The match is judged on fine detail, which the smooth field cannot fake.
DETAIL_SPACING_MM, DETAIL_NEIGHBOURHOOD_MM, DETAIL_MARGIN_MM = 1.5, 2.0, 6.0
MOST_DEGREES = 25.0
# A smaller target, or less of it, holds too little texture to tell two men apart.
LEAST_TARGET_ML, LEAST_TARGET_IN_VIEW = 3.0, 0.6
# Smaller organs move with their neighbours, and the model draws them less surely.
LEAST_GUIDE_ML = 15.0
ORGAN_MARGIN_MM, WIDE_MARGIN_MM = 8.0, 40.0


class Refusal(Exception):
    """The prior must not be used. The text says why, and `match` is as far as it was measured."""

    def __init__(self, reason: str, match: float | None = None) -> None:
        super().__init__(reason)
        self.match = match


@dataclass(frozen=True, eq=False)
class Registration:
    #: 4 x 4, from positions in the prior to today's, as the target moved.
    to_today: Array
    deformation: Deformation
    match: float
    shift_mm: Vector
    rotation_degrees: Vector


def register(prior: Prior, today: Scan, drawn: tuple[Structure, ...]) -> Registration:
    """`drawn` is what the model drew today. Raises Refusal."""
    if not today.identity.patient.may_be(prior.image.identity.patient):
        raise Refusal("The prior has another patient's ID or name.")
    found = unchecked_registration(prior, today, drawn, LEAST_RIGID_MATCH)
    if found.match < LEAST_MATCH:
        raise _mismatch("after deformable", found.match, LEAST_MATCH)
    if (degrees := math.hypot(*found.rotation_degrees)) > MOST_DEGREES:
        raise Refusal(
            f"The registration turns the target by {degrees:.0f}°, which is not plausible.",
            found.match,
        )
    return found


def unchecked_registration(
    prior: Prior, today: Scan, drawn: tuple[Structure, ...], least_rigid_match: float = -1
) -> Registration:
    """Only for measuring how well the checks tell scans apart. Anything else uses `register`."""
    model_target = next((each for each in drawn if each.role is Role.TARGET), None)
    target = Placed(prior.target_mask(model_target.id if model_target else None), prior.grid)
    if target.volume_ml < LEAST_TARGET_ML:
        raise Refusal(f"The prior has no target of {LEAST_TARGET_ML:g} ml or more to register on.")
    seen = Placed(model_target.mask, today.grid) if model_target and model_target.mask else None
    rigid = match_rigidly(prior.image, target, today, seen)
    if rigid.match < least_rigid_match:
        raise _mismatch("after rigid", rigid.match, least_rigid_match)
    if (share := target.share_in_view(today.grid, rigid.to_today)) < LEAST_TARGET_IN_VIEW:
        raise Refusal(f"Today's scan shows only {share:.0%} of the prior's target.")

    boxes = _boxes(prior, target, today, drawn, rigid.to_today)
    guides = _guides(prior, today, drawn)
    deformation = match_deformably(prior.image, today, rigid.to_today, boxes, guides)
    centre_mm = np.append(target.centre_mm, 1)
    x, y, z = (rigid.to_today @ centre_mm - centre_mm)[:3].tolist()
    pitch, yaw, roll = Rotation.from_matrix(rigid.to_today[:3, :3]).as_rotvec(degrees=True).tolist()
    match = _detail_match(prior.image, target, today, rigid.to_today, deformation)
    return Registration(rigid.to_today, deformation, match, (x, y, z), (pitch, yaw, roll))


def _mismatch(when: str, match: float, least: float) -> Refusal:
    match = max(match, 0.0)
    return Refusal(
        f"The images do not match round the target ({match:.2f} {when} registration, where "
        f"{least:.2f} is needed). One of the two scans may show another man or have another "
        "contrast, or the registration failed.",
        match,
    )


def _boxes(
    prior: Prior, target: Placed, today: Scan, drawn: tuple[Structure, ...], to_today: Array
) -> tuple[Box, Box]:
    """The fine field covers the model's structures. The wide one takes in others near them."""

    def on_today(mask_of_prior: Placed, margin_mm: float) -> Box:
        return mask_of_prior.box_on(today.grid, margin_mm, to_today)

    earlier = [target, *(Placed(prior.approved_mask(each.id), prior.grid) for each in drawn)]
    later = [Placed(each.mask, today.grid) for each in drawn if each.mask]
    fine, reach = (
        joined(
            *(on_today(each, margin_mm) for each in earlier if each.mask),
            *(each.box_on(today.grid, margin_mm) for each in later),
        )
        for margin_mm in (ORGAN_MARGIN_MM, WIDE_MARGIN_MM)
    )
    others = [Placed(each.mask, prior.grid) for each in prior.structures if each.mask]
    wide = joined(fine, *(shared_box(on_today(each, ORGAN_MARGIN_MM), reach) for each in others))
    shown = box_on(today.grid, prior.image.grid, ORGAN_MARGIN_MM, to_today)
    return shared_box(wide, shown), shared_box(fine, shown)


def _guides(prior: Prior, today: Scan, drawn: tuple[Structure, ...]) -> list[tuple[Placed, Placed]]:
    pairs = [
        (
            Placed(prior.model_mask(each.id) or prior.approved_mask(each.id), prior.grid),
            Placed(each.mask, today.grid),
        )
        for each in drawn
        if each.role is Role.ORGAN
    ]
    return [pair for pair in pairs if min(side.volume_ml for side in pair) >= LEAST_GUIDE_ML]


def _detail_match(
    prior: Scan, target: Placed, today: Scan, to_today: Array, deformation: Deformation
) -> float:
    boxes = target.box_on(prior.grid, 25), target.box_on(today.grid, 12, to_today)
    if any(map(is_empty, boxes)):
        return 0.0
    earlier, later = (
        texture_of(scan, coarse_grid(scan.grid, box, DETAIL_SPACING_MM), DETAIL_NEIGHBOURHOOD_MM)
        for scan, box in zip((prior, today), boxes, strict=True)
    )
    grid, to_prior = later.grid, deformation.transform
    warped = reslice(earlier.values, earlier.grid, grid, to_prior, outside=np.nan)
    outside = target.shares_on(grid, to_prior) < 0.5
    near = ndimage.distance_transform_edt(outside, grid.spacing_mm) <= DETAIL_MARGIN_MM
    judged = near & ~np.isnan(warped)
    return correlation(later.values[judged], warped[judged])
