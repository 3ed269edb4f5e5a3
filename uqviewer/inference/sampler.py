"""Monte Carlo dropout: the deterministic layers once, the sampled layers once per pass."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uqviewer.imaging.arrays import Array, Floats, Labels, Mask
from uqviewer.imaging.boxes import bounding_box, is_empty
from uqviewer.inference.devices import batch_pixels
from uqviewer.inference.prediction import Sampling
from uqviewer.inference.statistics import RunningStatistics
from uqviewer.inference.threads import Tick, share_out
from uqviewer.networks.base import SampledNetwork
from uqviewer.networks.windows import Window

# The first passes run on whole slices, and show where the rest need to run.
SCOUTING_PASSES = 3
# Anatomy may be wherever the scouting passes give the structures this mean probability.
SCOUTED_PROBABILITY = 0.004
MARGIN_PIXELS = 3
BARRING_LOGIT = 50.0
# Of the time that a run takes, roughly.
SCOUTING_SHARE = 0.25


class Scouted(NamedTuple):
    #: The deterministic maps of each slab.
    features: list[tuple[Tensor, ...]]
    #: (class, slice, row, column): the mean over the scouting passes.
    probabilities: Floats
    #: (structure, slice, row, column): where no pass may draw the structure.
    barred: Mask | None = None

    def barring(self, barred: Mask) -> "Scouted":
        structures = self.probabilities[1:] * ~barred
        probabilities = np.concatenate([1 - structures.sum(axis=0, keepdims=True), structures])
        return Scouted(self.features, probabilities, barred)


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


def _even_share(passes: int, most: int) -> int:
    """The size of equal batches. More passes than usual take more batches, never larger ones."""
    return math.ceil(passes / math.ceil(passes / most))


class Sampler:
    """Every slice meets the same masks, so each pass is one coherent 3D contour.

    `image` is (contrast, slice, row, column), and `context` lists the input slices for each slice.
    The work goes by slabs: one slice for a 2D network, and all of them for a 3D one. Each method's
    `progress` may raise to stop the run.
    """

    def __init__(
        self, network: SampledNetwork, image: Floats, context: Array, batch_size: int | None = None
    ) -> None:
        self._network, self._context, self._batch_size = network, context, batch_size
        self._like = next(network.parameters())
        self._device = self._like.device
        self._pixels = batch_pixels(self._device)
        rows, columns = image.shape[2:]
        self._depth = len(context) if network.volumetric else 1
        top, left = (-rows % network.stride) // 2, (-columns % network.stride) // 2
        bottom, right = -(rows + top) % network.stride, -(columns + left) % network.stride
        volume = torch.from_numpy(image).to(self._like)
        self._padded = functional.pad(volume, (left, right, top, bottom))
        self._whole = Window(top, left, top + rows, left + columns)

    def plain_labels(self, progress: Callable[[float], None]) -> Labels:
        """The most probable classes with nothing dropped."""
        ones = [self._like.new_ones(1, site.channels, 1, 1) for site in self._network.dropout_sites]

        def label(chunk: Array, _: Tick) -> Tensor:
            return self._logits(self._encode(chunk), ones).max(dim=1).indices.byte().flatten(0, 1)

        return torch.cat(share_out(label, self._chunks(), self._device, progress)).cpu().numpy()

    def scout(self, masks: Sequence[Tensor], progress: Callable[[float], None]) -> Scouted:
        """Run the deterministic layers, and the first passes on whole slices."""
        scouts = [mask[:SCOUTING_PASSES].to(self._like) for mask in masks]

        def look(chunk: Array, tick: Tick) -> tuple[list[Tensor], Tensor]:
            features = self._encode(chunk)
            probabilities: list[Tensor] = []
            for single in zip(*(mask.split(1) for mask in scouts), strict=True):
                tick(len(probabilities) / len(scouts[0]))
                probabilities.append(self._logits(features, single).softmax(dim=1))
            return features, torch.stack(probabilities).mean(dim=0).transpose(0, 1).flatten(1, 2)

        found = share_out(
            look, self._chunks(), self._device, lambda done: progress(SCOUTING_SHARE * done)
        )
        slabs = [
            slab for maps, _ in found for slab in zip(*(m.split(1) for m in maps), strict=True)
        ]
        return Scouted(slabs, torch.cat([mean for _, mean in found], dim=1).cpu().numpy())

    def sample(
        self,
        scouted: Scouted,
        masks: Sequence[Tensor],
        progress: Callable[[float], None],
        everywhere: bool = False,
    ) -> Samples:
        """Run every pass where the anatomy may be, or `everywhere`; the rest is background."""
        masks, features = [mask.to(self._like) for mask in masks], scouted.features
        windows = [self._whole] * len(features) if everywhere else self._windows(scouted)
        classes = self._network.classes
        sizes = [classes, classes, classes - 1, 1]
        shape = (sum(sizes), len(features), self._depth, *self._whole.shape)
        maps = torch.zeros(shape, device=self._device)
        maps[0] = 1
        barred = None
        if scouted.barred is not None:
            barred = torch.from_numpy(scouted.barred).to(self._device).view(-1, *shape[1:])

        def run(slab: tuple[int, Window], tick: Tick) -> Tensor:
            index, window = slab
            statistics = RunningStatistics(classes, (self._depth, *window.shape), self._device)
            size = _even_share(min(len(masks[0]), Sampling.passes), self._batch(window))
            for n, batch in enumerate(zip(*(mask.split(size) for mask in masks), strict=True)):
                tick(n * size / len(masks[0]))
                output = self._decode(features[index], batch, window)
                if barred is not None:
                    output[:, 1:classes] -= BARRING_LOGIT * window.cut(
                        barred[:, index], self._whole
                    )
                statistics.add(output)
            found = [
                statistics.mean_probabilities(),
                statistics.mutual_information(),
                statistics.drawings(),
                statistics.mean_variance()[None],
            ]
            window.cut(maps[:, index], self._whole).copy_(torch.cat(found))
            return statistics.areas()

        areas = share_out(
            run,
            [(index, window) for index, window in enumerate(windows) if window],
            self._device,
            lambda done: progress(SCOUTING_SHARE + (1 - SCOUTING_SHARE) * done),
        )
        pass_voxels = sum(areas, maps.new_zeros(classes - 1, len(masks[0]), dtype=torch.float64))
        probabilities, information, drawings, variance = maps.flatten(1, 2).cpu().split(sizes)
        coarsest = torch.cat([own[0] for own in features]).float().cpu()
        progress(1.0)
        return Samples(
            probabilities.numpy(),
            information.numpy(),
            drawings.int().numpy(),
            variance[0].numpy() if self._network.has_variance else None,
            pass_voxels.cpu().numpy(),
            (coarsest[0].transpose(0, 1) if self._network.volumetric else coarsest).numpy(),
        )

    def _batch(self, window: Window) -> int:
        rows, columns = window.shape
        return self._batch_size or max(1, self._pixels // (self._depth * rows * columns))

    def _chunks(self) -> list[Array]:
        if self._network.volumetric:
            return [self._context]
        # Half a batch, so that even a short scan gives every core a share.
        size = max(1, self._batch(self._whole) // 2)
        return np.split(self._context, range(size, len(self._context), size))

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

    def _windows(self, scouted: Scouted) -> list[Window | None]:
        """Round what was seen on each slab and its neighbours, where a rare pass may draw too."""
        # Written so that NaN counts as seen, and is reported.
        seen = ~(scouted.probabilities[0] > 1 - SCOUTED_PROBABILITY)
        slabs = seen.reshape(-1, self._depth, *self._whole.shape).any(axis=1)
        top, left = self._whole[:2]

        def around(index: int) -> Window | None:
            if is_empty(box := bounding_box(slabs[max(0, index - 1) : index + 2])):
                return None
            _, rows, columns = box
            found = Window(
                top + rows.start, left + columns.start, top + rows.stop, left + columns.stop
            )
            return found.grown(MARGIN_PIXELS, self._whole)

        return [around(index) for index in range(len(slabs))]
