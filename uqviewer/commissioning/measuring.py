"""Reducing one prediction and its reference labels to a Measurement."""

import numpy as np

from uqviewer.commissioning.band_measuring import count_band
from uqviewer.commissioning.metrics import agreement, leousi_box
from uqviewer.commissioning.pictures import worst_slice
from uqviewer.commissioning.pixel_counts import count_near_contour, count_outcomes
from uqviewer.commissioning.regional import bias_by_side, dice_by_third, scored_slices
from uqviewer.commissioning.slice_measures import measure_slices
from uqviewer.commissioning.summaries import (
    Measurement,
    StructureDetail,
    StructureScore,
    target_of,
)
from uqviewer.criteria import AcceptanceCriteria
from uqviewer.imaging.agreement import (
    SURFACE_TOLERANCE_MM,
    added_path_length_mm,
    surface_metrics,
    volume_dice,
)
from uqviewer.imaging.arrays import Labels, Mask
from uqviewer.imaging.scan import Scan
from uqviewer.inference.prediction import Maps, Prediction
from uqviewer.triage.evidence import edges_reached, gather


def measure(
    prediction: Prediction,
    labels: Labels,
    fingerprint: str,
    full: bool,
    acceptance: AcceptanceCriteria | None = None,
    scan: Scan | None = None,
) -> Measurement:
    """Without `full`, surfaces, slices and pixels are left out, which saves most of the time.

    `acceptance` says which slices of each structure are scored. `scan` is for the pictures.
    """
    names = [structure.name for structure in prediction.model.structures]
    target = target_of(prediction.model)
    target_mask, scores = labels == names.index(target) + 1, {}
    for label, name in enumerate(names, start=1):
        reference, criteria = labels == label, (acceptance or AcceptanceCriteria()).of(name)
        scored = scored_slices(reference, target_mask, criteria, prediction.grid.spacing_mm[0])
        if reference[scored].any():
            metrics = _metrics(prediction, label, reference, scored, full)
            if name == target:
                metrics["total_uncertainty"] = _total_uncertainty(prediction.maps, label, reference)
            scores[name] = StructureScore(
                reference_edges=edges_reached(reference),
                metrics=metrics,
                detail=_detail(prediction, label, reference, scored, scan) if full else None,
            )
    return Measurement(
        format_version=1,
        fingerprint=fingerprint,
        sampling=prediction.sampling,
        evidence=gather(prediction),
        mean_mi=prediction.mean_mi,
        mean_entropy=mean_entropy(prediction.maps),
        structures=scores,
    )


def mean_entropy(maps: Maps) -> float:
    """Over the whole image, as the entropy map shows it."""
    slices = range(maps.grid.shape[0])
    return float(np.mean([maps.entropy(index).mean(dtype=np.float64) for index in slices]))


def _metrics(
    prediction: Prediction, label: int, reference: Mask, scored: slice, full: bool
) -> dict[str, float]:
    grid, drawn, reference = prediction.grid, prediction.labels[scored] == label, reference[scored]
    box = leousi_box(reference, grid.spacing_mm)
    volume_ml, reference_ml = (np.count_nonzero(m) * grid.voxel_ml for m in (drawn, reference))
    metrics = {
        "dice": volume_dice(drawn, reference),
        **agreement(drawn[box], reference[box]),
        "volume_ml": volume_ml,
        "reference_volume_ml": reference_ml,
        "volume_error_ml": volume_ml - reference_ml,
    }
    if full:
        metrics |= surface_metrics(drawn, reference, grid.spacing_mm)
        metrics["added_path_mm"] = added_path_length_mm(
            drawn, reference, grid.spacing_mm, SURFACE_TOLERANCE_MM
        )
        metrics |= dice_by_third(drawn, reference)
        metrics |= bias_by_side(drawn, reference, grid.spacing_mm)
    return metrics


def _total_uncertainty(maps: Maps, label: int, reference: Mask) -> float:
    """What Leousi's sweep follows, for the one structure that she had."""
    box = leousi_box(reference, maps.grid.spacing_mm)[1:]
    uncertainty = maps.total if maps.has_variance else maps.entropy
    return float(np.mean([uncertainty(n, label)[box].mean() for n in range(len(reference))]))


def _detail(
    prediction: Prediction, label: int, reference: Mask, scored: slice, scan: Scan | None
) -> StructureDetail:
    within = np.zeros((len(reference), 1, 1), bool)
    within[scored] = True
    slices = measure_slices(prediction, label, reference)
    for column in slices.keys() - {"score"}:
        slices[column] = np.where(within.ravel(), slices[column], np.nan).tolist()
    near_contour, reliability = count_near_contour(prediction, label, reference, scored)
    outcomes = count_outcomes(prediction, label, reference, scored)
    drawn = (prediction.labels == label) & within
    return StructureDetail.model_validate(
        {
            "reliability": reliability.tolist(),
            "slices": slices,
            "scored_slices": (scored.start, scored.stop),
            "pixels": {name: counts.tolist() for name, counts in outcomes.items()},
            "near_contour": {name: counts.tolist() for name, counts in near_contour.items()},
            "band": count_band(prediction, label, reference, scored),
            "worst_slice": scan and worst_slice(scan, drawn, reference & within),
        }
    )
