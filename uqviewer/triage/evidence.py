"""All that the verdict weighs, in a few hundred numbers. No limit enters it."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from uqviewer.documents import Document
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.boxes import bounding_box
from uqviewer.imaging.grid import Grid
from uqviewer.inference.descriptors import IMAGE, centre_of, nearness
from uqviewer.inference.prediction import Prediction
from uqviewer.selection.suitability import mismatches
from uqviewer.triage.findings.checks import EDGES
from uqviewer.triage.image_features import PLACES
from uqviewer.triage.slices import own_dice

# A rounded organ with less than this share of its cross-section on an edge has only its tip there:
# what lies beyond is about 1% of its volume.
TIP_SHARE = 0.25


class StructureEvidence(Document):
    volume_ml: float
    #: Expected by the model's own probabilities.
    own_dice: float
    #: The edges of the image that it reaches with more than its tip.
    edges: tuple[str, ...]
    #: Its place, shape and brightness. There are none if it was not found.
    traits: dict[str, float]


class Evidence(Document):
    #: Sentences on how the header differs from what the model was made for.
    mismatches: tuple[str, ...]
    #: How far apart the slices are, and how far the model allows.
    slice_mm: tuple[float, float]
    passes: int
    undecided_mi: float | None
    image: dict[str, float]
    features: tuple[float, ...]
    structures: dict[str, StructureEvidence]


# Moving a slider assesses the same Prediction again and again.
_gathered: WeakKeyDictionary[Prediction, Evidence] = WeakKeyDictionary()


def gather(prediction: Prediction) -> Evidence:
    if prediction not in _gathered:
        wanted, descriptors = prediction.model.input, prediction.descriptors
        _gathered[prediction] = Evidence(
            mismatches=tuple(mismatches(prediction.acquisition, prediction.grid, wanted)),
            slice_mm=(round(prediction.grid.spacing_mm[0], 3), wanted.slice_range_mm[1]),
            passes=prediction.sampling.passes,
            undecided_mi=prediction.undecided_mi,
            image={
                name.removeprefix(IMAGE): value.item()
                for name, value in descriptors.items()
                if name.startswith(IMAGE)
            },
            features=_features(prediction),
            structures=_structures(prediction),
        )
    return _gathered[prediction]


def edges_reached(mask: Mask, share: float = 0) -> tuple[str, ...]:
    """Those on which the mask has more than this share of its largest cross-section."""
    reached = []
    for axis, names in enumerate(EDGES):
        for end, name in zip((0, -1), names, strict=True):
            if area := np.count_nonzero(mask.take(end, axis)):
                across = tuple(other for other in range(3) if other != axis)
                if area > share * mask.sum(axis=across).max():
                    reached.append(name)
    return tuple(reached)


def _features(prediction: Prediction) -> tuple[float, ...]:
    """Without those of the optional structures, which are zero on a scan that lacks them."""
    if "features" not in prediction.descriptors:
        return ()
    structures = enumerate(prediction.model.structures, start=1)
    optional = [label for label, structure in structures if structure.optional]
    features = np.delete(prediction.descriptors["features"], optional, axis=0)
    return tuple(features.astype(float).ravel().round(4).tolist())


def _structures(prediction: Prediction) -> dict[str, StructureEvidence]:
    # The working grid ends where the image does, even if blank padding goes on beyond it.
    grid, masks = prediction.maps.working_grid, prediction.maps.working_probabilities[1:] > 0.5
    centre, dice = centre_of(masks[0]), own_dice(prediction.slices)
    near, found = nearness(centre, grid), {}
    for n, (structure, mask) in enumerate(zip(prediction.model.structures, masks, strict=True)):
        traits = {}
        if masks[0].any() and mask.any():
            traits = _place(mask * near, centre, grid) if n else _shape(mask, grid)
            sizes = np.bincount(ndimage.label(mask[bounding_box(mask)])[0].ravel())[1:]
            traits["scattered"] = float(1 - sizes.max() / sizes.sum())
            if "brightness" in prediction.descriptors:
                traits["brightness"] = float(prediction.descriptors["brightness"][n + 1])
        found[structure.name] = StructureEvidence(
            volume_ml=prediction.volumes_ml[n],
            own_dice=dice[n],
            edges=edges_reached(mask, TIP_SHARE),
            traits=traits,
        )
    return found


def _place(weights: Array, target: Array, grid: Grid) -> dict[str, float]:
    """Of the part near the target, which is there however full the organ or short the scan."""
    offsets_mm = ((centre_of(weights) - target) * grid.spacing_mm).tolist()
    return dict(zip(PLACES, offsets_mm, strict=True))


def _shape(mask: Mask, grid: Grid) -> dict[str, float]:
    """Of the target alone, since the scan may cut the others off anywhere."""
    positions_mm = np.argwhere(mask) * grid.spacing_mm
    # A voxel has a spread of its own.
    spread = np.cov(positions_mm.T, ddof=0) + np.diag(np.square(grid.spacing_mm) / 12)
    height, depth, width = np.sqrt(np.diag(spread))
    return {
        "wide": float(np.log(width / depth)),
        "tall": float(np.log(height / np.sqrt(width * depth))),
        "skew": float(spread[1, 2] / (depth * width)),
    }
