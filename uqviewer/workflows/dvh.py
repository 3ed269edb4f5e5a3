"""From files of contours and dose to their DVHs and goals."""

import os
from collections import Counter
from pathlib import Path

from uqviewer.documents import PathLike
from uqviewer.dose.evaluation import StructureDose, evaluate
from uqviewer.dose.histogram import Bins
from uqviewer.dose.placing import placed_on, tied
from uqviewer.dose.polygons import polygon_histogram
from uqviewer.dose.report import DoseReport, goals_for
from uqviewer.dose.voxels import DoseOnScan
from uqviewer.errors import UQViewerError
from uqviewer.exchange.converting import image_for
from uqviewer.exchange.importing import suggestions
from uqviewer.formats.contours.reading import open_contours
from uqviewer.formats.contours.regions import Contours, PlaceInDoubt, Region, hashed_frame, notes_of
from uqviewer.formats.dose import open_dose
from uqviewer.formats.kinds import Format
from uqviewer.formats.study import is_volume_file, open_study
from uqviewer.imaging.dose import Dose
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.scan import Scan
from uqviewer.review.record import ReviewRecord
from uqviewer.settings import Site, open_site
from uqviewer.workflows.configuration import model_in_use
from uqviewer.workflows.dose_review import DoseReview
from uqviewer.workflows.prior_files import whole_set
from uqviewer.workflows.result import SUMMARY_FILE, Result


def dvh(
    contours: PathLike | Result,
    dose: PathLike | Dose,
    image: PathLike | Scan | None = None,
    *,
    series: str | int | None = None,
    site: Site | None = None,
    by_position: bool = False,
) -> DoseReport:
    """The DVH of each structure in a file or a result, and the site's goals.

    With an image, a file's contours are drawn on its voxels, as the window draws them. A result's
    figures also have the range that its band leaves.
    """
    dose = dose if isinstance(dose, Dose) else open_dose(dose)
    if isinstance(contours, str | os.PathLike):
        return _of_file(contours, dose, site or open_site(), image, series, by_position)
    return _of_result(contours, dose, site or contours.site)


def _of_result(result: Result, dose: Dose, site: Site) -> DoseReport:
    prediction, profile = result.prediction, result.assessment.profile
    record = ReviewRecord(result.scan, prediction.model.structures, profile, site)
    record.restore(result.review(site).state())
    record.attach(prediction, profile, doubts=[])
    return DoseReview(record, placed_on(result.scan, dose), site).update()


def _of_file(
    path: PathLike,
    dose: Dose,
    site: Site,
    image: PathLike | Scan | None,
    series: str | int | None,
    by_position: bool,
) -> DoseReport:
    # A result's label map holds only the model's structures, and not a PTV or a carried lesion.
    is_result = (Path(path) / SUMMARY_FILE).is_file()
    contours = whole_set(Path(path)) if is_result else open_contours(path)
    grid_file = Format.NIFTI.file_name if is_result else contours.name
    if image is not None:
        scan = image if isinstance(image, Scan) else _scan(contours, image, series, site)
    elif is_volume_file(grid_file):
        scan = next(
            each for each in open_study(path).volumes if each.identity.description == grid_file
        ).load()
    elif any(region.polygons or region.empty for region in contours.regions):
        return _of_polygons(contours, dose, site)
    else:
        raise UQViewerError(f"The contours in {contours.name} need their scan; give it too.")
    if contours.identity and not scan.dicom:
        _tied_to(contours, dose)
    if len({contours.frame_sha256, hashed_frame(dose.frame_uid)} - {""}) > 1 and not by_position:
        raise PlaceInDoubt(
            f"The dose in {dose.name} lies in another frame of reference than the contours"
        )
    on_scan = DoseOnScan(placed_on(scan, dose), scan.grid)
    patches = contours.patches(scan, contours.regions, by_position)
    names, notes = _names(contours, site)
    structures = [
        on_scan.evaluate(name, BoxedMask.of(patch.mask, patch.box), goals_for(name, site))
        for name, patch in zip(names, patches, strict=True)
    ]
    return _checked(DoseReport.of(on_scan.dose, structures, site, notes + notes_of(patches)))


def _of_polygons(contours: Contours, dose: Dose, site: Site) -> DoseReport:
    dose = _tied_to(contours, dose)
    every = [polygon for region in contours.regions for polygon in region.polygons]

    def measured(name: str, region: Region) -> StructureDose:
        try:
            tied(dose, None, region.frame_uid)
            histogram, notes = polygon_histogram(region.polygons, every, dose), []
        except UQViewerError as error:
            histogram, notes = Bins.of(dose).empty(), [f"{name} has no figures. {error}"]
        return evaluate(name, dose, histogram, goals_for(name, site), notes=notes)

    names, notes = _names(contours, site)
    structures = list(map(measured, names, contours.regions))
    return _checked(DoseReport.of(dose, structures, site, notes))


def _tied_to(contours: Contours, dose: Dose) -> Dose:
    frames = contours.frame_uids - {""}
    frame_uid = dose.frame_uid if dose.frame_uid in frames else min(frames, default="")
    return tied(dose, contours.identity, frame_uid)


def _scan(contours: Contours, image: PathLike, series: str | int | None, site: Site) -> Scan:
    study = open_study(image)
    usable = [volume for volume in study.volumes if volume.grid and not volume.contour_files]
    if series is not None:
        return study.find(series).load()
    if len(usable) == 1:
        return usable[0].load()
    return image_for(contours, study, model_in_use(site=site)[0].settings.input, None).load()


def _names(contours: Contours, site: Site) -> tuple[list[str], list[str]]:
    """A distinct name for each region, and notes on those that the file did not name."""
    titles = {region: region.title for region in contours.regions}
    notes = []
    if not all(region.name for region in contours.regions):
        structures = model_in_use(site=site)[0].settings.structures
        for label, found in suggestions(contours, structures, site).items():
            if len(found) == 1 and not found[0].name:
                titles[found[0]] = name = structures[label - 1].name
                notes.append(f"{found[0].title} has no name, and is taken as {name}.")
    counts = Counter(titles.values())
    return [
        title if counts[title] == 1 else f"{title} ({region.number})"
        for region, title in titles.items()
    ], notes


def _checked(report: DoseReport) -> DoseReport:
    structures = report.structures.values()
    if any(each.dvh.volume_ml > each.outside_ml for each in structures):
        return report
    if any(each.outside_ml for each in structures):
        raise UQViewerError(
            f"Every structure lies outside the dose grid of {report.dose.name}; "
            "choose the dose that belongs with these contours."
        )
    reasons = [note for each in structures for note in each.notes]
    raise UQViewerError(reasons[0] if reasons else "The contours are all empty; choose others.")
