"""Splitting by patient, and refusing a split that leaks."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from uqviewer.cases.case import FOREIGN, TEST, TRAIN, VALIDATION, Case
from uqviewer.errors import UQViewerError
from uqviewer.imaging.patient import Patient

#: For each split that is held out: its share of the patients, and the fewest that it gets.
HELD_OUT = {TEST: (0.15, 1), VALIDATION: (0.15, 3)}


def split_by_patient(cases: Sequence[Case]) -> list[Case]:
    """Give a split to each case that has none. A patient's scans, and copies, stay together."""
    patients = [Patient(case.patient).key for case in cases]
    copies = _repeats(_marks(case) for case in cases)
    together = DisjointSet(patients)
    for first, later in copies:
        together.merge(patients[first], patients[later])
    leaders = {key: min(group) for group in together.subsets() for key in group}
    given = {case.split for case in cases}
    splits = _draw(
        {leaders[key] for key, case in zip(patients, cases, strict=True) if not case.split},
        [split for split in HELD_OUT if split not in given],
    )
    cases = [
        case if case.split else replace(case, split=splits[leaders[key]], split_given=False)
        for key, case in zip(patients, cases, strict=True)
    ]
    # A patient's other contrasts are the very scans that test the out-of-distribution verdict.
    returns = _repeats([] if c.split == FOREIGN else [Patient(c.patient).key] for c in cases)
    for pairs, fault in (
        (returns, "are of one patient; keep a patient's scans in one split"),
        (copies, "show the same image; remove one of them"),
    ):
        for one, other in ((cases[first], cases[later]) for first, later in pairs):
            if one.split != other.split:
                raise UQViewerError(
                    f"{one.place} ({one.split}) and {other.place} ({other.split}) {fault}."
                )
    return list(cases)


def _draw(patients: set[str], held_out: Sequence[str]) -> dict[str, str]:
    """Each patient has a fixed place in [0, 1), and the lowest places are held out.

    So however many patients are added later, one who was trained on is never held out.
    """
    places = {
        patient: int.from_bytes(hashlib.sha256(patient.encode()).digest()[:8]) / 2**64
        for patient in patients
    }
    waiting = sorted(patients, key=places.__getitem__)
    splits: dict[str, str] = {}
    bound = 0.0
    for split in held_out:
        share, fewest = HELD_OUT[split]
        bound += share
        count = max(fewest, sum(places[patient] < bound for patient in waiting))
        splits |= dict.fromkeys(waiting[:count], split)
        waiting = waiting[count:]
    return splits | dict.fromkeys(waiting, TRAIN)


def _repeats(marks_by_case: Iterable[Iterable[object]]) -> list[tuple[int, int]]:
    """For each mark of each case: the first case that has it, and this one."""
    first: dict[object, int] = {}
    return [
        (first.setdefault(mark, index), index)
        for index, marks in enumerate(marks_by_case)
        for mark in marks
    ]


def _marks(case: Case) -> Iterator[object]:
    """Two cases that share one of these show the same image."""
    yield case.image.resolve(), case.series
    if case.split == FOREIGN:
        return
    # An image that cannot be read is reported when its case is loaded.
    with suppress(UQViewerError):
        study = case.open_study(case.image)
        for series in [study.find(case.series)] if case.series else study.series:
            if series.contour_files or not series.volumes[0].grid:
                continue
            source = series.volumes[0].usable_source()
            slices = source.grid.shape[0]
            middle = np.stack(list(source.planes(range((slices - 1) // 2, slices // 2 + 1))))
            # Sorted values survive another file format, other names and mirrored axes.
            values = np.sort(middle.astype(np.float32), axis=None)
            if values[0] < values[-1]:
                yield hashlib.sha256(values.data).digest()
