"""Reducing one prediction and its reference labels to a Measurement."""

import numpy as np

from uqviewer.commissioning.metrics import (
    agreement,
    leousi_box,
    surface_metrics,
)
from uqviewer.commissioning.pixel_counts import count_near_contour, count_outcomes
from uqviewer.commissioning.slice_measures import measure_slices
from uqviewer.commissioning.summaries import (
    SURFACE_TOLERANCE_MM,
    Measurement,
    StructureDetail,
    StructureScore,
)
from uqviewer.imaging.agreement import added_path_length_mm, volume_dice
from uqviewer.imaging.arrays import Labels, Mask
from uqviewer.inference.measures import predictive_entropy
from uqviewer.inference.prediction import Prediction
from uqviewer.triage.evidence import edges_reached, gather


def measure(prediction: Prediction, labels: Labels, fingerprint: str, full: bool) -> Measurement:
    """Without `full`, surfaces, slices and pixels are left out, which saves most of the time."""
    masks = enumerate(prediction.model.structures, start=1)
    return Measurement(
        format_version=1,
        fingerprint=fingerprint,
        sampling=prediction.sampling,
        evidence=gather(prediction),
        mean_mi=prediction.mean_mi,
        mean_entropy=float(predictive_entropy(prediction.maps.working_probabilities).mean()),
        structures={
            structure.name: _score(prediction, label, reference, full)
            for label, structure in masks
            if (reference := labels == label).any()
        },
    )


def _score(prediction: Prediction, label: int, reference: Mask, full: bool) -> StructureScore:
    grid, drawn = prediction.grid, prediction.labels == label
    box = leousi_box(reference, grid.spacing_mm)
    edges, reference_ml = edges_reached(reference), np.count_nonzero(reference) * grid.voxel_ml
    volume_ml = prediction.volumes_ml[label - 1]
    metrics = {
        "dice": volume_dice(drawn, reference),
        **agreement(drawn[box], reference[box]),
        "volume_ml": volume_ml,
        "reference_volume_ml": reference_ml,
        "volume_error_ml": volume_ml - reference_ml,
    }
    if label == 1:
        # The sweep follows the first structure alone, as Leousi had only one.
        maps = prediction.maps
        uncertainty = maps.total if maps.has_variance else maps.entropy
        means = [uncertainty(index, label)[box[1:]].mean() for index in range(len(drawn))]
        metrics["total_uncertainty"] = float(np.mean(means))
    if not full:
        return StructureScore(reference_edges=edges, metrics=metrics, detail=None)
    metrics |= surface_metrics(drawn, reference, grid.spacing_mm)
    metrics["added_path_mm"] = added_path_length_mm(
        drawn, reference, grid.spacing_mm, SURFACE_TOLERANCE_MM
    )
    near_contour, reliability = count_near_contour(prediction, label, reference)
    detail = {
        "reliability": reliability.tolist(),
        "slices": measure_slices(prediction, label, reference),
        "pixels": {k: v.tolist() for k, v in count_outcomes(prediction, label, reference).items()},
        "near_contour": {k: v.tolist() for k, v in near_contour.items()},
    }
    return StructureScore(
        reference_edges=edges, metrics=metrics, detail=StructureDetail.model_validate(detail)
    )
