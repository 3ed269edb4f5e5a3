"""Later fractions of the synthetic patient."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan
from uqviewer.synthetic.pelvis import FIRST_DAY, synthetic_pelvis

DAYS_APART = 2


def synthetic_fraction(number: int, seed: int = 0) -> tuple[Scan, Labels]:
    """Fraction 1 is `synthetic_pelvis(seed)`. The later ones are simulated from it."""
    first, labels = synthetic_pelvis(seed)
    if number == 1:
        return first, labels
    # SimpleITK is slow to import.
    from uqviewer.synthetic.later_fraction import later_fraction

    prostate, bladder, rectum = (labels == label for label in (1, 2, 3))
    later = later_fraction(first, prostate, bladder, rectum, seed=number, origin_mm=0)
    moved = np.select([later.moved(mask) for mask in (prostate, bladder, rectum)], [1, 2, 3])
    day = date.fromisoformat(FIRST_DAY) + timedelta(DAYS_APART * (number - 1))
    identity = replace(first.identity, acquired=day.isoformat())
    return replace(later.scan, identity=identity), moved.astype(np.uint8)


def fraction_number(acquired: str) -> int:
    """Of a synthetic scan, from its date. Reviews from before scans had dates are of the first."""
    days = date.fromisoformat(acquired or FIRST_DAY) - date.fromisoformat(FIRST_DAY)
    return 1 + days.days // DAYS_APART


def is_demo(scan: Scan | None) -> bool:
    """Whether it was drawn here, and not read from a file that was exported."""
    return bool(scan and scan.identity.synthetic and not scan.identity.source)
