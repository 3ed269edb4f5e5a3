"""A dose laid on a review: its DVHs and goals follow the edits, and rank the findings."""

from dataclasses import dataclass, field, replace

import numpy as np

from uqviewer.dose.effects import Effect, stretches, zone_of
from uqviewer.dose.evaluation import GoalResult, StructureDose
from uqviewer.dose.report import DoseReport, goals_for
from uqviewer.dose.voxels import DoseOnScan
from uqviewer.imaging.boxes import joined
from uqviewer.imaging.dose import Dose
from uqviewer.imaging.masks import EMPTY, BoxedMask, union
from uqviewer.imaging.structures import Structure
from uqviewer.review.finding_queue import CORRECTED_SHARE, Status
from uqviewer.review.record import ReviewRecord
from uqviewer.settings import Site
from uqviewer.triage.band import Band
from uqviewer.triage.findings.finding import Finding
from uqviewer.triage.verdict import Level

# A body's outline would hold up every edit, so it is left out unless it has a goal.
LARGEST_ML = 2000
UNFAMILIAR = (
    "The scan is unlike those that the band was calibrated on, so ranges may be too narrow."
)


@dataclass(frozen=True)
class _Evaluated:
    name: str
    mask: BoxedMask
    #: The voxels that may or may not belong, or None if nothing is known of that.
    doubtful: BoxedMask | None
    figures: StructureDose
    effects: dict[GoalResult, Effect]
    _sums: dict[str, float] = field(default_factory=dict)

    def effect_of(self, finding: Finding) -> float:
        if finding.key not in self._sums:
            self._sums[finding.key] = sum(each.within(finding) for each in self.effects.values())
        return self._sums[finding.key]


