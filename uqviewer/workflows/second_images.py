"""Another image of the patient, placed so that it can be shown with the scan under review."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from uqviewer.adaptation.prior_use import Method
from uqviewer.errors import UQViewerError
from uqviewer.formats.series import Series, Study
from uqviewer.imaging.arrays import Floats
from uqviewer.imaging.boxes import Box, box_grid, carried_box, is_empty, shared_box, whole_box
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.planes import PLANE_NAMES, TRANSVERSE, Plane
from uqviewer.imaging.resampling import regrid
from uqviewer.imaging.scan import Scan

if TYPE_CHECKING:
    from uqviewer.adaptation.adaptation import Adaptation

# A plane is sampled finely enough to keep the image's own detail, within these bounds.
MOST_SAMPLES_PER_PIXEL, MOST_SAMPLES = 8, 400_000
MATCHED_PERCENTILES = (2, 98)
MOST_DEFORMED_VOXELS = 3_000_000


@dataclass(frozen=True, eq=False)
class Cut:
    """One plane of a second image."""

    #: NaN where the image does not reach. They fill `box` evenly, and may be finer than its pixels.
    values: Floats = field(repr=False)
    #: In the plane of the scan under review.
    box: Box


class SecondImage:
    """Making one is slow. Cutting it is quick."""

    def __init__(self, title: str, voxels: Floats, grid: Grid, scan_grid: Grid) -> None:
        """`grid` says where the voxels lie in the space of the scan under review."""
        # SimpleITK is slow to import.
        from uqviewer.imaging.reslicing import itk_image

        to_scan = np.linalg.inv(scan_grid.affine) @ grid.affine
        self._box = carried_box(whole_box(grid.shape), to_scan, scan_grid.shape)
        if is_empty(self._box):
            raise UQViewerError(f"{title} shows no part of this scan; choose another image.")
        self.title, self._scan_grid = title, scan_grid
        self._image = itk_image(voxels, grid)
        # How many of its own voxels lie along one step of the scan.
        self._samples = np.linalg.norm(np.linalg.inv(to_scan)[:3, :3], axis=0)
        thickest = grid.directions[np.argmax(grid.spacing_mm)]
        axis = int(np.abs(scan_grid.directions @ thickest).argmax())
        is_sliced = max(grid.spacing_mm) > 2 * min(grid.spacing_mm)
        #: For thick sagittal or coronal slices, the one view in which they are sharp.
        self.only_axis = axis if is_sliced and axis != TRANSVERSE else None

    def gain_and_offset(self, scan: Scan) -> tuple[float, float]:
        """What takes the scan's values to its own, so that one window and level suit both."""
        from uqviewer.imaging.reslicing import reslice_image, voxels_of

        box = tuple(slice(s.start, s.stop, (s.stop - s.start) // 40 + 1) for s in self._box)
        own = scan.voxels[box]
        steps = np.diag([*(side.step for side in box), 1])
        grid = Grid.from_affine(own.shape, box_grid(scan.grid, self._box).affine @ steps)
        other = voxels_of(reslice_image(self._image, grid, outside=np.nan))
        if not (shared := np.isfinite(other)).any():
            return 1.0, 0.0
        (low, high), (darkest, brightest) = (
            np.percentile(each[shared], MATCHED_PERCENTILES) for each in (own, other)
        )
        gain = (brightest - darkest or 1) / (high - low or 1)
        return float(gain), float(darkest - gain * low)

    def cut(self, plane: Plane) -> Cut | None:
        from uqviewer.imaging.reslicing import reslice_image, voxels_of

        box = shared_box(self._box, plane.whole_box(self._scan_grid.shape))
        if is_empty(box):
            return None
        part = box_grid(self._scan_grid, box)
        samples = np.rint(self._samples).clip(1, MOST_SAMPLES_PER_PIXEL)
        samples[plane.axis] = 1
        while (samples * part.shape).prod() > MOST_SAMPLES and samples.max() > 1:
            samples[samples.argmax()] -= 1
        fine = regrid(part, (samples * part.shape).astype(int), part.spacing_mm / samples)
        values = voxels_of(reslice_image(self._image, fine, outside=np.nan))
        return Cut(plane.flat(values), plane.pair(box))


def other_series(study: Study, scan: Scan) -> list[Series]:
    """The volumes of a study that can be laid over the scan by their coordinates."""
    return [
        each
        for each in study.volumes
        if each.grid
        and min(each.grid.shape) > 1
        and not (each.contour_files or each.dose_files or _objection(each, scan))
        and (each.identity.source, each.id) != (scan.identity.source, scan.identity.series_id)
    ]


def series_image(series: Series, scan: Scan) -> SecondImage:
    """It is not registered, so that the patient's motion between the two shows."""
    if objection := _objection(series, scan):
        raise UQViewerError(objection)
    other = series.load()
    return SecondImage(series_title(series), other.voxels, other.grid, scan.grid)


def series_title(series: Series) -> str:
    plane = series.plane if series.plane in PLANE_NAMES else ""
    return ", ".join(filter(None, [f"Series {series.title}", plane, series.identity.acquired]))


def prior_image(adaptation: "Adaptation", method: Method) -> SecondImage:
    """The prior where the match, with its nudge, puts it."""
    from uqviewer.adaptation.regions import box_on
    from uqviewer.adaptation.texture import coarse_grid
    from uqviewer.imaging.reslicing import reslice

    image, carrier, grid = adaptation.prior.image, adaptation.carrier(method), adaptation.grid
    if method is Method.RIGID:
        moved = Grid.from_affine(image.grid.shape, carrier.to_today @ image.grid.affine)
        return SecondImage("The prior, matched rigidly", image.voxels, moved, grid)
    box = box_on(grid, image.grid, 5, carrier.to_today)
    part = coarse_grid(grid, box, min(image.grid.spacing_mm), MOST_DEFORMED_VOXELS)
    voxels = reslice(image.voxels, image.grid, part, carrier.to_prior, outside=np.nan)
    return SecondImage("The prior, deformed", voxels, part, grid)


def _objection(series: Series, scan: Scan) -> str:
    if not series.identity.patient.may_be(scan.identity.patient):
        return "That image is of another patient; choose one of this patient's."
    if series.frame_uid and scan.frame_uid and series.frame_uid != scan.frame_uid:
        return (
            "That image is in another frame of reference, so its coordinates do not place it; "
            "choose one from this session, or pin it as the reference."
        )
    return ""
