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
from uqviewer.inference.devices import GPU_SLAB_SLICES, Batching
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
# So low that the probability and the variance are exactly zero.
ABSENT_LOGIT = -1e4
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
    The work goes by slabs: all slices for a 3D network, and for a 2D one a single slice, or a fixed
    number of them if the batches are uniform. Each method's `progress` may raise to stop the run.
    """

    def __init__(
        self,
        network: SampledNetwork,
        image: Floats,
        context: Array,
        batching: Batching | None = None,
    ) -> None:
        self._network, self._slices = network, len(context)
        self._like = next(network.parameters())
        self._device = self._like.device
        self._batching = batching or Batching.on(self._device)
        rows, columns = image.shape[2:]
        top, left = (-rows % network.stride) // 2, (-columns % network.stride) // 2
        bottom, right = -(rows + top) % network.stride, -(columns + left) % network.stride
        volume = torch.from_numpy(image).to(self._like)
        self._padded = functional.pad(volume, (left, right, top, bottom))
        self._whole, self._canvas = (
            Window(top, left, top + rows, left + columns),
            Window.of(self._padded),
        )
        self._stacked = self._batching.uniform and not network.volumetric
        self._depth = len(context) if network.volumetric else 1
        if self._stacked:
            self._depth = min(GPU_SLAB_SLICES, self._batching.count(math.prod(self._canvas.shape)))
        # The last slice is repeated to fill the last slab.
        context = np.pad(context, ((0, -len(context) % self._depth), (0, 0)), "edge")
        self._context = torch.from_numpy(context).to(self._device)

    def plain_labels(self, progress: Callable[[float], None]) -> Labels:
        """The most probable classes with nothing dropped."""
        ones = [self._like.new_ones(1, site.channels, 1, 1) for site in self._network.dropout_sites]

        def label(chunk: Tensor, _: Tick) -> Tensor:
            return self._logits(self._encode(chunk), ones).max(dim=1).indices.byte().flatten(0, 1)

        labels = torch.cat(share_out(label, self._chunks(), self._device, progress))
        return labels[: self._slices].cpu().numpy()

    def scout(self, masks: Sequence[Tensor], progress: Callable[[float], None]) -> Scouted:
        """Run the deterministic layers, and the first passes on whole slices."""
        scouts = [mask[:SCOUTING_PASSES].to(self._like) for mask in masks]

        def look(chunk: Tensor, tick: Tick) -> tuple[list[Tensor], Tensor]:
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
            slab
            for maps, _ in found
            for slab in zip(*(m.split(self._depth) for m in maps), strict=True)
        ]
        probabilities = torch.cat([mean for _, mean in found], dim=1)[:, : self._slices]
        return Scouted(slabs, probabilities.cpu().numpy())

    def sample(
        self,
        scouted: Scouted,
        masks: Sequence[Tensor],
        progress: Callable[[float], None],
        everywhere: bool = False,
    ) -> Samples:
        """Run every pass where the anatomy may be, or `everywhere`; the rest is background."""
        masks, features = [mask.to(self._like) for mask in masks], scouted.features
        windows = self._windows(scouted, everywhere)
        classes = self._network.classes
        sizes = [classes, classes, classes - 1, 1]
        shape = (sum(sizes), len(features), self._depth, *self._whole.shape)
        maps = torch.zeros(shape, device=self._device)
        maps[0] = 1
        barred = None if scouted.barred is None else self._by_slab(scouted.barred)
        unsampled = None
        if self._stacked:
            # Whole slices are computed, and what a CPU would not sample is discarded.
            unsampled = ~self._by_slab(self._covered(windows))
            starts = range(0, self._slices, self._depth)
            windows = [self._whole if any(windows[n : n + self._depth]) else None for n in starts]

        def run(slab: tuple[int, Window], tick: Tick) -> Tensor:
            index, window = slab
            statistics = RunningStatistics(classes, (self._depth, *window.shape), self._device)
            size = _even_share(min(len(masks[0]), Sampling.passes), self._batch(window))
            for n, batch in enumerate(zip(*(mask.split(size) for mask in masks), strict=True)):
                tick(n * size / len(masks[0]))
                output = self._passes(features[index], batch, window)
                if unsampled is not None:
                    output[:, 1:].masked_fill_(unsampled[:, index], ABSENT_LOGIT)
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
        on_host = maps.flatten(1, 2)[:, : self._slices].cpu()
        probabilities, information, drawings, variance = on_host.split(sizes)
        coarsest = torch.cat([own[0] for own in features])[: self._slices].float().cpu()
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
        """How many passes of a slab to compute at once."""
        if self._stacked:
            return max(1, self._batching.count(math.prod(self._canvas.shape)) // self._depth)
        return self._batching.count(self._depth * math.prod(window.shape))

    def _chunks(self) -> Sequence[Tensor]:
        if self._network.volumetric or self._stacked:
            return list(self._context.split(self._depth))
        # Half a batch, so that even a short scan gives every core a share.
        return list(self._context.split(max(1, self._batch(self._whole) // 2)))

    def _encode(self, context: Tensor) -> list[Tensor]:
        inputs = self._padded[:, context.T].flatten(0, 1)
        if self._network.volumetric:
            missing = -len(context) % self._network.stride
            inputs = functional.pad(inputs[None], (0, 0, 0, 0, 0, missing), "replicate")
        else:
            inputs = inputs.transpose(0, 1)
        return self._network.encode(inputs.contiguous(memory_format=self._network.layout))

    def _passes(self, slab: Sequence[Tensor], masks: Sequence[Tensor], window: Window) -> Tensor:
        """(pass, channel, slice, row, column)"""
        if not self._stacked:
            return self._decode(slab, masks, window)
        passes, layout = len(masks[0]), self._network.layout
        features = [torch.cat([each] * passes).contiguous(memory_format=layout) for each in slab]
        masks = [mask[:, None].expand(-1, self._depth, -1, 1, 1).flatten(0, 1) for mask in masks]
        output = self._decode(features, masks, window)[:, :, 0]
        return torch.unflatten(output, 0, (passes, self._depth)).transpose(1, 2)

    def _decode(
        self, features: Sequence[Tensor], masks: Sequence[Tensor], window: Window
    ) -> Tensor:
        """(batch, channel, slice, row, column)"""
        if self._batching.uniform:
            output = window.cut(self._network.decode(features, masks, self._canvas))
        else:
            output = self._network.decode(features, masks, window)
        return output[:, :, : self._depth] if self._network.volumetric else output[:, :, None]

    def _logits(self, features: Sequence[Tensor], masks: Sequence[Tensor]) -> Tensor:
        return self._decode(features, masks, self._whole)[:, : self._network.classes]

    def _windows(self, scouted: Scouted, everywhere: bool) -> list[Window | None]:
        """Round what was seen on each slice and its neighbours, where a rare pass may draw too.

        A 3D network has one window for all slices.
        """
        # Written so that NaN counts as seen, and is reported.
        seen = ~(scouted.probabilities[0] > 1 - SCOUTED_PROBABILITY)
        slabs = seen.any(axis=0, keepdims=True) if self._network.volumetric else seen
        top, left = self._whole[:2]

        def around(index: int) -> Window | None:
            if is_empty(box := bounding_box(slabs[max(0, index - 1) : index + 2])):
                return None
            _, rows, columns = box
            found = Window(
                top + rows.start, left + columns.start, top + rows.stop, left + columns.stop
            )
            return found.grown(MARGIN_PIXELS, self._whole)

        return [self._whole if everywhere else around(index) for index in range(len(slabs))]

    def _covered(self, windows: Sequence[Window | None]) -> Mask:
        """(1, slice, row, column)"""
        covered = torch.zeros(len(windows), *self._whole.shape, dtype=torch.bool)
        for plane, window in zip(covered, windows, strict=True):
            if window:
                window.cut(plane, self._whole).fill_(True)
        return covered[None].numpy()

    def _by_slab(self, mask: Mask) -> Tensor:
        """From (channel, slice, row, column) to (channel, slab, slice, ...) on the device."""
        filled = np.pad(mask, ((0, 0), (0, len(self._context) - self._slices), (0, 0), (0, 0)))
        return torch.unflatten(torch.from_numpy(filled).to(self._device), 1, (-1, self._depth))
