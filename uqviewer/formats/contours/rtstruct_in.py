"""Reading an RT Structure Set."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
from pydicom import Dataset

from uqviewer.formats.contours.context import NO_FRAME, item, remarks_in
from uqviewer.formats.contours.originals import originals_in, points_of
from uqviewer.formats.contours.placing import (
    ROUNDING_MM,
    fill_slabs,
    levels,
    lies_on_slices,
    nearest_axis,
    usual_gap_mm,
)
from uqviewer.formats.contours.regions import (
    ALGORITHMS,
    NOTHING,
    Contours,
    Patch,
    Region,
    require_same_frame,
)
from uqviewer.formats.dicom.values import Malformed, identity_of, numbers, required, text
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.counting import counted, printable
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Scan

# No patient reaches this far from the scanner's centre.
FARTHEST_MM = 1e5


def read_rtstruct(dataset: Dataset, name: str) -> Contours:
    series_uids = frozenset(
        text(series, "SeriesInstanceUID")
        for frame in dataset.get("ReferencedFrameOfReferenceSequence") or ()
        for study in frame.get("RTReferencedStudySequence") or ()
        for series in study.get("RTReferencedSeriesSequence") or ()
    )
    described = list(required(dataset, "StructureSetROISequence"))
    originals, drawing = originals_in(dataset), _Drawing(series_uids)
    colours = {}
    for each in required(dataset, "ROIContourSequence"):
        number = int(required(each, "ReferencedROINumber"))
        if rgb := numbers(each.get("ROIDisplayColor"), 3):
            colours[number] = "#" + bytes(np.clip(rgb, 0, 255).astype(np.uint8)).hex()
        for contour in each.get("ContourSequence") or ():
            drawing.add(number, contour)
    kinds = {
        each.get("ReferencedROINumber"): text(each, "RTROIInterpretedType")
        for each in dataset.get("RTROIObservationsSequence") or ()
    }
    regions, frame_uids = [], set()
    # Contours whose ROI is not described are still somebody's work.
    for number in sorted(set(drawing.polygons) - {roi.get("ROINumber") for roi in described}):
        frame_uid = text(described[0], "ReferencedFrameOfReferenceUID") if described else ""
        described.append(item(ROINumber=number, ReferencedFrameOfReferenceUID=frame_uid))
        originals[number] = b""
    for roi in described:
        number, algorithm = int(required(roi, "ROINumber")), text(roi, "ROIGenerationAlgorithm")
        title = printable(text(roi, "ROIName")).strip() or f"ROI {number}"
        frame_uids.add(frame_uid := text(roi, "ReferencedFrameOfReferenceUID"))
        regions.append(
            Region(
                number,
                title,
                colours.get(number, ""),
                kinds.get(number, ""),
                algorithm if algorithm in ALGORITHMS else "",
                originals[number],
                draw=partial(drawing.draw, number, title, frame_uid),
                empty=not drawing.polygons.get(number),
                polygons=tuple(drawing.polygons.get(number, ())),
                frame_uid=frame_uid,
                has_marks=bool(drawing.skipped[number]),
            )
        )
    if len({region.number for region in regions}) < len(regions):
        raise Malformed("gives two ROIs one number, so their contours cannot be told apart")
    remarks = remarks_in(dataset, "StructureSetDescription")
    identity = identity_of(dataset)
    return Contours(name, tuple(regions), remarks, identity, frozenset(frame_uids), series_uids)


def is_closed(contour: Dataset) -> bool:
    """Scripts leave out the type, or spell it with a space."""
    kind = text(contour, "ContourGeometricType").upper()
    return not kind or kind.startswith("CLOSED")


def draw_alone(contours: Sequence[Dataset], scan: Scan) -> Patch:
    """One ROI's contours, as they would be read from a set that refers to this scan."""
    drawing = _Drawing(frozenset())
    for contour in contours:
        drawing.add(1, contour)
    return drawing.draw(1, "", scan.frame_uid, scan)


