"""The GPU's path without a GPU: its arithmetic on the CPU, and its work counted on fake tensors."""

import threading
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from uqviewer.errors import UQViewerError
from uqviewer.inference import network_runner, sampler
from uqviewer.inference.devices import Batching
from uqviewer.inference.predictor import Predictor
from uqviewer.inference.preprocessing import context_slices, prepare
from uqviewer.inference.sampler import Sampler
from uqviewer.inference.threads import share_out
from uqviewer.networks.dropout import draw_masks
from uqviewer.networks.folder import open_model
from uqviewer.networks.weights import load_network
from uqviewer.training.planning import open_recipe
from uqviewer.training.starting import random_network


def ignore(fraction):
    pass


@pytest.fixture
def fake_gpu(monkeypatch):
    """Tensors on the meta device have shapes and no data."""
    monkeypatch.setattr(network_runner, "choose_device", lambda name: torch.device("meta"))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**34, 2**34))


class Tally:
    def __init__(self):
        self.counts, self.shapes, self.threads = Counter(), set(), set()


class Counting(TorchDispatchMode):
    def __init__(self, tally):
        super().__init__()
        self.tally = tally

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options, name = options or {}, operation.overloadpacket.__name__
        tensors = [each for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)]
        if name == "_to_copy" and tensors[0].is_meta and str(options.get("device")) == "cpu":
            self.tally.counts["to the host"] += 1
            return torch.zeros(tensors[0].shape, dtype=tensors[0].dtype)
        result = operation(*arguments, **options)
        if any(getattr(each, "is_meta", False) for each in tree_leaves(result)):
            if any(not each.is_meta and each.ndim for each in tensors):
                self.tally.counts["to the device"] += 1
            elif not operation.is_view:
                self.tally.counts["launches"] += 1
        if name.startswith("conv"):
            self.tally.shapes.add((tensors[0].shape, tensors[0].stride(), tensors[1].shape))
            self.tally.threads.add(threading.current_thread())
        return result


def run(network, image, context, masks, batching, barred=None):
    own = Sampler(network, image, context, batching)
    scouted = own.scout(masks, ignore)
    return own.sample(scouted if barred is None else scouted.barring(barred), masks, ignore)


def test_a_gpu_gets_one_thread_few_shapes_few_launches_and_few_copies(fake_gpu, monkeypatch):
    network = load_network(open_model("prostate-t2"))
    masks = draw_masks(network.dropout_sites, 50, np.random.default_rng(0))
    network.move(torch.device("meta"), torch.float16)
    tallies = []

    def counted_share_out(work, *others):
        def counted(item, tick):
            with Counting(tallies[-1]):
                return work(item, tick)

        return share_out(counted, *others)

    monkeypatch.setattr(sampler, "share_out", counted_share_out)
    for slices, rows, columns in ((24, 160, 160), (11, 154, 149)):
        tallies.append(Tally())
        image = np.zeros((1, slices, rows, columns), np.float32)
        with Counting(tallies[-1]):
            run(network, image, np.arange(slices)[:, None].repeat(5, axis=1), masks, None)
    first, second = tallies
    assert first.shapes == second.shapes
    assert 10 < len(first.shapes) <= 25
    assert len(first.threads | second.threads) == 1
    assert 100 < first.counts["launches"] <= 1000
    assert first.counts["to the host"] == second.counts["to the host"] == 4
    assert first.counts["to the device"] == second.counts["to the device"] <= 11


def assert_same(one, other):
    for name in ("probabilities", "mutual_information", "variance", "features"):
        if getattr(one, name) is not None:
            assert np.allclose(getattr(one, name), getattr(other, name), atol=1e-4), name
    assert np.mean(one.drawings != other.drawings) < 1e-4
    assert np.abs(one.pass_voxels - other.pass_voxels).max() <= 2


@pytest.mark.parametrize("pixels", [2**23, 2**15])
def test_a_gpus_batches_give_the_cpus_result(model, pelvis, pixels):
    image, grid, _ = prepare(pelvis, model.settings.input, locate=None)
    network, image = load_network(model), image[:, :11, 35:125, 42:113].copy()
    context = context_slices(grid, model.settings.input.context_mm)[:11].clip(max=10)
    masks = draw_masks(network.dropout_sites, 7, np.random.default_rng(0))
    barred = np.zeros((network.classes - 1, *image.shape[1:]), bool)
    barred[0, 9:, :, :30] = True
    usual, uniform = (
        run(network, image, context, masks, each, barred) for each in (None, Batching(pixels, True))
    )
    assert usual.pass_voxels.sum() > 1000
    assert np.array_equal(usual.probabilities[0, :, 0, 0], np.ones(11))
    assert_same(usual, uniform)


@pytest.mark.parametrize("recipe", ["leousi", "van-lente"])
def test_the_other_architectures_take_a_gpus_batches_too(recipe):
    design = open_recipe(recipe)
    network = random_network(design).eval()
    contrasts = 1 + len(design.model.input.companions)
    image = np.random.default_rng(0).random((contrasts, 5, 14, 11), np.float32)
    masks = draw_masks(network.dropout_sites, 3, np.random.default_rng(0))
    context = np.arange(5)[:, None]
    assert_same(*(run(network, image, context, masks, b) for b in (None, Batching(2**23, True))))


def test_a_failing_gpu_hands_over_and_keeps_the_cause(fake_gpu, model, pelvis, prediction):
    fallen = Predictor(model, "auto").predict(pelvis)
    assert fallen.device.startswith(f"{prediction.device}, after the GPU failed (")
    assert "Cannot copy out of meta tensor" in fallen.device
    assert np.array_equal(fallen.labels, prediction.labels)
    with pytest.raises(UQViewerError, match=r"The GPU failed .*Cannot copy out of meta tensor"):
        Predictor(model, "cuda").predict(pelvis)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("out of memory"), RuntimeError("CUDNN_STATUS_ALLOC_FAILED")]
)
def test_no_retry_has_a_larger_batch_even_as_memory_is_freed(
    fake_gpu, monkeypatch, model, pelvis, error
):
    free = iter(2**n for n in range(27, 60))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (next(free), 2**60))
    tried = []

    def failing(self, masks, progress):
        tried.append(self._depth * self._batch(self._whole))
        raise error

    monkeypatch.setattr(Sampler, "scout", failing)
    with pytest.raises(UQViewerError, match=str(error)):
        Predictor(model, "cuda").predict(pelvis)
    assert 25 > tried[0] > tried[-1] == 1
    assert all(later <= earlier for earlier, later in pairwise(tried))
