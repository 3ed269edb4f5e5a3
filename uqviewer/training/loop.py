"""The fitting loop, which resumes from its last checkpoint."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from uqviewer.errors import UQViewerError
from uqviewer.inference.devices import fast_dtype
from uqviewer.networks.architectures import build_network
from uqviewer.networks.base import SampledNetwork
from uqviewer.networks.resnet import ResNetSampledDecoder
from uqviewer.training.augmentation import augment
from uqviewer.training.dataset import PreparedCase, draw_examples
from uqviewer.training.losses import training_loss
from uqviewer.training.recipe import Recipe

CHECKPOINT_STEPS = 250
WARM_UP_SHARE = 0.03
# The shipped weights are a moving average over about this last share of the run.
AVERAGE_SHARE = 0.05
AVERAGE_EVERY_STEPS = 4


def fit(
    recipe: Recipe,
    cases: Sequence[PreparedCase],
    checkpoint: Path,
    device: torch.device,
    report: Callable[[str], None],
) -> SampledNetwork:
    """Train to `recipe.fitting.steps`, and return the averaged network on the CPU."""
    fitting = recipe.fitting
    network = _initial_network(recipe, pretrained=not checkpoint.exists())
    network.move(device)
    decay = max(0.0, 1 - AVERAGE_EVERY_STEPS / (AVERAGE_SHARE * fitting.steps))
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    optimiser = torch.optim.AdamW(
        network.parameters(), weight_decay=fitting.weight_decay, fused=True
    )
    parts: dict[str, Any] = {"network": network, "average": average, "optimiser": optimiser}
    fingerprint = _fingerprint(recipe, cases)
    done = _resume(checkpoint, fingerprint, parts) if checkpoint.exists() else 0
    if done:
        report(f"Resuming after step {done}.")

    # bfloat16 has the range of float32, so gradients need no scaling.
    reduced = fast_dtype(device) != torch.float32
    losses, started = [], time.monotonic()
    for step in range(done + 1, fitting.steps + 1):
        rng = np.random.default_rng([fitting.seed, step])
        images, shares = augment(draw_examples(cases, recipe, rng), recipe, rng)
        if not network.volumetric:
            images, shares = images[:, :, 0], shares[:, :, 0]
        masks = network.training_masks(len(images), rng)
        with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
            output = network(images.to(device, memory_format=network.layout), masks)
        loss = training_loss(fitting.loss, output, shares.to(device), rng)
        (loss + network.penalty()).backward()
        optimiser.param_groups[0]["lr"] = fitting.learning_rate * _schedule(step / fitting.steps)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        if step % AVERAGE_EVERY_STEPS == 0 or step == fitting.steps:
            average.update_parameters(network)
        if step % CHECKPOINT_STEPS == 0 or step == fitting.steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            partial = checkpoint.with_suffix(".partial")
            torch.save({"step": step, "fingerprint": fingerprint, **state}, partial)
            partial.replace(checkpoint)
            minutes_left = (
                (time.monotonic() - started) / (step - done) * (fitting.steps - step) / 60
            )
            report(
                f"Step {step} of {fitting.steps}: loss {np.mean(losses):.4f}, "
                f"{minutes_left:.0f} min left."
            )
            losses.clear()
    network.load_state_dict(average.module.state_dict())
    return network.cpu().eval()


def _schedule(progress: float) -> float:
    return min(progress / WARM_UP_SHARE, 0.01 + 0.99 * (1 + math.cos(math.pi * progress)) / 2)


def _initial_network(recipe: Recipe, pretrained: bool) -> SampledNetwork:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.fitting.seed)
        network = build_network(recipe.model)
    if recipe.fitting.crop_pixels % network.stride:
        raise UQViewerError(
            f"This network needs a crop_pixels that is a multiple of {network.stride}; "
            "correct the recipe."
        )
    repository = recipe.fitting.pretrained_encoder
    if pretrained and repository and isinstance(network, ResNetSampledDecoder):
        from huggingface_hub import hf_hub_download

        try:
            network.start_from_imagenet(load_file(hf_hub_download(repository, "model.safetensors")))
        except Exception as error:
            raise UQViewerError(
                f"Cannot get ResNet-18 weights from {repository} ({type(error).__name__}); check "
                "the name and the network, or remove pretrained_encoder from the recipe."
            ) from error
    return network


def _fingerprint(recipe: Recipe, cases: Sequence[PreparedCase]) -> str:
    digest = hashlib.sha256(recipe.model_dump_json(exclude={"card_notes"}).encode())
    for case in cases:
        digest.update(case.image.numpy().tobytes())
        digest.update(case.shares.numpy().tobytes())
    return digest.hexdigest()


def _resume(checkpoint: Path, fingerprint: str, parts: dict[str, Any]) -> int:
    try:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, UnpicklingError) as error:
        raise UQViewerError(f"{checkpoint} is damaged; delete it to start again.") from error
    if state["fingerprint"] != fingerprint:
        raise UQViewerError(
            f"{checkpoint} comes from another recipe or other scans; delete it or choose "
            "another output folder."
        )
    for name, part in parts.items():
        part.load_state_dict(state[name])
    return int(state["step"])
