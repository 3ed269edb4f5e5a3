"""The documented Python interface. Only running the model imports torch."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from uqviewer.adaptation.prior import Prior
from uqviewer.documents import PathLike
from uqviewer.errors import UQViewerError
from uqviewer.exchange.importing import imported_labels
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.dose import open_dose
from uqviewer.formats.study import open_study
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import Structure
from uqviewer.inference.prediction import Sampling
from uqviewer.review.brush import swept_voxels
from uqviewer.review.export import Export
from uqviewer.review.membership import (
    add_structure,
    adopt,
    remove_structure,
    restyle_structure,
    set_recipe,
)
from uqviewer.review.review import Review
from uqviewer.review.store.store import Store
from uqviewer.selection.companions import load_scan
from uqviewer.selection.suitability import choose_series
from uqviewer.settings import Site, open_site
from uqviewer.synthetic.course import synthetic_fraction
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer.triage.assessment import assess
from uqviewer.triage.pixels import PixelFlag, pixel_flags
from uqviewer.triage.verdict import Verdict
from uqviewer.workflows import prior_files
from uqviewer.workflows.configuration import Models, commission, configure, model_in_use
from uqviewer.workflows.contouring import Progress, Segmenter
from uqviewer.workflows.dvh import dvh
from uqviewer.workflows.importing import structures_in
from uqviewer.workflows.refining import refine
from uqviewer.workflows.result import Result
from uqviewer.workflows.send import send

if TYPE_CHECKING:
    from uqviewer.workflows.calibration import CalibrationResult, Catch
    from uqviewer.workflows.evaluation import CohortProgress, Report

__all__ = [
    "Derivation",
    "Export",
    "PixelFlag",
    "Prior",
    "Review",
    "Segmenter",
    "Site",
    "Store",
    "Structure",
    "UQViewerError",
    "add_structure",
    "adopt",
    "assess",
    "calibrate",
    "commission",
    "configure",
    "dvh",
    "evaluate",
    "export_labels",
    "open_dose",
    "open_scan",
    "open_site",
    "open_study",
    "pixel_flags",
    "read_labels",
    "read_prior",
    "read_structures",
    "refine",
    "remove_structure",
    "restyle_structure",
    "segment",
    "send",
    "set_recipe",
    "swept_voxels",
    "synthetic_fraction",
    "synthetic_pelvis",
]


def open_scan(
    path: PathLike,
    *,
    series: str | int | None = None,
    companions: Sequence[str | int] = (),
    model: Models = None,
) -> Scan:
    """Read the given series under `path`, or else the one that fits the model."""
    study, wanted = open_study(path), model_in_use(model)[0].settings.input
    return load_scan(study, choose_series(study, wanted, series), wanted, companions)


def segment(
    source: PathLike | Scan,
    *,
    series: str | int | None = None,
    companions: Sequence[str | int] = (),
    model: Models = None,
    profile: PathLike | None = None,
    passes: int = Sampling.passes,
    seed: int = Sampling.seed,
    device: str = "auto",
    progress: Progress = lambda fraction: None,
    site: Site | PathLike | None = None,
    prior: Prior | PathLike | None = None,
    prior_contours: PathLike | None = None,
    prior_series: str | int | None = None,
) -> Result:
    """Contour a scan, map its uncertainty and assess it. Nothing is written.

    `prior` is a Prior, or the path of an earlier scan whose contours are in `prior_contours`.
    """
    segmenter = Segmenter(model, profile, passes, seed, device, site)
    scan = source if isinstance(source, Scan) else segmenter.reader(source, series, companions)
    if not isinstance(prior, Prior):
        prior, _ = segmenter.read_prior(prior, prior_contours, prior_series)
    return segmenter.segment(scan, progress, prior)


def read_labels(
    path: PathLike,
    scan: Scan,
    *,
    names: Mapping[str, str | Sequence[str]] | None = None,
    model: Models = None,
    site: Site | None = None,
    by_position: bool = False,
) -> tuple[Labels, list[str]]:
    """Existing contours on the scan's grid, and sentences on what was cut or left out.

    `names` gives, for any structure, the name or number of its region in the file, or of
    several that are to be joined.
    """
    in_use, site = model_in_use(model, site)
    contours, structures = open_contours(path), in_use.settings.structures
    return imported_labels(contours, scan, structures, site, names or {}, by_position)


def read_structures(
    path: PathLike,
    scan: Scan,
    *,
    names: Mapping[str, str] | None = None,
    model: Models = None,
    site: Site | None = None,
    by_position: bool = False,
) -> tuple[list[Structure], list[str]]:
    """As `read_labels`, with every structure of the file, each with its own mask."""
    in_use, site = model_in_use(model, site)
    contours, structures = open_contours(path), in_use.settings.structures
    return structures_in(contours, scan, structures, site, names or {}, by_position)


def read_prior(
    path: PathLike,
    contours: PathLike,
    *,
    series: str | int | None = None,
    names: Mapping[str, str] | None = None,
    model: Models = None,
    site: Site | None = None,
) -> tuple[Prior, list[str]]:
    """An earlier scan with its approved contours, and sentences on what was cut or left out."""
    in_use, site = model_in_use(model, site)
    return prior_files.read_prior(path, contours, in_use.settings, site, series, names)


def export_labels(
    path: PathLike,
    scan: Scan,
    labels: Labels,
    verdict: Verdict | None = None,
    overwrite: bool = False,
    *,
    format: str | None = None,
    model: Models = None,
    site: Site | None = None,
) -> None:
    """Write a label map on the scan's own grid, as unapproved contours of unknown origin."""
    in_use, site = model_in_use(model, site)
    export = Export.of_labels(scan, labels, in_use.settings, verdict)
    export.save(path, format, site, overwrite)


