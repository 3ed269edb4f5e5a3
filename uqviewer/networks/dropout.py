"""Spatial dropout: whole channels are kept or dropped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class DropoutSite(NamedTuple):
    channels: int
    rate: float


def draw_masks(sites: Sequence[DropoutSite], count: int, rng: np.random.Generator) -> list[Tensor]:
    """One (count, channel, 1, 1) mask per site, scaled to a mean of one.

    Mask n depends only on the generator's state and on n: not on `count`, the batch size or the
    device.
    """
    widths = [site.channels for site in sites]
    draws = torch.from_numpy(rng.random((count, sum(widths), 1, 1))).split(widths, dim=1)
    return [
        (draw >= site.rate).float() / (1 - site.rate)
        for draw, site in zip(draws, sites, strict=True)
    ]
