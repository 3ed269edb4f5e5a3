import math

import numpy as np
import pytest
import torch
from monai import metrics as monai_metrics

from tests.support.data import make_grid
from tests.support.predictions import make_prediction
from uqviewer.commissioning.measuring import measure
from uqviewer.commissioning.metrics import agreement, leousi_box
from uqviewer.commissioning.pixel_counts import count_near_contour, count_outcomes
from uqviewer.commissioning.shifts import KINDS, STRESS_SHIFTS, SWEEP_SHIFTS, Shift
from uqviewer.commissioning.slice_measures import doubt_weights, measure_slices, simple_rules
from uqviewer.imaging.agreement import surface_metrics, volume_dice
from uqviewer.imaging.scan import Scan

SPACING_MM = (3.0, 0.5, 1.0)


def block(*box, shape=(12, 40, 40)):
    mask = np.zeros(shape, bool)
    mask[tuple(slice(*side) for side in box)] = True
    return mask


@pytest.mark.parametrize("axis", range(3))
def test_two_plates_are_as_far_apart_as_their_spacing_says(axis):
    one = np.zeros((12, 12, 12), bool)
    np.moveaxis(one, axis, 0)[2, 3:9, 3:9] = True
    found, apart_mm = surface_metrics(one, np.roll(one, 2, axis), SPACING_MM), 2 * SPACING_MM[axis]
    assert found == pytest.approx(
        dict.fromkeys(("hausdorff_mm", "hd95_mm", "mean_distance_mm"), apart_mm)
        | {"surface_dice": float(apart_mm <= 2)}
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("seed", range(3))
def test_surface_metrics_are_monais_own(seed):
    rng = np.random.default_rng(seed)
    masks = [block(*zip(rng.integers(0, 5, 3), rng.integers(7, 13, 3), strict=True)) for _ in "ab"]
    pair = [torch.from_numpy(mask)[None, None] for mask in masks]
    options = {"include_background": True, "spacing": SPACING_MM}
    theirs = {
        "hausdorff_mm": monai_metrics.compute_hausdorff_distance(*pair, **options),
        "hd95_mm": monai_metrics.compute_hausdorff_distance(*pair, percentile=95, **options),
        "mean_distance_mm": monai_metrics.compute_average_surface_distance(
            *pair, symmetric=True, **options
        ),
        "surface_dice": monai_metrics.compute_surface_dice(*pair, [2.0], **options),
    }
    expected = {name: value.item() for name, value in theirs.items()}
    assert surface_metrics(*masks, SPACING_MM) == pytest.approx(expected, abs=1e-4)


def test_empty_masks_are_never_scored_as_perfect():
    full, empty = block((2, 5), (2, 9), (2, 9)), block((0, 0))
    for pair in ((full, empty), (empty, full)):
        assert list(surface_metrics(*pair, SPACING_MM).values()) == [math.inf] * 3 + [0]
    assert all(map(math.isnan, surface_metrics(empty, empty, SPACING_MM).values()))
    assert math.isnan(agreement(empty, full)["precision"])


def test_a_block_drawn_too_wide_has_its_known_scores(model):
    probabilities = np.zeros((3, 12, 40, 40))
    probabilities[0] = block((2, 6), (10, 20), (10, 25))
    labels = block((2, 6), (10, 20), (10, 20)) + 2 * block((8, 9), (0, 5), (0, 5)).astype(np.uint8)
    scores = measure(make_prediction(model, probabilities), labels, "", full=True).structures
    assert list(scores) == ["CTV", "Bladder"]
    expected = {
        "dice": 0.8,
        "precision": 2 / 3,
        # Her box is 20 by 20 pixels on all 12 slices.
        "accuracy": 1 - 200 / 4800,
        "hausdorff_mm": 5,
        "volume_ml": 1.8,
        "volume_error_ml": 0.6,
        # On each slice, the 4 pixels of the true edge that are over 2 mm from the drawn outline.
        "added_path_mm": 16,
    }
    assert {name: scores["CTV"].metrics[name] for name in expected} == pytest.approx(expected)
    missed = scores["Bladder"]
    assert (missed.metrics["dice"], missed.metrics["hd95_mm"]) == (0, math.inf)
    assert missed.reference_edges == ("anterior edge", "right")


def test_her_box_is_5_mm_wider_in_plane_and_has_every_slice():
    box = leousi_box(block((2, 5), (15, 20), (3, 9)), SPACING_MM)
    assert box == (slice(0, 12), slice(5, 30), slice(0, 14))


def test_pixels_are_counted_by_outcome_and_entropy(model):
    probabilities = np.zeros((3, 1, 1, 6))
    probabilities[0] = [0, 0, 0.3, 0.7, 1, 1]
    prediction, truth = (
        make_prediction(model, probabilities),
        np.array([[[0, 0, 1, 0, 1, 1]]], bool),
    )
    counts = count_outcomes(prediction, 1, truth)["van_lente_entropy"]
    # -p ln p is 0.2497 at 0.7 and 0.3612 at 0.3; rows are TN, FP, FN and TP.
    assert np.argwhere(counts).tolist() == [[0, 0], [1, 49], [2, 72], [3, 0]]
    assert counts.sum(axis=1).tolist() == [2, 1, 1, 2]
    near, (pixels, expected, found) = count_near_contour(prediction, 1, truth)
    assert near["distance"].sum(axis=1).tolist() == [4, 2]
    assert np.abs(expected - found).sum() / pixels.sum() == pytest.approx(1.4 / 6)


def test_the_doubt_score_weighs_uncertainty_by_distance_from_the_outline(model):
    drawn = np.arange(30)[None] < 4
    assert doubt_weights(drawn, (1, 1))[0, :16].tolist() == [4, 3, 2, 1, *range(1, 11), 0, 0]
    probabilities = np.zeros((3, 1, 1, 30))
    probabilities[0, 0] = drawn
    probabilities[0, 0, 0, [6, 25]] = 0.25
    row = measure_slices(make_prediction(model, probabilities), 1, drawn[None])
    assert row["least_confidence_doubt"] == pytest.approx([3 * 0.25])
    assert row["least_confidence_normalised_doubt"] == pytest.approx([3 * 0.25 / 4])
    assert row["least_confidence_mean"] == pytest.approx([0.25 / 9])


def test_the_simple_rules_put_ends_and_small_slices_first():
    rules = simple_rules(np.array([0, 500, 100, 900, 300]))
    assert np.argsort(-rules["ends_first"], kind="stable").tolist() == [0, 1, 4, 2, 3]
    assert np.argsort(-rules["smallest_first"]).tolist() == [0, 2, 4, 1, 3]


@pytest.mark.parametrize("shift", STRESS_SHIFTS, ids=lambda shift: shift.title)
def test_a_shift_changes_the_image_and_keeps_the_labels_on_the_anatomy(shift):
    labels = block((1, 4), (40, 62), (4, 70), shape=(6, 120, 120)).astype(np.uint8)
    scan = Scan.from_array(
        1 + labels + np.linspace(0, 0.2, 120), make_grid(labels.shape, (3, 1, 1))
    )
    shifted, moved = shift.apply(scan, labels)
    assert not np.allclose(shifted.voxels, scan.voxels - 1)
    if KINDS[shift.kind].moves_anatomy:
        assert volume_dice(shifted.voxels > 0.6, moved == 1) > 0.95
    else:
        assert np.array_equal(moved, labels)


def test_the_sweep_has_the_ends_of_her_table():
    ends = {"noise": 0.9, "blur": 2, "scale": 2.25, "shear": 1.25, "shift": 80}
    assert {Shift(*each) for each in ends.items()} < set(SWEEP_SHIFTS)
    assert sum(shift.changes_nothing for shift in SWEEP_SHIFTS) == len(ends)
