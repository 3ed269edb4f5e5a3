"""A simulation of a reviewer who is always right: `python -m tests.benchmarks.simulated_review`.

At each stop it sets one structure on one slice equal to the reference. The figures are the share
of the wrong voxels that this removes, averaged over scans. No person took part.
"""

import argparse
from itertools import chain

import numpy as np
from scipy import ndimage

from tests.support.data import COHORT
from uqviewer.cases.sources import read_cases
from uqviewer.errors import UQViewerError
from uqviewer.imaging.planes import Plane
from uqviewer.imaging.shapes import signed_distance_mm
from uqviewer.networks.folder import open_model
from uqviewer.review.alternatives import alternatives
from uqviewer.review.edge import EdgeMove
from uqviewer.review.record import ReviewRecord
from uqviewer.triage.findings.finding import TARGET_LABEL
from uqviewer.triage.profile import open_profile
from uqviewer_app.window.state import View

STOPS = (3, 5, 10)
# Organs at risk are adapted within about this distance of the target.
RING_MM = 20
FAR_MM = 2
MOST_NOTCHES = 12
FINDINGS, SLICE_BY_SLICE = "Findings, worst first", "Slice by slice, from the apex"
ENDS_FIRST = "Apex and base first"


class Simulation:
    """Of a review of the structures with these labels."""

    def __init__(self, scan, reference, prediction, profile, labels):
        self.scan, self.reference, self.prediction = scan, reference, prediction
        self.profile, self.labels = profile, labels
        spacing_mm = scan.grid.spacing_mm
        away_mm = ndimage.distance_transform_edt(reference != TARGET_LABEL, sampling=spacing_mm)
        self.ring = away_mm <= RING_MM
        self.far = {
            label: np.array(
                [abs(signed_distance_mm(n == label, spacing_mm[1:])) > FAR_MM for n in reference]
            )
            for label in labels
        }
        self.doubts = None
        self.findings = [
            each for each in self.fresh().finding_queue.findings if each.label in labels
        ]
        self.before = self.errors(prediction.labels)

    def fresh(self):
        record = ReviewRecord(self.scan, self.prediction.model.structures, self.profile)
        record.take_prediction(self.prediction, self.profile, self.doubts)
        self.doubts = record.finding_queue.doubts
        return record

    def errors(self, labels):
        """As (kind, structure, slice): all wrong voxels, and those far from the true outline."""
        found = np.zeros((2, max(self.labels), len(labels)), int)
        for label in self.labels:
            wrong = (labels == label) != (self.reference == label)
            wrong &= self.ring | (label == TARGET_LABEL)
            found[:, label - 1] = wrong.sum(axis=(1, 2)), (wrong & self.far[label]).sum(axis=(1, 2))
        return found

    def share(self, removed):
        return removed.sum(axis=(1, 2)) / self.before.sum(axis=(1, 2)).clip(min=1)

    def visit(self, stops):
        """A slice that is visited twice costs two stops."""
        removed, shares = np.zeros_like(self.before), []
        for label, index in stops[: max(STOPS)]:
            removed[:, label - 1, index] = self.before[:, label - 1, index]
            shares.append(self.share(removed))
        return _at_stops(shares)

    def orders(self):
        """The plain orders keep to the slices of the target, and the empty one at either end."""
        drawn = self.prediction.labels
        filled = np.flatnonzero((drawn == TARGET_LABEL).any(axis=(1, 2))).tolist()
        low, high = filled[0], filled[-1]
        inwards = chain(*zip(filled, filled[::-1], strict=True))
        ends = dict.fromkeys([low, high, low - 1, high + 1, *inwards])

        def every_structure(slices):
            return [
                (label, n)
                for n in slices
                for label in self.labels
                if 0 <= n < len(drawn) and (label == TARGET_LABEL or label in drawn[n])
            ]

        worst = np.argsort(-self.before[0], axis=None)
        return {
            FINDINGS: [(each.label, each.slice_index) for each in self.findings],
            SLICE_BY_SLICE: every_structure(filled),
            ENDS_FIRST: every_structure(ends),
            "Largest errors first, knowing them": [
                (n // len(drawn) + 1, n % len(drawn)) for n in worst
            ],
        }

    def inside_findings(self):
        """It corrects only the marked region, not the rest of the slice."""
        labels, shares = self.prediction.labels.copy(), []
        for finding in self.findings[: max(STOPS)]:
            box = (finding.slice_index, *finding.box[1:])
            own, true = labels[box], self.reference[box]
            matters = finding.region & ((own == finding.label) | (true == finding.label))
            own[matters] = true[matters]
            shares.append(self.share(self.before - self.errors(labels)))
        return _at_stops(shares)

    def with_keys(self, wheel):
        """It takes the best offered contour, if any is better; then turns the wheel once."""
        review, shares = self.fresh().review, []
        for finding in self.findings[: max(STOPS)]:
            self._take_best(review, finding)
            if wheel and finding.kind.is_doubt:
                self._turn_wheel(review, finding)
            shares.append(self.share(self.before - self.errors(review.labels)))
        return _at_stops(shares)

    def _error_at(self, review, finding):
        own, true = (each[finding.box[0]] for each in (review.labels, self.reference))
        return np.count_nonzero((own == finding.label) != (true == finding.label))

    def _take_best(self, review, finding):
        best, least = None, self._error_at(review, finding)
        for choice in alternatives(review, self.prediction, finding):
            if choice.take(review):
                if (error := self._error_at(review, finding)) < least:
                    best, least = choice, error
                review.undo()
        if best:
            best.take(review)

    def _turn_wheel(self, review, finding):
        """It points at the contour next to the thickest error in the marked region."""
        index, label = finding.slice_index, finding.label
        own, wrong = review.labels[index] == label, np.zeros(self.reference.shape[1:], bool)
        wrong[finding.box[1:]] = finding.region
        wrong &= own != (self.reference[index] == label)
        rim = np.argwhere(own & ~ndimage.binary_erosion(own))
        if not (wrong.any() and len(rim)):
            return
        deepest = np.unravel_index(ndimage.distance_transform_edt(wrong).argmax(), wrong.shape)
        point = tuple(rim[np.linalg.norm(rim - deepest, axis=1).argmin()])
        try:
            move = EdgeMove(
                review, self.prediction, Plane(0, index), point, label, View.edge_mm / 2
            )
        except UQViewerError:
            return
        way, errors = -1 if own[deepest] else 1, [self._error_at(review, finding)]
        for _ in range(MOST_NOTCHES):
            move.turn(way)
            errors.append(self._error_at(review, finding))
        move.turn(way * (int(np.argmin(errors)) - MOST_NOTCHES))
        review.finish_edit()

    def results(self):
        return {
            **{name: self.visit(stops) for name, stops in self.orders().items()},
            "Findings, marked region only": self.inside_findings(),
            "Findings, one-key contours only": self.with_keys(wheel=False),
            "Findings, one key and one wheel turn": self.with_keys(wheel=True),
        }


def _at_stops(shares):
    return np.array([[(0, 0), *shares][min(stops, len(shares))] for stops in STOPS])


def report(title, simulations):
    results = [each.results() for each in simulations]
    counts = [len(each.findings) for each in simulations]
    print(f"\n{title}: {len(results)} scans, with {min(counts)} to {max(counts)} findings each.")
    print(f"Error removed after {', '.join(map(str, STOPS))} stops:\n")
    print(f"| Simulated reviewer | All wrong voxels | Over {FAR_MM} mm off |\n|---|---|---|")
    for name in results[0]:
        mean = np.mean([each[name] for each in results], axis=0)
        cells = (", ".join(f"{share:.0%}" for share in column) for column in mean.T)
        print(f"| {name} | {' | '.join(cells)} |")
    for other in (SLICE_BY_SLICE, ENDS_FIRST):
        gains = 100 * np.array([each[FINDINGS][:, 0] - each[other][:, 0] for each in results])
        resamples = np.random.default_rng(0).choice(gains, (5000, len(gains))).mean(axis=1)
        lows, highs = np.percentile(resamples, (2.5, 97.5), axis=0)
        cells = map("{:+.0f} ({:+.0f} to {:+.0f})".format, gains.mean(axis=0), lows, highs)
        print(f"Points gained on '{other}' (95% bootstrap interval): {', '.join(cells)}")


def simulate(results, profile):
    """From each scan with its reference and its prediction."""
    every = range(1, len(profile.structures) + 1)
    for title, labels in (("The target", [TARGET_LABEL]), (f"All, within {RING_MM} mm", every)):
        report(title, [Simulation(*each, profile, labels) for each in results])


def main():
    from uqviewer.inference.predictor import Predictor

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    split, model = parser.parse_args().split, open_model()
    predictor, results = Predictor(model, "auto"), []
    for case in read_cases(COHORT):
        if case.split == split:
            scan, reference = case.load(model.settings.structures, model.settings.input)
            results.append((scan, reference, predictor.predict(scan)))
    print(f"Model {model.settings.name} ({model.settings.weights_sha256[:12]}), {split} split.")
    simulate(results, open_profile(model))


if __name__ == "__main__":
    main()
