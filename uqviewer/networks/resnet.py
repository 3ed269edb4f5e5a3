"""A ResNet-18 encoder that runs once, and a light decoder that is sampled.

The blocks are written out because importing MONAI's would add seconds to every start.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from uqviewer.networks.base import SampledNetwork
from uqviewer.networks.dropout import DropoutSite
from uqviewer.networks.settings import ModelDesign, ResNetSettings
from uqviewer.networks.windows import Window

ENCODER_WIDTHS = (64, 64, 128, 256, 512)
NEAR_SLICES = 5


class ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        normalised: Tensor = self.norm(self.conv(features))
        return normalised

    def fold(self) -> None:
        """Merge the batch norm's stored statistics into the convolution, for inference."""
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv = nn.utils.fuse_conv_bn_eval(self.conv, self.norm)
            self.norm = nn.Identity()


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first = ConvNorm(inputs, outputs, 3, stride)
        self.second = ConvNorm(outputs, outputs, 3)
        self.shortcut = nn.Identity() if stride == 1 else ConvNorm(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        residual: Tensor = self.second(self.first(features).relu_())
        return residual.add_(self.shortcut(features)).relu_()


class ResNetSampledDecoder(SampledNetwork):
    """Each decoder level adds an encoder feature map, drops channels and convolves."""

    def __init__(self, design: ModelDesign, settings: ResNetSettings) -> None:
        super().__init__(design)
        widths = settings.decoder_widths
        encoder = ENCODER_WIDTHS[: len(widths)]
        self.stride = 2 ** len(widths)
        self._sites = list(map(DropoutSite, widths, settings.dropout))
        self.stem = ConvNorm(design.input.channels, encoder[0], 7, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(ResidualBlock(inputs, outputs), ResidualBlock(outputs, outputs))
            for inputs, outputs in pairwise(encoder)
        )
        self.laterals = nn.ModuleList(
            ConvNorm(inputs, width, 1) for inputs, width in zip(encoder[::-1], widths, strict=True)
        )
        self.levels = nn.ModuleList(
            ConvNorm(inputs, outputs, 3)
            for inputs, outputs in zip(widths, [*widths[1:], widths[-1]], strict=True)
        )
        self.head = nn.Conv2d(widths[-1], self.classes + self.has_variance, 1)
        self.detail = None
        if settings.fine_output:
            self.detail = nn.Conv2d(widths[-1], 4 * self.classes, 1, bias=False)
            nn.init.zeros_(self.detail.weight)

    @property
    def dropout_sites(self) -> list[DropoutSite]:
        return self._sites

    def encode(self, images: Tensor) -> list[Tensor]:
        skips = [self.stem(images).relu_()]
        features = functional.max_pool2d(skips[0], 3, 2, 1)
        for stage in self.stages:
            features = stage(features)
            skips.append(features)
        return [lateral(skips.pop()).relu_() for lateral in self.laterals]

    def decode(self, features: Sequence[Tensor], masks: Sequence[Tensor], window: Window) -> Tensor:
        # Working back from the output, each level reads one pixel more than it must get right.
        needed = [window.grown(1, Window.of(features[-1]).doubled()).halved()]
        for feature in features[:0:-1]:
            needed.insert(0, needed[0].grown(1, Window.of(feature)).halved())
        covered = needed[0].grown(1, Window.of(features[0]))
        state = self.levels[0](covered.cut(features[0]) * masks[0]).relu_()
        for level, skip, mask, coarse in zip(
            list(self.levels)[1:], features[1:], masks[1:], needed, strict=False
        ):
            state = functional.interpolate(coarse.cut(state, covered), scale_factor=2)
            covered = coarse.doubled()
            state = level(state.add_(covered.cut(skip)).mul_(mask)).relu_()
        output = needed[-1].cut(self.head(state), covered)
        output = output.to(torch.float32, memory_format=torch.contiguous_format)
        enlarged = functional.interpolate(output, scale_factor=2, mode="bilinear")
        if self.detail is not None:
            detail = needed[-1].cut(self.detail(state), covered)
            enlarged[:, : self.classes] += functional.pixel_shuffle(detail, 2)
        return window.cut(enlarged, needed[-1].doubled())

    def start_from_imagenet(self, weights: Mapping[str, Tensor]) -> None:
        """Copy a ResNet-18 with timm's or torchvision's parameter names into the encoder."""
        layers = {("conv1", "bn1"): self.stem}
        for name, block in self.stages.named_modules():
            if isinstance(block, ResidualBlock):
                stage, position = map(int, name.split("."))
                prefix = f"layer{stage + 1}.{position}."
                layers[prefix + "conv1", prefix + "bn1"] = block.first
                layers[prefix + "conv2", prefix + "bn2"] = block.second
                if isinstance(block.shortcut, ConvNorm):
                    layers[prefix + "downsample.0", prefix + "downsample.1"] = block.shortcut
        for (conv, norm), layer in layers.items():
            kernel = weights[f"{conv}.weight"]
            if layer is self.stem:
                kernel = _colours_to_slices(kernel, layer.conv.in_channels)
            layer.conv.load_state_dict({"weight": kernel})
            layer.norm.load_state_dict({k: weights[f"{norm}.{k}"] for k in layer.norm.state_dict()})


def _colours_to_slices(kernel: Tensor, slices: int) -> Tensor:
    """Brightness filters read the middle slice; colour filters read change across slices."""
    red, _, blue = (kernel - kernel.mean(dim=1, keepdim=True)).unbind(dim=1)
    if slices > NEAR_SLICES:
        # Slices further off look too different to stand in for colours, so they start unread.
        far = slices - NEAR_SLICES
        near = _colours_to_slices(kernel, NEAR_SLICES)
        return functional.pad(near, (0, 0, 0, 0, far - far // 2, far // 2))
    below, above = slices // 2, (slices - 1) // 2
    neighbours = [red / below for _ in range(below)] + [blue / above for _ in range(above)]
    middle = kernel.sum(dim=1) - sum(neighbours)
    return torch.stack([*neighbours[:below], middle, *neighbours[below:]], dim=1)
