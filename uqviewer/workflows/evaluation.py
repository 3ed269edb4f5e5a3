"""Measuring a model on labelled scans, and judging it by the site's criteria."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from uqviewer.cases.case import FOREIGN, TEST, Case
from uqviewer.cases.naming import parse_names
from uqviewer.cases.sources import read_cases
from uqviewer.cases.table import heading
from uqviewer.commissioning.cache import default_cache
from uqviewer.commissioning.cohort import CohortRunner, RunProgress
from uqviewer.commissioning.decision import AcceptanceDecision, decide
from uqviewer.commissioning.report.comparison import Contender
from uqviewer.commissioning.report.writing import save_report
from uqviewer.commissioning.shifts import STRESS_SHIFTS, SWEEP_SHIFTS
from uqviewer.commissioning.summaries import Evaluation
from uqviewer.commissioning.trials import cases_in, plan
from uqviewer.documents import PathLike
from uqviewer.errors import UQViewerError
from uqviewer.inference.prediction import Sampling
from uqviewer.triage.profile import Profile
from uqviewer.workflows.configuration import Configuration

#: It may raise to stop the work, which goes on from there the next time.
CohortProgress = Callable[[RunProgress], None]


@dataclass(frozen=True)
class Cohort:
    """Which labelled scans to run, and where."""

    source: PathLike
    #: Rules such as "CTV=Prostate".
    names: Sequence[str] = ()
    #: Without one, the job's usual split, or all the cases if the source gives no splits.
    split: str | None = None
    device: str = "auto"
    cache: PathLike | None = None

    def cases(self, configuration: Configuration) -> list[Case]:
        rules = [self.names] if isinstance(self.names, str) else self.names
        return read_cases(self.source, parse_names(rules), configuration.site)

    def runner(self, configuration: Configuration, progress: CohortProgress) -> CohortRunner:
        model, site = configuration.model, configuration.site
        names = [structure.name for structure in model.settings.structures]
        criteria = {
            site.structure_named(typed, names) or typed: own
            for typed, own in site.acceptance.structures.items()
        }
        if len(criteria) < len(site.acceptance.structures):
            raise UQViewerError(
                "The site's acceptance criteria list one structure under two names; merge them."
            )
        cache = Path(self.cache) if self.cache else default_cache()
        acceptance = site.acceptance.changed(structures=criteria)
        return CohortRunner(model, self.device, cache, progress, acceptance)


@dataclass(frozen=True, eq=False)
class Report:
    """What was measured, and what the site's criteria make of it."""

    evaluation: Evaluation = field(repr=False)
    profile: Profile = field(repr=False)
    #: The model and profile that it is compared with.
    other: Contender | None = field(default=None, repr=False)

    @cached_property
    def decision(self) -> AcceptanceDecision:
        return decide(self.evaluation, self.profile)

    def save(self, folder: PathLike, overwrite: bool = False, *, identified: bool = False) -> Path:
        """Returns the page. Only with `identified` does the folder name patients and paths."""
        return save_report(
            Path(folder), self.evaluation, self.profile, overwrite, self.other, identified
        )


def evaluate_cohort(
    cohort: Cohort,
    configuration: Configuration,
    progress: CohortProgress = lambda progress: None,
    *,
    sampling: Sampling | None = None,
    stress: bool = False,
    sweep: bool = False,
    by: Sequence[str] = (),
    compared: Configuration | None = None,
    usual_split: str = TEST,
) -> Report:
    """`by` names columns of the case list to group the results by."""
    cases, sampling = cohort.cases(configuration), sampling or Sampling()
    usual, split = cases_in(cases, cohort.split, usual_split)
    columns = _columns(usual, [by] if isinstance(by, str) else by)
    trials = plan(
        usual,
        sampling,
        foreign=[case for case in cases if case.split == FOREIGN],
        stress=STRESS_SHIFTS if stress else (),
        reseeded=stress,
        sweep=SWEEP_SHIFTS if sweep else (),
    )
    # Another profile of the same model needs no run of its own.
    further = plan(usual, sampling) if compared and compared.model != configuration.model else []

    def counting(before: int) -> CohortProgress:
        total = len(trials) + len(further)
        return lambda run: progress(RunProgress(before + run.done, total, run.left_out))

    evaluation = theirs = cohort.runner(configuration, counting(0)).run(trials, split)
    if compared and further:
        theirs = cohort.runner(compared, counting(len(trials))).run(further, split)
    other = Contender(theirs, compared.profile) if compared else None
    return Report(evaluation.changed(grouped_by=columns), configuration.profile, other)


def _columns(cases: Sequence[Case], typed: Sequence[str]) -> list[str]:
    known = list(dict.fromkeys(filter(None, (name for case in cases for name in case.columns))))
    for name in typed:
        if heading(name) not in known:
            remedy = f"choose from {', '.join(known)}" if known else "list the cases in a CSV file"
            raise UQViewerError(f"The cases have no column {name}; {remedy}.")
    return list(dict.fromkeys(map(heading, typed)))