class _Drawing:
    """Every ROI's polygons in millimetres. How thick a plane is shows only in all of them."""

    def __init__(self, series_uids: frozenset[str]) -> None:
        self._series_uids = series_uids - {""}
        self.polygons: dict[int, list[Array]] = defaultdict(list)
        self._planes: dict[tuple[bytes, Grid | None], Array] = {}
        self.skipped: dict[int, int] = defaultdict(int)
        self._seen: set[tuple[int, bytes]] = set()

    def add(self, number: int, contour: Dataset) -> None:
        points = points_of(contour)
        stated = int(contour.get("NumberOfContourPoints") or 0)
        # Some programs count the coordinates.
        if len(points) < stated != points.size:
            raise Malformed(f"has a contour with {len(points)} of its {stated} points")
        if not (np.abs(points) < FARTHEST_MM).all():
            raise Malformed(f"has a contour of ROI {number} that is not finite or is 100 m away")
        if not is_closed(contour) or len(points) < 3:
            self.skipped[number] += bool(len(points))
        # A contour that is there twice would cancel itself, as a hole does.
        elif (key := (number, points.tobytes())) not in self._seen:
            self._seen.add(key)
            self.polygons[number].append(points)

    def draw(self, number: int, title: str, frame_uid: str, scan: Scan) -> Patch:
        require_same_frame([frame_uid], scan, f"{title} lies")
        grid, notes = scan.grid, []
        polygons = self.polygons.get(number, [])
        normal = _normal(polygons, grid)
        flat = [each for each in polygons if np.ptp(each @ normal) <= 4 * ROUNDING_MM]
        if skipped := self.skipped[number] + len(polygons) - len(flat):
            notes.append(f"{title}: skipped {counted(skipped, 'contour')} with no area in a slice.")
        if not flat:
            return NOTHING._replace(notes=tuple(notes))

        on_slices = lies_on_slices(np.concatenate(flat), normal, grid)
        patch = fill_slabs(self._slabs(flat, normal, scan, on_slices), normal, grid)
        if not on_slices:
            notes.append(f"{title} was drawn on other slices, and is resampled onto these.")
        middle = (np.array(grid.shape) - 1) / 2
        if cut := sum((np.abs(grid.to_indices(p) - middle) > middle + 0.75).any() for p in flat):
            notes.append(f"{title}: cut {counted(cut, 'contour')} at the edge of the scan.")
        doubt = "" if on_slices or (frame_uid and scan.frame_uid) else NO_FRAME
        return patch._replace(notes=tuple(notes), doubt=doubt)

    def _slabs(
        self, polygons: Sequence[Array], normal: Array, scan: Scan, on_slices: bool
    ) -> list[tuple[float, float, list[Array]]]:
        slice_mm = scan.grid.spacing_mm[nearest_axis(normal, scan.grid)]
        drawn_here = not self._series_uids or scan.identity.series_uid in {"", *self._series_uids}
        own_mm = np.array([(polygon @ normal).mean() for polygon in polygons])
        if on_slices:
            # Rounding must not part a hole from its outline.
            first_mm = float(np.dot(scan.grid.origin_mm, normal))
            own_mm = first_mm + np.rint((own_mm - first_mm) / slice_mm) * slice_mm
        if on_slices and drawn_here:
            heights_mm, thickness_mm = levels(own_mm), slice_mm
        else:
            others_mm = self._heights_mm(normal, None if on_slices else scan.grid)
            apart = np.abs(others_mm[:, None] - levels(own_mm)).min(axis=1) > ROUNDING_MM
            heights_mm = levels([*own_mm, *others_mm[apart]])
            thickness_mm = usual_gap_mm(heights_mm) or slice_mm
        gaps_mm = np.diff(heights_mm, prepend=-np.inf, append=np.inf)
        # Neighbouring planes meet halfway; beyond a missing plane there is nothing.
        reach_mm = np.where(gaps_mm < 1.5 * thickness_mm, gaps_mm, thickness_mm) / 2
        by_level = defaultdict(list)
        for polygon, height_mm in zip(polygons, own_mm, strict=True):
            by_level[int(np.abs(heights_mm - height_mm).argmin())].append(polygon)
        return [
            (heights_mm[n] - reach_mm[n], heights_mm[n] + reach_mm[n + 1], members)
            for n, members in by_level.items()
        ]

    def _heights_mm(self, normal: Array, not_on: Grid | None) -> Array:
        """The planes with this normal, less those of ROIs that lie on the slices of `not_on`."""
        key = normal.round(4).tobytes(), not_on
        if key not in self._planes:
            centres = [np.empty((0, 3))]
            for polygons in self.polygons.values():
                flat = [p.mean(axis=0) for p in polygons if np.ptp(p @ normal) <= 4 * ROUNDING_MM]
                if flat and not (not_on and lies_on_slices(np.array(flat), normal, not_on)):
                    centres.append(np.array(flat))
            self._planes[key] = np.concatenate(centres)
        return levels(self._planes[key] @ normal)


def _normal(polygons: Sequence[Array], grid: Grid) -> Array:
    """That of the polygons' planes: one of the grid's axes, if only rounding says otherwise."""
    areas = [np.cross(p - p[0], np.roll(p, -1, axis=0) - p[0]).sum(axis=0) for p in polygons]
    largest = max(areas, key=lambda area: float(area @ area), default=np.zeros(3))
    if not largest.any():
        return np.asarray(grid.directions[0])
    total = np.sum([area * np.sign(area @ largest) for area in areas], axis=0)
    normal = total / np.linalg.norm(total)
    axis = grid.directions[nearest_axis(normal, grid)]
    if max(np.ptp(polygon @ axis) for polygon in polygons) <= ROUNDING_MM:
        return np.asarray(axis)
    return np.asarray(normal)
