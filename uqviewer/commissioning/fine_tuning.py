"""Whether fine-tuning helped: the new model beside its base, on the same validation scans."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from uqviewer.cases.case import VALIDATION, Case
from uqviewer.commissioning.cohort import CohortRunner
from uqviewer.commissioning.intervals import Estimate, mean_by_patient
from uqviewer.commissioning.summaries import Evaluation, patients_of
from uqviewer.commissioning.trials import plan
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructure
from uqviewer.inference.prediction import Sampling
from uqviewer.networks.folder import Model
from uqviewer.networks.settings import InputSettings


@dataclass(frozen=True, kw_only=True)
class _Renumbered(Case):
    """Its labels are read as they were for training, and then numbered for another model."""

    trained_on: Sequence[ModelStructure]

    def load(
        self, structures: Sequence[ModelStructure], wanted: InputSettings
    ) -> tuple[Scan, Labels]:
        scan, labels = super().load(self.trained_on, wanted)
        values = {each.name.casefold(): n for n, each in enumerate(structures, start=1)}
        table = [0, *(values.get(each.name.casefold(), 0) for each in self.trained_on)]
        return scan, np.array(table, np.uint8)[labels]


def compared_with_base(
    new: Evaluation, base: Model, validation: Sequence[Case], runner: CohortRunner
) -> list[str]:
    """A sentence for each structure that both models draw."""
    theirs = {each.name.casefold(): each.name for each in base.settings.structures}
    shared = [name for name in new.labelled if name.casefold() in theirs]
    if not shared:
        return []
    cases = [
        _Renumbered(
            **{each.name: getattr(case, each.name) for each in fields(case)},
            trained_on=new.model.structures,
        )
        for case in validation
    ]
    # The base is run on the series that the new model reads, whatever their contrast.
    wanted = base.settings.input.changed(contrast=new.model.input.contrast)
    base = Model(base.folder, base.settings.changed(input=wanted))
    old = runner.with_model(base).run(plan(cases, Sampling()), VALIDATION)
    before = {scan.number: scan for scan in old.usual}
    scans = [scan for scan in new.usual if scan.number in before]
    sentences = []
    for name in shared:
        ours = np.array([scan.metric(name, "dice") for scan in scans])
        others = [before[scan.number].metric(theirs[name.casefold()], "dice") for scan in scans]
        was, now, change = (
            mean_by_patient(list(each), patients_of(scans))
            for each in (others, ours, ours - others)
        )
        sentences.append(
            f"Fine-tuning {_outcome(change)} for {name}: Dice went from {was.value:.3f} with "
            f"{base.settings.name} to {now.value:.3f}, a change of {change.text('+.3f')}."
        )
    return sentences


def _outcome(change: Estimate) -> str:
    if change.low > 0:
        return "helped"
    return "did harm" if change.high < 0 else "made no clear difference"
