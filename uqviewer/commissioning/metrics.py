"""How far a mask is from its reference, in two or three dimensions."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from monai.metrics.utils import get_mask_edges, get_surface_distance

from uqviewer.commissioning.summaries import BOX_MARGIN_MM, SURFACE_TOLERANCE_MM
from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.boxes import Box, bounding_box, grown


def box_with_margin(mask: Mask, spacing_mm: Sequence[float], margin_mm: float) -> Box:
    return grown(bounding_box(mask), np.round(margin_mm / np.array(spacing_mm), 3), mask.shape)


def leousi_box(reference: Mask, spacing_mm: Sequence[float]) -> Box:
    """The same rectangle on every slice, round the whole reference."""
    return (slice(0, len(reference)), *box_with_margin(reference, spacing_mm, BOX_MARGIN_MM)[1:])


def agreement(drawn: Mask, reference: Mask) -> dict[str, float]:
    """Accuracy depends on how much background there is, so give it masks cut to a box."""
    return {
        "accuracy": _ratio(np.count_nonzero(drawn == reference), drawn.size),
        "precision": _ratio(np.count_nonzero(drawn & reference), np.count_nonzero(drawn)),
    }


def surface_metrics(drawn: Mask, reference: Mask, spacing_mm: Sequence[float]) -> dict[str, float]:
    """MONAI's definitions, all four from one pair of distance lists.

    With one mask empty, distances are infinite and surface Dice is 0. With both, all are NaN.
    """
    names = ("hausdorff_mm", "hd95_mm", "mean_distance_mm", "surface_dice")
    if not (drawn.any() and reference.any()):
        values = [math.inf] * 3 + [0.0] if drawn.any() or reference.any() else [math.nan] * 4
        return dict(zip(names, values, strict=True))
    box = bounding_box(drawn | reference)
    masks = (torch.from_numpy(np.array(mask[box])) for mask in (drawn, reference))
    one, other = get_mask_edges(next(masks), next(masks), crop=False)
    directed = [
        np.asarray(get_surface_distance(source, target, spacing=spacing_mm), np.float64)
        for source, target in ((one, other), (other, one))
    ]
    both = np.concatenate(directed)
    hd95_mm = max(np.percentile(distances, 95) for distances in directed)
    # The allowance keeps a distance of exactly the tolerance inside it, whatever the rounding.
    within = np.mean(both <= SURFACE_TOLERANCE_MM + 1e-4)
    return dict(zip(names, map(float, (both.max(), hd95_mm, both.mean(), within)), strict=True))


def _ratio(part: int | np.intp, whole: int | np.intp) -> float:
    return float(part / whole) if whole else math.nan
