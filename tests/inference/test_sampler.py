import threading

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import entr, softmax

from uqviewer.inference.devices import Batching
from uqviewer.inference.measures import binary_entropy, class_entropy, predictive_entropy
from uqviewer.inference.prediction import KEPT_PASSES
from uqviewer.inference.preprocessing import context_slices, prepare
from uqviewer.inference.sampler import Sampler
from uqviewer.inference.statistics import RunningStatistics
from uqviewer.networks.dropout import draw_masks
from uqviewer.networks.weights import load_network, load_trainable
from uqviewer.training.planning import open_recipe
from uqviewer.training.starting import random_network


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


@given(st.integers(0, 999), st.integers(1, 30))
def test_drawings_areas_and_variance_are_each_passes_own(seed, batch):
    output = np.random.default_rng(seed).normal(0, 3, (30, 4, 1, 4, 5)).astype(np.float32)
    statistics = RunningStatistics(3, (1, 4, 5), torch.device("cpu"))
    for part in torch.from_numpy(output).split(batch):
        statistics.add(part)
    drawn = softmax(output[:, :3], axis=1)[:, 1:] > 0.5
    bits = statistics.drawings().int().numpy()
    assert np.array_equal([bits >> n & 1 for n in range(KEPT_PASSES)], drawn[:KEPT_PASSES])
    assert np.array_equal(statistics.areas().T, drawn.sum(axis=(2, 3, 4)))
    assert np.allclose(statistics.mean_variance(), np.logaddexp(0, output[:, 3]).mean(axis=0))


@pytest.fixture(scope="module")
def job(model, pelvis):
    image, grid, _ = prepare(pelvis, model.settings.input, locate=None)
    network = load_network(model)
    context = context_slices(grid, model.settings.input.context_mm)
    masks = draw_masks(network.dropout_sites, 50, np.random.default_rng(0))
    return network, image[:, 10:14, 45:109, 45:109].copy(), context[:4].clip(max=3), masks


def sample(network, image, context, masks, progress=lambda fraction: None, batch_size=None):
    sampler = Sampler(network, image, context, Batching.on(torch.device("cpu"), batch_size))
    return sampler.sample(sampler.scout(masks, progress), masks, progress, everywhere=True)


@pytest.mark.parametrize("batch_size", [1, 7, 50])
def test_the_sampler_equals_50_whole_runs_of_the_unfolded_network(model, job, batch_size):
    _, image, context, masks = job
    plain, inputs = load_trainable(model).eval(), torch.from_numpy(image[0, context])
    with torch.no_grad():
        # One mask per pass, for the whole volume.
        runs = [plain(inputs, [m[[n]] for m in masks])[:, :4] for n in range(50)]
    logits = torch.stack(runs).transpose(1, 2).numpy()
    assert len({run.argmax(axis=0).tobytes() for run in logits}) == 50
    mean, _, information = by_definition(logits)
    ours = sample(*job, batch_size=batch_size)
    assert np.abs(ours.probabilities - mean).max() < 2e-5
    assert np.abs(ours.mutual_information - information).max() < 2e-5


def test_a_3d_network_goes_through_the_same_sampler():
    network = random_network(open_recipe("leousi")).eval()
    image = np.random.default_rng(0).random((2, 16, 16, 16), np.float32)
    masks = draw_masks(network.dropout_sites, 4, np.random.default_rng(0))
    with torch.no_grad():
        inputs = torch.from_numpy(image)[None]
        output = torch.cat([network(inputs, [m[[n]] for m in masks]) for n in range(4)]).numpy()
    mean, _, information = by_definition(output[:, :2])
    ours = sample(network, image, np.arange(16)[:, None], masks)
    assert np.abs(ours.probabilities - mean).max() < 2e-5
    assert np.abs(ours.mutual_information - information).max() < 2e-5
    assert np.allclose(ours.variance, np.logaddexp(0, output[:, 2]).mean(axis=0), atol=1e-5)
    odd = sample(network, image[:, :5, :9, :11], np.arange(5)[:, None], masks)
    assert odd.probabilities.shape == (2, 5, 9, 11)


def test_with_nothing_dropped_the_passes_agree(job):
    network, image, context, masks = job
    ones = [torch.ones_like(mask[:4]) for mask in masks]
    assert sample(network, image, context, ones).mutual_information.max() < 1e-5


def test_progress_rises_to_one(job):
    seen = []
    sample(*job, seen.append, 10)
    assert len(set(seen)) >= 4
    assert seen == sorted(seen)
    assert seen[-1] == 1


def test_stopping_a_run_leaves_no_thread_and_torch_as_it_was(job):
    before = threading.active_count(), torch.get_num_threads()

    def stop(fraction):
        if fraction > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sample(*job, stop, 1)
    assert (threading.active_count(), torch.get_num_threads()) == before
