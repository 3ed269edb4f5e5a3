"""Whether a series is the kind of image that a model was trained on, going by its header."""

from collections.abc import Sequence

from uqviewer.errors import UQViewerError
from uqviewer.formats.series import Series
from uqviewer.formats.study import Study
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.imaging.scan import Acquisition
from uqviewer.networks.settings import InputSettings

# Pixels this much coarser than the network's own have lost detail that it relies on.
COARSE_PIXEL_FACTOR = 1.5


class ChoiceNeeded(UQViewerError):
    """More than one series fits, or none does, so a person has to choose."""

    def __init__(self, question: str, candidates: Sequence[Series]) -> None:
        titles = ", ".join(series.title for series in candidates)
        super().__init__(f"{question}; choose one with --series: {titles}.")
        self.question = question


def mismatches(acquisition: Acquisition, grid: Grid | None, wanted: InputSettings) -> list[str]:
    """One sentence for each way in which the image is of another kind."""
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
    if pixel_mm > COARSE_PIXEL_FACTOR * wanted.pixel_mm:
        if pixel_mm > 2 * slice_mm:
            plane = "coronal" if row_mm > column_mm else "sagittal"
            found.append(f"The slices are {plane} and {pixel_mm:.1f} mm apart, not transverse.")
        else:
            found.append(f"The pixels are {pixel_mm:.1f} mm wide, too coarse for the model.")
    covered_mm = grid.shape[0] * slice_mm
    if covered_mm <= 2 * (max(wanted.context_mm) - min(wanted.context_mm)):
        found.append(f"The slices cover only {covered_mm:.0f} mm from foot to head.")
    return found


def misfit(series: Series, wanted: InputSettings) -> str | None:
    """Why the series is not one to contour, or None if it is."""
    if series.parts:
        return " ".join(_mismatches(series.parts[0], wanted)) or series.problem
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
    fitting = [volume for volume in volumes if not _mismatches(volume, wanted)]
    # A header that names the right contrast beats one that says nothing, as a NIfTI file's does.
    fitting = [volume for volume in fitting if volume.acquisition.contrast] or fitting
    patients = {v.identity.patient_id for v in volumes if v.acquisition.modality == wanted.modality}
    if fitting and len(patients) > 1:
        raise ChoiceNeeded(f"These scans are of {len(patients)} patients", fitting)
    if len(fitting) == 1:
        return fitting[0]
    kind = f"transverse {wanted.contrast} {wanted.modality}"
    if fitting:
        raise ChoiceNeeded(f"{len(fitting)} series could be the {kind} scan", fitting)
    raise ChoiceNeeded(f"No series is a {kind} scan", study.series)


def _mismatches(series: Series, wanted: InputSettings) -> list[str]:
    found = mismatches(series.acquisition, series.grid, wanted)
    if series.grid is None and series.plane in ("sagittal", "coronal"):
        found.append(f"The slices are {series.plane}.")
    return found
