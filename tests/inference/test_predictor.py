import numpy as np
import pytest
import torch
from scipy import ndimage

from tests.support.data import make_grid
from uqviewer.errors import UQViewerError
from uqviewer.imaging.agreement import volume_dice as dice
from uqviewer.imaging.resampling import Resampler, regrid
from uqviewer.imaging.scan import Scan
from uqviewer.inference import archive
from uqviewer.inference.devices import choose_device, fast_dtype
from uqviewer.inference.prediction import Sampling
from uqviewer.inference.predictor import Predictor
from uqviewer.inference.statistics import RunningStatistics
from uqviewer.triage.assessment import assess


def lowest_dice(one, other):
    return min(dice(one == label, other == label) for label in (1, 2, 3))


def test_the_synthetic_pelvis_is_contoured_without_a_shift(prediction, pelvis_and_labels):
    truth = pelvis_and_labels[1]
    assert lowest_dice(prediction.labels, truth) > 0.85
    for label in (2, 3):
        found, drawn = (ndimage.center_of_mass(x == label) for x in (prediction.labels, truth))
        assert np.abs(np.subtract(found, drawn))[2] < 0.5


def test_the_seed_decides_the_result(model, pelvis, prediction):
    fresh = Predictor(model, "cpu")
    again, other = fresh.predict(pelvis), fresh.predict(pelvis, Sampling(seed=1))
    assert np.array_equal(again.maps.working_probabilities, prediction.maps.working_probabilities)
    assert again.mean_mi == prediction.mean_mi != other.mean_mi


def test_batch_size_and_number_format_leave_the_result(model, profile, predictor, pelvis):
    exact = Predictor(model, "cpu", exact=True).predict(pelvis)
    for batch_size in (3, 50):
        fast = predictor.predict(pelvis, batch_size=batch_size)
        assert lowest_dice(fast.labels, exact.labels) >= 0.995
        assert np.abs(fast.maps.entropy_volume() - exact.maps.entropy_volume()).max() < 0.15
        assert fast.undecided_mi == pytest.approx(exact.undecided_mi, rel=0.01)
        assert assess(fast, profile).verdict.level == assess(exact, profile).verdict.level


def test_maps_obey_their_bounds_and_cannot_be_changed(prediction):
    maps = prediction.maps
    for label, top in ((None, np.log(4)), (1, np.log(2))):
        entropy, information = maps.entropy_volume(label), maps.mutual_information_volume(label)
        assert 0 <= information.min() < information.max() < entropy.max() <= top + 1e-5
        assert (information <= entropy + 1e-5).all()
    assert np.array_equal(maps.probabilities(12).argmax(axis=0), prediction.labels[12])
    with pytest.raises(ValueError, match="read-only"):
        prediction.labels[0] = 1


def test_torch_running_out_of_memory_is_a_memory_error(monkeypatch, predictor, pelvis):
    monkeypatch.setattr(RunningStatistics, "add", lambda *_: torch.empty(2**55))
    with pytest.raises(MemoryError):
        predictor.predict(pelvis)


def test_the_variance_channel_lights_the_borders(prediction):
    maps, inside = prediction.maps, prediction.labels[12] > 0
    border = ndimage.binary_dilation(inside) & ~ndimage.binary_erosion(inside)
    assert maps.aleatoric(12)[border].mean() > 2 * maps.aleatoric(12)[inside & ~border].mean()
    assert np.allclose(maps.total(12), maps.entropy(12) + maps.aleatoric(12))
    assert np.allclose(maps.least_confidence(12), 1 - maps.probabilities(12).max(axis=0))


def test_provisional_masks_are_near_the_result_and_leave_it_alone(predictor, pelvis, prediction):
    early = []
    again = predictor.predict(pelvis, provisional=early.append)
    assert np.array_equal(again.labels, prediction.labels)
    assert len(early) == 1
    assert lowest_dice(early[0], prediction.labels) > 0.95


def test_a_prediction_survives_its_archive_and_damage_is_noticed(prediction):
    stored = archive.to_bytes(prediction)
    again = archive.from_bytes(stored)
    assert np.array_equal(again.labels, prediction.labels)
    assert np.array_equal(again.maps.total(12), prediction.maps.total(12))
    assert archive.to_bytes(again) == stored
    for damaged in (stored[:-1], stored[:500] + b"?" + stored[501:], b""):
        with pytest.raises(UQViewerError, match="damaged"):
            archive.from_bytes(damaged)


def test_running_out_of_memory_halves_the_batch(monkeypatch, predictor, pelvis, prediction):
    add = RunningStatistics.add

    def small_batches_only(self, output):
        if len(output) > 12:
            raise torch.OutOfMemoryError
        add(self, output)

    monkeypatch.setattr(RunningStatistics, "add", small_batches_only)
    assert lowest_dice(predictor.predict(pelvis).labels, prediction.labels) >= 0.995


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("slope", "offset"), [(1e-3, -5), (1e35, 0), (1e-35, 0)])
def test_the_scanners_units_do_not_matter(predictor, pelvis, prediction, slope, offset):
    rescaled = Scan.from_array(pelvis.voxels * slope + offset, pelvis.grid)
    assert lowest_dice(predictor.predict(rescaled).labels, prediction.labels) > 0.995


def test_thin_slices_and_oblong_pixels_give_the_same_contours(predictor, pelvis, prediction):
    grid = regrid(pelvis.grid, (72, 192, 320), (1, 1, 0.6))
    thin = predictor.predict(
        Scan.from_array(Resampler(pelvis.grid, grid).volume(pelvis.voxels), grid)
    )
    back = Resampler(grid, pelvis.grid)
    for label in (1, 2, 3):
        assert dice(back.volume(thin.labels == label) > 0.5, prediction.labels == label) > 0.93


@pytest.mark.parametrize("spacing_mm", [(300, 70, 90), (0.003, 0.0007, 0.0009)])
def test_absurd_spacing_is_refused(predictor, spacing_mm):
    with pytest.raises(UQViewerError, match="check its voxel spacing"):
        predictor.predict(Scan.from_array(np.ones((6, 10, 8)), make_grid(spacing_mm=spacing_mm)))


def test_bfloat16_is_not_emulated(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert fast_dtype(torch.device("cpu")) == torch.float32


@pytest.mark.parametrize(("available", "chosen"), [(True, "cuda"), (False, "cpu")])
def test_auto_takes_a_gpu_when_there_is_one(monkeypatch, available, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    assert choose_device("auto").type == chosen


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_the_gpu_agrees_with_the_cpu(model, profile, pelvis, prediction):
    on_gpu = Predictor(model, "cuda").predict(pelvis)
    assert lowest_dice(on_gpu.labels, prediction.labels) >= 0.995
    assert assess(on_gpu, profile).verdict.level == assess(prediction, profile).verdict.level
