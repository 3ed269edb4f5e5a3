"""A small 3D U-Net that improves on the interpolation of a user's correction."""

from itertools import pairwise
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from uqviewer.errors import UQViewerError
from uqviewer.networks.weights import weights_to_bytes
from uqviewer.refinement.channels import CHANNELS

WIDTHS = (32, 48, 64)
#: Sizes are padded to multiples of these.
STRIDES = (4, 8, 8)
# The network's output counts in this many millimetres.
UNIT_MM = 2.0


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv3d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class RefinerNetwork(nn.Module):
    """It works on blocks of 2 x 2 pixels, which are about as wide as a slice is thick."""

    def __init__(self) -> None:
        super().__init__()
        self.first = _layer(4 * CHANNELS, WIDTHS[0])
        self.downs = nn.ModuleList(
            nn.Sequential(_layer(fine, coarse, 2), _layer(coarse, coarse))
            for fine, coarse in pairwise(WIDTHS)
        )
        self.narrowings = nn.ModuleList(nn.Conv3d(c, f, 1) for f, c in pairwise(WIDTHS))
        self.ups = nn.ModuleList(_layer(width, width) for width in WIDTHS[:-1])
        self.head = nn.Conv3d(WIDTHS[0], 4, 1)
        # It starts by changing nothing.
        for values in self.head.parameters():
            nn.init.zeros_(values)

    def forward(self, channels: Tensor) -> Tensor:
        """From (batch, channel, slice, row, column), the further move in millimetres."""
        shape = channels.shape[2:]
        spare = [n for size, step in zip(shape, STRIDES, strict=True) for n in (-size % step, 0)]
        padded = functional.pad(channels, spare[::-1], "replicate")
        blocks = functional.pixel_unshuffle(padded.transpose(1, 2), 2).transpose(1, 2)
        levels = [self.first(blocks.contiguous(memory_format=torch.channels_last_3d))]
        for down in self.downs:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for narrow, up in zip(self.narrowings[::-1], self.ups[::-1], strict=True):
            features = up(levels.pop() + functional.interpolate(narrow(features), scale_factor=2))
        moves = functional.pixel_shuffle(self.head(features).transpose(1, 2), 2)
        return UNIT_MM * moves[:, : shape[0], 0, : shape[1], : shape[2]].float()

    def save(self, path: Path) -> None:
        path.write_bytes(weights_to_bytes(self))

    @classmethod
    def load(cls, path: Path) -> "RefinerNetwork":
        network = cls()
        try:
            network.load_state_dict(safetensors.torch.load(path.read_bytes()))
        except (OSError, RuntimeError, safetensors.SafetensorError) as error:
            raise UQViewerError(
                f"{path} is damaged or from another release; install or train the model again."
            ) from error
        return network.eval().requires_grad_(False)
