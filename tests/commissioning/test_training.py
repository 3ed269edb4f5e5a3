import json
import re
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import torch
from scipy.special import expit

from tests.support.data import REPOSITORY, as_nibabel, make_grid
from tests.support.dicom import write_series
from uqviewer import api
from uqviewer.cases.case import Case
from uqviewer.cases.sources import read_cases
from uqviewer.commissioning.folds import HeldOut, assign_folds
from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import volume_dice as dice
from uqviewer.networks.folder import open_model
from uqviewer.networks.weights import load_trainable
from uqviewer.training import loop
from uqviewer.training.augmentation import augment
from uqviewer.training.dataset import draw_examples, prepare_case
from uqviewer.training.gradients import Gradients, trains_in_bfloat16
from uqviewer.training.losses import heteroscedastic_loss
from uqviewer.training.planning import open_recipe, plan_training
from uqviewer.training.recipe import Recipe
from uqviewer.training.starting import random_network, take_starting_weights
from uqviewer.triage.profile import open_profile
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


def write_cohort(folder, labels_match=True, splits=("train",) * 3 + ("validation",) * 3):
    rng, lines = np.random.default_rng(0), ["patient,split,image,label"]
    positions = np.moveaxis(np.indices(GRID.shape), 0, -1) * GRID.spacing_mm
    for n, split in enumerate(splits):
        ball = np.linalg.norm(positions - [10, *rng.uniform(15, 25, 2)], axis=-1) < 8 + n % 3
        image = rng.normal(1, 0.1, GRID.shape) + 3 * ball
        ball = ball if labels_match else rng.random(GRID.shape) < 0.02
        nibabel.save(as_nibabel(image, GRID), folder / f"{n}.nii")
        nibabel.save(as_nibabel(ball.astype(np.uint8), GRID), folder / f"{n}-label.nii")
        lines.append(f"P{n},{split},{n}.nii,{n}-label.nii")
    # Training fails if it reads the test split, because these files do not exist.
    (folder / "cases.csv").write_text("\n".join([*lines, "T,test,absent.nii,absent-label.nii"]))
    (folder / "recipe.toml").write_text(RECIPE)


def train(folder, *options):
    recipe, out = f"{folder}/recipe.toml", f"{folder}/model"
    return main(["train", str(folder), "--recipe", recipe, "--out", out, *options])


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
    assert (
        dice(
            result.prediction.labels == 1, nibabel.load(tmp_path / "4-label.nii").get_fdata().T == 1
        )
        > 0.85
    )
    assert train(tmp_path) == 1
    assert "already exists" in capsys.readouterr().err


def test_with_folds_every_patient_sets_the_limits(tmp_path, capsys):
    write_cohort(tmp_path, splits=["train"] * 7 + ["validation"] * 3)
    assert train(tmp_path, "--folds", "2", "--steps", "40") == 0
    model = open_model(tmp_path / "model")
    profile = open_profile(model)
    held_out = [HeldOut.read(file).scans for file in model.folder.glob("folds/*/held-out.json")]
    assert sorted(held_out[0] + held_out[1]) == list(profile.set_on)
    assert profile.structures["Ball"].calibration.patients == 10
    assert "## Out of fold" in (model.folder / "README.md").read_text()
    assert "loose" not in capsys.readouterr().out
    assert not list(model.folder.rglob("*.pt"))

    out = tmp_path / "again.json"
    assert main(["calibrate", str(tmp_path), "--model", str(model.folder), "--out", str(out)]) == 0
    assert "Out-of-fold predictions on 10 scans" in capsys.readouterr().out
    assert open_profile(model, out).caution_mi == profile.caution_mi

    leaking = ["--from", str(model.folder), "--folds", "2", "--out", f"{tmp_path}/next"]
    assert main(["train", str(tmp_path), *leaking]) == 1
    assert "made from 10 of these scans" in capsys.readouterr().err


def test_folds_keep_a_patients_scans_and_their_copies_together():
    patients = ["P-01", "p1", "P2", "P3", "P4", "P5", "P6"]
    cases = [Case(name="", patient=p, split="train", place="", image=REPOSITORY) for p in patients]
    folds = assign_folds(cases, list("abccdef"), 5)
    assert (folds[0], folds[2]) == (folds[1], folds[3])
    assert set(folds) == set(range(5))
    with pytest.raises(UQViewerError, match="5 train and validation patients for 6 folds"):
        assign_folds(cases, list("abccdef"), 6)


def test_fine_tuning_on_few_patients_keeps_the_limits_and_says_if_it_helped(tmp_path, capsys):
    write_cohort(tmp_path)
    base = open_model(REPOSITORY / "tests" / "samples" / "model-v1")
    options = ["--from", str(base.folder), "--steps", "8", "--out", f"{tmp_path}/ours"]
    assert main(["train", str(tmp_path), *options]) == 0
    said = capsys.readouterr().out
    assert "The verdict's limits stay those of" in said
    assert re.search(r"Fine-tuning .+ for Ball: Dice went from 0\.9\d\d with", said)
    old, new = open_profile(base), open_profile(open_model(tmp_path / "ours"))
    assert (new.caution_mi, new.caution_distance) == (old.caution_mi, old.caution_distance)
    assert new.structures["Ball"].traits == old.structures["Ball"].traits


