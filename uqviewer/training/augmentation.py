"""Random changes of shape and contrast.

Affine, elastic and cropping steps share one resampling, and contrast changes act on the whole
batch: chained per-slice transforms would cost as much as the network does.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uqviewer.training.dataset import Example
from uqviewer.training.recipe import Augmentation, Recipe


def augment(
    examples: Sequence[Example], recipe: Recipe, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Images, and class shares with the background first: (batch, channel, slice, row, column)."""
    warped = torch.cat([_warp(example, recipe, rng) for example in examples])
    channels, slices = examples[0].channels.shape[:2]
    images, shares, inside = warped.tensor_split([channels * slices, -1], dim=1)
    images = _vary_contrast(images, recipe.augmentation, rng) * inside
    images, shares = images.unflatten(1, (-1, slices)), shares.unflatten(1, (-1, slices))
    background = (1 - shares.sum(dim=1, keepdim=True)).clamp(min=0)
    return images, torch.cat([background, shares], dim=1)


def _warp(example: Example, recipe: Recipe, rng: np.random.Generator) -> Tensor:
    """Channels, shares and a map of where the scan has data, on a random crop."""
    limits, size = recipe.augmentation, recipe.fitting.crop_pixels
    pixel_mm = recipe.model.input.pixel_mm
    planes = torch.cat([example.channels, example.shares]).flatten(0, 1)
    planes = torch.cat([planes, torch.ones_like(planes[:1])])
    if rng.random() < 0.15:
        rows, columns = (
            int(count * rng.uniform(0, limits.tight_field)) for count in planes.shape[1:]
        )
        planes = planes[:, rows : planes.shape[1] - rows, columns : planes.shape[2] - columns]

    angle = math.radians(rng.triangular(-1, 0, 1) * limits.rotation_degrees)
    rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    scales = limits.scale ** (rng.uniform(-1, 1) + rng.uniform(-0.35, 0.35, 2))
    scales[0] *= rng.choice([-1, 1]) if limits.flip else 1
    shift = rng.triangular(-1, 0, 1, (2, 1)) * limits.shift_mm / pixel_mm
    matrix = torch.tensor(np.hstack([rotation * scales * size / 2, shift]), dtype=torch.float32)
    pixels = functional.affine_grid(matrix[None], [1, 1, size, size], align_corners=False)
    bend = _smooth_field(rng, (1, 2, 6, 6), size) * rng.random() * limits.elastic_mm / pixel_mm
    half_size = torch.tensor([planes.shape[2], planes.shape[1]]) / 2
    positions = (pixels + bend.permute(0, 2, 3, 1)) / half_size
    return functional.grid_sample(planes[None], positions, align_corners=False)


def _vary_contrast(images: Tensor, limits: Augmentation, rng: np.random.Generator) -> Tensor:
    count, channels, size, _ = images.shape
    strength = limits.contrast

    def amount(low: float, high: float, chance: float) -> Tensor:
        values = rng.uniform(low, high, count) * (rng.random(count) < chance)
        return torch.tensor(values, dtype=torch.float32).view(-1, 1, 1, 1)

    # Negative amounts sharpen, which also makes up for the blur that warping adds.
    images = images.lerp(_blurred(images), amount(-1.0, 0.9, 0.6) * strength).clamp_(min=1e-4)
    images = (images.log_() * limits.gamma ** amount(-1, 1, 0.8)).exp_()
    # A wavy curve shifts tissues against each other, as other echo times do.
    wave = (images * amount(2, 6, 1)).add_(amount(0, 7, 1)).sin_()
    images.addcmul_(wave, amount(0, 0.12 * strength, 0.4))
    shading = _smooth_field(rng, (count, 1, 4, 4), size) * amount(0, limits.shading, 0.7)
    # A coil close to the body lights one spot.
    along = torch.linspace(-1, 1, size)
    distances = (along - amount(-0.6, 0.6, 1)) ** 2 + (along[:, None] - amount(-0.6, 0.6, 1)) ** 2
    shading += amount(0, limits.coil, 0.25) * (-distances / amount(0.02, 0.15, 1)).exp()
    images *= (shading + amount(-0.15, 0.15, 0.8) * strength).exp_()
    # Motion lays a faint, shifted copy along the phase-encoding direction.
    ghost = images.roll(int(rng.integers(size // 16, size // 2)), int(rng.choice([2, 3])))
    images.lerp_(ghost, amount(0, limits.ghosting, 0.15))
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    # Drawing noise is slow, so the examples of a batch share one draw.
    noise = torch.randn(channels, size, size, generator=generator)
    return images.addcmul_(noise, amount(0, limits.noise, 0.4)).abs_()


def _blurred(images: Tensor) -> Tensor:
    """The mean of each 3 x 3 pixels. On a CPU, this is several times faster than pooling."""
    padded = functional.pad(images, (1, 1, 1, 1))
    rows = (padded[:, :, :-2] + padded[:, :, 1:-1]).add_(padded[:, :, 2:])
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).div_(9)


def _smooth_field(rng: np.random.Generator, knots: tuple[int, ...], size: int) -> Tensor:
    values = torch.from_numpy(rng.standard_normal(knots, dtype=np.float32))
    return functional.interpolate(values, (size, size), mode="bicubic", align_corners=True)
