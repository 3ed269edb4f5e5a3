"""Monte Carlo dropout: the deterministic layers once, the sampled layers once per pass."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from uqviewer.imaging.arrays import Array, Floats, Labels
from uqviewer.inference.devices import batch_pixels
from uqviewer.inference.statistics import RunningStatistics
from uqviewer.networks.base import SampledNetwork
from uqviewer.networks.windows import Window

# The first passes run on whole slices, and show where the rest need to run.
SCOUTING_PASSES = 3
# Anatomy may be wherever a scouting pass gives the structures this much probability.
SCOUTED_PROBABILITY = 0.03
MARGIN_PIXELS = 3
# Of the time that a run takes, roughly.
SCOUTING_SHARE = 0.5


class Samples(NamedTuple):
    """On the image's grid. The first two are (class, slice, row, column)."""

    probabilities: Floats
    mutual_information: Floats
    drawings: Array
    variance: Floats | None
    #: (structure, pass)
    pass_voxels: Array
    #: The coarsest deterministic map, (slice, channel, row, column).
    features: Floats


class Sampler:
    """Every slice meets the same masks, so each pass is one coherent 3D contour.

    `image` is (contrast, slice, row, column), and `context` lists the input slices for each slice.
    The work goes by slabs: one slice for a 2D network, and all of them for a 3D one.
    """

    def __init__(
        self, network: SampledNetwork, image: Floats, context: Array, batch_size: int | None = None
    ) -> None:
        self._network, self._context, self._batch_size = network, context, batch_size
        self._like = next(network.parameters())
        rows, columns = image.shape[2:]
        self._depth = len(context) if network.volumetric else 1
        top, left = (-rows % network.stride) // 2, (-columns % network.stride) // 2
        bottom, right = -(rows + top) % network.stride, -(columns + left) % network.stride
        volume = torch.from_numpy(image).to(self._like)
        self._padded = functional.pad(volume, (left, right, top, bottom))
        self._whole = Window(top, left, top + rows, left + columns)

    @torch.inference_mode()
    def plain_labels(self, progress: Callable[[float], None]) -> Labels:
        """The most probable classes with nothing dropped."""
        ones = [self._like.new_ones(1, site.channels, 1, 1) for site in self._network.dropout_sites]
        parts = [
            self._logits(self._encode(chunk), ones).max(dim=1).indices.byte().flatten(0, 1)
            for chunk in self._chunks(progress)
        ]
        return torch.cat(parts).cpu().numpy()

    @torch.inference_mode()
    def sample(
        self, masks: Sequence[Tensor], progress: Callable[[float], None], everywhere: bool = False
    ) -> Samples:
        """Run every pass where the anatomy may be, or `everywhere`; the rest is background.

        `progress` may raise to stop the run.
        """
        masks = [mask.to(self._like) for mask in masks]
        scouts = [mask[:SCOUTING_PASSES] for mask in masks]
        features, seen = [], []
        for chunk in self._chunks(lambda done: progress(SCOUTING_SHARE * done)):
            for own in zip(*(feature.split(1) for feature in self._encode(chunk)), strict=True):
                features.append(own)
                if not everywhere:
                    background = self._logits(own, scouts).softmax(dim=1)[:, 0].amin(dim=0)
                    # Written so that NaN counts as seen, and is reported.
                    seen.append(~(background > 1 - SCOUTED_PROBABILITY))
        windows = (
            [self._whole] * len(features)
            if everywhere
            else self._windows(torch.stack(seen).any(dim=1))
        )

        classes, device = self._network.classes, self._like.device
        sizes = [classes, classes, classes - 1, 1]
        maps = torch.zeros(
            sum(sizes), len(features), self._depth, *self._whole.shape, device=device
        )
        maps[0] = 1
        pass_voxels = torch.zeros(classes - 1, len(masks[0]), device=device)
        for index, (own, window) in enumerate(zip(features, windows, strict=True)):
            if window is None:
                continue
            statistics = RunningStatistics(classes, (self._depth, *window.shape), device)
            batches = list(zip(*(m.split(self._batch(window)) for m in masks), strict=True))
            for n, batch in enumerate(batches):
                done = (index + n / len(batches)) / len(features)
                progress(SCOUTING_SHARE + (1 - SCOUTING_SHARE) * done)
                statistics.add(self._decode(own, batch, window))
            found = [
                statistics.mean_probabilities(),
                statistics.mutual_information(),
                statistics.drawings(),
                statistics.mean_variance()[None],
            ]
            window.cut(maps[:, index], self._whole).copy_(torch.cat(found))
            pass_voxels += statistics.areas()
        probabilities, information, drawings, variance = maps.flatten(1, 2).cpu().split(sizes)
        coarsest = torch.cat([own[0] for own in features]).float().cpu()
        progress(1.0)
        return Samples(
            probabilities.numpy(),
            information.numpy(),
            drawings.int().numpy(),
            variance[0].numpy() if self._network.has_variance else None,
            pass_voxels.double().cpu().numpy(),
            (coarsest[0].transpose(0, 1) if coarsest.ndim == 5 else coarsest).numpy(),
        )

    def _batch(self, window: Window) -> int:
        rows, columns = window.shape
        return self._batch_size or max(
            1, batch_pixels(self._like.device) // (self._depth * rows * columns)
        )

    def _chunks(self, progress: Callable[[float], None]) -> Iterator[Array]:
        size = self._depth if self._network.volumetric else self._batch(self._whole)
        for start in range(0, len(self._context), size):
            progress(start / len(self._context))
            yield self._context[start : start + size]

    def _encode(self, context: Array) -> list[Tensor]:
        inputs = self._padded[:, torch.from_numpy(context.T)].flatten(0, 1)
        if self._network.volumetric:
            missing = -len(context) % self._network.stride
            inputs = functional.pad(inputs[None], (0, 0, 0, 0, 0, missing), "replicate")
        else:
            inputs = inputs.transpose(0, 1)
        return self._network.encode(inputs.contiguous(memory_format=self._network.layout))

    def _decode(
        self, features: Sequence[Tensor], masks: Sequence[Tensor], window: Window
    ) -> Tensor:
        """(batch, channel, slice, row, column)"""
        output = self._network.decode(features, masks, window)
        return output[:, :, : self._depth] if self._network.volumetric else output[:, :, None]

    def _logits(self, features: Sequence[Tensor], masks: Sequence[Tensor]) -> Tensor:
        return self._decode(features, masks, self._whole)[:, : self._network.classes]

    def _windows(self, seen: Tensor) -> list[Window | None]:
        """Round what was seen on each slice and its neighbours, where a rare pass may draw too."""
        rows, columns = (
            ndimage.maximum_filter1d(seen.any(dim=axis).cpu().numpy(), 3, axis=0) for axis in (2, 1)
        )
        windows: list[Window | None] = []
        for down, across in zip(rows, columns, strict=True):
            down, across = (
                down.nonzero()[0] + self._whole.top,
                across.nonzero()[0] + self._whole.left,
            )
            if len(down):
                box = Window(int(down[0]), int(across[0]), int(down[-1]) + 1, int(across[-1]) + 1)
            windows.append(box.grown(MARGIN_PIXELS, self._whole) if len(down) else None)
        return windows
