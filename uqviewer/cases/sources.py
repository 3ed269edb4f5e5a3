"""The one way in to labelled scans, for training, evaluation and calibration."""

import os
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from uqviewer.cases.case import FOREIGN, Case
from uqviewer.cases.datasets import DESCRIPTION_FILE, read_dataset
from uqviewer.cases.drawing import UNLABELLED, drawing_of
from uqviewer.cases.folders import read_folder
from uqviewer.cases.naming import Names, name_key
from uqviewer.cases.reviews import approved_reviews
from uqviewer.cases.splits import split_by_patient
from uqviewer.cases.table import read_table
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.study import open_study
from uqviewer.review.store.store import Store

#: The source that stands for the approved reviews in the store.
REVIEWS = "reviews"
LIST_FILE = "cases.csv"
# A zip that has been listed stays open, so only so many listings are kept.
LISTINGS_KEPT = 16


def read_cases(source: str | os.PathLike[str], names: Names | None = None) -> list[Case]:
    """Every case gets a split. A file that is missing or broken fails only as its case loads."""
    found = _cases(Path(source))
    if not found:
        raise UQViewerError(f"{source} holds no labelled scans; check the path.")
    listing = lru_cache(LISTINGS_KEPT)(open_study)
    totals, seen = Counter(case.name for case in found), Counter[str]()
    cases = []
    for case in found:
        seen[case.name] += 1
        name = f"{case.name} ({seen[case.name]})" if totals[case.name] > 1 else case.name
        cases.append(replace(case, name=name, names=names or {}, open_study=listing))
    return split_by_patient(cases)


def structure_names(cases: list[Case]) -> tuple[str, ...]:
    """Those that the user named, or else those of every case. Empty where labels have no names."""
    labelled = [case for case in cases if case.split != FOREIGN]
    if labelled and labelled[0].names:
        return tuple(name for name, ways in labelled[0].names.items() if any(ways))
    held = [{name_key(name): name for name in _names(case)} for case in labelled]
    shared = set(held[0]).intersection(*held) - {UNLABELLED} if held else set()
    return tuple(name for key, name in held[0].items() if key in shared) if shared else ()


def _names(case: Case) -> list[str]:
    if case.numbering or not case.label:
        return list(case.numbering)
    drawing = drawing_of(open_contours(case.label), {})
    return list(drawing.parts) if drawing.named else []


def _cases(path: Path) -> list[Case]:
    if path == Path(REVIEWS) and not path.exists():
        return approved_reviews(Store())
    if not path.is_dir():
        return read_dataset(path) if path.suffix.lower() == ".json" else read_table(path)
    for name in (LIST_FILE, DESCRIPTION_FILE):
        for file in path.iterdir():
            if file.name.lower() == name:
                return _cases(file)
    return read_folder(path)
