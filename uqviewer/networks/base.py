"""What the sampler and the training loop need from any architecture."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from uqviewer.networks.dropout import DropoutSite


class SampledNetwork(nn.Module, ABC):
    """A network split at its first dropout, so that the part before it can run once.

    Masks are arguments, not layers: the network itself is never random, and sampling never needs
    training mode.
    """

    #: The structures and the background.
    classes: int
    dropout_sites: Sequence[DropoutSite]
    #: Rows and columns of the input must be multiples of this.
    stride: int

    @abstractmethod
    def encode(self, images: Tensor) -> list[Tensor]:
        """The deterministic features of (batch, channel, row, column) images."""

    @abstractmethod
    def decode(self, features: Sequence[Tensor], masks: Sequence[Tensor]) -> Tensor:
        """Logits (batch, class, row, column), perhaps on a coarser grid than the images.

        `masks` has one (batch, channel, 1, 1) tensor per dropout site. Features with a batch of
        one are shared by all masks.
        """

    @staticmethod
    def enlarge(logits: Tensor, shape: Sequence[int]) -> Tensor:
        """Decoded logits in float32 on the images' own grid."""
        planes = logits.to(torch.float32, memory_format=torch.contiguous_format)
        enlarged: Tensor = nn.functional.interpolate(planes, tuple(shape), mode="bilinear")
        return enlarged

    def forward(self, images: Tensor, masks: Sequence[Tensor]) -> Tensor:
        return self.enlarge(self.decode(self.encode(images), masks), images.shape[-2:])
