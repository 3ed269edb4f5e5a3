"""The baseline: van Lente's U-Net, looped 50 times in eager float32 PyTorch."""

import time

import torch
from torch import nn

WIDTHS = (30, 60, 120, 240, 480)


def stage(inputs, outputs):
    layers = []
    for width in (inputs, outputs):
        layers += [nn.Conv2d(width, outputs, 3, padding=1), nn.LeakyReLU(0.01), nn.Dropout2d(0.09)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(map(stage, (1, *WIDTHS), WIDTHS))
        rising = WIDTHS[-2::-1]
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in rising)
        self.merge = nn.ModuleList(stage(2 * width, width) for width in rising)
        self.head = nn.Conv2d(WIDTHS[0], 4, 1)

    def forward(self, images):
        skips = [self.down[0](images)]
        for down in self.down[1:]:
            skips.append(down(nn.functional.max_pool2d(skips[-1], 2)))
        features = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            features = merge(torch.cat([skips.pop(), up(features)], dim=1))
        return self.head(features)


@torch.inference_mode()
def plain_loop_seconds():
    """Weights and pixel values do not affect the time, so both are random."""
    network, slices = UNet().train(), torch.randn(19, 1, 192, 192)
    network(slices)
    started = time.perf_counter()
    mean = expected_entropy = 0
    for _ in range(50):
        probabilities = network(slices).softmax(dim=1)
        mean += probabilities / 50
        expected_entropy -= (probabilities * (probabilities + 1e-12).log()).sum(dim=1) / 50
    return time.perf_counter() - started
