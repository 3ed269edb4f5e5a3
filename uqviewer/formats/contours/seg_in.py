"""Reading a DICOM Segmentation. Each frame is placed by its own position."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
from pydicom import Dataset

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.context import NO_FRAME, remarks_in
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
from uqviewer.formats.dicom.values import frame_value, identity_of, number, numbers, text
from uqviewer.formats.files import File
from uqviewer.imaging.arrays import Array, Mask
from uqviewer.imaging.counting import counted, printable
from uqviewer.imaging.scan import Scan


def read_seg(dataset: Dataset, file: File) -> Contours:
    frames = _Frames(dataset, file)
    regions = []
    for segment in dataset.SegmentSequence:
        value, algorithm = int(segment.SegmentNumber), text(segment, "SegmentAlgorithmType")
        title = printable(text(segment, "SegmentLabel")).strip() or f"Segment {value}"
        # In a label-map SEG, 0 is the background.
        if value:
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
        self._kind = text(dataset, "SegmentationType")
        count = len(dataset.PerFrameFunctionalGroupsSequence)
        if count != number(dataset.NumberOfFrames) or "PixelData" not in dataset:
            raise ValueError("frames are missing")
        self._places = [self._place(index) for index in range(count)]
        self._by_segment = defaultdict(list)
        for index in range(count):
            macro = "SegmentIdentificationSequence"
            segment = frame_value(dataset, index, macro, "ReferencedSegmentNumber")
            self._by_segment[None if self._kind == "LABELMAP" else int(segment)].append(index)

    def of_segment(self, value: int) -> Sequence[int]:
        return self._by_segment[None if self._kind == "LABELMAP" else value]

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
        notes = [f"{title}: cut {counted(cut, 'voxel')} outside the scan."] * bool(cut)
        if not same_voxels:
            notes.append(f"{title} was drawn on another grid, and is resampled onto this one.")
        framed = scan.frame_uid and text(self._dataset, "FrameOfReferenceUID")
        return united(pieces)._replace(
            notes=tuple(notes), doubt="" if same_voxels or framed else NO_FRAME
        )

    def _mask(self, index: int, value: int) -> Mask:
        dataset = self._dataset
        if dataset.BitsAllocated == 1 and not dataset.file_meta.TransferSyntaxUID.is_compressed:
            # pydicom cannot take out one frame unless it starts on a whole byte.
            size = dataset.Rows * dataset.Columns
            start, skip = divmod(index * size, 8)
            packed = np.frombuffer(dataset.PixelData, np.uint8, (skip + size + 7) // 8, start)
            bits = np.unpackbits(packed, bitorder="little")[skip : skip + size]
            return bits.reshape(dataset.Rows, dataset.Columns).view(bool)
        pixels = stored_frame(dataset, index, self._file)
        if self._kind == "LABELMAP":
            return np.asarray(pixels == value)
        return np.asarray(pixels > (dataset.get("MaximumFractionalValue") or 1) / 2)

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
        shape = self._dataset.Rows, self._dataset.Columns
        return Plane(shape, spacing, orientation, thickness_mm), np.array(position)

    def _thickness_mm(self, scan: Scan) -> float:
        """Empty frames are left out, so the gaps between the others give only an upper limit."""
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


def _colour(segment: Dataset) -> str:
    lab = segment.get("RecommendedDisplayCIELabValue")
    if not numbers(lab, 3):
        return ""
    from highdicom.color import CIELabColor

    return "#" + bytes(CIELabColor.from_dicom_value(lab).to_rgb(clip=True)).hex()
