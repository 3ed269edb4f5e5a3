import nibabel
import numpy as np
import pytest
import torch

from tests.support.data import as_nibabel, make_grid
from uqviewer import api
from uqviewer.commissioning.limits import upper_limit
from uqviewer.commissioning.scoring import dice
from uqviewer.errors import UQViewerError
from uqviewer.formats.cases import read_cases
from uqviewer.training import loop
from uqviewer.training.augmentation import augment
from uqviewer.training.dataset import draw_examples, prepare_case
from uqviewer.training.recipe import Recipe
from uqviewer_app.cli import main

GRID = make_grid((8, 40, 40), (3, 1, 1))
RECIPE = """
card_notes = "Drawn by code."
[model]
name = "ball"
structures = [{ name = "Ball", colour = "#ff0000" }]
[model.input]
modality = "MR"
contrast = "T2"
pixel_mm = 1
slice_range_mm = [2, 4]
slice_mm = 3
context_mm = [0]
shading_sigma_mm = 30
[model.network]
architecture = "resnet_sampled_decoder"
decoder_widths = [16, 16]
dropout = [0.2, 0.1]
[fitting]
steps = 80
batch_size = 4
crop_pixels = 32
learning_rate = 0.01
weight_decay = 0
seed = 0
[augmentation]
rotation_degrees = 25
scale = 1.2
shift_mm = 6
elastic_mm = 1
gamma = 1.2
shading = 0.1
noise = 0.02
"""


def write_cohort(folder, labels_match=True):
    rng, lines = np.random.default_rng(0), ["patient,split,image,label"]
    positions = np.moveaxis(np.indices(GRID.shape), 0, -1) * GRID.spacing_mm
    for n, split in enumerate(["train"] * 3 + ["validation"] * 3):
        ball = np.linalg.norm(positions - [10, *rng.uniform(15, 25, 2)], axis=-1) < 8 + n % 3
        image = rng.normal(1, 0.1, GRID.shape) + 3 * ball
        ball = ball if labels_match else rng.random(GRID.shape) < 0.02
        nibabel.save(as_nibabel(image, GRID), folder / f"{n}.nii")
        nibabel.save(as_nibabel(ball.astype(np.uint8), GRID), folder / f"{n}-label.nii")
        lines.append(f"P{n},{split},{n}.nii,{n}-label.nii")
    # Training fails if it reads the test split, because these files do not exist.
    (folder / "cases.csv").write_text("\n".join([*lines, "T,test,absent.nii,absent-label.nii"]))
    (folder / "recipe.toml").write_text(RECIPE)


def train(folder):
    return main(
        ["train", str(folder), "--recipe", f"{folder}/recipe.toml", "--out", f"{folder}/model"]
    )


@pytest.fixture
def prepared(tmp_path):
    write_cohort(tmp_path)
    recipe = Recipe.read(tmp_path / "recipe.toml")
    return recipe, [prepare_case(case, recipe) for case in read_cases(tmp_path)[:3]]


def test_train_makes_a_complete_model_for_any_structures(tmp_path, capsys):
    write_cohort(tmp_path)
    assert train(tmp_path) == 0
    assert "Drawn by code." in (tmp_path / "model" / "README.md").read_text()
    result = api.segment(tmp_path / "4.nii", model=tmp_path / "model")
    assert list(result.assessment.structures) == ["Ball"]
    assert dice(result.prediction.labels == 1, read_cases(tmp_path)[4].load(1)[1] == 1) > 0.85
    assert train(tmp_path) == 1
    assert "already exists" in capsys.readouterr().err


def test_a_network_that_learned_nothing_is_not_made_a_model(tmp_path, capsys):
    write_cohort(tmp_path, labels_match=False)
    assert train(tmp_path) == 1
    assert "did not learn Ball" in capsys.readouterr().err
    assert [file.name for file in (tmp_path / "model").iterdir()] == ["checkpoint.pt"]


def test_an_interrupted_run_resumes_to_the_same_weights(prepared, tmp_path, monkeypatch):
    recipe, cases = prepared
    recipe = recipe.changed(fitting=recipe.fitting.changed(steps=12))
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 5)

    def fit(name, report=lambda line: None, cases=cases):
        return loop.fit(recipe, cases, tmp_path / name, torch.device("cpu"), report).state_dict()

    def interrupt(line):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit("broken.pt", interrupt)
    with pytest.raises(UQViewerError, match="other scans"):
        fit("broken.pt", cases=cases[:2])
    lines = []
    torch.testing.assert_close(fit("broken.pt", lines.append), fit("whole.pt"), rtol=0, atol=0)
    assert lines[0] == "Resuming after step 5."


def test_augmentation_moves_images_and_labels_together(prepared):
    recipe, cases = prepared
    for seed in range(10):
        rng = np.random.default_rng(seed)
        images, shares = augment(draw_examples(cases, recipe, rng), recipe, rng)
        assert torch.allclose(shares.sum(dim=1), torch.tensor(1.0), atol=1e-3)
        for image, ball in zip(images[:, 0], shares[:, 1] > 0.5, strict=True):
            if ball.sum() > 50:
                brightest = image > image.flatten().sort().values[-ball.sum() - 1]
                assert dice(brightest.numpy(), ball.numpy()) > 0.9


def test_a_limit_from_ten_scans_covers_new_ones_as_promised():
    draws = np.random.default_rng(0).lognormal(-2, 0.3, (2000, 11))
    covered = [row[-1] <= upper_limit(row[:-1], 0.95) for row in draws]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)
