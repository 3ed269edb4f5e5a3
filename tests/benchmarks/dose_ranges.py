"""A simulation of goals under contour uncertainty: `python -m tests.benchmarks.dose_ranges`.

Each scan gets a made-up dose that conforms to the model's target, as a plan made on unchecked
contours would. At each stop, a reviewer who is always right sets one stretch of edge equal to the
reference. No person took part.
"""

import argparse
from collections import defaultdict
from itertools import chain

import numpy as np
from scipy import ndimage

from tests.support.data import COHORT
from tests.support.dose import with_band
from uqviewer.cases.sources import read_cases
from uqviewer.dose.effects import Effect, stretches, zone_of
from uqviewer.dose.evaluation import Outcome
from uqviewer.dose.made_up import GOALS, conformal_dose
from uqviewer.dose.voxels import DoseOnScan
from uqviewer.formats.goals import parse_goal
from uqviewer.imaging.masks import EMPTY, BoxedMask, masks_of
from uqviewer.inference.prediction import KEPT_PASSES
from uqviewer.networks.folder import open_model
from uqviewer.triage.band import band_of
from uqviewer.triage.findings.doubts import HALVING_MM
from uqviewer.triage.profile import open_profile

FURTHER_FIGURES = ("Dmean < 0 Gy", "D1cc < 0 Gy")
BY_DOSE, BY_DISTANCE = "By dose", "By distance"
BY_DISTANCE_AND_GOAL = "By distance, on structures with an open goal"
FEW_STOPS = 10


class Simulation:
    def __init__(self, reference, prediction, profile):
        structures = prediction.model.structures
        self.labels = {s.name: n for n, s in enumerate(structures, start=1) if s.name in GOALS}
        self.prediction, self.grid = prediction, prediction.grid
        self.drawn, self.true = (
            defaultdict(lambda: EMPTY, masks_of(each)) for each in (prediction.labels, reference)
        )
        self.bands = {n: band_of(prediction, profile, n) for n in self.labels.values()}
        target = self.drawn[self.labels["CTV"]]
        self.on_scan = DoseOnScan(conformal_dose(target, self.grid), self.grid)
        outside = ~target.whole(self.grid.shape)
        away_mm = ndimage.distance_transform_edt(outside, self.grid.spacing_mm)
        self.nearness = 0.5 ** (away_mm / HALVING_MM)

    def goals(self, name, mask, band=None, further=()):
        goals = [parse_goal(text) for text in (*GOALS[name], *further)]
        return self.on_scan.evaluate(name, mask, goals, band).goals

    def ranges(self):
        """For each figure: its name, whether the range and the passes hold it, and the width."""
        for name, label in self.labels.items():
            band = self.bands[label].outer - self.bands[label].inner
            ours = self.goals(name, self.drawn[label], band, FURTHER_FIGURES)
            true = self.goals(name, self.true[label], None, FURTHER_FIGURES)
            passes = [self.goals(name, mask, None, FURTHER_FIGURES) for mask in self.passes(label)]
            for result, truth, *each_pass in zip(ours, true, *passes, strict=True):
                if None not in (result.value, truth.value):
                    values = [each.value for each in each_pass if each.value is not None]
                    low, high = result.value_range
                    held = low <= truth.value <= high, min(values) <= truth.value <= max(values)
                    metric = result.goal.metric
                    yield f"{name} {metric}, {metric.unit}", *held, high - low

    def passes(self, label):
        slices = range(self.grid.shape[0])
        drawn = np.stack([self.prediction.maps.drawn(n, label, KEPT_PASSES) for n in slices], 1)
        return map(BoxedMask.of, drawn)

    def review(self, order):
        """How many goals depend on the contour at each stop, and the goals before and after."""
        masks = {name: self.drawn[label] for name, label in self.labels.items()}
        bands, waiting = {}, []
        for name, label in self.labels.items():
            band = self.bands[label]
            bands[name] = band.outer - band.inner
            waiting += [(name, each) for each in stretches(label, name, band.outer, self.grid)]

        def by_distance(stop):
            """As findings are ranked with no dose: doubtful volume, less so far from the target."""
            doubtful = zone_of(stop[1]) & bands[stop[0]]
            return self.nearness[doubtful.box][doubtful.voxels].sum()

        waiting.sort(key=by_distance, reverse=True)
        results = {name: self.goals(name, masks[name], bands[name]) for name in masks}
        before, counts = [r for each in results.values() for r in each], []
        while open_goals := [
            r for each in results.values() for r in each if r.outcome is Outcome.DEPENDS
        ]:
            counts.append(len(open_goals))
            names = {result.structure for result in open_goals}
            stop = next(s for s in waiting if order == BY_DISTANCE or s[0] in names)
            if order == BY_DOSE:
                name = open_goals[0].structure
                effects = [
                    Effect(self.on_scan, result, masks[name], bands[name])
                    for result in open_goals
                    if result.structure == name
                ]
                own = (each for each in waiting if each[0] == name)
                stop = max(own, key=lambda s: sum(effect.within(s[1]) for effect in effects))
            waiting.remove(stop)
            name, corrected = stop[0], zone_of(stop[1])
            masks[name] = (masks[name] - corrected) | (self.true[stop[1].label] & corrected)
            bands[name] -= corrected
            results[name] = self.goals(name, masks[name], bands[name])
        return counts, before, [r for each in results.values() for r in each]

    def true_outcomes(self):
        return [r.outcome for n, k in self.labels.items() for r in self.goals(n, self.true[k])]


