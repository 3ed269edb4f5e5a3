"""Priors for contouring without a window: from files, or from the review store."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer.adaptation.prior import Prior
from uqviewer.documents import PathLike
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.contours.regions import Contours
from uqviewer.formats.series import Series, Study
from uqviewer.formats.study import is_volume_file, open_study
from uqviewer.imaging.masks import EMPTY, masks_of
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import Structure
from uqviewer.inference.prediction import Prediction, Sampling
from uqviewer.networks.settings import InputSettings, ModelSettings
from uqviewer.review.export import STRUCTURES_FOLDER
from uqviewer.review.store.store import Store
from uqviewer.review.template import starting_set
from uqviewer.selection.companions import load_scan
from uqviewer.selection.suitability import ChoiceNeeded, choose_series
from uqviewer.settings import Site
from uqviewer.workflows.importing import structures_in
from uqviewer.workflows.result import Result
from uqviewer.workflows.stored_priors import find_prior

if TYPE_CHECKING:
    from uqviewer.inference.predictor import Predictor

# Only the outlines are needed, and a few passes are enough for those.
PRIOR_PASSES = 4


def read_prior(
    path: PathLike,
    contours_path: PathLike,
    model: ModelSettings,
    site: Site,
    series: str | int | None = None,
    names: Mapping[str, str] | None = None,
) -> tuple[Prior, list[str]]:
    """An earlier scan with all of its contours, and sentences on what was cut or left out.

    `names` gives, for any of the model's structures, the name or number of its region in the file.
    """
    study, contours = open_study(path), whole_set(Path(contours_path))
    chosen = _prior_series(study, contours, model.input, series)
    scan = _with_companions_if_there(study, chosen, model.input)
    structures, notes = structures_in(contours, scan, model.structures, site, names or {})
    if not any(each.mask for each in structures):
        raise UQViewerError(
            f"{contours.name} holds no contour; give the prior's approved contours."
        )
    identity = scan.identity
    title = ", ".join(filter(None, [identity.description, identity.acquired]))
    return Prior(scan, scan.grid, tuple(structures), title=title, frame_uid=scan.frame_uid), notes


def with_model_structures(prior: Prior, predictor: "Predictor", site: Site) -> Prior:
    """Adds what the model draws on the prior, unless that is known or it cannot read the scan."""
    if not prior.model_structures and prior.image.grid.matches(prior.grid):
        with suppress(UQViewerError):
            prediction = predictor.predict(prior.image, Sampling(PRIOR_PASSES))
            return replace(prior, model_structures=model_structures_of(prediction, site))
    return prior


def with_stored_prior(result: Result, store: Store) -> Result:
    """The result as it is if the patient has no prior that can be read."""
    prior = find_prior(store, result.scan)
    if not isinstance(prior, Prior):
        return result
    # SimpleITK is slow to import.
    from uqviewer.adaptation.adaptation import adapt

    drawn = model_structures_of(result.prediction, result.site)
    return replace(result, adaptation=adapt(prior, result.scan, drawn))


def model_structures_of(prediction: Prediction, site: Site) -> tuple[Structure, ...]:
    masks, usual = masks_of(prediction.labels), starting_set(prediction.model.structures, site)
    return tuple(replace(s, mask=masks.get(s.id, EMPTY)) for s in usual if s.is_of_model)


def whole_set(path: Path) -> Contours:
    """A file of contours; or a folder with a mask for each structure, as a result has."""
    folder = inner if (inner := path / STRUCTURES_FOLDER).is_dir() else path
    files = sorted(file for file in folder.glob("[!.]*") if is_volume_file(file.name))
    if len(files) < 2:
        return open_contours(path)
    regions = []
    for number, file in enumerate(files, start=1):
        own = (contours := open_contours(file)).regions
        if len(own) > 1:
            # It is no folder of masks. The usual rules say which file is meant, or ask.
            return open_contours(path)
        name = file.name.removesuffix(".gz").rpartition(".")[0]
        regions += [replace(each, number=number, name=each.name or name) for each in own]
    return Contours(folder.name, tuple(regions), frame_sha256=contours.frame_sha256)


def _prior_series(
    study: Study, contours: Contours, wanted: InputSettings, id: str | int | None
) -> Series:
    """The one that is asked for, or that the contours were drawn on, or that fits the model."""
    drawn_on = [v for v in study.volumes if v.identity.series_uid in contours.series_uids - {""}]
    if id is None and len(drawn_on) == 1:
        return drawn_on[0]
    try:
        return choose_series(study, wanted, id)
    except ChoiceNeeded as choice:
        question = f"{choice.question} of the prior"
        raise ChoiceNeeded(question, choice.candidates, "--prior-series") from choice


def _with_companions_if_there(study: Study, series: Series, wanted: InputSettings) -> Scan:
    """Registration needs none, so a prior without them will do."""
    if wanted.companions:
        with suppress(UQViewerError):
            return load_scan(study, series, wanted)
    return series.load()
