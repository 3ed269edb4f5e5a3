"""A loaded model that turns Scans into Predictions."""

from collections.abc import Callable

import numpy as np
import torch

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Floats
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.resampling import bounding_box, cropped
from uqviewer.imaging.scan import Scan
from uqviewer.inference.descriptors import describe
from uqviewer.inference.devices import choose_device, fast_dtype
from uqviewer.inference.locating import find_region, search_slices
from uqviewer.inference.prediction import Maps, Prediction, Sampling, summarise
from uqviewer.inference.preprocessing import context_slices, contrasts, filled_box, resample
from uqviewer.inference.sampler import Sampler, Samples
from uqviewer.networks.dropout import draw_masks
from uqviewer.networks.folder import Model
from uqviewer.networks.weights import load_network


class Predictor:
    """Load once, then predict any number of scans.

    `device` is "auto", "cpu" or "cuda". With "auto", a GPU that fails hands over to the CPU, and
    `Prediction.device` says so. `exact` takes the plain path: float32, and every pass on every
    voxel of the region.
    """

    def __init__(self, model: Model, device: str = "auto", exact: bool = False) -> None:
        self.model = model
        self._may_fall_back = device == "auto"
        self._exact = exact
        self._note = ""
        self._load(choose_device(device))

    def predict(
        self,
        scan: Scan,
        sampling: Sampling = Sampling(),  # noqa: B008 (it is immutable)
        progress: Callable[[float], None] = lambda fraction: None,
        batch_size: int | None = None,
    ) -> Prediction:
        """`progress` hears the finished fraction, and may raise to stop the run."""
        settings = self.model.settings
        resampled, whole_grid = resample(scan, settings.input)
        rng = np.random.default_rng(sampling.seed)
        masks = draw_masks(self._sites, sampling.passes, rng, stratified=True)
        while True:
            try:
                self._network.to(self._device)
                image, grid = self._region(
                    scan, resampled, whole_grid, lambda _: progress(0.0), batch_size
                )
                context = context_slices(grid, settings.input.context_mm)
                sampler = Sampler(self._network, image, context, batch_size)
                samples = sampler.sample(masks, progress, everywhere=self._exact)
                if not np.isfinite(samples.mutual_information.max()):
                    raise FloatingPointError
                break
            except (RuntimeError, FloatingPointError) as error:
                batch_size = self._recover(error, batch_size or sampling.passes)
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

    def _region(
        self,
        scan: Scan,
        image: Floats,
        grid: Grid,
        progress: Callable[[float], None],
        batch_size: int | None,
    ) -> tuple[Floats, Grid]:
        """The part to contour, normalised by itself so that its surroundings do not matter."""
        wanted = self.model.settings.input
        box = filled_box(image)
        image, grid = image[box], cropped(grid, box)
        if (np.multiply(grid.shape, grid.spacing_mm) > wanted.field_mm).any():
            slices = search_slices(grid, self._network.volumetric)
            context = context_slices(grid, wanted.context_mm)[slices]
            sampler = Sampler(
                self._network, contrasts(scan, image, grid, wanted), context, batch_size
            )
            box = find_region(sampler.plain_labels(progress), slices, grid)
            image, grid = image[box], cropped(grid, box)
        return contrasts(scan, image, grid, wanted), grid

    def _load(self, device: torch.device) -> None:
        self._device = device
        self._dtype = torch.float32 if self._exact else fast_dtype(device)
        self._network = load_network(self.model)
        # Learned rates are read before they are rounded, so that every format draws the same masks.
        self._sites = self._network.dropout_sites
        self._network.move(torch.device("cpu"), self._dtype)

    def _recover(self, error: Exception, batch_size: int) -> int | None:
        """The batch size with which to try again, perhaps on the CPU."""
        if isinstance(error, torch.OutOfMemoryError) and batch_size > 1:
            return batch_size // 2
        if self._device.type == "cpu":
            if isinstance(error, FloatingPointError):
                raise UQViewerError(
                    "The model's output is not a number; install the model again."
                ) from error
            raise error
        if not self._may_fall_back:
            raise UQViewerError(
                f"The GPU failed ({type(error).__name__}); use the device auto or cpu."
            ) from error
        self._note = ", after the GPU failed"
        self._load(torch.device("cpu"))
        return None


def _maps(samples: Samples, grid: Grid, scan_grid: Grid) -> Maps:
    box = bounding_box(samples.probabilities[0] < 1) or (slice(1),) * 3
    probabilities, information, drawings, variance = samples[:4]
    return Maps(
        scan_grid,
        cropped(grid, box),
        probabilities[:, *box].copy(),
        information[:, *box].copy(),
        drawings[:, *box].copy(),
        None if variance is None else variance[box].copy(),
    )
