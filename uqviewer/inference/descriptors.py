"""Small summaries of a scan, by which triage knows an unfamiliar one."""

from uqviewer.imaging.arrays import Array, Floats
from uqviewer.imaging.grid import Grid


def describe(
    image: Floats, grid: Grid, probabilities: Floats, features: Floats
) -> dict[str, Array]:
    """`image` and the (class, ...) `probabilities` lie on `grid`.

    `features` is the network's coarsest deterministic map, (slice, channel, row, column), and
    spans the image.
    """
    return {"features": features.mean(axis=(0, 2, 3))}
