from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from monai.networks.nets import VNet

from uqviewer.inference.devices import fast_dtype
from uqviewer.networks.dropout import draw_masks
from uqviewer.networks.windows import Window
from uqviewer.training.planning import open_recipe
from uqviewer.training.starting import random_network


@cache
def job(name):
    recipe = open_recipe(name)
    network = random_network(recipe).eval().requires_grad_(False)
    if getattr(network, "detail", None):
        # It starts at zero, which would hide a misplaced window.
        torch.nn.init.normal_(network.detail.weight, generator=torch.Generator().manual_seed(0))
    shape = (16, 16, 32) if network.volumetric else (48, 64)
    generator = torch.Generator().manual_seed(0)
    images = torch.randn(1, recipe.model.input.channels, *shape, generator=generator)
    masks = draw_masks(network.dropout_sites, 2, np.random.default_rng(0))
    features = network.encode(images)
    return network, features, masks, network.decode(features, masks, Window.of(images))


@pytest.mark.parametrize("name", ["prostate-t2", "prostate-t2-sv", "van-lente", "leousi"])
@settings(max_examples=8)
@given(data=st.data())
def test_a_window_is_decoded_as_in_the_whole_image(name, data):
    network, features, masks, whole = job(name)
    (top, bottom), (left, right) = (
        sorted(data.draw(st.sets(st.integers(0, size), min_size=2, max_size=2)))
        for size in whole.shape[-2:]
    )
    window = Window(top, left, bottom, right)
    torch.testing.assert_close(
        network.decode(features, masks, window), window.cut(whole), atol=1e-4, rtol=1e-4
    )
    assert not torch.allclose(whole[0], whole[1], atol=1e-5)


def test_the_vnet_with_nothing_dropped_is_monais():
    network, _, masks, _ = job("leousi")
    theirs = VNet(3, 2, 3).eval()
    theirs.load_state_dict(network.net.state_dict())
    images = torch.randn(1, 2, 16, 16, 16)
    with torch.no_grad():
        ours = network(images, [torch.ones_like(mask[:1]) for mask in masks])
        torch.testing.assert_close(ours, theirs(images))
    # The paper counts 45,609,944.
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(45_609_944, rel=1e-3)


@pytest.mark.skipif(fast_dtype(torch.device("cpu")) != torch.bfloat16, reason="no bfloat16 here")
def test_the_vnets_bfloat16_gradients_are_right_on_few_slices():
    network = random_network(open_recipe("leousi-coarse")).eval()
    network.move(torch.device("cpu"))
    masks = draw_masks(network.dropout_sites, 1, np.random.default_rng(0))
    images = torch.rand(1, 1, 16, 48, 48, generator=torch.Generator().manual_seed(0))
    kernels = [parameter for parameter in network.parameters() if parameter.ndim == 5]

    def gradients(reduced):
        with torch.autocast("cpu", torch.bfloat16, enabled=reduced):
            return torch.autograd.grad(network(images, masks).square().mean(), kernels)

    for rough, exact in zip(gradients(True), gradients(False), strict=True):
        assert (rough - exact).norm() < 0.2 * exact.norm()


def test_the_unet_drops_after_each_of_its_18_convolutions():
    widths = [site.channels for site in job("van-lente")[0].dropout_sites]
    assert widths[::2] == widths[1::2] == [30, 60, 120, 240, 480, 240, 120, 60, 30]


def test_concrete_masks_drop_at_the_learned_rate():
    network = random_network(open_recipe("van-lente"))
    network.rate_logits.data = torch.linspace(-3, 0, 18)
    masks = network.training_masks(400, np.random.default_rng(0))
    for site, mask in zip(network.dropout_sites, masks, strict=True):
        dropped = mask * (1 - site.rate) < 0.5
        assert dropped.float().mean().item() == pytest.approx(site.rate, abs=0.015)
        assert mask.mean().item() == pytest.approx(1, abs=0.03)
