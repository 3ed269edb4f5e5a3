"""The gradient of one training step, within the device's memory."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from uqviewer.errors import UQViewerError
from uqviewer.inference.devices import fast_dtype
from uqviewer.networks.base import SampledNetwork
from uqviewer.training.augmentation import augment
from uqviewer.training.dataset import PreparedCase, draw_examples
from uqviewer.training.losses import training_loss
from uqviewer.training.recipe import Recipe

# Ampere, the first generation of GPU that computes in bfloat16.
BFLOAT16_CAPABILITY = (8, 0)
# Batch norm needs more than one example.
SMALLEST_PART = 2


def trains_in_bfloat16(device: torch.device) -> bool:
    """Otherwise training is in float32, since float16 would lose the small gradients."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= BFLOAT16_CAPABILITY
    return fast_dtype(device) == torch.bfloat16


def is_out_of_memory(error: Exception) -> bool:
    # Torch has no class for running out of a CPU's memory.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "alloc" in str(error).lower()


class Gradients:
    """A batch that does not fit in memory is computed in parts, from then on."""

    def __init__(
        self,
        network: SampledNetwork,
        cases: Sequence[PreparedCase],
        recipe: Recipe,
        device: torch.device,
        report: Callable[[str], None],
    ) -> None:
        self._network, self._cases, self._recipe = network, cases, recipe
        self._device, self._report = device, report
        self._parts = 1

    def compute(self, step: int, loss_name: str | None = None) -> float:
        """Draw this step's batch, leave its gradient in the network, and return its loss."""
        batch_size = self._recipe.fitting.batch_size
        while True:
            try:
                return self._compute(step, loss_name or self._recipe.fitting.loss)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error) or batch_size // self._parts < 2 * SMALLEST_PART:
                    raise
            self._network.zero_grad()
            self._parts *= 2
            self._report(f"Memory ran out, so each batch is now computed in {self._parts} parts.")

    def _compute(self, step: int, loss_name: str) -> float:
        network, recipe, device = self._network, self._recipe, self._device
        rng = np.random.default_rng([recipe.fitting.seed, step])
        images, shares = augment(draw_examples(self._cases, recipe, rng), recipe, rng)
        if not network.volumetric:
            images, shares = images[:, :, 0], shares[:, :, 0]
        total = 0.0
        for part, wanted in zip(
            images.tensor_split(self._parts), shares.tensor_split(self._parts), strict=True
        ):
            masks = network.training_masks(len(part), rng)
            with torch.autocast(device.type, torch.bfloat16, enabled=trains_in_bfloat16(device)):
                output = network(part.to(device, memory_format=network.layout), masks)
            loss = training_loss(loss_name, output, wanted.to(device), rng)
            if not loss.isfinite():
                raise UQViewerError(
                    f"Training diverged at step {step}; lower the recipe's learning_rate, and "
                    "start again in another output folder."
                )
            weight = len(part) / len(images)
            (weight * (loss + network.penalty())).backward()
            total += weight * loss.item()
        return total
