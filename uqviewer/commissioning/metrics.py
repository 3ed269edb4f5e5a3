"""Pixel accuracy and precision, and the box in which Leousi measures them."""

import math
from collections.abc import Sequence

import numpy as np

from uqviewer.commissioning.summaries import BOX_MARGIN_MM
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


def _ratio(part: int | np.intp, whole: int | np.intp) -> float:
    return float(part / whole) if whole else math.nan
