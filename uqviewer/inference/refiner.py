"""Running the refinement network on a scan."""

import numpy as np
import torch

from uqviewer.imaging.arrays import Floats
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.resampling import Resampler
from uqviewer.imaging.scan import Scan
from uqviewer.networks.folder import Model, refiner_path
from uqviewer.networks.refiner import RefinerNetwork
from uqviewer.refinement.channels import network_input, normalised_image
from uqviewer.refinement.interpolation import Correction
from uqviewer.refinement.refine import refined_mask
from uqviewer.refinement.task import RefinementTask


class NetworkRefiner:
    """It is small enough to run on the CPU, whatever device the model uses."""

    def __init__(self, network: RefinerNetwork) -> None:
        self._network = network

    @classmethod
    def of(cls, model: Model | None) -> "NetworkRefiner":
        return cls(RefinerNetwork.load(refiner_path(model)))

    def refine(self, scan: Scan, task: RefinementTask) -> BoxedMask:
        def move_mm(correction: Correction, grid: Grid) -> Floats:
            image = normalised_image(
                Resampler(scan.grid, grid).volume(scan.voxels), grid.spacing_mm
            )
            probability = Resampler(task.probability_grid, grid).volume(task.probability)
            channels = torch.from_numpy(network_input(correction, image, probability))
            with torch.inference_mode():
                return np.asarray(correction.move_mm + self._network(channels[None])[0].numpy())

        return refined_mask(task.mask, scan.grid, task.marks, task.drawn, move_mm)