class DoseReview:
    """`dose` is already placed on the record's scan. Call `update` after each change."""

    def __init__(self, record: ReviewRecord, dose: Dose, site: Site) -> None:
        self.record, self.dose, self._site = record, dose, site
        self._on_scan = DoseOnScan(dose, record.scan.grid)
        self._evaluated: dict[int, _Evaluated] = {}
        self._stretches: dict[int, tuple[Band, list[Finding]]] = {}
        self._doubtful: dict[int, tuple[object, BoxedMask | None]] = {}
        self.report = DoseReport.of(dose, [], site)

    def update(self) -> DoseReport:
        """Only the structures that have changed are evaluated again."""
        review, earlier, notes = self.record.review, self._evaluated, []
        self._evaluated = {}
        for id, structure in review.structures.items():
            name, mask = structure.name, structure.mask
            goals = goals_for(name, self._site)
            if not goals and review.volume_ml(id) > LARGEST_ML:
                notes.append(f"{name} is left out, as it is very large and has no goal.")
                continue
            doubtful = self._doubt(structure) if goals or not structure.recipe else None
            known = earlier.get(id)
            if not known or (known.name, known.mask, known.doubtful) != (name, mask, doubtful):
                figures = self._on_scan.evaluate(name, mask, goals, doubtful)
                effects = {
                    result: Effect(self._on_scan, result, mask, doubtful)
                    for result in figures.goals
                    if doubtful and result.value is not None
                }
                known = _Evaluated(name, mask, doubtful, figures, effects)
            self._evaluated[id] = known
            if goals and mask and doubtful is None:
                notes.append(f"{name} has no calibrated band, so its goals have no range.")
        assessment = self.record.assessment
        if assessment and assessment.verdict.level is not Level.IN_DISTRIBUTION:
            notes += [UNFAMILIAR] * any(each.doubtful for each in self._evaluated.values())
        every = [each.figures for each in self._evaluated.values()]
        self.report = DoseReport.of(self.dose, every, self._site, notes)
        return self.report

    def rank(self, finding: Finding) -> tuple[bool, float, float]:
        """Failed checks stay first. Doubts follow by their effect on the goals, then as usual."""
        known, effect = self._evaluated.get(finding.label), 0.0
        if known and finding.kind.is_doubt:
            effect = known.effect_of(finding)
        return finding.kind.is_doubt, -effect, -finding.weight

    def deciding_edge(self, result: GoalResult) -> Finding | None:
        """The stretch of edge that could move a goal furthest towards its other outcome."""
        found = [(id, each) for id, each in self._evaluated.items() if result in each.effects]
        if not found:
            return None
        id, known = found[0]
        effect, structure = known.effects[result], self.record.review.structures[id]
        if structure.recipe:
            edge = self._nearest_source_edge(structure, effect.centre)
        else:
            edge = max(self._stretches_of(id), key=effect.within, default=None)
        if not edge or not (structure.recipe or effect.within(edge)):
            return None
        goal = f"{result.structure} {result.goal}"
        return replace(edge, matter=f"{edge.matter} matters most to {goal}")

    def _nearest_source_edge(self, structure: Structure, voxel: tuple[int, ...]) -> Finding | None:
        """A derived structure cannot be edited, so the edge to look at is one that it follows."""

        def distance_mm(edge: Finding) -> float:
            apart = np.subtract((edge.slice_index, *edge.centre), voxel)
            return float(np.linalg.norm(apart * self.record.scan.grid.spacing_mm))

        edges = (
            edge
            for source in self._origins(structure)
            if (doubtful := self._doubt(source))
            for edge in self._stretches_of(source.id)
            if zone_of(edge) & doubtful
        )
        return min(edges, key=distance_mm, default=None)

    def _origins(self, structure: Structure) -> list[Structure]:
        if not structure.recipe:
            return [structure]
        inputs = map(self.record.review.named, structure.recipe.inputs)
        return [origin for each in inputs for origin in self._origins(each)]

    def _stretches_of(self, id: int) -> list[Finding]:
        if not (band := self.record.band(id)):
            return []
        if id not in self._stretches or self._stretches[id][0] is not band:
            self._stretches[id] = (
                band,
                list(stretches(id, self.record.name(id), band.outer, band.grid)),
            )
        return self._stretches[id][1]

    def _doubt(self, structure: Structure) -> BoxedMask | None:
        review, id = self.record.review, structure.id
        if structure.recipe:
            inputs = [review.named(name) for name in structure.recipe.inputs]
            state: object = structure.mask, structure.recipe, list(map(self._doubt, inputs))
        else:
            state = structure.mask, review.versions[id], review.accepted, self.record.band(id)
        if id not in self._doubtful or self._doubtful[id][0] != state:
            find = self._derived_doubt if structure.recipe else self._own_doubt
            self._doubtful[id] = state, find(structure)
        return self._doubtful[id][1]

    def _own_doubt(self, structure: Structure) -> BoxedMask | None:
        """The band, and any departure from it, less what the user has looked at and decided."""
        review, queue, id = self.record.review, self.record.finding_queue, structure.id
        if not (band := self.record.band(id)):
            return None
        doubtful = (band.outer | structure.mask) - (band.inner & structure.mask)
        if not (doubtful and (review.accepted or review.done)):
            return doubtful
        box = joined(doubtful.box, band.outer.box)
        decided = BoxedMask.of(review.decided(id, box, aimed_only=True), box)
        accepted = {key.partition("@")[0] for key in review.accepted}
        doubts = [each for each in queue.doubts if each.label == id]
        # Asking for the status of every stretch would take several frames.
        touched = (
            each
            for each in (*doubts, *self._stretches_of(id))
            if each.key in accepted or _may_be_corrected(each, decided)
        )
        answered = (f for f in touched if queue.status(f) in (Status.ACCEPTED, Status.CORRECTED))
        return doubtful - union([decided, *map(zone_of, answered)])

    def _derived_doubt(self, structure: Structure) -> BoxedMask | None:
        """Between the recipe on the least that its inputs could be, and on the most."""
        review, recipe = self.record.review, structure.recipe
        inputs = {name: review.named(name) for name in (recipe.inputs if recipe else ())}
        doubts = {name: self._doubt(each) for name, each in inputs.items()}
        if not recipe or all(doubt is None for doubt in doubts.values()):
            return None
        least, most = {}, {}
        for name, source in inputs.items():
            doubt = doubts[name] or EMPTY
            least[name], most[name] = source.mask - doubt, source.mask | doubt
            if name in recipe.minus and name not in recipe.sources:
                least[name], most[name] = most[name], least[name]
        small, large = (recipe.mask(masks, review.grid) for masks in (least, most))
        return (small | large | structure.mask) - (small & large & structure.mask)


def _may_be_corrected(finding: Finding, decided: BoxedMask) -> bool:
    size = np.count_nonzero(finding.region) * len(finding.slices)
    return bool(np.count_nonzero(decided.within(finding.box)) >= CORRECTED_SHARE * size)
