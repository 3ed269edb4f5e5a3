"""Exporting an imported ROI with its original coordinates and attributes."""

from collections.abc import Sequence

import numpy as np
from pydicom import Dataset

from uqviewer.formats.contours.context import reference_to, require_dicom
from uqviewer.formats.contours.originals import (
    contours_in,
    coordinate_texts,
    open_original,
    points_of,
    set_coordinates,
)
from uqviewer.formats.contours.placing import ROUNDING_MM
from uqviewer.formats.contours.regions import Roi, RoiLayer
from uqviewer.formats.contours.rtstruct_in import draw_alone, is_closed
from uqviewer.formats.dicom.values import text
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Scan

DECIMAL_LIMIT = 16
# These name other ROIs and observations by numbers that no longer hold.
CROSS_REFERENCES = ("RTRelatedROISequence", "RelatedRTROIObservationsSequence")


def original_holds(layer: RoiLayer, scan: Scan) -> bool:
    """Whether the layer's original contours, on this scan, still show the layer's mask."""
    original = open_original(layer.roi.original)
    frame_uid = text(original.StructureSetROISequence[0], "ReferencedFrameOfReferenceUID")
    if frame_uid not in ("", scan.frame_uid):
        return False
    contours = contours_in(original)
    drawn, meant = draw_alone(contours, scan).boxed, layer.patch.boxed
    if _on_images(contours, scan):
        return drawn == meant
    # How thick a plane between the slices is drawn depends on the rest of the file that it was in.
    return not (drawn - meant and meant - drawn)


def original_is_on_images(roi: Roi, scan: Scan) -> bool:
    return _on_images(contours_in(open_original(roi.original)), scan)


def same_coordinates(one: Roi, other: Roi) -> bool:
    before, after = (
        [
            points
            for points in map(points_of, contours_in(open_original(roi.original)))
            if len(points)
        ]
        for roi in (one, other)
    )
    return len(before) == len(after) and all(
        a.shape == b.shape and np.abs(a - b).max() < 1e-6
        for a, b in zip(before, after, strict=True)
    )


def kept_items(original: bytes, scan: Scan) -> Dataset:
    """Each contour refers to the image of this scan that it lies on, or else to none."""
    images, grid, items = (
        require_dicom(scan.dicom).images,
        _stored_grid(scan),
        open_original(original),
    )
    contours = [contour for contour in contours_in(items) if coordinate_texts(contour)]
    for contour in contours:
        points_mm = points_of(contour)
        contour.NumberOfContourPoints = len(points_mm)
        if is_closed(contour) and text(contour, "ContourGeometricType") != "CLOSEDPLANAR_XOR":
            contour.ContourGeometricType = "CLOSED_PLANAR"
        contour.pop("ContourImageSequence", None)
        index = _slice_under(points_mm, grid)
        if index is not None and 0 <= index < len(images):
            contour.ContourImageSequence = [reference_to(images[index])]
        set_coordinates(contour, b"\\".join(map(_within_limit, coordinate_texts(contour))))
    drawn = next(iter(items.ROIContourSequence), Dataset())
    drawn.pop("ContourSequence", None)
    if contours:
        drawn.ContourSequence = contours
    items.ROIContourSequence = [drawn]
    for observation in items.RTROIObservationsSequence:
        for keyword in CROSS_REFERENCES:
            observation.pop(keyword, None)
    items.decode()
    return items


def _on_images(contours: Sequence[Dataset], scan: Scan) -> bool:
    """Whether every closed contour lies in the plane of a stored slice, or of one past the end."""
    grid, closed = _stored_grid(scan), map(points_of, filter(is_closed, contours))
    return all(_slice_under(points, grid) is not None for points in closed if len(points))


def _slice_under(points_mm: Array, grid: Grid) -> int | None:
    """A single point belongs to the slice whose thickness holds it."""
    along = grid.to_indices(points_mm)[:, 0]
    index = round(float(along.mean()))
    off_mm = np.abs(along - index).max() * grid.spacing_mm[0]
    return index if len(points_mm) == 1 or off_mm <= ROUNDING_MM else None


def _stored_grid(scan: Scan) -> Grid:
    return scan.dicom.to_stored_order.apply_to_grid(scan.grid) if scan.dicom else scan.grid


def _within_limit(decimal: bytes) -> bytes:
    """Some programs write longer numbers than DICOM allows, which planning systems refuse."""
    return decimal if len(decimal) <= DECIMAL_LIMIT else b"%.9f" % float(decimal)