def test_a_site_can_train_on_balanced_scans(tmp_path):
    lines = ["patient,split,image,label"]
    for n, split in enumerate(["train", "validation"]):
        voxels = np.random.default_rng(n).integers(0, 500, GRID.shape)
        (tmp_path / split).mkdir()
        write_series(tmp_path / split, voxels, GRID, ScanningSequence="GR", EchoTime=1.45)
        nibabel.save(as_nibabel((voxels > 400).astype(np.uint8), GRID), tmp_path / f"{n}.nii")
        lines.append(f"P{n},{split},{split},{n}.nii")
    (tmp_path / "cases.csv").write_text("\n".join(lines))
    cases = read_cases(tmp_path / "cases.csv")
    recipe = plan_training("site", cases)
    assert recipe.model.input.contrast == "gradient-echo"
    assert prepare_case(cases[0], recipe).shares.any()
    with pytest.raises(UQViewerError, match="--contrast"):
        prepare_case(cases[0], plan_training("site", cases, "prostate-t2"))
    typed = plan_training("site", cases, "prostate-t2", contrast="TrueFISP")
    assert typed.model.input.contrast == "gradient-echo"


def test_a_model_folder_of_version_1_still_contours(tmp_path):
    write_cohort(tmp_path)
    folder = REPOSITORY / "tests" / "samples" / "model-v1"
    result = api.segment(tmp_path / "4.nii", model=folder)
    truth = nibabel.load(tmp_path / "4-label.nii").get_fdata().T == 1
    assert dice(result.prediction.labels == 1, truth) > 0.95
    assert Recipe.read(folder / "recipe.json").fitting.steps == 80


def test_a_network_that_learned_nothing_is_not_made_a_model(tmp_path, capsys):
    write_cohort(tmp_path, labels_match=False)
    assert train(tmp_path) == 1
    assert "did not learn Ball" in capsys.readouterr().err
    assert {file.stem for file in (tmp_path / "model").iterdir()} == {"checkpoint", "curves"}


def test_an_interrupted_run_resumes_to_the_same_weights(prepared, tmp_path, monkeypatch):
    recipe, cases = prepared
    recipe = recipe.changed(fitting=recipe.fitting.changed(steps=12))
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 5)

    def fit(name, report=lambda line: None, cases=cases):
        (tmp_path / name).mkdir(exist_ok=True)
        cpu = torch.device("cpu")
        return loop.fit(recipe, cases, cases[:1], tmp_path / name, cpu, report).state_dict()

    def interrupt(line):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit("broken", interrupt)
    with pytest.raises(UQViewerError, match="other scans"):
        fit("broken", cases=cases[:2])
    lines = []
    torch.testing.assert_close(fit("broken", lines.append), fit("whole"), rtol=0, atol=0)
    assert lines[0] == "Resuming after step 5."
    curves = [(tmp_path / name / "curves.json").read_text() for name in ("broken", "whole")]
    assert curves[0] == curves[1]
    assert [point["step"] for point in json.loads(curves[0])] == [5, 10, 12]


def test_a_batch_that_does_not_fit_in_memory_is_computed_in_parts(prepared):
    recipe, cases = prepared
    network, lines, sizes = random_network(recipe), [], []

    def holding(most):
        def hook(_, inputs):
            sizes.append(len(inputs[0]))
            if sizes[-1] > most:
                raise torch.OutOfMemoryError

        return network.register_forward_pre_hook(hook)

    gradients = Gradients(network, cases, recipe, torch.device("cpu"), lines.append)
    whole = gradients.compute(1)
    with holding(2):
        assert gradients.compute(1) == pytest.approx(whole, rel=0.2)
        gradients.compute(2)
    assert sizes == [4, 2, 2, 2, 2]
    assert lines == ["Memory ran out, so each batch is now computed in 2 parts."]
    with holding(1), pytest.raises(torch.OutOfMemoryError):
        gradients.compute(3)


