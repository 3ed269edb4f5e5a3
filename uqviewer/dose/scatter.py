"""Where in its cell each sample of the dose is taken.

Samples at the centres of a lattice give a stepped DVH wherever the dose falls along one of its
axes. These offsets cover the cell evenly instead, and are the same on every run.
"""

import numpy as np

from uqviewer.imaging.arrays import Array

# Square roots of primes, so that no whole number of steps along one axis undoes those on another.
STEPS = np.sqrt([[2, 3, 5, 7], [11, 13, 17, 19], [23, 29, 31, 37]]) % 1


def scatter(indices: Array, turn: int = 0) -> Array:
    """(3, cell) offsets from 0 to 1, for (3, cell) indices. Each `turn` gives others."""
    spread = STEPS[:, :3] @ indices + STEPS[:, 3:] * turn
    return np.asarray(spread - np.floor(spread))
