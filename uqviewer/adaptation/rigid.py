"""Finding the prior's target in today's scan, and turning it to fit."""

from dataclasses import dataclass

import numpy as np
import SimpleITK
from scipy import fft

from uqviewer.adaptation.regions import Placed, box_on
from uqviewer.adaptation.texture import Texture, coarse_grid, texture_of
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import box_shape, is_empty, whole_box
from uqviewer.imaging.reslicing import itk_image, reslice
from uqviewer.imaging.scan import Scan


@dataclass(frozen=True)
class Level:
    spacing_mm: float
    neighbourhood_mm: float
    #: The tissue this near to the target takes part.
    margin_mm: float
    first_step_mm: float
    samples: int


COARSE, FINE = Level(2.5, 7, 8, 1.5, 2500), Level(1.5, 4, 14, 0.7, 5000)
# The images are kept this far round the target, so that the neighbourhoods are whole.
SURROUNDINGS_MM = 25
# How far from where the model sees today's target the prior's is looked for.
SEARCH_MM = 50
MOST_SEARCH_VOXELS = 1_000_000
# A turn of one radian counts as a move of this length, which is about a prostate's radius.
LEVER_MM = 20
MOST_STEPS = 30


@dataclass(frozen=True, eq=False)
class RigidMatch:
    #: 4 x 4, from positions in the prior to today's.
    to_today: Array
    #: The correlation of the two images' textures in and round the target.
    match: float


def match_rigidly(
    prior: Scan, target: Placed, today: Scan, model_target: Placed | None
) -> RigidMatch:
    """The scans' coordinates are not trusted: they may have different frames of reference."""
    centre_mm, around = target.centre_mm, target.box_on(prior.grid, SURROUNDINGS_MM)
    if is_empty(target.box_on(prior.grid, 0)):
        return RigidMatch(np.eye(4), 0.0)
    earlier, finer = (
        texture_of(prior, coarse_grid(prior.grid, around, level.spacing_mm), level.neighbourhood_mm)
        for level in (COARSE, FINE)
    )
    box = model_target.box_on(today.grid, SEARCH_MM) if model_target else None
    grid = coarse_grid(
        today.grid, box or whole_box(today.grid.shape), COARSE.spacing_mm, MOST_SEARCH_VOXELS
    )
    later = texture_of(today, grid, COARSE.neighbourhood_mm)

    # Either guess can be wrong: the search on a changed rectum, and the model on an odd scan.
    guesses_mm = [_best_place_mm(earlier, target, later)]
    guesses_mm += [model_target.centre_mm] if model_target else []
    moves = [SimpleITK.Euler3DTransform(centre_mm.tolist()) for _ in guesses_mm]
    for move, guess_mm in zip(moves, guesses_mm, strict=True):
        move.SetTranslation((guess_mm - centre_mm).tolist())
    move = max(moves, key=lambda each: _fit(each, earlier, target, later, COARSE))

    box = box_on(today.grid, finer.grid, move=_matrix(move))
    if is_empty(box):
        return RigidMatch(_matrix(move), 0.0)
    grid = coarse_grid(today.grid, box, FINE.spacing_mm)
    match = _fit(move, finer, target, texture_of(today, grid, FINE.neighbourhood_mm), FINE)
    return RigidMatch(_matrix(move), match)


def _best_place_mm(earlier: Texture, target: Placed, later: Texture) -> Array:
    """Where the target's surroundings correlate best with today's scan, of every place at once."""
    size_mm = np.multiply(box_shape(target.mask.box), target.grid.spacing_mm)
    half = np.ceil((size_mm / 2 + 2 * COARSE.margin_mm) / later.grid.spacing_mm).astype(int)
    grid = later.grid.part(later.grid.to_indices(target.centre_mm) - half, 2 * half + 1)
    template = reslice(earlier.values, earlier.grid, grid)
    template *= target.surroundings_on(grid, COARSE.margin_mm)
    shape = [fft.next_fast_len(size, real=True) for size in np.add(later.grid.shape, 2 * half)]
    spectrum = fft.rfftn(later.values, shape) * fft.rfftn(template[::-1, ::-1, ::-1], shape)
    scores = fft.irfftn(spectrum, shape)[tuple(map(slice, half, half + later.grid.shape))]
    return later.grid.to_patient_mm(np.unravel_index(scores.argmax(), scores.shape))


def _fit(
    move: SimpleITK.Euler3DTransform, earlier: Texture, target: Placed, later: Texture, level: Level
) -> float:
    """Improves `move` in place, and returns the correlation that it reaches."""
    part = earlier.part(target.box_on(earlier.grid, level.margin_mm))
    region = target.surroundings_on(part.grid, level.margin_mm)
    method = SimpleITK.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(itk_image(region, part.grid) > 0)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1.0, level.samples / max(1, int(region.sum()))), seed=1)
    # Gradients at the sampled points alone cost less than gradients of the whole images.
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetOptimizerAsRegularStepGradientDescent(
        level.first_step_mm, level.first_step_mm / 10, MOST_STEPS, relaxationFactor=0.6
    )
    method.SetOptimizerScales([LEVER_MM**2] * 3 + [1] * 3)
    method.SetInitialTransform(move, inPlace=True)
    # One thread adds up in one order, so that the result is the same on every computer.
    method.SetNumberOfWorkUnits(1)
    try:
        method.Execute(part.image, later.image)
    except RuntimeError:
        # ITK raises when the images are too small, or hardly overlap.
        return 0.0
    match = -method.GetMetricValue()
    return float(match) if -1 <= match <= 1.001 else 0.0


def _matrix(move: SimpleITK.Euler3DTransform) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(move.GetMatrix(), (3, 3))
    matrix[:3, 3] = move.TransformPoint([0, 0, 0])
    return matrix
