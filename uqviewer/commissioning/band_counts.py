"""How much of one contour's error a band would hold, at each reach that calibration may choose."""

import numpy as np

from uqviewer.documents import Document

REACHES = np.round(np.arange(201) * 0.05, 2)


class BandCounts(Document):
    """Numbers of voxels. Each tuple has one for each of REACHES."""

    reference: int
    #: Those on which the contour and the reference differ.
    wrong: int
    size: tuple[int, ...]
    wrong_inside: tuple[int, ...]
    #: The same for a band of that size that has one width everywhere.
    wrong_inside_even: tuple[int, ...]
