"""Reading a DICOM Segmentation. Each frame is placed by its own position."""

from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cached_property, partial

import numpy as np
from pydicom import Dataset

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.context import NO_FRAME, remarks_in
from uqviewer.formats.contours.names import PLACEHOLDER
from uqviewer.formats.contours.placing import (
    carried,
    levels,
    lies_on_slices,
    nearest_axis,
    shares_voxels,
    usual_gap_mm,
)
from uqviewer.formats.contours.regions import ALGORITHMS, Contours, Patch, Region, united
from uqviewer.formats.dicom.headers import Plane
from uqviewer.formats.dicom.pixels import plain_errors, stored_frame
from uqviewer.formats.dicom.stacks import grid_from, normal_of
from uqviewer.formats.dicom.values import (
    Malformed,
    frame_value,
    identity_of,
    number,
    numbers,
    required,
    text,
)
from uqviewer.formats.files import File
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.counting import counted, printable
from uqviewer.imaging.scan import Scan

BACKGROUND = "background"


def read_seg(dataset: Dataset, file: File) -> Contours:
    frames = _Frames(dataset, file)
    regions = []
    for segment in required(dataset, "SegmentSequence"):
        value = int(required(segment, "SegmentNumber"))
        title, algorithm = _title(segment, value), text(segment, "SegmentAlgorithmType")
        named_so = frames.is_label_map and (value == 0 or title.casefold() == BACKGROUND)
        if not (named_so or _coded_name(segment).casefold() == BACKGROUND):
            regions.append(
                Region(
                    value,
                    title,
                    _colour(segment),
                    algorithm=algorithm if algorithm in ALGORITHMS else "",
                    draw=partial(frames.draw, value, title),
                    empty=not frames.of_segment(value),
                )
            )
    if len({region.number for region in regions}) < len(regions):
        raise Malformed("gives two segments one number, so their frames cannot be told apart")
    series = dataset.get("ReferencedSeriesSequence") or ()
    return Contours(
        file.name,
        tuple(regions),
        remarks_in(dataset, "ImageComments"),
        identity_of(dataset),
        frozenset([text(dataset, "FrameOfReferenceUID")]),
        frozenset(text(each, "SeriesInstanceUID") for each in series),
    )


