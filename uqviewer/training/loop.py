"""The fitting loop, which resumes from its last checkpoint."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from uqviewer.inference.preprocessing import context_slices
from uqviewer.inference.sampler import Sampler
from uqviewer.networks.base import SampledNetwork
from uqviewer.training.checkpoint import Checkpoint
from uqviewer.training.curves import Point, write_curves
from uqviewer.training.dataset import PreparedCase
from uqviewer.training.gradients import Gradients
from uqviewer.training.losses import VARIANCE_ALONE
from uqviewer.training.recipe import Recipe
from uqviewer.training.starting import random_network, take_starting_weights

CHECKPOINT_STEPS = 250
# A slow run also saves this often, so that a kill costs little.
CHECKPOINT_SECONDS = 120
WARM_UP_SHARE = 0.03
# The shipped weights are a moving average over about this last share of the run.
AVERAGE_SHARE = 0.05
AVERAGE_EVERY_STEPS = 4
VARIANCE_STEPS, VARIANCE_RATE = 300, 0.05


def fit(
    recipe: Recipe,
    training: Sequence[PreparedCase],
    validation: Sequence[PreparedCase],
    folder: Path,
    device: torch.device,
    report: Callable[[str], None],
) -> SampledNetwork:
    """Train to `recipe.fitting.steps`, and return the averaged network on the CPU.

    The checkpoint and the curves go in `folder`. The validation scans only draw the curves.
    """
    fitting, structures = recipe.fitting, recipe.model.structures
    network = random_network(recipe)
    network.move(device)
    decay = max(0.0, 1 - AVERAGE_EVERY_STEPS / (AVERAGE_SHARE * fitting.steps))
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    optimiser = torch.optim.AdamW(
        network.parameters(), weight_decay=fitting.weight_decay, fused=True
    )
    parts = {"network": network, "average": average, "optimiser": optimiser}
    checkpoint = Checkpoint(folder, recipe, training, parts)
    curve = checkpoint.restore()
    done = curve[-1].step if curve else 0
    if done:
        report(f"Resuming after step {done}.")
    else:
        take_starting_weights(network, recipe)

    losses, gradients = [], Gradients(network, training, recipe, device, report)
    started = saved = time.monotonic()
    for step in range(done + 1, fitting.steps + 1):
        losses.append(gradients.compute(step))
        optimiser.param_groups[0]["lr"] = fitting.learning_rate * _schedule(step / fitting.steps)
        optimiser.step()
        optimiser.zero_grad()
        last = step == fitting.steps
        if last or step % AVERAGE_EVERY_STEPS == 0:
            average.update_parameters(network)
        if last or step % CHECKPOINT_STEPS == 0 or time.monotonic() > saved + CHECKPOINT_SECONDS:
            point = Point(step, float(np.mean(losses)), _dice(network, validation, recipe))
            curve.append(point)
            checkpoint.save(curve)
            write_curves(curve, structures, folder)
            losses, saved = [], time.monotonic()
            minutes_left = (saved - started) / (step - done) * (fitting.steps - step) / 60
            report(
                f"Step {step} of {fitting.steps}: loss {point.loss:.4f}, validation Dice "
                f"{' '.join(f'{dice:.3f}' for dice in point.validation_dice)}, "
                f"{minutes_left:.0f} min left."
            )
    network.load_state_dict(average.module.state_dict())
    if network.has_variance and fitting.loss != "heteroscedastic":
        report("Fitting the variance channel.")
        fit_variance(network, gradients, fitting.steps)
    return network.cpu().eval()


def fit_variance(network: SampledNetwork, gradients: Gradients, most_steps: int) -> None:
    """Only that channel's own weights change, so the contours and the other maps do not."""
    head = network.eval().requires_grad_(False).get_submodule(network.head_name)
    optimiser = torch.optim.Adam(head.requires_grad_().parameters())
    steps = min(VARIANCE_STEPS, most_steps)
    for step in range(1, steps + 1):
        gradients.compute(step, VARIANCE_ALONE)
        optimiser.param_groups[0]["lr"] = VARIANCE_RATE * _schedule(step / steps)
        optimiser.step()
        optimiser.zero_grad()


def _schedule(progress: float) -> float:
    return min(progress / WARM_UP_SHARE, 0.01 + 0.99 * (1 + math.cos(math.pi * progress)) / 2)


def _dice(network: SampledNetwork, cases: Sequence[PreparedCase], recipe: Recipe) -> list[float]:
    network.eval()
    overlap, total = np.zeros((2, network.classes - 1))
    for case in cases:
        context = context_slices(case.grid, recipe.model.input.context_mm)
        labels = Sampler(network, case.image.numpy(), context).plain_labels(lambda fraction: None)
        for n, truth in enumerate(case.shares.numpy() > 0.5):
            drawn = labels == n + 1
            overlap[n] += np.count_nonzero(drawn & truth)
            total[n] += np.count_nonzero(drawn) + np.count_nonzero(truth)
    network.train()
    return [float(dice) for dice in 2 * overlap / total.clip(1)]
