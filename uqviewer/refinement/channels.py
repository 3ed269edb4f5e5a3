"""What the refinement network reads. Training and inference both make it here."""

import numpy as np
from scipy import ndimage

from uqviewer.imaging.arrays import Floats
from uqviewer.imaging.grid import Vector
from uqviewer.refinement.interpolation import Correction

CHANNELS = 8
SHADING_MM = 20.0
# Distances are squashed, so that the network sees fine detail near the surface.
NEAR_MM, FAR_MM = 2.0, 8.0


def normalised_image(image: Floats, spacing_mm: Vector) -> Floats:
    """Relative to the neighbourhood, so that neither the scanner's scale nor a coil matters."""
    image = image - min(float(image.min()), 0.0)
    sizes = np.maximum(np.rint(2 * SHADING_MM / np.array(spacing_mm)), 1).astype(int)
    around = ndimage.uniform_filter(image, sizes, mode="reflect")
    return np.asarray((image / (around + 0.1 * image.mean() + 1e-12) - 1).clip(max=3), np.float32)


def network_input(correction: Correction, image: Floats, probability: Floats) -> Floats:
    """(channel, slice, row, column). `probability` is the model's, for this structure."""
    points, distance_mm = correction.points, correction.distance_mm
    ones, interpolated_mm = np.ones(len(points)), distance_mm + correction.move_mm
    probability = probability.clip(1e-3, 1 - 1e-3)
    return np.stack(
        [
            image,
            np.log(probability / (1 - probability)) / 5,
            np.tanh(distance_mm / FAR_MM),
            np.tanh(interpolated_mm / NEAR_MM),
            np.tanh(correction.move_mm / NEAR_MM),
            correction.sides,
            np.tanh(2 * correction.gaussians(points, ones, (NEAR_MM,) * 3)),
            np.tanh(correction.gaussians(points, ones, (FAR_MM,) * 3) / 2),
        ],
        dtype=np.float32,
    )
