"""Monte Carlo dropout: the deterministic layers once, the sampled layers once per pass."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.inference.statistics import RunningStatistics
from uqviewer.networks.base import SampledNetwork

# Pixels per batch. On a CPU, small batches stay in cache; a GPU wants large ones.
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 2**18, 2**22


class Samples(NamedTuple):
    probabilities: Floats
    mutual_information: Floats
    drawings: Array
    pass_voxels: Array
    features: Floats


@torch.inference_mode()
def sample(
    network: SampledNetwork,
    image: Floats,
    context: Array,
    masks: Sequence[Tensor],
    progress: Callable[[float], None],
    batch_size: int | None = None,
) -> Samples:
    """Mean probabilities and mutual information, each (class, slice, row, column).

    Every slice meets the same `masks`, so each pass is one coherent 3D contour. `context` lists
    the input slices for each slice. `progress` may raise to stop the run.
    """
    parameter = next(network.parameters())
    slices, rows, columns = image.shape
    top, left = (-rows % network.stride) // 2, (-columns % network.stride) // 2
    bottom, right = -(rows + top) % network.stride, -(columns + left) % network.stride
    padded = functional.pad(torch.from_numpy(image).to(parameter), (left, right, top, bottom))
    shape = (padded.shape[1], padded.shape[2])
    batch_pixels = CPU_BATCH_PIXELS if parameter.is_cpu else GPU_BATCH_PIXELS
    batch_size = batch_size or max(1, batch_pixels // padded[0].numel())
    batches = list(zip(*(mask.to(parameter).split(batch_size) for mask in masks), strict=True))

    maps = np.empty((2, network.classes, slices, rows, columns), np.float32)
    drawings = np.empty((network.classes - 1, slices, rows, columns), np.int32)
    pass_voxels = np.zeros((network.classes - 1, len(masks[0])))
    coarsest = []
    for start in range(0, slices, batch_size):
        inputs = padded[torch.from_numpy(context[start : start + batch_size])]
        features = network.encode(inputs.contiguous(memory_format=torch.channels_last))
        coarsest.append(features[0].float().cpu())
        for offset in range(len(inputs)):
            own_features = [feature[offset : offset + 1] for feature in features]
            statistics = RunningStatistics(network.classes, (rows, columns), parameter.device)
            for done, batch in enumerate(batches):
                progress((start + offset + done / len(batches)) / slices)
                logits = network.enlarge(network.decode(own_features, batch), shape)
                statistics.add(logits[..., top : top + rows, left : left + columns])
            both = torch.stack([statistics.mean_probabilities(), statistics.mutual_information()])
            maps[:, :, start + offset] = both.cpu()
            drawings[:, start + offset] = statistics.drawings().cpu()
            pass_voxels += statistics.areas().cpu().numpy()
    progress(1.0)
    return Samples(maps[0], maps[1], drawings, pass_voxels, torch.cat(coarsest).numpy())
