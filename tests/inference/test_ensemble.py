import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import entr

from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import volume_dice
from uqviewer.inference.ensemble import combine
from uqviewer.inference.prediction import Sampling
from uqviewer.inference.predictor import Predictor
from uqviewer.networks.folder import open_model


def test_disagreement_between_members_is_mutual_information(model, prediction):
    maps = prediction.maps
    swapped = replace(
        maps,
        working_probabilities=maps.working_probabilities[[0, 2, 1, 3]],
        working_mutual_information=maps.working_mutual_information[[0, 2, 1, 3]],
        working_drawings=maps.working_drawings[[1, 0, 2]],
    )
    pooled = combine([prediction, replace(prediction, maps=swapped)], model.settings).maps
    both = np.stack([maps.working_probabilities, swapped.working_probabilities]).astype(float)
    between = entr(both.mean(axis=0)).sum(axis=0) - entr(both).sum(axis=1).mean(axis=0)
    assert np.allclose(pooled.working_probabilities, both.mean(axis=0), atol=1e-5)
    expected = between + maps.working_mutual_information[0]
    assert np.allclose(pooled.working_mutual_information[0], expected, atol=1e-4)
    assert expected.max() == pytest.approx(np.log(2), abs=0.05)
    assert np.array_equal(pooled.drawn(12, 1, 4)[0::2], maps.drawn(12, 1, 2))
    assert np.array_equal(pooled.drawn(12, 1, 4)[1::2], maps.drawn(12, 2, 2))


def changed_copy(model, folder, change):
    shutil.copytree(model.folder, folder)
    settings = json.loads((folder / "model.json").read_text())
    change(settings)
    (folder / "model.json").write_text(json.dumps(settings))
    return folder


def test_models_on_different_grids_form_an_ensemble(model, pelvis, prediction, tmp_path):
    coarser = changed_copy(model, tmp_path / "m", lambda s: s["input"].update(pixel_mm=1.4))
    ensemble, seen = open_model([model.folder, coarser]), []
    assert ensemble.settings.weights_sha256 != model.settings.weights_sha256
    pooled = Predictor(ensemble, "cpu").predict(pelvis, Sampling(4), seen.append)
    assert pooled.model.name == "prostate-t2 + prostate-t2"
    assert pooled.pass_volumes_ml.shape == (3, 8)
    assert (seen == sorted(seen), seen[-1]) == (True, 1)
    for label in (1, 2, 3):
        assert 0.93 < volume_dice(pooled.labels == label, prediction.labels == label) < 1


def test_models_with_other_structures_do_not(model, tmp_path):
    other = changed_copy(model, tmp_path / "m", lambda s: s["structures"].reverse())
    with pytest.raises(UQViewerError, match="cannot form an ensemble"):
        open_model([model.folder, other])
