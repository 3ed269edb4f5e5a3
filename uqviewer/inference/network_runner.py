"""One network on its device: from a Scan, through the sampler, to a Prediction."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Floats, Labels
from uqviewer.imaging.boxes import Box, bounding_box, box_grid, is_empty
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Scan
from uqviewer.inference.descriptors import describe
from uqviewer.inference.devices import Batching, choose_device, fast_dtype
from uqviewer.inference.locating import (
    WIDENINGS,
    find_region,
    is_clipped,
    look_alikes,
    search_slices,
)
from uqviewer.inference.prediction import Maps, Prediction, Sampling, most_probable, summarise
from uqviewer.inference.preprocessing import WorkingImage, context_slices, prepare
from uqviewer.inference.sampler import Sampler, Samples, Scouted
from uqviewer.networks.dropout import draw_masks
from uqviewer.networks.folder import Model
from uqviewer.networks.weights import load_network

# Of an error's first line, enough for the cause and short enough for a status bar.
CAUSE_CHARACTERS = 160


class NetworkRunner:
    """The arguments are those of `Predictor`, for a model that is not an ensemble."""

    def __init__(self, model: Model, device: str, exact: bool) -> None:
        self.model = model
        self._may_fall_back = device == "auto"
        self._exact = exact
        self._note = ""
        self._load(choose_device(device))

    def predict(
        self,
        scan: Scan,
        sampling: Sampling,
        progress: Callable[[float], None],
        batch_size: int | None,
        provisional: Callable[[Labels], None] | None,
    ) -> Prediction:
        settings = self.model.settings
        rng = np.random.default_rng(sampling.seed)
        masks = draw_masks(self._sites, sampling.passes, rng, stratified=True)
        batching: Batching | None = None

        def attempt(batching: Batching) -> tuple[WorkingImage, Samples]:
            """A function of its own, so that a failed attempt's tensors are freed."""
            self._network.to(self._device)
            region, sampler, scouted = self._scout(scan, masks, progress, batching)
            if provisional:
                provisional(_provisional_labels(scouted.probabilities, region.grid, scan.grid))
            samples = sampler.sample(scouted, masks, progress, everywhere=self._exact)
            if not np.isfinite(samples.mutual_information.max()):
                raise FloatingPointError("the network's output is not a number")
            return region, samples

        while True:
            try:
                batching = batching or Batching.on(self._device, batch_size)
                (image, grid, _), samples = attempt(batching)
                break
            except (RuntimeError, FloatingPointError) as error:
                batching = self._recover(error, batching)
        number_format = str(self._dtype).removeprefix("torch.")
        return summarise(
            _maps(samples, grid, scan.grid),
            settings,
            sampling,
            f"{self._device.type.upper()}, {number_format}{self._note}",
            scan.acquisition,
            samples.pass_voxels * grid.voxel_ml,
            describe(image[0], grid, samples.probabilities, samples.features),
        )

    def _scout(
        self,
        scan: Scan,
        masks: list[torch.Tensor],
        progress: Callable[[float], None],
        batching: Batching,
    ) -> tuple[WorkingImage, Sampler, Scouted]:
        """The first passes, on a region that holds the organs whole."""
        settings = self.model.settings

        def sampler_of(image: Floats, grid: Grid, slices: Array | slice) -> Sampler:
            context = context_slices(grid, settings.input.context_mm)[slices]
            return Sampler(self._network, image, context, batching)

        def locate(image: Floats, grid: Grid, widening: float) -> Box:
            slices = search_slices(grid, self._network.volumetric)
            rough = sampler_of(image, grid, slices).plain_labels(lambda _: progress(0.0))
            return find_region(rough, slices, grid, widening)

        for widening in WIDENINGS:
            region = prepare(scan, settings.input, partial(locate, widening=widening))
            image, grid, cut_sides = region
            sampler = sampler_of(image, grid, slice(None))
            scouted = sampler.scout(masks, progress)
            if cut_sides is None:
                break
            labels = most_probable(scouted.probabilities, grid, grid)
            scouted = scouted.barring(look_alikes(labels, len(settings.structures), grid))
            if not is_clipped(scouted.probabilities[0] < 0.5, cut_sides):
                break
        return region, sampler, scouted

    def _load(self, device: torch.device) -> None:
        self._device = device
        self._dtype = torch.float32 if self._exact else fast_dtype(device)
        self._network = load_network(self.model)
        # Learned rates are read before they are rounded, so that every format draws the same masks.
        self._sites = self._network.dropout_sites
        self._network.move(torch.device("cpu"), self._dtype)

    def _recover(self, error: Exception, batching: Batching | None) -> Batching | None:
        """Smaller batches with which to try again, or None after moving to the CPU."""
        on_cpu = self._device.type == "cpu"
        # Torch has no class for running out of a CPU's memory, or for cuDNN's running out.
        failed_to_allocate = "alloc" in str(error).lower()
        out_of_memory = isinstance(error, torch.OutOfMemoryError)
        retry = out_of_memory or (failed_to_allocate and not on_cpu)
        if retry and batching and (smaller := batching.halved()):
            return smaller
        if on_cpu:
            if isinstance(error, FloatingPointError):
                raise UQViewerError(
                    "The model's output is not a number; install the model again."
                ) from error
            if failed_to_allocate:
                raise MemoryError from error
            raise error
        first_line = str(error).strip().partition("\n")[0][:CAUSE_CHARACTERS]
        cause = ": ".join(filter(None, [type(error).__name__, first_line]))
        if not self._may_fall_back:
            raise UQViewerError(f"The GPU failed ({cause}); use the device auto or cpu.") from error
        self._note = f", after the GPU failed ({cause})"
        self._load(torch.device("cpu"))
        return None


def _occupied(mask: Array) -> Box:
    """At least one voxel, since a grid cannot be empty."""
    box = bounding_box(mask)
    return (slice(0, 1),) * 3 if is_empty(box) else box


def _provisional_labels(probabilities: Floats, grid: Grid, scan_grid: Grid) -> Labels:
    box = _occupied(probabilities[0] < 0.99)
    return most_probable(probabilities[:, *box], box_grid(grid, box), scan_grid)


def _maps(samples: Samples, grid: Grid, scan_grid: Grid) -> Maps:
    box = _occupied(samples.probabilities[0] < 1)
    probabilities, information, drawings, variance = samples[:4]
    return Maps(
        scan_grid,
        box_grid(grid, box),
        probabilities[:, *box].copy(),
        information[:, *box].copy(),
        drawings[:, *box].copy(),
        None if variance is None else variance[box].copy(),
    )
