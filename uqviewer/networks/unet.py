"""van Lente's 2D U-Net, with spatial concrete dropout after every convolution.

MONAI's U-Nets neither take masks as arguments nor decode a window, so the blocks are written out.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from uqviewer.networks.base import SampledNetwork
from uqviewer.networks.dropout import DropoutSite
from uqviewer.networks.settings import ConcreteUNetSettings, ModelDesign
from uqviewer.networks.windows import Window

SLOPE = 0.01
# These three are the defaults in Gal's code for spatial concrete dropout.
FIRST_RATE = 0.1
WEIGHT_PENALTY = 1e-6
ENTROPY_REWARD = 1e-5


class ConcreteUNet(SampledNetwork):
    def __init__(self, design: ModelDesign, settings: ConcreteUNetSettings) -> None:
        super().__init__(design)
        widths, rising = settings.widths, settings.widths[-2::-1]
        self.stride = 2 ** len(rising)
        stages = [
            *zip((design.input.channels, *widths), widths, strict=False),
            *zip((2 * width for width in rising), rising, strict=True),
        ]
        self._temperature = settings.temperature
        self._convs = [
            nn.Conv2d(width, outputs, 3, padding=1)
            for inputs, outputs in stages
            for width in (inputs, outputs)
        ]
        self.convs = nn.ModuleList(self._convs)
        self.ups = nn.ModuleList(
            nn.ConvTranspose2d(inputs, outputs, 2, 2)
            for inputs, outputs in zip(widths[::-1], rising, strict=False)
        )
        self.head = nn.Conv2d(widths[0], self.classes + self.has_variance, 1)
        first_logit = math.log(FIRST_RATE / (1 - FIRST_RATE))
        self.rate_logits = nn.Parameter(torch.full((len(self._convs),), first_logit))
        # With no norm layers, the signal survives 18 convolutions only from this start.
        for conv in self._convs:
            nn.init.kaiming_normal_(conv.weight, SLOPE)

    @property
    def dropout_sites(self) -> list[DropoutSite]:
        widths = [conv.out_channels for conv in self._convs]
        return list(map(DropoutSite, widths, self.rate_logits.sigmoid().tolist()))

    def training_masks(self, count: int, rng: np.random.Generator) -> list[Tensor]:
        """Masks that are nearly 0 or 1, through which the gradient reaches the rates."""
        masks = []
        for conv, logit in zip(self._convs, self.rate_logits, strict=True):
            noise = torch.from_numpy(rng.logistic(size=(count, conv.out_channels, 1, 1))).to(logit)
            kept = (-(logit + noise) / self._temperature).sigmoid()
            masks.append(kept / (1 - logit.sigmoid()))
        return masks

    def penalty(self) -> Tensor:
        rates = self.rate_logits.sigmoid()
        entropies = torch.special.entr(rates) + torch.special.entr(1 - rates)
        norms = torch.stack([conv.weight.square().sum() for conv in self._convs])
        widths = rates.new_tensor([conv.out_channels for conv in self._convs])
        terms: Tensor = WEIGHT_PENALTY * norms / (1 - rates) - ENTROPY_REWARD * widths * entropies
        return terms.sum()

    def encode(self, images: Tensor) -> list[Tensor]:
        return [functional.leaky_relu_(self._convs[0](images), SLOPE)]

    def decode(self, features: Sequence[Tensor], masks: Sequence[Tensor], window: Window) -> Tensor:
        layers = zip(self._convs[1:], masks[1:], strict=True)

        def convolve(state: Tensor) -> Tensor:
            conv, mask = next(layers)
            state = functional.leaky_relu_(conv(state), SLOPE)
            return state * mask.to(state) if self.training else state.mul_(mask)

        skips = [convolve(features[0] * masks[0].to(features[0]))]
        for _ in self.ups:
            skips.append(convolve(convolve(functional.max_pool2d(skips[-1], 2))))
        # Working back from the output, each stage reads two pixels more than it must get right.
        needed = [window]
        for skip in skips[:-1]:
            needed.append(needed[-1].grown(2, Window.of(skip)).halved())
        state = skips.pop()
        covered = Window.of(state)
        for up in self.ups:
            coarse = needed.pop()
            state, covered = up(coarse.cut(state, covered)), coarse.doubled()
            state = convolve(convolve(torch.cat([covered.cut(skips.pop()), state], dim=1)))
        output = window.cut(self.head(state), covered)
        return output.to(torch.float32, memory_format=torch.contiguous_format)
