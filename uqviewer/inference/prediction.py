"""What the model says about one scan. It never changes once made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage

from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array, Floats, Labels, Mask
from uqviewer.imaging.boxes import Box, box_grid, covered_box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.resampling import Resampler
from uqviewer.imaging.scan import Acquisition
from uqviewer.inference.measures import binary_entropy, predictive_entropy
from uqviewer.networks.settings import ModelSettings

# A voxel is undecided when no class reaches this mean probability.
DECIDED_PROBABILITY = 0.9
# Fainter probabilities are left out of areas, or the size of the background would count.
FAINT_PROBABILITY = 0.01
# One pass has no spread to measure.
PASS_RANGE = (2, 10_000)
# The first passes' own masks are kept, one bit each: as many as a float32 sum holds exactly.
KEPT_PASSES = 24


@dataclass(frozen=True)
class Sampling:
    passes: int = 50
    seed: int = 0

    def __post_init__(self) -> None:
        fewest, most = PASS_RANGE
        if not fewest <= self.passes <= most:
            raise UQViewerError(
                f"The number of passes is {self.passes}; choose {fewest} to {most:,}."
            )
        if self.seed < 0:
            raise UQViewerError(f"The seed is {self.seed}; choose 0 or more.")


@dataclass(frozen=True, eq=False)
class Maps:
    """Probabilities and uncertainty in nats, one slice of the scan's grid at a time.

    They are kept on the network's coarser grid, cut down to the anatomy, because eight volumes on
    a planning scan's own grid would take gigabytes. Beyond it all is certain background.
    `label` is a structure's label value, or None for all classes.
    """

    grid: Grid
    working_grid: Grid
    working_probabilities: Floats = field(repr=False)
    working_mutual_information: Floats = field(repr=False)
    #: (structure, slice, row, column): bit n says that pass n drew the voxel.
    working_drawings: Array = field(repr=False)
    #: The mean of the variance channel, for a network that has one.
    working_variance: Floats | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.working_probabilities.flags.writeable = False
        self.working_mutual_information.flags.writeable = False

    @cached_property
    def box(self) -> Box:
        """The part of the scan's grid that the working grid covers."""
        return covered_box(self.grid, self.working_grid)

    @property
    def has_variance(self) -> bool:
        return self.working_variance is not None

    def probability(self, index: int, label: int) -> Floats:
        return self._plane(index, self.working_probabilities[label], outside=float(label == 0))

    def probabilities(self, index: int) -> Floats:
        """(class, row, column), with the background first."""
        classes = range(len(self.working_probabilities))
        return np.stack([self.probability(index, label) for label in classes])

    def boxed_probabilities(self, index: int) -> Floats:
        """As `probabilities`, within `box`, for a slice that it holds."""
        return np.stack([self._boxed(index, volume) for volume in self.working_probabilities])

    def entropy(self, index: int, label: int | None = None) -> Floats:
        if label is None:
            return self._place(index, lambda: predictive_entropy(self.boxed_probabilities(index)))
        volume = self.working_probabilities[label]
        return self._place(index, lambda: binary_entropy(self._boxed(index, volume)))

    def mutual_information(self, index: int, label: int | None = None) -> Floats:
        return self._plane(index, self.working_mutual_information[label or 0])

    def drawn(self, index: int, label: int, passes: int) -> Mask:
        """(pass, row, column): the masks that the first passes drew, up to KEPT_PASSES of them."""
        bits = self.working_drawings[label - 1]
        kept = range(min(passes, KEPT_PASSES))
        return np.stack([self._plane(index, bits >> n & 1) > 0.5 for n in kept])

    def aleatoric(self, index: int) -> Floats:
        """Leousi's map: the learned variance of the logits, which has no unit."""
        if self.working_variance is None:
            raise UQViewerError("This model has no variance channel; choose one that has.")
        return self._plane(index, self.working_variance)

    def total(self, index: int, label: int | None = None) -> Floats:
        """Leousi's sum of entropy and aleatoric variance."""
        return self.entropy(index, label) + self.aleatoric(index)

    def least_confidence(self, index: int, label: int | None = None) -> Floats:
        """1 - max softmax."""
        if label is None:
            return self._place(index, lambda: 1 - self.boxed_probabilities(index).max(axis=0))
        probability = self.probability(index, label)
        return np.minimum(probability, 1 - probability)

    def entropy_volume(self, label: int | None = None) -> Floats:
        return self.volume(lambda index: self.entropy(index, label))

    def mutual_information_volume(self, label: int | None = None) -> Floats:
        return self.volume(lambda index: self.mutual_information(index, label))

    def volume(self, plane: Callable[[int], Floats]) -> Floats:
        """Every slice of an uncertainty map. The system gives no memory to the untouched zeros."""
        volume = np.zeros(self.grid.shape, np.float32)
        slices, rows, columns = self.box
        for index in range(slices.start, slices.stop):
            volume[index, rows, columns] = plane(index)[rows, columns]
        return volume

    @cached_property
    def _resampler(self) -> Resampler:
        return Resampler(self.working_grid, box_grid(self.grid, self.box))

    def _boxed(self, index: int, volume: Array) -> Floats:
        return self._resampler.plane(volume, index - self.box[0].start)

    def _plane(self, index: int, volume: Array, outside: float = 0) -> Floats:
        return self._place(index, lambda: self._boxed(index, volume), outside)

    def _place(self, index: int, boxed: Callable[[], Array], outside: float = 0) -> Floats:
        plane = np.full(self.grid.shape[1:], outside, np.float32)
        slices, rows, columns = self.box
        if slices.start <= index < slices.stop:
            plane[rows, columns] = boxed()
        return plane


