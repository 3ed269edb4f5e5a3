"""The one way in to labelled scans, for training, evaluation and calibration."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from uqviewer.cases.case import FOREIGN, Case
from uqviewer.cases.datasets import read_dataset
from uqviewer.cases.drawing import UNLABELLED
from uqviewer.cases.folders import read_folder
from uqviewer.cases.naming import Names, in_our_names, name_key
from uqviewer.cases.reviews import approved_reviews
from uqviewer.cases.splits import split_by_patient
from uqviewer.cases.table import read_table
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.label_tables import DATASET_FILE
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.files import unreadable
from uqviewer.formats.study import open_study
from uqviewer.review.store.store import Store
from uqviewer.settings import Site, open_site

#: The source that stands for the approved reviews in the store.
REVIEWS = "reviews"
LIST_FILE = "cases.csv"
# A zip that has been listed stays open, so only so many listings are kept.
LISTINGS_KEPT = 16


def read_cases(
    source: str | os.PathLike[str], names: Names | None = None, site: Site | None = None
) -> list[Case]:
    """Every case gets a split. A file that is missing or broken fails only as its case loads."""
    try:
        found = _cases(Path(source))
    except OSError as error:
        raise unreadable(error.filename or source, error) from error
    if not found:
        raise UQViewerError(
            f"{source} holds no labelled scans; give a CSV list of them, a folder with a "
            f"{DATASET_FILE}, or a folder of DICOM with RTSTRUCT."
        )
    listing = lru_cache(LISTINGS_KEPT)(open_study)
    totals, seen = Counter(case.name for case in found), Counter[str]()
    cases, site = [], site or open_site()
    for number, case in enumerate(found, start=1):
        seen[case.name] += 1
        name = f"{case.name} ({seen[case.name]})" if totals[case.name] > 1 else case.name
        case = replace(case, name=name, number=number, names=names or {}, site=site)
        cases.append(replace(case, open_study=listing).with_series())
    return split_by_patient(cases)


def structure_names(cases: Sequence[Case], known: Sequence[str] = ()) -> tuple[str, ...]:
    """The structures to train on, given the `known` ones of the model that training starts from.

    Rules about known structures only amend them. Without rules, label maps that have names give
    their own; a structure set does not, as it also holds body outlines and margins.
    """
    labelled = [case for case in cases if case.split != FOREIGN]
    rules = in_our_names(labelled[0].names, known, labelled[0].site) if labelled else {}
    if not {name_key(name) for name in rules} <= set(map(name_key, known)):
        return tuple(name for name, ways in rules.items() if any(ways))
    if rules:
        lacking = {name_key(name) for name, ways in rules.items() if not any(ways)}
        return tuple(name for name in known if name_key(name) not in lacking)
    shared: dict[str, str] | None = None
    for case in labelled:
        ours = [case.site.structure_named(name, known) or name for name in _names(case)]
        own = {name_key(name): name for name in ours}
        shared = own if shared is None else {key: shared[key] for key in shared if key in own}
        if not shared:
            break
    return tuple((shared or {}).values()) or tuple(known)


def _names(case: Case) -> list[str]:
    if case.numbering or not case.label:
        # nnU-Net's regions nest, and the inner ones have to come first to keep their voxels.
        names = sorted(case.numbering, key=lambda name: len(case.numbering[name]))
        return [name for name in names if name != UNLABELLED]
    # A file that cannot be read is reported when its case is loaded.
    with suppress(UQViewerError):
        if (contours := open_contours(case.label, by_file_name=False)).identity is None:
            return [region.name for region in contours.regions if region.name]
    return []


def _cases(path: Path) -> list[Case]:
    if path == Path(REVIEWS) and not path.exists():
        return approved_reviews(Store())
    if not path.is_dir():
        if path.suffix.lower() == ".zip":
            raise UQViewerError(f"{path} is a zip; unpack it and give the folder.")
        return read_dataset(path) if path.suffix.lower() == ".json" else read_table(path)
    for name in (LIST_FILE, DATASET_FILE):
        for file in path.iterdir():
            if file.name.lower() == name:
                return _cases(file)
    return read_folder(path)
