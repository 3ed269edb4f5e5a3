"""Whether a series is the kind of image that a model was trained on, going by its header."""

from collections.abc import Sequence

from uqviewer.errors import UQViewerError
from uqviewer.formats.series import LABEL_MAP, UNCERTAINTY_MAP, Series, Study
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.imaging.scan import Acquisition
from uqviewer.networks.settings import InputSettings

# Pixels this much coarser than the network's own have lost detail that it relies on.
COARSE_PIXEL_FACTOR = 1.5
# Thicker slices in another plane are no 3D acquisition, however coarse the model.
THIN_SLICE_MM = 2.0
# However far a network reads, training has shown it the repeated end slices of a scan this long.
ENOUGH_COVER_MM = 28.0


class ChoiceNeeded(UQViewerError):
    """More than one series fits, or none does, so a person has to choose."""

    def __init__(
        self, question: str, candidates: Sequence[Series], option: str = "--series"
    ) -> None:
        titles = ", ".join(series.title for series in candidates)
        super().__init__(f"{question}; choose one with {option}: {titles}.")
        self.question, self.candidates = question, candidates


def mismatches(acquisition: Acquisition, grid: Grid | None, wanted: InputSettings) -> list[str]:
    """One sentence for each way in which the image is of another kind."""
    if acquisition.contrast in (LABEL_MAP, UNCERTAINTY_MAP):
        article = "a" if acquisition.contrast == LABEL_MAP else "an"
        return [f"The file holds {article} {acquisition.contrast}, not a scan."]
    found = []
    if acquisition.modality not in ("", wanted.modality):
        found.append(f"The modality is {acquisition.modality}, not {wanted.modality}.")
    elif acquisition.contrast not in ("", wanted.contrast):
        found.append(f"The header says {acquisition.contrast}, not plain {wanted.contrast}.")
    if grid is None:
        return found
    grid = AxisOrder.to_transverse(grid).apply_to_grid(grid)
    slice_mm, row_mm, column_mm = grid.spacing_mm
    pixel_mm = max(row_mm, column_mm)
    coarse_mm = COARSE_PIXEL_FACTOR * wanted.pixel_mm
    if pixel_mm > max(2 * slice_mm, min(coarse_mm, THIN_SLICE_MM)):
        plane = "coronal" if row_mm > column_mm else "sagittal"
        found.append(f"The slices are {plane} and {pixel_mm:.1f} mm apart, not transverse.")
    elif pixel_mm > coarse_mm:
        found.append(f"The pixels are {pixel_mm:.1f} mm wide, too coarse for the model.")
    covered_mm = grid.shape[0] * slice_mm
    if covered_mm <= min(2 * (max(wanted.context_mm) - min(wanted.context_mm)), ENOUGH_COVER_MM):
        found.append(f"The slices cover only {covered_mm:.0f} mm from foot to head.")
    return found


def misfit(series: Series, wanted: InputSettings) -> str | None:
    """Why the series is not one to contour, or None if it is."""
    if series.parts:
        found = [_mismatches(part, wanted) for part in series.parts]
        return " ".join(found[0]) if all(found) else series.problem
    if series.contour_files and not series.grid:
        return f"It holds {series.acquisition.modality} contours, not a scan."
    return series.problem or " ".join(_mismatches(series, wanted)) or None


def choose_series(study: Study, wanted: InputSettings, id: str | int | None = None) -> Series:
    """The series with this id; without one, the only volume, or the only one that fits.

    A broken series that would fit still counts, so that another is never used in its place.
    """
    if id is not None:
        return study.find(id)
    volumes = study.volumes
    if len(volumes) == 1:
        return volumes[0]
    images = [volume for volume in volumes if volume.plane]
    if not images and all(volume.contour_files for volume in volumes):
        raise UQViewerError(f"{study.path} holds only contours; open the scan that they belong to.")
    if len(images) == 1 and all(v.contour_files for v in volumes if v is not images[0]):
        return images[0]
    fitting = _without_understudies([v for v in volumes if not _mismatches(v, wanted)], images)
    patients = {volume.identity.patient for volume in images if volume.is_dicom}
    if fitting and len(patients) > 1:
        raise ChoiceNeeded(f"These scans are of {len(patients)} patients", fitting)
    if any(volume.problem and not volume.acquisition.modality for volume in fitting):
        raise ChoiceNeeded("A file that cannot be read may belong to the scan to contour", fitting)
    if patients and not all(volume.is_dicom for volume in fitting):
        raise ChoiceNeeded("Beside the DICOM series are images that name no patient", fitting)
    if len(fitting) == 1:
        return fitting[0]
    kind = f"transverse {wanted.contrast} {wanted.modality}"
    if fitting:
        raise ChoiceNeeded(f"{len(fitting)} series could be the {kind} scan", fitting)
    raise ChoiceNeeded(f"No series is a {kind} scan", study.series)


def _without_understudies(fitting: list[Series], images: Sequence[Series]) -> list[Series]:
    """Drop converted copies of DICOM series, and whole series of unknown contrast beside a T2."""

    def transverse(grid: Grid) -> Grid:
        return AxisOrder.to_transverse(grid).apply_to_grid(grid)

    def is_copy(volume: Series) -> bool:
        grid = volume.grid and transverse(volume.grid)
        grids = (transverse(image.grid) for image in images if image.is_dicom and image.grid)
        return grid is not None and any(map(grid.matches, grids))

    if not any(volume.acquisition.contrast for volume in fitting):
        return fitting
    return [
        volume
        for volume in fitting
        if volume.acquisition.contrast or volume.problem or not (volume.is_dicom or is_copy(volume))
    ]


def _mismatches(series: Series, wanted: InputSettings) -> list[str]:
    found = mismatches(series.acquisition, series.grid, wanted)
    if series.grid is None and series.plane in ("sagittal", "coronal"):
        found.append(f"The slices are {series.plane}.")
    return found
