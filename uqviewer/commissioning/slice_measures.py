"""One row per slice: how wrong it is, our score, the rules to beat, and Leousi's measures."""

import math
from collections import defaultdict

import numpy as np

from uqviewer.commissioning.metrics import (
    agreement,
    box_with_margin,
    leousi_box,
)
from uqviewer.commissioning.pixel_counts import distance_to_contour_mm
from uqviewer.commissioning.summaries import NEAR_CONTOUR_MM
from uqviewer.imaging.agreement import surface_metrics, volume_dice
from uqviewer.imaging.arrays import Array, Floats, Mask
from uqviewer.inference.prediction import Maps, Prediction
from uqviewer.triage.slices import slice_scores


def uncertainty_maps(maps: Maps, index: int, label: int) -> dict[str, Floats]:
    """Leousi's four, of which her "epistemic" is our entropy, and mutual information."""
    found = {
        "entropy": maps.entropy(index, label),
        "least_confidence": maps.least_confidence(index, label),
        "mutual_information": maps.mutual_information(index, label),
    }
    if maps.has_variance:
        found |= {"aleatoric": maps.aleatoric(index), "total": maps.total(index, label)}
    return found


def doubt_weights(drawn: Mask, pixel_mm: tuple[float, float]) -> Array:
    """k times w of the doubt score: the distance to the outline, in a band round it."""
    weights = np.zeros(drawn.shape)
    if drawn.any():
        box = box_with_margin(drawn, pixel_mm, NEAR_CONTOUR_MM)
        distance_mm = distance_to_contour_mm(drawn[box], pixel_mm)
        weights[box] = np.where(distance_mm <= NEAR_CONTOUR_MM, distance_mm, 0)
    return weights


def simple_rules(areas_mm2: Array) -> dict[str, Array]:
    """Rankings that need no uncertainty. An empty slice comes first in both."""
    contoured, index = np.flatnonzero(areas_mm2), np.arange(len(areas_mm2))
    first, last = (contoured[0], contoured[-1]) if len(contoured) else (0, 0)
    depth = (np.minimum(index - first, last - index).clip(0) + 1) * (areas_mm2 > 0)
    return {"ends_first": 1 / (1 + depth), "smallest_first": 1 / (1 + areas_mm2 / 1000)}


def measure_slices(prediction: Prediction, label: int, reference: Mask) -> dict[str, list[float]]:
    """Dice and distances are NaN where neither the model nor the reference has the structure."""
    _, *pixel_mm = spacing_mm = prediction.grid.spacing_mm
    box = leousi_box(reference, spacing_mm)[1:]
    areas_mm2 = prediction.slices.contoured_mm2[label - 1]
    columns: dict[str, list[float]] = defaultdict(list)
    for index, truth in enumerate(reference):
        drawn = prediction.labels[index] == label
        row = {"dice": volume_dice(drawn, truth), "box_dice": volume_dice(drawn[box], truth[box])}
        row["hausdorff_mm"] = surface_metrics(drawn, truth, pixel_mm)["hausdorff_mm"]
        surfaces = surface_metrics(drawn[box], truth[box], pixel_mm)
        row |= {f"box_{name}": surfaces[name] for name in ("hd95_mm", "mean_distance_mm")}
        row |= {f"box_{name}": v for name, v in agreement(drawn[box], truth[box]).items()}
        weights = doubt_weights(drawn, spacing_mm[1:]) * math.prod(pixel_mm)
        for name, values in uncertainty_maps(prediction.maps, index, label).items():
            # Her pixels are 1 mm wide, so areas stand for her counts on any grid.
            doubt = float((weights * values).sum())
            row[f"{name}_mean"] = float(values[box].mean())
            row[f"{name}_doubt"] = doubt
            row[f"{name}_normalised_doubt"] = doubt / areas_mm2[index] if drawn.any() else math.nan
        for name, value in row.items():
            columns[name].append(value)
    rankings = {"score": slice_scores(prediction)[label - 1], **simple_rules(areas_mm2)}
    return {name: values.tolist() for name, values in rankings.items()} | columns
