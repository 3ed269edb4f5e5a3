"""A loaded model that turns Scans into Predictions."""

from collections.abc import Callable

import numpy as np
import torch

from uqviewer.errors import UQViewerError
from uqviewer.imaging.scan import Scan
from uqviewer.inference.descriptors import describe
from uqviewer.inference.devices import choose_device, fast_dtype
from uqviewer.inference.prediction import Maps, Prediction, Sampling, summarise
from uqviewer.inference.preprocessing import context_slices, prepare
from uqviewer.inference.sampler import sample
from uqviewer.networks.dropout import draw_masks
from uqviewer.networks.folder import Model
from uqviewer.networks.weights import load_network


class Predictor:
    """Load once, then predict any number of scans.

    `device` is "auto", "cpu" or "cuda". With "auto", a GPU that fails hands over to the CPU, and
    `Prediction.device` says so. `exact` computes in float32 where 16 bits would be faster.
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
        image, working_grid = prepare(scan, settings.input)
        context = context_slices(working_grid, settings.input.context_mm)
        rng = np.random.default_rng(sampling.seed)
        masks = draw_masks(self._network.dropout_sites, sampling.passes, rng, stratified=True)
        while True:
            try:
                network = self._network.to(self._device)
                samples = sample(network, image, context, masks, progress, batch_size)
                if not np.isfinite(samples.mutual_information.max()):
                    raise FloatingPointError
                break
            except (RuntimeError, FloatingPointError) as error:
                self._fall_back(error)
        maps = Maps(
            scan.grid,
            working_grid,
            samples.probabilities,
            samples.mutual_information,
            samples.drawings,
        )
        number_format = str(self._dtype).removeprefix("torch.")
        device = f"{self._device.type.upper()}, {number_format}{self._note}"
        return summarise(
            maps,
            settings,
            sampling,
            device,
            scan.acquisition,
            samples.pass_voxels * working_grid.voxel_ml,
            describe(image, working_grid, samples.probabilities, samples.features),
        )

    def _load(self, device: torch.device) -> None:
        self._device = device
        self._dtype = torch.float32 if self._exact else fast_dtype(device)
        self._network = load_network(self.model).to(  # type: ignore[call-overload]
            self._dtype, memory_format=torch.channels_last
        )

    def _fall_back(self, error: Exception) -> None:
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
