"""Teaching the refinement network from a model's errors on labelled scans."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uqviewer.imaging.arrays import Array, Floats, Labels
from uqviewer.imaging.boxes import box_grid, grown
from uqviewer.imaging.grid import Vector
from uqviewer.imaging.masks import masks_of
from uqviewer.imaging.resampling import Resampler
from uqviewer.imaging.scan import Scan
from uqviewer.inference.prediction import Maps
from uqviewer.networks.refiner import RefinerNetwork
from uqviewer.refinement.channels import network_input, normalised_image
from uqviewer.refinement.refine import MARGIN_MM, coarse_grid
from uqviewer.training.simulated_marks import simulated_correction

CROP = (20, 48, 48)
BATCH_SIZE = 3
LEARNING_RATE, WEIGHT_DECAY = 0.003, 0.05
# The target is drawn this many times as often as each other structure.
TARGET_WEIGHT = 8.0
# A voxel this far inside the surface is inside with odds of e to 1.
SOFTNESS_MM = 0.6
# The prediction is warped against the truth by up to this much, for errors that no scan showed.
WARP_MM = 2.5
REPORT_EVERY_STEPS = 250


@dataclass(frozen=True, eq=False)
class ErrorExample:
    """One structure of one scan."""

    #: The image, the labelled share of each voxel, and the model's logit.
    volumes: Tensor
    spacing_mm: Vector
    weight: float


def error_examples(scan: Scan, labels: Labels, maps: Maps) -> Iterator[ErrorExample]:
    """The errors teach most if `maps` come from a model that has not seen this scan."""
    for label, mask in masks_of(labels).items():
        box = grown(mask.box, 2 * MARGIN_MM / np.array(scan.grid.spacing_mm), scan.grid.shape)
        grid = coarse_grid(box_grid(scan.grid, box))
        resample = Resampler(scan.grid, grid).volume
        probability = Resampler(maps.working_grid, grid).volume(maps.working_probabilities[label])
        if probability.max() > 0.5:
            image = normalised_image(resample(scan.voxels), grid.spacing_mm)
            volumes = torch.from_numpy(np.stack([image, resample(labels == label), probability]))
            volumes[2].logit_(1e-4)
            yield ErrorExample(volumes, grid.spacing_mm, TARGET_WEIGHT if label == 1 else 1.0)


def fit_refiner(
    network: RefinerNetwork,
    examples: Sequence[ErrorExample],
    steps: int,
    report: Callable[[str], None],
    learning_rate: float = LEARNING_RATE,
    seed: int = 0,
) -> None:
    network.train().requires_grad_()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    odds, losses = np.array([each.weight for each in examples]), []
    for step in range(1, steps + 1):
        rng = np.random.default_rng([seed, step])
        chosen = rng.choice(len(examples), BATCH_SIZE, p=odds / odds.sum())
        samples = zip(*(_sample(examples[n], rng) for n in chosen), strict=True)
        channels, interpolated_mm, truth = (torch.from_numpy(np.stack(each)) for each in samples)
        logits = -(interpolated_mm + network(channels)) / SOFTNESS_MM
        loss = _loss(logits, truth)
        loss.backward()
        schedule = min(step / steps / 0.03, (1 + math.cos(math.pi * step / steps)) / 2)
        optimiser.param_groups[0]["lr"] = learning_rate * schedule
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        if step % REPORT_EVERY_STEPS == 0 or step == steps:
            report(f"Refinement network, step {step} of {steps}: loss {np.mean(losses):.4f}.")
            losses.clear()
    network.eval()


def _loss(logits: Tensor, truth: Tensor) -> Tensor:
    probability, voxels = logits.sigmoid(), (1, 2, 3)
    dice = (2 * (probability * truth).sum(voxels) + 1) / ((probability + truth).sum(voxels) + 1)
    return functional.binary_cross_entropy_with_logits(logits, truth) + 1 - dice.mean()


def _sample(example: ErrorExample, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """The network's input, the interpolated distance, and the truth, on one random crop."""
    volumes, spacing_mm = example.volumes, np.array(example.spacing_mm)
    places = _random_crop(example, rng)
    image, truth = _sampled(volumes[:2], places)
    warp_mm = _smooth_field(rng, 3) * WARP_MM * rng.random() * (rng.random() < 0.6)
    (logits,) = _sampled(volumes[2:], places + warp_mm / spacing_mm)
    probability = 1 / (1 + np.exp(-logits * rng.uniform(0.7, 1.4)))
    # A contour that was carried, or corrected before, is not quite the model's own.
    if rng.random() < 0.2:
        towards = rng.random() * (1 + np.tanh(2 * _smooth_field(rng, 1)[..., 0])) / 2
        logits = logits + towards * (12 * (truth - 0.5) - logits)
    shares = np.asarray(
        0.5 + logits / np.maximum(np.linalg.norm(np.gradient(logits)[1:], axis=0), 0.2) / 1.3
    )
    correction = simulated_correction(
        shares.clip(0, 1).astype(np.float32), truth, example.spacing_mm, rng
    )
    image = image * rng.uniform(0.7, 1.3) + 0.15 * _smooth_field(rng, 1)[..., 0] * rng.random()
    image += rng.standard_normal(CROP, np.float32) * 0.1 * rng.random()
    channels = network_input(correction, image, probability)
    return channels, correction.distance_mm + correction.move_mm, truth


def _random_crop(example: ErrorExample, rng: np.random.Generator) -> Array:
    """(slice, row, column, axis): indices into the example, turned, scaled and perhaps mirrored."""
    shape, angle = np.array(example.volumes.shape[1:]), rng.triangular(-0.3, 0, 0.3)
    scales = 1.2 ** rng.uniform(-1, 1) * 1.1 ** rng.uniform(-1, 1, 2) * (1, rng.choice([-1, 1]))
    matrix = np.eye(3)
    matrix[1:, 1:] = (
        np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) * scales
    )
    spare = np.maximum((shape - CROP) / 2 - 4, 1)
    centre = (shape - 1) / 2 + rng.uniform(-1, 1, 3) * spare
    offsets = np.moveaxis(np.indices(CROP), 0, -1) - np.array(CROP) // 2
    # Whole slices, since blending two would blur where the structure ends.
    return np.asarray(offsets @ matrix.T + [round(centre[0]), *centre[1:]])


def _sampled(volumes: Tensor, places: Array) -> Floats:
    relative = (2 * places + 1) / volumes.shape[1:] - 1
    grid = torch.from_numpy(relative[None, ..., ::-1].astype(np.float32))
    return functional.grid_sample(volumes[None], grid, padding_mode="border", align_corners=False)[
        0
    ].numpy()


def _smooth_field(rng: np.random.Generator, channels: int) -> Floats:
    knots = torch.from_numpy(rng.standard_normal((1, channels, 4, 4, 4), np.float32))
    field = functional.interpolate(knots, CROP, mode="trilinear", align_corners=True)
    return field[0].permute(1, 2, 3, 0).numpy()
