"""Where the user's edits have made the model's doubt void."""

import numpy as np

from uqviewer.imaging.arrays import Mask
from uqviewer.imaging.planes import Plane
from uqviewer.review.review import Review
from uqviewer.triage.findings.doubts import CONFIDENCE_LEVELS
from uqviewer.triage.map_planes import MapPlanes


def overruled(review: Review, maps: MapPlanes, plane: Plane, label: int | None) -> Mask | None:
    """On the plane's part of the maps' box, for one structure or all. None if it has no edit.

    A pixel that an edit decided for one structure may still be in doubt for another.
    """
    box, every = (
        plane.box(plane.pair(maps.box)),
        range(1, len(maps.prediction.model.structures) + 1),
    )
    decided = {each: plane.flat(review.decided(each, box)) for each in every}
    shown = [label] if label else every
    if not any(decided[each].any() for each in shown):
        return None
    present = {each: plane.flat(review.within(each, box)) for each in every}
    # A pixel that was given to one structure is no other's.
    given = np.any([decided[each] & present[each] for each in every], axis=0)
    void, standing = np.zeros((2, *given.shape), bool)
    (outer, inner), drawn = CONFIDENCE_LEVELS, maps.labels(plane)
    for each in shown:
        probability = maps.image("probability", plane, each)
        doubted = (probability > outer) & (probability < inner)
        is_decided = decided[each] | given
        void |= is_decided & (doubted | (present[each] != (drawn == each)))
        standing |= doubted & ~is_decided
    return np.asarray(void & ~standing)
