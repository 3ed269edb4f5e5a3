"""Which runs of the model a job needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from uqviewer.cases.case import FOREIGN, TEST, TRAIN, VALIDATION, Case
from uqviewer.commissioning.shifts import Shift
from uqviewer.commissioning.summaries import Role
from uqviewer.errors import UQViewerError
from uqviewer.inference.prediction import Sampling

# Training scans only show what is familiar, and a few passes are enough for that.
FAMILIAR_PASSES = 4


@dataclass(frozen=True)
class Trial:
    """One run of the model on a case."""

    case: Case
    sampling: Sampling
    role: Role
    shift: Shift | None = None


def cases_in(cases: Sequence[Case], split: str | None, usually: str) -> tuple[list[Case], str]:
    """The cases of a split, and its name. A source that gives no splits is taken whole."""
    labelled = [case for case in cases if case.split != FOREIGN]
    split = split or (usually if any(case.split_given for case in labelled) else "all")
    if split not in ("all", TRAIN, VALIDATION, TEST):
        raise UQViewerError(f"There is no split {split}; choose train, validation, test or all.")
    chosen = [case for case in labelled if split in ("all", case.split)]
    if not chosen:
        raise UQViewerError(f"No case is in the {split} split; choose another with --split.")
    return chosen, split


def plan(
    usual: Sequence[Case],
    sampling: Sampling,
    *,
    foreign: Sequence[Case] = (),
    stress: Sequence[Shift] = (),
    sweep: Sequence[Shift] = (),
    reseeded: bool = False,
) -> list[Trial]:
    trials = []
    for number, case in enumerate(usual, start=1):
        trials.append(Trial(case, sampling, "usual"))
        if reseeded:
            # One seed's masks move all scans alike, so each scan gets a seed of its own.
            trials.append(Trial(case, replace(sampling, seed=sampling.seed + number), "reseeded"))
        trials += [Trial(case, sampling, "stress", shift) for shift in stress]
        trials += [Trial(case, sampling, "sweep", shift) for shift in sweep]
    return trials + [Trial(case, sampling, "foreign") for case in foreign]


def calibration_plan(usual: Sequence[Case], familiar: Sequence[Case]) -> list[Trial]:
    trials = plan(usual, Sampling(), reseeded=True)
    return trials + [Trial(case, Sampling(FAMILIAR_PASSES), "familiar") for case in familiar]
