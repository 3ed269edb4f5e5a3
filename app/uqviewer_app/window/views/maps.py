"""The maps drawn over the image: their values, fixed scales and colours."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyqtgraph as pg

from uqviewer.imaging.arrays import Array, Floats, Mask
from uqviewer.imaging.boxes import Box
from uqviewer.inference.prediction import Prediction
from uqviewer.review.review import Review
from uqviewer.triage.findings.doubts import CONFIDENCE_LEVELS
from uqviewer.triage.pixels import (
    MEASURE_TITLES,
    PEAK_NATS,
    PixelFlag,
    pixel_flags,
    pixel_uncertainty,
)
from uqviewer.triage.profile import Profile
from uqviewer_app.window.state import Overlay, View

# Mutual information could reach ln(classes), but on that scale a usual scan would show nothing.
MUTUAL_INFORMATION_TOP_NATS = 0.1
# A variance has no ceiling. The shipped model's seldom passes this.
ALEATORIC_TOP = 3.0
# Colours fade in over this share of the scale, so that certain tissue stays visible.
FADE_SHARE = 0.35

Colour = tuple[int, int, int, int]
# Okabe and Ito's colours, which differ in lightness too.
ORANGE, BLUE, CLEAR = (230, 159, 0, 255), (0, 114, 178, 255), (0, 0, 0, 0)
FLAG_STYLES: dict[int, tuple[str, Colour]] = {
    PixelFlag.UNCERTAIN_POSITIVE: ("Uncertain positive", ORANGE),
    PixelFlag.UNCERTAIN_NEGATIVE: ("Uncertain negative", BLUE),
    PixelFlag.CERTAIN_POSITIVE: ("Certain positive", (255, 255, 255, 50)),
    PixelFlag.CERTAIN_NEGATIVE: ("Certain negative", CLEAR),
}
ERROR_STYLES: dict[int, tuple[str, Colour]] = {
    1: ("Only in this review", ORANGE),
    2: ("Only in the other", BLUE),
}
CHOICE_KEYS = ("A", "S", "D")
CHOICE_COLOURS = ("#ff8fe0", "#5cf2c0", "#ffe14d")


@dataclass(frozen=True)
class Scale:
    """It depends on the kind of map and never on the scan, so a colour always means one value."""

    title: str
    top: float
    #: Whether values can pass the top.
    clips: bool = False


@cache
def map_colours() -> Array:
    """Viridis, as 256 RGBA rows."""
    colours = np.array(pg.colormap.get("viridis").getLookupTable(nPts=256, alpha=True))
    colours[:, 3] = 255 * (np.linspace(0, 1, 256) / FADE_SHARE).clip(max=1)
    return colours


def key_colours(styles: dict[int, tuple[str, Colour]]) -> Array:
    return np.array([styles.get(n, ("", CLEAR))[1] for n in range(max(styles) + 1)], np.uint8)


def scale_of(view: View, profile: Profile) -> Scale | None:
    classes = len(profile.structures) + 1 if view.all_structures else 2
    match view.overlay:
        case Overlay.ENTROPY if view.all_structures:
            return Scale("Predictive entropy, nats", math.log(classes))
        case Overlay.ENTROPY:
            measure = profile.pixel_measure
            return Scale(f"{MEASURE_TITLES[measure]}, nats", PEAK_NATS[measure])
        case Overlay.MUTUAL_INFORMATION:
            return Scale("Mutual information, nats", MUTUAL_INFORMATION_TOP_NATS, clips=True)
        case Overlay.ALEATORIC:
            return Scale("Aleatoric variance", ALEATORIC_TOP, clips=True)
        case Overlay.TOTAL:
            return Scale("Entropy + aleatoric", math.log(classes) + ALEATORIC_TOP, clips=True)
        case Overlay.LEAST_CONFIDENCE:
            return Scale("1 \u2212 max softmax", 1 - 1 / classes)
    return None


def map_plane(prediction: Prediction, overlay: Overlay, view: View, profile: Profile) -> Floats:
    """For one structure, entropy is the measure that the flags use."""
    maps, index, label = prediction.maps, view.slice_index, view.shown_label
    match overlay:
        case Overlay.MUTUAL_INFORMATION:
            return maps.mutual_information(index, label)
        case Overlay.ALEATORIC:
            return maps.aleatoric(index)
        case Overlay.TOTAL:
            return maps.total(index, label)
        case Overlay.LEAST_CONFIDENCE:
            return maps.least_confidence(index, label)
    if label is None:
        return maps.entropy(index)
    return pixel_uncertainty(prediction, profile.pixel_measure, index, label)


def map_image(prediction: Prediction, view: View, profile: Profile) -> tuple[Array, Array] | None:
    """Colour indices for the slice on show, and their RGBA table. Index 0 is clear."""
    if view.overlay is Overlay.FLAGS:
        flags = pixel_flags(prediction, profile, view.slice_index, view.shown_label)
        return flags, key_colours(FLAG_STYLES)
    if scale := scale_of(view, profile):
        values = map_plane(prediction, view.overlay, view, profile)
        return (values * (255 / scale.top) + 0.5).clip(0, 255).astype(np.uint8), map_colours()
    return None


def error_image(own: Array, other: Array, label: int | None) -> tuple[Array, Array]:
    differs = own != other
    here, there = ((each > 0) if label is None else (each == label) for each in (own, other))
    indices = np.where(here & differs, np.uint8(1), (there & differs) * np.uint8(2))
    return indices, key_colours(ERROR_STYLES)


def superseded(review: Review, prediction: Prediction, box: Box, view: View) -> Mask | None:
    """The pixels of `box` where an edit has overruled the model, so that its doubt is void.

    `prediction` covers that box. The doubt about another structure stays.
    """
    index, every = view.slice_index, range(1, len(prediction.model.structures) + 1)
    decided = {label: review.decided(index, label) for label in every}
    shown = every if view.all_structures else [view.label]
    if all(decided[label] is None for label in shown):
        return None
    own, drawn = review.labels[index][box[1:]], prediction.labels[index]
    planes = {k: np.zeros(own.shape, bool) if v is None else v[box[1:]] for k, v in decided.items()}
    # A pixel that was given to one structure is no other's.
    given = np.any([plane & (own == label) for label, plane in planes.items()], axis=0)
    void, standing = np.zeros((2, *own.shape), bool)
    outer, inner = CONFIDENCE_LEVELS
    for label in shown:
        probability = prediction.maps.probability(index, label)
        doubted = (probability > outer) & (probability < inner)
        settled = planes[label] | given
        void |= settled & (doubted | ((own == label) != (drawn == label)))
        standing |= doubted & ~settled
    return np.asarray(void & ~standing)
