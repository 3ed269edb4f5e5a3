"""Whether an imported mask can be what it is taken for. Every import is checked here."""

import math
from collections.abc import Sequence

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.names import standard_name
from uqviewer.imaging.grid import Grid

#: The least and the most, in ml. They are far outside what patients have, and catch only mix-ups.
POSSIBLE_ML = {
    "CTV": (2, 1000),
    "Bladder": (5, 2500),
    "Rectum": (5, 1000),
    "SeminalVes": (0.2, 150),
    "Urethra": (0, 100),
    "PenileBulb": (0, 100),
}
#: Only the background, or the body in a small field of view, takes this much of a scan.
FILLING_SHARE = 0.8
#: A smaller scan shows too little of an organ to judge its size by.
SMALLEST_FIELD_ML = 500


def check_mask(
    voxels: int, grid: Grid, title: str, meaning: str, file_name: str, strict: bool = True
) -> list[str]:
    """Refuses the impossible if `strict`, and returns sentences on the doubtful.

    `meaning` is the structure that the mask is taken for, or "" if nothing names it.
    """
    organ, share = standard_name(meaning), voxels / math.prod(grid.shape)
    subject = title if meaning in ("", title) else f"{title}, taken as the {meaning},"
    least_ml, most_ml = POSSIBLE_ML.get(organ, (0, math.inf))
    size_ml, impossible = voxels * grid.voxel_ml, ""
    if share > FILLING_SHARE and (organ in POSSIBLE_ML or not meaning):
        impossible = (
            f"In {file_name}, {subject} fills {share:.0%} of the scan, so it is the background or "
            "an inverted mask; save the background as 0, or choose other structures."
        )
    elif size_ml > most_ml:
        impossible = (
            f"In {file_name}, {subject} measures {size_ml:,.0f} ml, and no {organ} is over "
            f"{most_ml:,} ml; check which structure it is, and the scan's voxel size."
        )
    if impossible and strict:
        raise UQViewerError(impossible)
    if impossible:
        return [impossible]
    if share > FILLING_SHARE and organ != "Body":
        return [f"{subject} fills {share:.0%} of the scan; check that it is not inverted."]
    if voxels and size_ml < least_ml and size_ml / share > SMALLEST_FIELD_ML:
        return [f"{subject} measures only {size_ml:.2f} ml, too little for a whole {organ}."]
    return []


def nothing_drawn(file_name: str, reasons: Sequence[str] = ()) -> UQViewerError:
    refusal = f"{file_name} is empty: no structure is drawn in it; choose another file of contours."
    return UQViewerError(" ".join([refusal, *reasons[:1]]))