def report(simulations):
    figures = defaultdict(list)
    for simulation in simulations:
        for name, *row in simulation.ranges():
            figures[name].append(row)
    for name, rows in figures.items():
        held, by_passes, widths = np.array(rows).T
        print(
            f"  {name}: held {held.sum():.0f} of {len(rows)} (passes alone {by_passes.sum():.0f}); "
            f"median width {np.median(widths):.1f}"
        )
    held, by_passes, _ = np.concatenate(list(figures.values())).T
    print(f"All: held {held.sum():.0f} of {len(held)}; passes alone {by_passes.sum():.0f}.")

    truth = [outcome for simulation in simulations for outcome in simulation.true_outcomes()]
    for order in (BY_DOSE, BY_DISTANCE, BY_DISTANCE_AND_GOAL):
        counts, before, after = zip(*(each.review(order) for each in simulations), strict=True)
        stops = list(map(len, counts))
        right = sum(r.outcome is true for r, true in zip(chain(*after), truth, strict=True))
        left = sum(each[FEW_STOPS] for each in counts if len(each) > FEW_STOPS)
        print(
            f"{order}: {sum(stops)} stops, median {np.median(stops):g}; {left} goals are open "
            f"after {FEW_STOPS} stops; in the end {right} of {len(truth)} are right."
        )
    pairs = list(zip(chain(*before), truth, strict=True))
    depending = sum(result.outcome is Outcome.DEPENDS for result, _ in pairs)
    wrong = sum(result.outcome not in (true, Outcome.DEPENDS) for result, true in pairs)
    misled = sum(
        result.value is not None and result.goal.is_met_by(result.value) != (true is Outcome.MET)
        for result, true in pairs
    )
    print(
        f"Before review, {depending} of {len(pairs)} goals depend on the contour, and {wrong} of "
        f"the others are wrong. With no range, {misled} would be wrong."
    )


def main():
    from uqviewer.inference.predictor import Predictor

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--model")
    parser.add_argument("--profile")
    parser.add_argument("--reach", type=float, help="of every band, in place of the profile's")
    options = parser.parse_args()
    model = open_model(options.model)
    predictor, profile, results = Predictor(model, "auto"), open_profile(model, options.profile), []
    for case in read_cases(COHORT):
        if case.split == options.split:
            scan, reference = case.load(model.settings.structures, model.settings.input)
            results.append((reference, predictor.predict(scan)))
    if options.reach:
        profile = with_band(profile, options.reach)
    print(f"Model {model.settings.name}, {options.split} split.")
    report([Simulation(*result, profile) for result in results])


if __name__ == "__main__":
    main()