class _Frames:
    def __init__(self, dataset: Dataset, file: File) -> None:
        self._dataset, self._file = dataset, file
        self.is_label_map = text(dataset, "SegmentationType") == "LABELMAP"
        count = len(required(dataset, "PerFrameFunctionalGroupsSequence"))
        required(dataset, "PixelData")
        if count != (number(dataset.get("NumberOfFrames")) or 1):
            raise Malformed(f"describes {count} frames, which is not its NumberOfFrames")
        self._places = [self._place(index) for index in range(count)]
        self._by_segment: dict[int | None, list[int]] = defaultdict(list)
        described = [each.get("SegmentNumber") for each in required(dataset, "SegmentSequence")]
        for index in range(count):
            macro = "SegmentIdentificationSequence"
            segment = frame_value(dataset, index, macro, "ReferencedSegmentNumber")
            if segment is None and len(described) == 1:
                segment = described[0]
            if not (self.is_label_map or segment in described):
                raise Malformed(f"does not say which of its segments frame {index + 1} belongs to")
            self._by_segment[None if self.is_label_map else int(segment)].append(index)

    def of_segment(self, value: int) -> Sequence[int]:
        return self._by_segment.get(None if self.is_label_map else value, ())

    def draw(self, value: int, title: str, scan: Scan) -> Patch:
        pieces, cut, same_voxels = [], 0, True
        with plain_errors(self._file):
            thickness_mm = self._thickness_mm(scan)
            for index in self.of_segment(value):
                plane, position = self._places[index]
                grid = grid_from(plane, 1, position, normal_of(plane) * thickness_mm)
                piece, outside = carried(self._mask(index, value)[None], grid, scan.grid)
                pieces.append(piece)
                cut += outside
                same_voxels &= shares_voxels(grid, scan.grid)
            warnings = self._warnings(
                value, title, any(piece.mask.size for piece in pieces) or cut > 0
            )
        notes = [f"{title}: cut {counted(cut, 'voxel')} outside the scan."] * bool(cut)
        if not same_voxels:
            notes.append(f"{title} was drawn on another grid, and is resampled onto this one.")
        framed = scan.frame_uid and text(self._dataset, "FrameOfReferenceUID")
        return united(pieces)._replace(
            notes=tuple(notes), doubt="" if same_voxels or framed else NO_FRAME, warnings=warnings
        )

    def _mask(self, index: int, value: int) -> Mask:
        dataset = self._dataset
        if dataset.BitsAllocated == 1 and not dataset["PixelData"].is_undefined_length:
            # pydicom cannot take out one frame unless it starts on a whole byte.
            size = dataset.Rows * dataset.Columns
            start, skip = divmod(int(self._first_bits[index]), 8)
            packed = np.frombuffer(dataset.PixelData, np.uint8, (skip + size + 7) // 8, start)
            bits = np.unpackbits(packed, bitorder="little")[skip : skip + size]
            return bits.reshape(dataset.Rows, dataset.Columns).view(bool)
        pixels = self._pixels(index)
        return np.asarray(pixels == value if self.is_label_map else pixels > self._full_value / 2)

    def _pixels(self, index: int) -> Array:
        return stored_frame(self._dataset, index, self._file)

    @cached_property
    def _first_bits(self) -> Array:
        """Where each frame starts. Some programs wrongly pad each frame or segment to a byte."""
        size, count = self._dataset.Rows * self._dataset.Columns, len(self._places)
        held = len(self._dataset.PixelData)
        segment_starts = {frames[0] for frames in self._by_segment.values()}

        def layout(padded: Container[int]) -> tuple[int, ...] | None:
            starts, end = [], 0
            for index in range(count):
                starts.append(end + -end % 8 if index in padded else end)
                end = starts[-1] + size
            needed = (end + 7) // 8
            fits = held in (needed, needed + needed % 2) or (held > needed and size % 8 == 0)
            return tuple(starts) if fits else None

        fitting = {layout(()) or layout(padded) for padded in (range(count), segment_starts)}
        if len(fitting := fitting - {None}) != 1:
            raise Malformed(f"has {held:,} bytes of pixels, which do not fit its {count} frames")
        return np.array(fitting.pop())

    @cached_property
    def _full_value(self) -> int:
        """What a voxel holds that is wholly inside. Some programs state 255 and write 1."""
        stated = self._dataset.get("MaximumFractionalValue")
        if self._dataset.BitsAllocated == 1 or text(self._dataset, "SegmentationType") == "BINARY":
            return 1
        peak = 1
        for index in range(len(self._places)):
            peak = max(peak, int(self._pixels(index).max()))
            if stated and peak > 1:
                return int(stated)
        return peak

    def _warnings(self, value: int, title: str, is_drawn: bool) -> tuple[str, ...]:
        if text(self._dataset, "SegmentationType") != "FRACTIONAL":
            return ()
        if self._full_value < (self._dataset.get("MaximumFractionalValue") or 0):
            return (f"{self._file.name} holds only 0 and 1, so 1 is taken as wholly inside.",)
        if not is_drawn and any(self._pixels(index).any() for index in self.of_segment(value)):
            return (f"{title} is nowhere above one half, so none of its voxels is kept.",)
        return ()

    def _place(self, index: int) -> tuple[Plane, Array]:
        value = partial(frame_value, self._dataset, index)
        spacing = numbers(value("PixelMeasuresSequence", "PixelSpacing"), 2)
        orientation = numbers(value("PlaneOrientationSequence", "ImageOrientationPatient"), 6)
        position = numbers(value("PlanePositionSequence", "ImagePositionPatient"), 3)
        if not (spacing and orientation and position):
            raise UQViewerError(
                f"{self._file.name} does not say where its frames lie; export it with positions."
            )
        thickness_mm = number(value("PixelMeasuresSequence", "SliceThickness"))
        shape = required(self._dataset, "Rows"), required(self._dataset, "Columns")
        return Plane(shape, spacing, orientation, thickness_mm), np.array(position)

    def _thickness_mm(self, scan: Scan) -> float:
        """Empty frames are left out, so the gaps between the others give only an upper limit."""
        if not self._places:
            return 0.0
        plane = self._places[0][0]
        normal = normal_of(plane) / np.linalg.norm(normal_of(plane))
        positions = np.array([position for _, position in self._places])
        heights_mm = levels(positions @ normal)
        slice_mm = scan.grid.spacing_mm[nearest_axis(normal, scan.grid)]
        stated = frame_value(self._dataset, 0, "PixelMeasuresSequence", "SpacingBetweenSlices")
        thickness_mm = abs(number(stated) or 0)
        if lies_on_slices(positions, normal, scan.grid):
            thickness_mm = max(thickness_mm, slice_mm)
        thickness_mm = thickness_mm or usual_gap_mm(heights_mm) or plane.thickness_mm or slice_mm
        return float(np.diff(heights_mm).min(initial=thickness_mm))


def _title(segment: Dataset, value: int) -> str:
    """A label such as Segment_1 gives way to what the segment's description or code says."""
    said = text(segment, "SegmentLabel"), _coded_name(segment), text(segment, "SegmentDescription")
    names = [printable(name).strip() for name in said]
    proper = (name for name in names if not PLACEHOLDER.fullmatch(name))
    return next(proper, names[0] or f"Segment {value}")


def _coded_name(segment: Dataset) -> str:
    codes = segment.get("SegmentedPropertyTypeCodeSequence")
    if not codes:
        return ""
    modifiers = codes[0].get("SegmentedPropertyTypeModifierCodeSequence") or ()
    return " ".join(text(code, "CodeMeaning") for code in (codes[0], *modifiers))


def _colour(segment: Dataset) -> str:
    lab = segment.get("RecommendedDisplayCIELabValue")
    if not numbers(lab, 3):
        return ""
    from highdicom.color import CIELabColor

    return "#" + bytes(CIELabColor.from_dicom_value(lab).to_rgb(clip=True)).hex()