@dataclass(frozen=True, eq=False)
class SliceSummaries:
    """Each is (structure, slice)."""

    contoured_mm2: Array
    #: The sum of the probabilities.
    expected_mm2: Array
    #: The sum of the probabilities inside the contour.
    expected_overlap_mm2: Array
    peak_probability: Array


@dataclass(frozen=True, eq=False)
class Prediction:
    model: ModelSettings
    sampling: Sampling
    #: Where it ran, in words, such as "CPU, bfloat16".
    device: str
    acquisition: Acquisition
    maps: Maps
    #: The most probable class of each voxel, on the scan's grid.
    labels: Labels = field(repr=False)
    slices: SliceSummaries = field(repr=False)
    mean_mi: float
    #: Mean mutual information over the undecided voxels, or None if there are none.
    undecided_mi: float | None
    #: (structure, pass): the volume that each pass drew.
    pass_volumes_ml: Array = field(repr=False)
    #: Small summaries of the image and its features, by which triage knows an unfamiliar scan.
    descriptors: Mapping[str, Array] = field(repr=False)

    @property
    def grid(self) -> Grid:
        return self.maps.grid

    @property
    def volumes_ml(self) -> list[float]:
        areas_mm2 = self.slices.contoured_mm2.sum(axis=1)
        return [float(area) * self.grid.spacing_mm[0] / 1000 for area in areas_mm2]


def most_probable(probabilities: Floats, working_grid: Grid, grid: Grid) -> Labels:
    """Labels on `grid`, from (class, ...) probabilities on a part of its working grid."""
    labels, box = np.zeros(grid.shape, np.uint8), covered_box(grid, working_grid)
    resampler = Resampler(working_grid, box_grid(grid, box))
    for index, plane in enumerate(labels[box]):
        _draw([resampler.plane(volume, index) for volume in probabilities], plane)
    return labels


def _draw(probabilities: Floats | list[Floats], plane: Labels) -> None:
    """Several times faster than argmax over the first axis."""
    best = probabilities[0].copy()
    for label, probability in enumerate(probabilities[1:], start=1):
        plane[probability > best] = label
        np.maximum(best, probability, out=best)


def _keep_largest(labels: Labels) -> None:
    for label in range(1, labels.max() + 1):
        parts, count = ndimage.label(labels == label, np.ones((3, 3, 3)))
        if count > 1:
            labels[(parts > 0) & (parts != 1 + np.bincount(parts.ravel())[1:].argmax())] = 0


def summarise(
    maps: Maps,
    model: ModelSettings,
    sampling: Sampling,
    device: str,
    acquisition: Acquisition,
    pass_volumes_ml: Array,
    descriptors: Mapping[str, Array],
) -> Prediction:
    """Draw the masks on the scan's grid, and reduce the maps to what triage needs."""
    grid = maps.grid
    labels = np.zeros(grid.shape, np.uint8)
    sums = np.zeros((4, len(model.structures), grid.shape[0]))
    if model.keep_largest:
        labels = most_probable(maps.working_probabilities, maps.working_grid, grid)
        _keep_largest(labels[maps.box])
    for index, plane in enumerate(labels[maps.box], start=maps.box[0].start):
        probabilities = maps.boxed_probabilities(index)
        if not model.keep_largest:
            _draw(probabilities, plane)
        for label, probability in enumerate(probabilities[1:], start=1):
            inside = probability[plane == label]
            visible = probability[probability >= FAINT_PROBABILITY]
            sums[:, label - 1, index] = len(inside), visible.sum(), inside.sum(), probability.max()
    sums[:3] *= grid.spacing_mm[1] * grid.spacing_mm[2]
    labels.flags.writeable = sums.flags.writeable = False

    information = maps.working_mutual_information[0]
    voxels_in_scan = labels.size * grid.voxel_ml / maps.working_grid.voxel_ml
    undecided = information[maps.working_probabilities.max(axis=0) < DECIDED_PROBABILITY]
    return Prediction(
        model,
        sampling,
        device,
        acquisition,
        maps,
        labels,
        SliceSummaries(*sums),
        mean_mi=float(information.sum(dtype=np.float64) / voxels_in_scan),
        undecided_mi=float(undecided.mean(dtype=np.float64)) if undecided.size else None,
        pass_volumes_ml=pass_volumes_ml,
        descriptors=descriptors,
    )
