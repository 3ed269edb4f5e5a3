"""Several models' predictions as one, as if their passes had come from one model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.boxes import box_grid, covered_box, joined
from uqviewer.inference.measures import binary_entropy, predictive_entropy
from uqviewer.inference.prediction import KEPT_PASSES, Maps, Prediction, summarise
from uqviewer.inference.preprocessing import working_grid
from uqviewer.networks.settings import ModelSettings


def combine(predictions: Sequence[Prediction], model: ModelSettings) -> Prediction:
    """The scan-level scores stay the first member's, because its limits are known."""
    lead = predictions[0]
    maps = _pool([each.maps for each in predictions], model, lead.sampling.passes)
    volumes_ml = np.hstack([each.pass_volumes_ml for each in predictions])
    pooled = summarise(
        maps, model, lead.sampling, lead.device, lead.acquisition, volumes_ml, lead.descriptors
    )
    return replace(pooled, mean_mi=lead.mean_mi, undecided_mi=lead.undecided_mi)


def _pool(members: Sequence[Maps], model: ModelSettings, passes: int) -> Maps:
    scan_grid = members[0].grid
    whole = working_grid(scan_grid, model.input)
    boxes = [covered_box(whole, maps.working_grid) for maps in members]
    grid = box_grid(whole, joined(*boxes))
    members = [replace(maps, grid=grid) for maps in members]
    labels = range(1, len(model.structures) + 1)

    def stacked(plane: Callable[[Maps, int], Array], among: Sequence[Maps] = members) -> Array:
        """(member, ..., slice, row, column)"""
        slices = range(grid.shape[0])
        return np.stack([np.stack([plane(maps, n) for n in slices], axis=-3) for maps in among])

    probabilities = stacked(Maps.probabilities)
    mean = probabilities.mean(axis=0)
    within = stacked(lambda m, n: np.stack([m.mutual_information(n, k) for k in (0, *labels)]))
    between = _entropies(mean) - np.mean([_entropies(each) for each in probabilities], axis=0)

    # The members take turns, so that the kept passes show where they disagree.
    turns = min(passes, -(-KEPT_PASSES // len(members)))
    drawn = stacked(lambda m, n: np.stack([m.drawn(n, k, turns) for k in labels], axis=1))
    drawings = np.zeros(mean[1:].shape, np.int32)
    for bit in range(min(KEPT_PASSES, turns * len(members))):
        drawings |= drawn[bit % len(members), bit // len(members)] * np.int32(1 << bit)

    with_variance = [maps for maps in members if maps.has_variance]
    variance = stacked(Maps.aleatoric, with_variance).mean(axis=0) if with_variance else None
    return Maps(scan_grid, grid, mean, (within.mean(axis=0) + between).clip(0), drawings, variance)


def _entropies(probabilities: Floats) -> Floats:
    """Over all classes, then of each structure against the rest."""
    return np.stack([predictive_entropy(probabilities), *binary_entropy(probabilities[1:])])
