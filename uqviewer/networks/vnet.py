"""Leousi's V-Net: MONAI's, with its dropout layers replaced by the masks that are passed in."""

from collections.abc import Sequence

import torch
from monai.networks.nets.vnet import VNet
from torch import Tensor, nn
from torch.nn import functional

from uqviewer.networks.base import SampledNetwork
from uqviewer.networks.dropout import DropoutSite
from uqviewer.networks.settings import ModelDesign, VNetSettings
from uqviewer.networks.windows import Window

# MONAI's dropout layers in the order that they run, and their channels.
SITES = {
    "down_tr128.dropout": 128,
    "down_tr256.dropout": 256,
    "up_tr256.dropout": 256,
    "up_tr256.dropout2": 128,
    "up_tr128.dropout": 256,
    "up_tr128.dropout2": 64,
    "up_tr64.dropout2": 32,
    "up_tr32.dropout2": 16,
}


class GivenMask(nn.Module):
    mask: Tensor

    def forward(self, features: Tensor) -> Tensor:
        return features * self.mask[..., None].to(features)


def _pad_slices(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return functional.pad(inputs[0], (0, 0, 0, 0, 2, 2))


class SampledVNet(SampledNetwork):
    volumetric = True
    stride = 16
    head_name = "net.out_tr.conv2"

    def __init__(self, design: ModelDesign, settings: VNetSettings) -> None:
        super().__init__(design)
        self._rate = settings.dropout
        self.net = VNet(3, design.input.channels, self.classes + self.has_variance)
        self._sites = [GivenMask() for _ in SITES]
        for name, site in zip(SITES, self._sites, strict=True):
            self.net.set_submodule(name, site)
        # oneDNN's bfloat16 weight gradient is garbage where it pads fewer slices than a kernel has.
        for layer in self.net.modules():
            if isinstance(layer, nn.Conv3d) and layer.padding == (2, 2, 2):
                layer.padding = (0, 2, 2)
                layer.register_forward_pre_hook(_pad_slices)

    @property
    def dropout_sites(self) -> list[DropoutSite]:
        return [DropoutSite(channels, self._rate) for channels in SITES.values()]

    def encode(self, images: Tensor) -> list[Tensor]:
        finest = self.net.in_tr(images)
        middle = self.net.down_tr32(finest)
        return [self.net.down_tr64(middle), middle, finest]

    def decode(self, features: Sequence[Tensor], masks: Sequence[Tensor], window: Window) -> Tensor:
        for site, mask in zip(self._sites, masks, strict=True):
            site.mask = mask
        coarse, middle, finest = features
        deep = self.net.down_tr128(coarse)
        state = self.net.up_tr128(self.net.up_tr256(self.net.down_tr256(deep), deep), coarse)
        state = self.net.up_tr64(state, middle)
        # The last two 5 x 5 x 5 convolutions are 40% of the work, and read four pixels further.
        needed = window.grown(4, Window.of(finest)).halved()
        state = self.net.up_tr32(needed.cut(state), needed.doubled().cut(finest))
        output = window.cut(self.net.out_tr(state), needed.doubled())
        return output.to(torch.float32, memory_format=torch.contiguous_format)
