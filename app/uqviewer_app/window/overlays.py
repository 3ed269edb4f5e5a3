"""The maps drawn over the image: their values, fixed scales and colours."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyqtgraph as pg

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.inference.prediction import Prediction
from uqviewer.triage.pixels import MEASURES, PEAK_NATS, PixelFlag, pixel_flags
from uqviewer.triage.profile import Profile
from uqviewer_app.window.state import Overlay, View

MEASURE_NAMES = {
    "binary_entropy": "Binary entropy",
    "van_lente_entropy": "van Lente's \u2212p ln p",
}
# Mutual information could reach ln(classes), but even foreign scans seldom pass this.
MUTUAL_INFORMATION_TOP_NATS = 0.1
MAP_OPACITY = 0.8
# Colours fade in over this share of the scale, so that certain tissue stays visible.
FADE_SHARE = 0.3

# Okabe and Ito's colours, which differ in lightness too.
FLAG_STYLES = {
    PixelFlag.UNCERTAIN_POSITIVE: ("Uncertain positive", (230, 159, 0, 210)),
    PixelFlag.UNCERTAIN_NEGATIVE: ("Uncertain negative", (0, 114, 178, 225)),
    PixelFlag.CERTAIN_POSITIVE: ("Certain positive", (255, 255, 255, 45)),
    PixelFlag.CERTAIN_NEGATIVE: ("Certain negative", (0, 0, 0, 0)),
}
FLAG_COLOURS = np.array([FLAG_STYLES[flag][1] for flag in PixelFlag], np.uint8)


@dataclass(frozen=True)
class Scale:
    """It depends on the kind of map and never on the scan, so a colour always means one value."""

    title: str
    top_nats: float


@cache
def map_colours() -> Array:
    """Viridis, as 256 RGBA rows."""
    colours = np.array(pg.colormap.get("viridis").getLookupTable(nPts=256, alpha=True))
    colours[:, 3] = 255 * MAP_OPACITY * (np.linspace(0, 1, 256) / FADE_SHARE).clip(max=1)
    return colours


def scale_of(view: View, profile: Profile) -> Scale | None:
    if view.overlay is Overlay.MUTUAL_INFORMATION:
        return Scale("Mutual information", MUTUAL_INFORMATION_TOP_NATS)
    if view.overlay is not Overlay.ENTROPY:
        return None
    if view.all_structures:
        return Scale("Predictive entropy", math.log(len(profile.structures) + 1))
    return Scale(MEASURE_NAMES[profile.pixel_measure], PEAK_NATS[profile.pixel_measure])


def entropy_plane(prediction: Prediction, view: View, profile: Profile) -> Floats:
    """For one structure this is the measure that the flags use."""
    if view.all_structures:
        return prediction.maps.entropy(view.slice_index)
    return MEASURES[profile.pixel_measure](
        prediction.maps.probability(view.slice_index, view.label)
    )


def overlay_image(
    prediction: Prediction, view: View, profile: Profile
) -> tuple[Array, Array] | None:
    """Colour indices for the slice on show, and their RGBA table."""
    if view.overlay is Overlay.FLAGS:
        return pixel_flags(prediction, profile, view.slice_index, view.shown_label), FLAG_COLOURS
    scale = scale_of(view, profile)
    if scale is None:
        return None
    if view.overlay is Overlay.ENTROPY:
        nats = entropy_plane(prediction, view, profile)
    else:
        nats = prediction.maps.mutual_information(view.slice_index, view.shown_label)
    return (nats * (255 / scale.top_nats) + 0.5).clip(0, 255).astype(np.uint8), map_colours()
