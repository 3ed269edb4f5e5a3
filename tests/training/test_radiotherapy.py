import numpy as np
import pytest
import torch

from uqviewer.training.radiotherapy import Slab, draw_radiotherapy
from uqviewer.training.recipe import RadiotherapyChances

NAMES = ("CTV", "Bladder", "Rectum")
CENTRES_MM = np.array([(24, 75, 80), (54, 55, 80), (24, 106, 80)])
RADII_MM = np.array([(16, 18, 20), (14, 20, 24), (40, 11, 11)])
BRIGHTNESS = (0.9, 1.6, 0.6)


def pelvis():
    """Three ellipsoids, in tissue of brightness 1."""
    positions_mm = np.moveaxis(np.indices((24, 80, 80)), 0, -1) * (4, 2, 2)
    offsets = (positions_mm - CENTRES_MM[:, None, None, None]) / RADII_MM[:, None, None, None]
    shares = torch.from_numpy(np.linalg.norm(offsets, axis=-1) < 1).float()
    image = 1 + torch.einsum("s,s...->...", torch.tensor(BRIGHTNESS) - 1, shares)
    extents_mm = np.stack([CENTRES_MM - RADII_MM, CENTRES_MM + RADII_MM], axis=1).astype(float)
    return Slab(image[None], shares, np.arange(24) * 4.0, 2, extents_mm)


def changed(seed, names=NAMES, **chances):
    slab = pelvis()
    draw_radiotherapy(slab, names, RadiotherapyChances(**chances), np.random.default_rng(seed))
    return slab


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["hip_implant", "marker_seeds", "rectal_gas", "dim_corners"])
def test_what_only_darkens_the_image_leaves_the_labels(kind, seed):
    before, after = pelvis(), changed(seed, **{kind: 1})
    assert torch.equal(before.shares, after.shares)
    darkened = (after.image < 0.7 * before.image)[0]
    assert darkened.any()
    if kind == "rectal_gas":
        assert before.shares[2][darkened].all()


@pytest.mark.parametrize("seed", range(3))
def test_a_spacer_moves_the_rectum_and_its_label_back_together(seed):
    before, after = pelvis(), changed(seed, spacer=1)
    assert torch.equal(before.shares[:2], after.shares[:2])
    fronts = [slab.shares[2, 6, :, 40].nonzero().min() for slab in (before, after)]
    assert fronts[1] > fronts[0]
    assert after.image[0][after.shares[2] == 1].tolist() == pytest.approx(
        [BRIGHTNESS[2]] * int((after.shares[2] == 1).sum())
    )
    assert after.image[0, 6, fronts[0] : fronts[1], 40].max() > 1.1


@pytest.mark.parametrize("seed", range(3))
def test_a_filled_bladder_is_larger_and_bright_and_takes_nothing_from_its_neighbours(seed):
    before, after = pelvis(), changed(seed, full_bladder=1)
    assert after.shares[1].sum() > 2 * before.shares[1].sum()
    assert after.shares.sum(dim=0).max() <= 1
    assert after.image[0][after.shares[1] > 0.5].median() == pytest.approx(BRIGHTNESS[1], abs=0.1)


def test_organs_that_are_not_labelled_are_left_alone():
    after = changed(0, ("Liver", "Spleen", "Kidney"), spacer=1, rectal_gas=1, full_bladder=1)
    assert torch.equal(after.image, pelvis().image)
