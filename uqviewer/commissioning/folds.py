"""Cross-validation: networks that each left some patients out, and their predictions on those."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from scipy.cluster.hierarchy import DisjointSet

from uqviewer.cases.case import TRAIN, VALIDATION, Case
from uqviewer.commissioning.cohort import CohortRunner, fingerprint_of
from uqviewer.commissioning.summaries import Evaluation
from uqviewer.commissioning.trials import plan
from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.imaging.patient import Patient
from uqviewer.inference.prediction import Sampling
from uqviewer.networks.folder import open_model
from uqviewer.networks.settings import ModelDesign
from uqviewer.triage.profile import FINGERPRINT_DIGITS

FOLDS_FOLDER, HELD_OUT_FILE = "folds", "held-out.json"
OUT_OF_FOLD = "out of fold"


class HeldOut(Document):
    """Short hashes of the scans that a fold's network never saw. They name no patient."""

    format_version: Literal[1]
    scans: tuple[str, ...]


def short_fingerprint(case: Case, design: ModelDesign) -> str:
    return fingerprint_of(case.load(design.structures, design.input)[0])[:FINGERPRINT_DIGITS]


def assign_folds(cases: Sequence[Case], fingerprints: Sequence[str], folds: int) -> list[int]:
    """Each case's fold. A patient's scans stay together, and so do copies of one scan."""
    keys, owners = [Patient(case.patient).key for case in cases], dict[str, str]()
    together = DisjointSet(keys)
    for key, fingerprint in zip(keys, fingerprints, strict=True):
        together.merge(key, owners.setdefault(fingerprint, key))
    # The order of a hash is as good as a shuffle, and does not depend on the order of the list.
    groups = sorted(
        together.subsets(), key=lambda keys: hashlib.sha256(min(keys).encode()).digest()
    )
    if len(groups) < folds:
        raise UQViewerError(
            f"There are {len(groups)} train and validation patients for {folds} folds; "
            "choose fewer folds."
        )
    fold_of = {key: number % folds for number, group in enumerate(groups) for key in group}
    return [fold_of[key] for key in keys]


def fold_folder(model_folder: Path, fold: int) -> Path:
    return model_folder / FOLDS_FOLDER / str(fold + 1)


def out_of_fold(
    runner: CohortRunner, cases: Sequence[Case], folder: Path | None = None
) -> Evaluation | None:
    """Each train and validation scan, run by the fold that left it out. None without folds.

    The folds are looked for in the folder of the runner's model, unless `folder` is given.
    """
    model = runner.model
    files = sorted((folder or model.folder).glob(f"{FOLDS_FOLDER}/*/{HELD_OUT_FILE}"))
    if model.members or not files:
        return None
    file_of = {scan: file for file in files for scan in HeldOut.read(file).scans}
    held_out: dict[Path, list[Case]] = {}
    for case in cases:
        if case.split in (TRAIN, VALIDATION):
            try:
                file = file_of.get(short_fingerprint(case, model.settings))
            except UQViewerError:
                # The model's own run on these cases reports it.
                continue
            if file:
                held_out.setdefault(file.parent, []).append(case)
    parts = [
        runner.with_model(open_model(fold)).run(plan(own, Sampling()), OUT_OF_FOLD)
        for fold, own in sorted(held_out.items())
    ]
    if not parts:
        return None
    return parts[0].changed(
        model=model.settings,
        scans=[scan for part in parts for scan in part.scans],
        failures=[failure for part in parts for failure in part.failures],
    )
