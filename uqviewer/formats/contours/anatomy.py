"""Whether nameless values lie where the organs that they are taken for would."""

from collections.abc import Mapping, Sequence

import numpy as np

from uqviewer.formats.contours.names import standard_name
from uqviewer.formats.contours.regions import Region
from uqviewer.formats.contours.sense import POSSIBLE_ML

#: The first organ's centre lies further along an LPS axis than the second's.
ORDER = (
    ("Bladder", "CTV", 2, "above"),
    ("Rectum", "CTV", 1, "behind"),
    ("Rectum", "Bladder", 1, "behind"),
)
#: Whole organs lead by more than this, and the prostate's zones seldom do.
LEAD_MM = 8


def disorder(chosen: Mapping[str, Sequence[Region]], whole_only: bool = False) -> str:
    """Such as "2 (Bladder) does not lie above 1 (CTV)", or "" if nothing is out of place.

    `whole_only` passes over masks that are too small to be the whole organ.
    """
    titles, centres_mm, whole = {}, {}, set()
    for name, regions in chosen.items():
        organ = standard_name(name)
        measured = [region.measure() for region in regions if region.measure]
        if organ in POSSIBLE_ML and measured:
            sizes_ml, centres = zip(*measured, strict=True)
            titles[organ] = f"{'+'.join(str(region.number) for region in regions)} ({name})"
            centres_mm[organ] = np.average(centres, axis=0, weights=sizes_ml)
            least_ml, most_ml = POSSIBLE_ML[organ]
            if sum(sizes_ml) > most_ml:
                # The check of sizes refuses it, with the true cause.
                return ""
            if sum(sizes_ml) >= least_ml:
                whole.add(organ)
    for one, other, axis, side in ORDER:
        if {one, other} <= (whole if whole_only else set(titles)):
            least_mm = LEAD_MM if {one, other} <= whole else 0
            if centres_mm[one][axis] - centres_mm[other][axis] < least_mm:
                return f"{titles[one]} does not lie {side} {titles[other]}"
    return ""
