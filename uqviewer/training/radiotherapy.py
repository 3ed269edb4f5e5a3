"""Drawing what radiotherapy patients have and diagnostic scans lack.

Each change is a shape in millimetres, so that it agrees across the slices that are read together.
Brightness is on the normalised scale: 0 is black and about 1 is average tissue.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from uqviewer.imaging.arrays import Array
from uqviewer.training.recipe import RadiotherapyChances

IMPLANT_RADIUS_MM, IMPLANT_OFFSET_MM = (20, 42), (42, 95)
SEED_RADIUS_MM = (1.2, 3.5)
SPACER_THICKNESS_MM = (5, 14)
BLADDER_RADII_MM = ((14, 32, 32), (45, 52, 58))
BLADDER_WALL_MM = (1.5, 3.5)


@dataclass
class Slab:
    """Some slices of a case, which the changes below alter in place."""

    #: (contrast, slice, row, column)
    image: Tensor
    #: (structure, slice, row, column)
    shares: Tensor
    #: Of each slice, measured from the case's first.
    heights_mm: Array
    pixel_mm: float
    #: (structure, low or high, axis): each structure's box in the whole case, or NaN.
    extents_mm: Array

    def centre_mm(self, structure: int) -> Array:
        return np.asarray(self.extents_mm[structure].mean(axis=0))

    def has(self, structure: int | None) -> bool:
        return structure is not None and not np.isnan(self.extents_mm[structure]).any()

    def radius(self, centre_mm: Array, radii_mm: Sequence[float] | Array) -> Tensor:
        """(slice, row, column): under 1 inside this ellipsoid."""
        rows, columns = (np.arange(count) * self.pixel_mm for count in self.image.shape[2:])
        up, down, across = (
            torch.from_numpy(((places - centre) / radius).astype(np.float32) ** 2)
            for places, centre, radius in zip(
                (self.heights_mm, rows, columns), centre_mm, radii_mm, strict=True
            )
        )
        return (up[:, None, None] + down[:, None] + across).sqrt_()

    def blotches(self, size_mm: float, rng: np.random.Generator) -> Tensor:
        """(slice, row, column): smooth noise of about unit strength."""
        shape = self.image.shape[2:]
        knots = [max(2, round(count * self.pixel_mm / size_mm)) for count in shape]
        noise = torch.from_numpy(rng.standard_normal((1, 2, *knots), dtype=np.float32))
        one, other = functional.interpolate(noise, shape, mode="bicubic")[0]
        turn = torch.from_numpy(self.heights_mm / size_mm).float()[:, None, None]
        return torch.addcmul(one * turn.cos(), other, turn.sin())


def draw_radiotherapy(
    slab: Slab, names: Sequence[str], chances: RadiotherapyChances, rng: np.random.Generator
) -> None:
    """The first of `names` is the target. A change to an organ that is not labelled is skipped."""
    numbers = {name.casefold(): number for number, name in enumerate(names)}
    bladder, rectum = (numbers.get(name.casefold()) for name in (chances.bladder, chances.rectum))
    if not slab.has(0):
        return
    if bladder is not None and slab.has(bladder) and rng.random() < chances.full_bladder:
        fill_bladder(slab, bladder, rng)
    if rectum is not None and slab.has(rectum):
        if rng.random() < chances.rectal_gas:
            add_gas(slab, rectum, rng)
        if rng.random() < chances.spacer:
            add_spacer(slab, rectum, rng)
    if rng.random() < chances.marker_seeds:
        add_seeds(slab, rng)
    if rng.random() < chances.hip_implant:
        for side in rng.permutation([-1, 1])[: rng.choice([1, 2], p=[0.8, 0.2])]:
            add_implant(slab, side, rng)
    if rng.random() < chances.dim_corners:
        dim_corners(slab, rng)


def add_implant(slab: Slab, side: int, rng: np.random.Generator) -> None:
    """A signal void beside the target. The labels stay, since the organs are still there."""
    radius_mm = rng.uniform(*IMPLANT_RADIUS_MM)
    offset_mm = [rng.normal(0, 8), rng.normal(0, 8), side * rng.uniform(*IMPLANT_OFFSET_MM)]
    radii_mm = radius_mm * np.array([rng.uniform(1, 3), rng.uniform(0.9, 1.2), 1])
    radius = slab.radius(slab.centre_mm(0) + offset_mm, radii_mm)
    radius += slab.blotches(20, rng) * rng.uniform(0, 0.06)
    # Normalising brightens the tissue round a void, and displaced signal piles up at its rim.
    halo = rng.uniform(0.1, 0.4) * (-(radius**2) / 2.5).exp()
    rim = (-(((radius - 1.05) / 0.08) ** 2)).exp() * slab.blotches(30, rng).clamp(min=0)
    slab.image *= 1 + halo + rng.choice([0, 0.7]) * rim
    void = _inside(radius, rng.uniform(1, 8) / radius_mm)
    slab.image *= 1 - void * min(1, rng.uniform(0.9, 1.1))


def add_seeds(slab: Slab, rng: np.random.Generator) -> None:
    half_size_mm = np.diff(slab.extents_mm[0], axis=0)[0] / 2
    for _ in range(rng.integers(3, 6)):
        centre_mm = slab.centre_mm(0) + rng.uniform(-0.65, 0.65, 3) * half_size_mm
        radius_mm = rng.uniform(*SEED_RADIUS_MM)
        radius = slab.radius(centre_mm, (radius_mm + 2.5, radius_mm, radius_mm))
        slab.image *= 1 - rng.uniform(0.7, 1) * _inside(radius, 0.6)


def add_gas(slab: Slab, rectum: int, rng: np.random.Generator) -> None:
    lumen = (_blurred(slab.shares[rectum], 7) - 0.8).mul_(5).clamp_(0, 1)
    pockets = (4 * (slab.blotches(25, rng) + rng.uniform(0, 1.5))).sigmoid()
    slab.image *= 1 - rng.uniform(0.85, 1) * lumen * pockets


def add_spacer(slab: Slab, rectum: int, rng: np.random.Generator) -> None:
    """A lens of bright gel behind the target, which pushes the rectum back."""
    rows = torch.arange(slab.image.shape[2], dtype=torch.float32)[:, None]
    in_rectum = slab.shares[rectum] > 0.5
    rectum_front = torch.where(in_rectum, rows, rows[-1]).amin(dim=(1, 2), keepdim=True)
    others = slab.shares.sum(dim=0) - slab.shares[rectum] > 0.5
    others_back = torch.where(others, rows + 1, 0).amax(dim=1, keepdim=True)
    front = functional.avg_pool1d(torch.maximum(others_back, rectum_front - 1), 5, 1, 2)
    centre_mm = slab.centre_mm(0) + rng.normal(0, 3, 3)
    centre_mm[2] = slab.centre_mm(rectum)[2] + rng.normal(0, 3)
    across = slab.radius(centre_mm, (rng.uniform(16, 28), np.inf, rng.uniform(14, 24)))[:, :1]
    thickness = (1 - across**2).clamp(min=0) * rng.uniform(*SPACER_THICKNESS_MM) / slab.pixel_mm
    behind = rows - front
    # The push fades over some centimetres, as soft tissue gives way.
    fading = (-(behind - thickness).clamp(min=0) * slab.pixel_mm / 40).exp()
    sources = (rows - torch.minimum(behind.clamp(min=0), thickness * fading)).round().long()
    gel = (behind + 0.5).clamp(0, 1) * (thickness - behind).clamp(0, 1) * thickness.clamp(0, 1)
    slab.shares = slab.shares.gather(2, sources.expand_as(slab.shares)) * (1 - gel)
    brightness = rng.uniform(1.3, 2) + 0.06 * slab.blotches(6, rng)
    slab.image = slab.image.gather(2, sources.expand_as(slab.image)).lerp(brightness, gel)


def fill_bladder(slab: Slab, bladder: int, rng: np.random.Generator) -> None:
    """Swell the bladder and close it with a dome, above which lie fat and loops of bowel."""
    old = slab.shares[bladder].clone()
    core = _blurred(old, 7) > 0.95
    if not core.any():
        return
    upward = np.sign(slab.centre_mm(bladder)[0] - slab.centre_mm(0)[0]) or 1
    radii_mm = rng.uniform(*BLADDER_RADII_MM)
    centre_mm = slab.centre_mm(bladder) + rng.normal(0, 3, 3)
    floor_mm = slab.extents_mm[bladder, int(upward < 0), 0]
    centre_mm[0] = floor_mm + upward * (radii_mm[0] + rng.uniform(2, 8))
    radius = slab.radius(centre_mm, radii_mm) + 0.04 * slab.blotches(35, rng)
    others = slab.shares.sum(dim=0) - old
    free = 1 - (3 * _blurred(others, 5)).clamp(0, 1)
    above = torch.from_numpy(upward * (slab.heights_mm - centre_mm[0]) > 0)[:, None, None]
    kept = old * ~above
    new = torch.maximum(kept, _inside(radius, 0.04) * free)
    wall = rng.uniform(*BLADDER_WALL_MM) / radii_mm.mean()
    lumen = _inside(radius + wall, 0.04) * free

    urine = slab.image[:, core].mean(dim=1).view(-1, 1, 1, 1)
    loops = slab.blotches(14, rng) + rng.uniform(-1, 0.3)
    abdomen = rng.uniform(1.1, 1.5) + 0.12 * slab.blotches(4, rng)
    abdomen = abdomen.lerp(torch.tensor(0.45), (8 * loops).sigmoid())
    abdomen = abdomen.lerp(torch.tensor(rng.uniform(0.3, 1.6)), (8 * (loops - 0.6)).sigmoid())
    image = slab.image.lerp(abdomen, (2 * _blurred(old, 5)).clamp(0, 1) * above * free)
    image = image.lerp(torch.tensor(rng.uniform(0.35, 0.7)), new - kept)
    slab.image = image.lerp(urine + 0.03 * slab.blotches(4, rng), lumen)
    slab.shares[bladder] = new


def dim_corners(slab: Slab, rng: np.random.Generator) -> None:
    """Far from the coils the signal fades into noise."""
    radii_mm = (rng.uniform(50, 150), rng.uniform(50, 110), rng.uniform(50, 110))
    radius = slab.radius(slab.centre_mm(0) + rng.normal(0, 12, 3), radii_mm)
    fading = 1 - _inside(radius, rng.uniform(0.4, 1))
    noise = torch.from_numpy(rng.standard_normal(fading.shape, dtype=np.float32))
    slab.image *= 1 - rng.uniform(0.3, 0.8) * fading
    slab.image.addcmul_(noise, fading, value=rng.uniform(0, 0.12)).abs_()


def _inside(radius: Tensor, edge: float) -> Tensor:
    """1 inside and 0 outside, with a ramp of this width between."""
    return ((1 - radius) / edge + 0.5).clamp_(0, 1)


def _blurred(planes: Tensor, pixels: int) -> Tensor:
    return torch.from_numpy(ndimage.uniform_filter(planes.numpy(), (1, pixels, pixels)))
