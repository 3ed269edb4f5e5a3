"""Labelled scans on the working grid, and random slices from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from uqviewer.cases.case import Case
from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.boxes import Box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.resampling import Resampler
from uqviewer.inference.locating import find_region
from uqviewer.inference.preprocessing import context_slices, prepare
from uqviewer.selection.suitability import mismatches
from uqviewer.training.radiotherapy import Slab, draw_radiotherapy
from uqviewer.training.recipe import Recipe

# How far the distance to neighbouring slices varies, to cover other slice thicknesses.
CONTEXT_JITTER = (0.75, 1.3)
END_SLICE_WEIGHT = 2.0
THICKER_CHANCE = 0.25


@dataclass(frozen=True)
class PreparedCase:
    #: (contrast, slice, row, column)
    image: Tensor
    #: (structure, slice, row, column): the share of each voxel that the structure fills.
    shares: Tensor
    grid: Grid
    weight: float
    slice_odds: Array
    #: (structure, low or high, axis): each structure's box, or NaN where it is not labelled.
    extents_mm: Array


class Example(NamedTuple):
    """Both are (channel, slice, row, column)."""

    channels: Tensor
    shares: Tensor


def prepare_case(case: Case, recipe: Recipe) -> PreparedCase:
    structures = recipe.model.structures
    scan, labels = case.load(structures, recipe.model.input)

    def shares_on(grid: Grid) -> Array:
        resampler = Resampler(scan.grid, grid)
        return np.stack([resampler.volume(labels == n + 1) for n in range(len(structures))])

    def locate(_: Floats, grid: Grid) -> Box:
        filled = shares_on(grid) > 0.5
        coarse = (filled.any(axis=0) * (filled.argmax(axis=0) + 1)).astype(np.uint8)
        return find_region(coarse, np.arange(len(coarse)), grid)

    if faults := mismatches(scan.acquisition, None, recipe.model.input):
        raise UQViewerError(
            f"{case.place}: {faults[0]} Leave it out, or train for its kind with --contrast."
        )
    try:
        image, grid, _ = prepare(scan, recipe.model.input, locate)
    except UQViewerError as error:
        raise UQViewerError(f"{case.place}: {error}") from error
    shares = shares_on(grid)
    weight = math.prod(
        weights.get(case.columns.get(column, ""), 1.0)
        for column, weights in recipe.fitting.case_weights.items()
    )
    return PreparedCase(
        torch.from_numpy(image),
        torch.from_numpy(shares).half(),
        grid,
        weight,
        _slice_odds(shares),
        _extents_mm(shares, grid),
    )


def draw_examples(
    cases: Sequence[PreparedCase], recipe: Recipe, rng: np.random.Generator
) -> list[Example]:
    weights = np.array([case.weight for case in cases])
    examples = []
    for number in rng.choice(len(cases), recipe.fitting.batch_size, p=weights / weights.sum()):
        case = cases[number]
        count, last = recipe.fitting.crop_slices, case.grid.shape[0] - 1
        # Crops overhang the scan by a little at most, and there its end slices repeat.
        spare = last + 1 - count
        start = rng.choice(last + 1, p=case.slice_odds) - count // 2
        start = np.clip(start, min(spare, 0) - count // 8, max(spare, 0) + count // 8)
        index = (start + np.arange(count)).clip(0, last)
        stretch = rng.uniform(*CONTEXT_JITTER)
        context_mm = tuple(stretch * offset for offset in recipe.model.input.context_mm)
        neighbours = context_slices(case.grid, context_mm)[index].T
        used = np.union1d(neighbours, index)
        slab = _slab(case, used, recipe, rng)
        image = slab.image[:, np.searchsorted(used, neighbours)]
        examples.append(Example(image.flatten(0, 1), slab.shares[:, np.searchsorted(used, index)]))
    return examples


def _slab(case: PreparedCase, slices: Array, recipe: Recipe, rng: np.random.Generator) -> Slab:
    image, shares = case.image[:, slices], case.shares[:, slices].float()
    if rng.random() < THICKER_CHANCE:
        beside = (slices + rng.choice([-1, 1])).clip(0, case.grid.shape[0] - 1)
        share = rng.random() * recipe.augmentation.thickness
        image.lerp_(case.image[:, beside], share)
        shares.lerp_(case.shares[:, beside].float(), share)
    slice_mm, pixel_mm, _ = case.grid.spacing_mm
    slab = Slab(image, shares, slices * slice_mm, pixel_mm, case.extents_mm)
    if chances := recipe.augmentation.radiotherapy:
        names = [structure.name for structure in recipe.model.structures]
        draw_radiotherapy(slab, names, chances, rng)
    return slab


def _extents_mm(shares: Array, grid: Grid) -> Array:
    extents = np.full((len(shares), 2, 3), np.nan)
    for extent, share in zip(extents, shares, strict=True):
        if len(voxels := np.argwhere(share > 0.5)):
            extent[:] = voxels.min(axis=0), voxels.max(axis=0)
    return np.asarray(extents * grid.spacing_mm)


def _slice_odds(shares: Array) -> Array:
    """Most errors are where a structure starts or ends, so those slices come up more often."""
    present = shares.max(axis=(2, 3)).T > 0.5
    changes = np.flatnonzero((present[1:] != present[:-1]).any(axis=1))
    odds = np.ones(len(present))
    odds[changes] = odds[changes + 1] = END_SLICE_WEIGHT
    return np.asarray(odds / odds.sum())