@pytest.mark.parametrize(
    ("capability", "expected"), [((6, 1), False), ((7, 5), False), ((8, 6), True)]
)
def test_a_gpu_trains_in_bfloat16_only_from_ampere_on(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert trains_in_bfloat16(torch.device("cuda")) == expected


def test_a_wider_and_finer_network_starts_as_the_model_that_it_is_fine_tuned_from():
    recipe, base = open_recipe("prostate-t2"), load_trainable(open_model("prostate-t2")).eval()
    design = recipe.model.changed(
        input=recipe.model.input.changed(context_mm=(-15, *recipe.model.input.context_mm, 15)),
        network=recipe.model.network.changed(fine_output=True),
    )
    recipe = recipe.changed(model=design, fitting=recipe.fitting.changed(start_from="prostate-t2"))
    network = random_network(recipe).eval()
    take_starting_weights(network, recipe)
    images, masks = torch.rand(1, 7, 32, 32), base.training_masks(1, np.random.default_rng(0))
    expected = base(images[:, 1:-1], masks)
    torch.testing.assert_close(network(images, masks), expected, atol=1e-3, rtol=1e-3)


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


def test_fine_tuning_keeps_what_the_model_knows_under_other_names(model, tmp_path):
    write_cohort(tmp_path)
    cases = [
        replace(case, numbering={"Femur": (1,), "rectum": (2,)}) for case in read_cases(tmp_path)
    ]
    recipe = plan_training("site", cases, base="prostate-t2")
    assert recipe.fitting.pretrained_encoder is None
    assert recipe.model.structures[1].colour == model.settings.structures[2].colour
    network, base = random_network(recipe), load_trainable(model)
    take_starting_weights(network, recipe)
    assert torch.equal(network.stem.conv.weight, base.stem.conv.weight)
    assert torch.equal(network.head.weight[[0, 2, 3]], base.head.weight[[0, 3, 4]])
    assert not any(torch.equal(network.head.weight[1], row) for row in base.head.weight)


def test_without_a_recipe_the_default_model_is_fine_tuned(tmp_path):
    model = open_model()
    write_cohort(tmp_path)
    arguments = ["train", str(tmp_path), "--out", f"{tmp_path}/ours", "--names", "Ball=1"]
    arguments += [f"--names={structure.name}=" for structure in model.settings.structures]
    assert main([*arguments, "--steps", "1"]) == 1
    (point,) = json.loads((tmp_path / "ours" / "curves.json").read_text())
    assert (point["step"], len(point["validation_dice"])) == (1, 1)
    state = torch.load(tmp_path / "ours" / "checkpoint.pt")["network"]
    known = load_trainable(model).stem.conv.weight
    assert torch.allclose(state["stem.conv.weight"], known, atol=1e-3)


def test_an_optional_structure_that_no_scan_has_is_left_out(tmp_path, capsys):
    write_cohort(tmp_path)
    second = '{ name = "Horn", colour = "#00ff00", optional = true }'
    (tmp_path / "recipe.toml").write_text(RECIPE.replace('"#ff0000" }', f'"#ff0000" }}, {second}'))
    assert train(tmp_path, "--steps", "40") == 0
    assert "No scan has Horn labelled" in capsys.readouterr().out
    assert [each.name for each in open_model(tmp_path / "model").settings.structures] == ["Ball"]


def test_another_network_cannot_be_fine_tuned(prepared):
    recipe = prepared[0].changed(fitting=prepared[0].fitting.changed(start_from="prostate-t2"))
    with pytest.raises(UQViewerError, match="differs from that of prostate-t2"):
        take_starting_weights(random_network(recipe), recipe)


def test_every_faulty_case_is_named_before_training_starts(tmp_path, capsys):
    write_cohort(tmp_path)
    for name in ("1.nii", "4-label.nii"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:1000])
    assert train(tmp_path) == 1
    assert [line[:6] for line in capsys.readouterr().err.splitlines()] == ["Line 3", "Line 6"]
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(("name", "slices"), [("van-lente", 1), ("leousi-coarse", 16)])
def test_the_papers_networks_learn_by_their_own_losses(tmp_path, name, slices):
    write_cohort(tmp_path)
    paper, ball = open_recipe(name), Recipe.read(tmp_path / "recipe.toml")
    recipe = paper.changed(
        model=paper.model.changed(structures=ball.model.structures),
        fitting=paper.fitting.changed(steps=4, crop_pixels=16, crop_slices=slices),
        augmentation={},
    )
    cases = [prepare_case(case, recipe) for case in read_cases(tmp_path)[:2]]
    network = random_network(recipe)
    gradients = Gradients(network, cases, recipe, torch.device("cpu"), print)
    loss = gradients.compute(1)
    assert all(parameter.grad.abs().max() > 0 for parameter in network.parameters())
    torch.optim.SGD(network.parameters(), 1e-2).step()
    assert gradients.compute(1) < loss


def test_the_heteroscedastic_loss_matches_its_integral():
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    variance, margin = 4.0, 1.5
    expected = weights @ expit(margin + np.sqrt(2 * variance) * nodes) / weights.sum()
    logits = torch.tensor([0, margin]).view(1, 2, 1).expand(1, 2, 9000)
    raw = torch.full((1, 1, 9000), np.log(np.expm1(variance)))
    shares = torch.tensor([0.0, 1]).view(1, 2, 1).expand(1, 2, 9000)
    loss = heteroscedastic_loss(logits, raw, shares, np.random.default_rng(0))
    assert loss.item() == pytest.approx(-np.log(expected), rel=0.02)
