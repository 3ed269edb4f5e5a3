import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import entr, softmax

from uqviewer.inference.measures import binary_entropy, class_entropy, predictive_entropy
from uqviewer.inference.preprocessing import context_slices, prepare
from uqviewer.inference.sampler import sample
from uqviewer.inference.statistics import RunningStatistics
from uqviewer.networks.dropout import draw_masks
from uqviewer.networks.resnet import ResNetSampledDecoder
from uqviewer.networks.weights import load_network


def by_definition(logits):
    """Mean, PE, and MI (overall, then per structure) in float64, with every pass in memory."""
    passes = softmax(np.asarray(logits, np.float64), axis=1)
    mean = passes.mean(axis=0)
    entropy = entr(mean).sum(axis=0)
    information = [entropy - entr(passes).sum(axis=1).mean(axis=0)]
    for label in range(1, len(mean)):
        each = entr(passes[:, label]) + entr(1 - passes[:, label])
        information.append(entr(mean[label]) + entr(1 - mean[label]) - each.mean(axis=0))
    return mean, entropy, np.array(information)


@given(st.integers(0, 999), st.integers(2, 6), st.sampled_from([0.1, 3, 200]), st.integers(1, 50))
def test_running_sums_match_the_definitions(seed, classes, spread, batch):
    logits = np.random.default_rng(seed).normal(0, spread, (50, classes, 4, 5)).astype(np.float32)
    statistics = RunningStatistics(classes, (4, 5), torch.device("cpu"))
    for part in torch.from_numpy(logits).split(batch):
        statistics.add(part)
    mean, entropy, information = by_definition(logits)
    assert np.allclose(statistics.mean_probabilities(), mean, atol=1e-6, rtol=0)
    ours = predictive_entropy(statistics.mean_probabilities().numpy())
    assert np.allclose(ours, entropy, atol=5e-6, rtol=0)
    assert np.allclose(statistics.mutual_information(), information, atol=5e-6, rtol=0)


def test_where_the_two_pixel_measures_peak():
    probabilities = np.linspace(0, 1, 1001, dtype=np.float32)
    assert binary_entropy(probabilities).argmax() == 500
    assert class_entropy(probabilities).argmax() == 368
    assert binary_entropy(probabilities)[[0, 500, 1000]] == pytest.approx([0, np.log(2), 0])


@pytest.fixture(scope="module")
def job(model, pelvis):
    image, grid = prepare(pelvis, model.settings.input)
    network = load_network(model)
    context = context_slices(grid, model.settings.input.context_mm)
    masks = draw_masks(network.dropout_sites, 50, np.random.default_rng(0))
    return network, image[10:14, 45:109, 45:109].copy(), context[:4].clip(max=3), masks


@pytest.mark.parametrize("batch_size", [1, 7, 50])
def test_the_sampler_equals_50_whole_runs_of_the_unfolded_network(model, job, batch_size):
    _, image, context, masks = job
    plain = ResNetSampledDecoder(model.settings).eval()
    plain.load_state_dict(safetensors.torch.load_file(model.folder / "weights.safetensors"))
    with torch.no_grad():
        # One mask per pass, for the whole volume.
        runs = [plain(torch.from_numpy(image[context]), [m[[n]] for m in masks]) for n in range(50)]
    logits = torch.stack(runs).transpose(1, 2).numpy()
    assert len({run.argmax(axis=0).tobytes() for run in logits}) == 50
    mean, _, information = by_definition(logits)
    ours = sample(*job, lambda fraction: None, batch_size)
    assert np.abs(ours[0] - mean).max() < 2e-5
    assert np.abs(ours[1] - information).max() < 2e-5


def test_with_nothing_dropped_the_passes_agree(job):
    network, image, context, masks = job
    ones = [torch.ones_like(mask[:4]) for mask in masks]
    assert sample(network, image, context, ones, lambda fraction: None)[1].max() < 1e-5


def test_progress_rises_to_one(job):
    seen = []
    sample(*job, seen.append, 10)
    assert len(seen) == 21
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
