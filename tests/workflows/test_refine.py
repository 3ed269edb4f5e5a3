"""The refinement network, through `api` and the worker, on the synthetic pelvis."""

import queue
from dataclasses import replace

import numpy as np
import pytest

from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import volume_dice
from uqviewer.imaging.masks import BoxedMask
from uqviewer.inference.messages import Refined
from uqviewer.inference.worker import Worker
from uqviewer.networks.refiner import RefinerNetwork
from uqviewer.refinement.marks import Marks
from uqviewer.review.refining import Refinement
from uqviewer.training.refiner import error_examples, fit_refiner
from uqviewer.workflows.result import Result


@pytest.fixture(scope="module")
def result(pelvis, prediction, profile):
    """Its CTV lacks the lowest quarter."""
    labels = prediction.labels.copy()
    slices = np.flatnonzero((labels == 1).any(axis=(1, 2)))
    lowest = labels[: slices[len(slices) // 4]]
    lowest[lowest == 1] = 0
    cut = replace(prediction, labels=labels)
    return Result(pelvis, cut, api.assess(prediction, profile), None, None, 0, 0)


def sagittal_outline(truth):
    marked = np.zeros(truth.shape, bool)
    marked[:, :, round(np.nonzero(truth)[2].mean())] = True
    return marked & truth, marked & ~truth


def test_one_outline_is_kept_exactly_and_mends_the_rest(result, pelvis_and_labels):
    truth = pelvis_and_labels[1] == 1
    inside, outside = sagittal_outline(truth)
    refined, before = api.refine(result, "ctv", inside, outside), result.prediction.labels == 1
    assert refined[inside].all()
    assert not refined[outside].any()
    assert 1 - volume_dice(refined, truth) < 0.75 * (1 - volume_dice(before, truth))


def test_no_marks_change_nothing_and_a_click_leaves_the_far_side_alone(result):
    before = result.prediction.labels == 1
    assert np.array_equal(api.refine(result, "CTV"), before)
    index, row, middle = np.rint(np.argwhere(before).mean(axis=0)).astype(int)
    column = np.flatnonzero(before[index, row])[-1] + 4 / result.scan.grid.spacing_mm[2]
    refined = api.refine(result, "CTV", edge=[(index, row, column)])
    assert np.flatnonzero(refined[index, row])[-1] == pytest.approx(column, abs=1.5)
    assert np.array_equal(refined[:, :, :middle], before[:, :, :middle])


def test_marks_that_make_no_sense_are_refused(result):
    everything = np.ones(result.scan.grid.shape, bool)
    for marks, said in (
        ({"inside": everything[1:]}, "has shape"),
        ({"inside": everything, "outside": everything}, "both inside and outside"),
        ({"edge": [(1, 2)]}, "must list"),
        ({"edge": [(1, 2, np.nan)]}, "must list"),
        ({"edge": [(-3, 2, 2)]}, "must list"),
    ):
        with pytest.raises(UQViewerError, match=said):
            api.refine(result, "CTV", **marks)
    with pytest.raises(UQViewerError, match="no structure Liver"):
        api.refine(result, "Liver")


def test_the_worker_refines_a_scan_that_it_has_not_predicted(result, model, pelvis_and_labels):
    inside, outside = sagittal_outline(pelvis_and_labels[1] == 1)
    refinement = Refinement(result.review(), 1, Marks(BoxedMask.of(inside), BoxedMask.of(outside)))
    replies = queue.SimpleQueue()
    worker = Worker(model, "cpu", replies.put)
    try:
        id = worker.refine(result.scan, refinement.task(result.prediction))
        reply = replies.get(timeout=200)
    finally:
        worker.close()
    assert (type(reply), reply.id) == (Refined, id)
    assert (
        volume_dice(reply.mask.whole(inside.shape), api.refine(result, "CTV", inside, outside))
        > 0.999
    )


def test_training_changes_the_network_and_survives_saving(tmp_path, pelvis_and_labels, prediction):
    examples = list(error_examples(*pelvis_and_labels, prediction.maps))
    network = RefinerNetwork()
    assert not network.head.weight.any()
    fit_refiner(network, examples, 3, lambda text: None)
    network.save(tmp_path / "refiner")
    loaded = RefinerNetwork.load(tmp_path / "refiner").head.weight
    assert loaded.any()
    assert loaded.numpy() == pytest.approx(network.head.weight.detach().numpy(), abs=1e-4)
    (tmp_path / "refiner").write_bytes(b"damaged")
    with pytest.raises(UQViewerError, match="damaged"):
        RefinerNetwork.load(tmp_path / "refiner")
