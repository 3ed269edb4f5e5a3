"""What the sampler and the training loop need from any architecture."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from uqviewer.networks.dropout import DropoutSite, draw_masks
from uqviewer.networks.settings import ModelDesign
from uqviewer.networks.windows import Window


class SampledNetwork(nn.Module, ABC):
    """A network split at its first dropout, so that the part before it can run once.

    Masks are arguments, not layers: the network itself is never random, and sampling never needs
    training mode. Tensors are (batch, channel, row, column), with slices before the rows in a
    `volumetric` network.
    """

    volumetric = False
    #: The last layer, which has one output per class.
    head_name = "head"
    #: The input's sizes must be multiples of this.
    stride: int

    def __init__(self, design: ModelDesign) -> None:
        super().__init__()
        #: The structures and the background.
        self.classes = len(design.structures) + 1
        #: Whether one more output channel follows them, whose softplus is the logits' variance.
        self.has_variance = design.network.variance_channel

    @property
    @abstractmethod
    def dropout_sites(self) -> list[DropoutSite]: ...

    @abstractmethod
    def encode(self, images: Tensor) -> list[Tensor]:
        """The deterministic features, coarsest first."""

    @abstractmethod
    def decode(self, features: Sequence[Tensor], masks: Sequence[Tensor], window: Window) -> Tensor:
        """The float32 output in this window of the images, the same as if all were decoded.

        `masks` has one (batch, channel, 1, 1) tensor per dropout site. Features with a batch of
        one are shared by all masks.
        """

    def forward(self, images: Tensor, masks: Sequence[Tensor]) -> Tensor:
        return self.decode(self.encode(images), masks, Window.of(images))

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last_3d if self.volumetric else torch.channels_last

    def move(self, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self.to(device, dtype, memory_format=self.layout)  # type: ignore[call-overload]

    def training_masks(self, count: int, rng: np.random.Generator) -> list[Tensor]:
        device = next(self.parameters()).device
        return [mask.to(device) for mask in draw_masks(self.dropout_sites, count, rng)]

    def penalty(self) -> Tensor | float:
        """What the network adds to the training loss."""
        return 0.0
