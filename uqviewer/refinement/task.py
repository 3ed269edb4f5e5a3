"""What the refinement network is asked. It can be sent to the worker process."""

from dataclasses import dataclass, field

from uqviewer.imaging.arrays import Floats
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.masks import BoxedMask
from uqviewer.refinement.marks import Marks


@dataclass(frozen=True, eq=False)
class RefinementTask:
    #: The present contour.
    mask: BoxedMask
    #: All that the user has fixed, and the newest part of that.
    marks: Marks
    drawn: Marks
    #: The model's probability for the structure, on a grid that is parallel to the scan's.
    probability: Floats = field(repr=False)
    probability_grid: Grid
