"""Spatial dropout: whole channels are kept or dropped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class DropoutSite(NamedTuple):
    channels: int
    rate: float


def draw_masks(
    sites: Sequence[DropoutSite], count: int, rng: np.random.Generator, stratified: bool = False
) -> list[Tensor]:
    """One (count, channel, 1, 1) mask per site, scaled to a mean of one.

    `stratified` deals each channel its fair share of drops across the masks (a Latin hypercube).
    Each mask is still an ordinary dropout draw, but what is measured over all of them depends far
    less on the seed.
    """
    widths = [site.channels for site in sites]
    uniform = rng.random((count, sum(widths), 1, 1))
    if stratified:
        uniform = rng.permuted(uniform + np.arange(count).reshape(-1, 1, 1, 1), axis=0) / count
    return [
        (draws >= site.rate).float() / (1 - site.rate)
        for draws, site in zip(torch.from_numpy(uniform).split(widths, dim=1), sites, strict=True)
    ]
