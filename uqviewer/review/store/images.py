"""The part of a scan that is kept, so that a later fraction can be registered to it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uqviewer.documents import Document
from uqviewer.imaging.boxes import box_grid, grown, joined, whole_box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.scan import Acquisition, Identity, Scan
from uqviewer.imaging.structures import Role, Structure

MARGIN_MM = 25.0
FINEST_MM = 1.0
#: Each takes a byte, before compression.
MOST_VOXELS = 1_200_000
# A few very dark or bright voxels must not use up the 256 levels.
PERCENTILES = (0.1, 99.9)


class _Header(Document):
    grid: Grid
    identity: Identity
    acquisition: Acquisition
    darkest: float
    brightest: float


class ImageSource(NamedTuple):
    scan: Scan
    #: The part that is kept, and how finely.
    grid: Grid

    @staticmethod
    def of(scan: Scan, structures: Sequence[Structure]) -> "ImageSource":
        return ImageSource(scan, _kept_grid(scan.grid, structures))


def image_to_bytes(source: ImageSource) -> bytes:
    scan, grid = source
    voxels = Resampler(scan.grid, grid).volume(scan.voxels)
    darkest, brightest = map(float, np.percentile(voxels, PERCENTILES))
    shares = ((voxels - darkest) / (brightest - darkest or 1)).clip(0, 1)
    # The square root keeps dark tissue apart beside the glare of an endorectal coil.
    levels = np.rint(np.sqrt(shares) * 255).astype(np.uint8)
    header = _Header(
        grid=grid,
        identity=scan.identity,
        acquisition=scan.acquisition,
        darkest=darkest,
        brightest=brightest,
    )
    # Steps along a row are small numbers, which compress better. They wrap round, and back.
    steps = np.diff(levels, prepend=np.uint8(0))
    return header.model_dump_json().encode() + b"\n" + bytes(steps.data)


def image_from_bytes(stored: bytes) -> Scan:
    text, _, steps = stored.partition(b"\n")
    header = _Header.model_validate_json(text)
    levels = np.frombuffer(steps, np.uint8).reshape(header.grid.shape).cumsum(-1, np.uint8)
    shares = np.square(levels.astype(np.float32) / 255)
    voxels = header.darkest + shares * (header.brightest - header.darkest)
    return Scan(voxels.astype(np.float32), header.grid, header.identity, header.acquisition)


def _kept_grid(grid: Grid, structures: Sequence[Structure]) -> Grid:
    """Round the targets and organs. A body outline or a couch would take in the whole scan."""
    boxes = [each.mask.box for each in structures if each.mask and each.role is not Role.OTHER]
    box = joined(*boxes) if boxes else whole_box(grid.shape)
    part = box_grid(grid, grown(box, MARGIN_MM / np.array(grid.spacing_mm), grid.shape))
    size_mm, finest_mm = np.multiply(part.shape, part.spacing_mm), FINEST_MM
    while True:
        shape = np.minimum(part.shape, np.ceil(size_mm / finest_mm)).astype(int).tolist()
        if math.prod(shape) <= MOST_VOXELS:
            return regrid(part, shape, size_mm / shape)
        finest_mm *= 1.05