def evaluate(
    cases: PathLike,
    *,
    split: str | None = None,
    names: Sequence[str] = (),
    by: Sequence[str] = (),
    stress: bool = False,
    sweep: bool = False,
    model: Models = None,
    profile: PathLike | None = None,
    compare_model: Models = None,
    compare_profile: PathLike | None = None,
    site: Site | PathLike | None = None,
    passes: int = Sampling.passes,
    seed: int = Sampling.seed,
    device: str = "auto",
    cache: PathLike | None = None,
    progress: "CohortProgress" = lambda progress: None,
) -> "Report":
    """Measure a model on labelled scans, and judge it by the site's criteria."""
    # Its statistics are slow to import, and contouring does not need them.
    from uqviewer.workflows.evaluation import Cohort, evaluate_cohort

    configuration = configure(model, profile, site)
    return evaluate_cohort(
        Cohort(cases, names, split, device, cache),
        configuration,
        progress,
        sampling=Sampling(passes, seed),
        stress=stress,
        sweep=sweep,
        by=by,
        compared=configuration.beside(compare_model, compare_profile),
    )


def calibrate(
    cases: PathLike,
    name: str,
    *,
    split: str | None = None,
    names: Sequence[str] = (),
    catch: "Catch" = None,
    catch_pixels: float | None = None,
    model: Models = None,
    profile: PathLike | None = None,
    site: Site | PathLike | None = None,
    device: str = "auto",
    cache: PathLike | None = None,
    progress: "CohortProgress" = lambda progress: None,
) -> "CalibrationResult":
    """A profile called `name`, with its limits set from labelled scans. It is not saved yet."""
    from uqviewer.workflows.calibration import calibrate_cohort
    from uqviewer.workflows.evaluation import Cohort

    cohort = Cohort(cases, names, split, device, cache)
    configuration = configure(model, profile, site)
    return calibrate_cohort(
        cohort, configuration, name, progress, catch=catch, catch_pixels=catch_pixels
    )
