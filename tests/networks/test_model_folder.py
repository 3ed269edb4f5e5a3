import json
import shutil

import numpy as np
import pytest
import safetensors.torch

from uqviewer.errors import UQViewerError
from uqviewer.networks.architectures import build_network
from uqviewer.networks.dropout import DropoutSite, draw_masks
from uqviewer.networks.folder import RECIPE_FILE, WEIGHTS_FILE, open_model, shipped_names
from uqviewer.networks.weights import load_network
from uqviewer.training.planning import open_recipe
from uqviewer.training.recipe import Recipe


@pytest.fixture
def folder(model, tmp_path):
    return shutil.copytree(model.folder, tmp_path / "model")


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_folder_is_complete_and_follows_its_recipe(name):
    model = open_model(name)
    assert model.settings.weights_sha256 in (model.folder / "README.md").read_text()
    recipe = Recipe.read(model.folder / RECIPE_FILE)
    assert recipe == open_recipe(name)
    assert dict(recipe.model).items() <= dict(model.settings).items()


def test_the_shipped_weights_are_small():
    sizes = [(open_model(name).folder / WEIGHTS_FILE).stat().st_size for name in shipped_names()]
    assert max(sizes) <= 25e6
    assert sum(sizes) <= 40e6


def test_missing_random_and_truncated_weights_never_load(folder):
    model, path = open_model(folder), folder / WEIGHTS_FILE
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(UQViewerError, match="damaged"):
        load_network(model)
    safetensors.torch.save_file(build_network(model.settings).state_dict(), path)
    with pytest.raises(UQViewerError, match="not the file that this model was trained to"):
        load_network(model)
    path.unlink()
    with pytest.raises(UQViewerError, match="Cannot read the model's weights"):
        load_network(model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format version 2.*update UQViewer"),
        ({"structures": [{"name": "CTV", "colour": "#ffffff"}]}, "does not fit the network"),
        ({"nmae": "x"}, "not valid at nmae"),
    ],
)
def test_other_settings_are_refused(folder, change, message):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UQViewerError, match=message):
        load_network(open_model(folder))


def test_an_unknown_model_lists_the_shipped_ones():
    with pytest.raises(UQViewerError, match="one of: prostate-t2, prostate-t2-sv, van-lente"):
        open_model("nonesuch")


@pytest.mark.parametrize("stratified", [False, True])
def test_channels_drop_at_their_rate_and_independently(stratified):
    sites = [DropoutSite(64, 0.2), DropoutSite(16, 0.5)]
    masks = draw_masks(sites, 2000, np.random.default_rng(3), stratified)
    for site, mask in zip(sites, masks, strict=True):
        assert (mask == 0).float().mean().item() == pytest.approx(site.rate, abs=0.01)
        assert mask.mean().item() == pytest.approx(1, abs=0.02)
        assert mask.flatten(1).T.corrcoef().triu(1).abs().max() < 0.12


def test_stratified_masks_drop_every_channel_equally_often():
    (mask,) = draw_masks([DropoutSite(64, 0.2)], 50, np.random.default_rng(0), stratified=True)
    assert ((mask == 0).sum(dim=0) == 10).all()
