"""A simulation of corrections: `python -m tests.benchmarks.refinement --split test`.

Outlines and clicks are taken from the reference, so no person took part. Bladder, rectum and
vesicle figures are against model-labelled masks.
"""

import argparse
import time

import numpy as np
from scipy import ndimage

from tests.support.data import COHORT
from uqviewer.cases.sources import read_cases
from uqviewer.imaging.agreement import surface
from uqviewer.imaging.boxes import corner, grown, joined
from uqviewer.imaging.masks import BoxedMask, masks_of
from uqviewer.imaging.planes import CORONAL, SAGITTAL, TRANSVERSE, Plane
from uqviewer.imaging.shapes import signed_distance_mm
from uqviewer.networks.folder import open_model
from uqviewer.refinement.marks import Marks
from uqviewer.refinement.refine import refined_mask
from uqviewer.refinement.task import RefinementTask

GOAL_DICE, MOST_ACTIONS = 0.93, 30


def dice(first, second):
    return 2 * (first & second).count / (first.count + second.count)


class Reviewer:
    """Knows the reference. `refine(mask, marks, drawn)` is the tool that it works with."""

    def __init__(self, grid, drawn, truth, refine):
        self.grid, self.drawn, self.truth, self.refine = grid, drawn, truth, refine
        self.box = grown(joined(drawn.box, truth.box), 10 / np.array(grid.spacing_mm), grid.shape)
        self.rng = np.random.default_rng(0)

    def outline(self, axis, index=None, unsteady_mm=0, part=np.s_[:]):
        """Through the middle of the model's contour, unless `index` says where."""
        middle = round(np.nonzero(self.drawn.voxels)[axis].mean()) + self.drawn.box[axis].start
        plane = Plane(axis, middle if index is None else index)
        box, spacing_mm = plane.box(plane.pair(self.box)), plane.spacing_mm(self.grid)
        inside = plane.flat(self.truth.within(box))
        if unsteady_mm:
            wobble = ndimage.gaussian_filter(
                self.rng.normal(size=inside.shape), np.divide(4, spacing_mm)
            )
            inside = signed_distance_mm(inside, spacing_mm) < wobble / wobble.std() * unsteady_mm
        marked = np.zeros(inside.shape, bool)
        marked[part] = True
        return Marks(*(BoxedMask.of(plane.thick(s & marked), box) for s in (inside, ~inside)))

    def lower_half(self):
        return self.outline(SAGITTAL, part=np.s_[: (self.box[0].stop - self.box[0].start) // 2])

    def after(self, marks):
        return dice(self.refine(self.drawn, marks, marks), self.truth)

    def after_clicks(self, count):
        """Each is on the true edge, where the contour that the last one left is most wrong."""
        truth, mask, marks = self.truth.within(self.box), self.drawn, Marks()
        edge = self._edge_points(truth)
        for _ in range(count):
            distance_mm = signed_distance_mm(mask.within(self.box), self.grid.spacing_mm)
            errors_mm = np.abs(ndimage.map_coordinates(distance_mm, edge.T, order=1))
            click = Marks(edge=(tuple(edge[errors_mm.argmax()] + corner(self.box)),))
            marks = click.over(marks)
            mask = self.refine(mask, marks, click)
        return dice(mask, self.truth)

    def after_scattered_clicks(self, count):
        """Anywhere on the true edge, and all given at once."""
        edge = np.argwhere(surface(self.truth.voxels)) + corner(self.truth.box)
        return self.after(Marks(edge=tuple(map(tuple, self.rng.choice(edge, count)))))

    def actions_with_pen(self):
        """One whole outline at a time: sagittal, coronal, and then the worst slice."""
        mask, marks = self.drawn, Marks()
        for actions in range(MOST_ACTIONS):
            if dice(mask, self.truth) >= GOAL_DICE:
                return actions
            if actions < 2:
                drawn = self.outline((SAGITTAL, CORONAL)[actions])
            else:
                drawn = self.outline(TRANSVERSE, self._worst_slice(mask))
            marks = drawn.over(marks)
            mask = self.refine(mask, marks, drawn)
        return MOST_ACTIONS

    def actions_by_slice(self):
        """With the transverse tools alone: each action mends the largest wrong patch exactly."""
        truth, mask = self.truth.within(self.box), self.drawn.within(self.box)
        in_slice = np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0)))
        patches = [
            (size, sign)
            for wrong, sign in ((truth & ~mask, 1), (mask & ~truth, -1))
            for size in np.bincount(ndimage.label(wrong, in_slice)[0].ravel())[1:]
        ]
        shared, total = (truth & mask).sum(), truth.sum() + mask.sum()
        for actions, (size, sign) in enumerate(sorted(patches, reverse=True)[:MOST_ACTIONS]):
            if 2 * shared / total >= GOAL_DICE:
                return actions
            shared, total = shared + size * (sign > 0), total + sign * size
        return MOST_ACTIONS

    def _worst_slice(self, mask):
        wrong = mask ^ self.truth
        return int(wrong.voxels.sum(axis=(1, 2)).argmax()) + wrong.box[0].start

    @staticmethod
    def _edge_points(mask):
        faces = [np.argwhere(np.diff(mask, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)]
        return np.concatenate(faces)


TRIALS = {
    "No correction": lambda r: dice(r.drawn, r.truth),
    "One sagittal outline": lambda r: r.after(r.outline(SAGITTAL)),
    "Sagittal and coronal": lambda r: r.after(r.outline(SAGITTAL).over(r.outline(CORONAL))),
    "Ten clicks, each where the edge is most wrong": lambda r: r.after_clicks(10),
    "Ten clicks anywhere on the edge": lambda r: r.after_scattered_clicks(10),
    "A sagittal outline that strays by 1 mm": lambda r: r.after(r.outline(SAGITTAL, unsteady_mm=1)),
    "The lower half of a sagittal outline": lambda r: r.after(r.lower_half()),
    f"Outlines to reach Dice {GOAL_DICE}": Reviewer.actions_with_pen,
    "Strokes to reach it, slice by slice": Reviewer.actions_by_slice,
}


def reviewer_for(scan, reference, prediction, label, refiner):
    def interpolate(mask, marks, drawn):
        return refined_mask(mask, scan.grid, marks, drawn)

    def with_network(mask, marks, drawn):
        probability, grid = (
            prediction.maps.working_probabilities[label],
            prediction.maps.working_grid,
        )
        return refiner.refine(scan, RefinementTask(mask, marks, drawn, probability, grid))

    refine = with_network if refiner else interpolate
    drawn, truth = masks_of(prediction.labels)[label], masks_of(reference)[label]
    return Reviewer(scan.grid, drawn, truth, refine)


def main():
    from uqviewer.inference.predictor import Predictor
    from uqviewer.inference.refiner import NetworkRefiner

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--model")
    parser.add_argument("--label", type=int, default=1)
    options = parser.parse_args()
    model = open_model(options.model)
    predictor, refiner = Predictor(model, "cpu"), NetworkRefiner.of(model)
    results, ratios = [], []
    for case in read_cases(COHORT):
        if case.split == options.split:
            scan, reference = case.load(model.settings.structures, model.settings.input)
            started = time.perf_counter()
            results.append((scan, reference, predictor.predict(scan)))
            inference = time.perf_counter() - started
            reviewer = reviewer_for(*results[-1], options.label, refiner)
            marks, started = reviewer.outline(SAGITTAL), time.perf_counter()
            reviewer.refine(reviewer.drawn, marks, marks)
            ratios.append((time.perf_counter() - started) / inference)
    name = model.settings.structures[options.label - 1].name
    print(f"{model.settings.name}, {name}, {len(results)} {options.split} scans. Mean Dice:\n")
    print("| Simulated correction | Interpolation | Network |\n|---|---|---|")
    for title, trial in TRIALS.items():
        means = (
            np.mean([trial(reviewer_for(*each, options.label, tool)) for each in results])
            for tool in (None, refiner)
        )
        print(f"| {title} | {' | '.join(f'{mean:.3f}' for mean in means)} |", flush=True)
    print(f"\nA refinement takes {np.median(ratios):.2f} of an inference's time (median).")


if __name__ == "__main__":
    main()
