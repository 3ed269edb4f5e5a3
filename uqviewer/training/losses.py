"""The losses that a recipe can name."""

import math

import numpy as np
import torch
from monai.losses.dice import DiceCELoss
from torch import Tensor
from torch.nn import functional

NOISE_SAMPLES = 20
# Twenty noisy copies of every voxel would cost more than the network does.
MOST_VOXELS = 2**14
# The loss of a variance channel that is fitted after the logits. Calibrated logits leave noise
# nothing to explain, so logits and noise are sharpened. Where the logits are sure any variance
# fits, so a weak prior takes it to zero there.
VARIANCE_ALONE = "variance"
SHARPENING, VARIANCE_PRIOR = 2.0, 0.02


def training_loss(name: str, output: Tensor, shares: Tensor, rng: np.random.Generator) -> Tensor:
    """`output` holds a logit for each class of `shares`, and then any variance channel."""
    logits, raw_variance = output.tensor_split([shares.shape[1]], dim=1)
    if name == "heteroscedastic":
        return heteroscedastic_loss(logits, raw_variance, shares, rng)
    if name == "cross_entropy":
        return functional.cross_entropy(logits, shares)
    if name == VARIANCE_ALONE:
        prior = VARIANCE_PRIOR * functional.softplus(raw_variance).mean()
        return prior + heteroscedastic_loss(logits.detach(), raw_variance, shares, rng, SHARPENING)
    loss: Tensor = DiceCELoss(False, softmax=True, batch=True, lambda_dice=0.5)(logits, shares)
    return loss


def heteroscedastic_loss(
    logits: Tensor,
    raw_variance: Tensor,
    shares: Tensor,
    rng: np.random.Generator,
    sharpening: float = 1,
) -> Tensor:
    """Kendall and Gal's cross-entropy of the mean softmax over noisy logits, on some voxels.

    All are (batch, channel, ...). The variance is the softplus of `raw_variance`.
    """
    count = logits[0, 0].numel()
    chosen = rng.choice(count, min(count, MOST_VOXELS // len(logits)), replace=False)
    logits, raw_variance, shares = (
        tensor.flatten(2)[..., torch.from_numpy(chosen)]
        for tensor in (logits, raw_variance, shares)
    )
    # Mirrored draws halve the noise in the gradient.
    noise = torch.from_numpy(rng.standard_normal((NOISE_SAMPLES // 2, *logits.shape), np.float32))
    noise = torch.cat([noise, -noise]).to(logits.device)
    noisy = logits + noise * (functional.softplus(raw_variance) + 1e-8).sqrt()
    log_mean = (sharpening * noisy).log_softmax(dim=2).logsumexp(dim=0) - math.log(NOISE_SAMPLES)
    return -(shares * log_mean).sum(dim=1).mean()
