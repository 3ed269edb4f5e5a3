"""Series on disk, known by their headers alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.files import File
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.counting import printable
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.orientation import AxisOrder
from uqviewer.imaging.provenance import DicomSource
from uqviewer.imaging.scan import Acquisition, Identity, Scan, stack_planes

# Contrasts of files that were made from a scan, and are not one.
LABEL_MAP, UNCERTAINTY_MAP = "label map", "uncertainty map"
# Labels that were saved with a scale factor, or as single floats, come back this near to whole.
LABEL_TOLERANCE = 0.03


@dataclass(frozen=True)
class Source:
    """Where a usable volume lies, in its stored axis order, and how to read it."""

    grid: Grid
    #: Yields the stored slices in a range.
    planes: Callable[[range], Iterator[Array]] = field(repr=False)
    dicom: Callable[[], DicomSource] | None = field(default=None, repr=False)
    nifti_header: bytes = field(default=b"", repr=False)


@dataclass(frozen=True, eq=False)
class Series:
    """`source` is either the way to the voxels or a sentence on why there is none.

    A series of several volumes (echoes, b-values, time points, planes) has them as `parts`.
    """

    identity: Identity
    acquisition: Acquisition
    plane: str
    source: Source | str
    number: int | None = None
    #: The DICOM frame of reference.
    frame_uid: str = field(default="", repr=False)
    #: What `--series` takes: "4", or "4b" where two share a number, or "4.2" for a part.
    id: str = ""
    parts: tuple["Series", ...] = ()
    #: The files of a series that holds contours: RTSTRUCT, SEG or a label map.
    contour_files: tuple[File, ...] = field(default=(), repr=False)
    #: The files of an RTDOSE series.
    dose_files: tuple[File, ...] = field(default=(), repr=False)

    #: An image that is filed with a series and is no part of its volume, such as a localizer.
    is_stray: bool = False

    @property
    def grid(self) -> Grid | None:
        return None if isinstance(self.source, str) else self.source.grid

    @property
    def problem(self) -> str | None:
        return self.source if isinstance(self.source, str) else None

    @property
    def is_dicom(self) -> bool:
        return bool(self.source.dicom) if isinstance(self.source, Source) else bool(self.plane)

    @property
    def volumes(self) -> tuple["Series", ...]:
        return self.parts or (self,)

    @property
    def title(self) -> str:
        description = printable(self.identity.description)
        return f"{self.id} ({description})" if description else self.id

    def usable_source(self) -> Source:
        if isinstance(self.source, str):
            raise UQViewerError(self.source)
        return self.source

    def load(self) -> Scan:
        source = self.usable_source()
        voxels, grid, back = stack_planes(source.planes(range(source.grid.shape[0])), source.grid)
        dicom = source.dicom() if source.dicom else None
        # A DICOM series has no file order of its own to keep, so its NIfTI exports are transverse.
        order = AxisOrder() if dicom else back
        return Scan(
            voxels, grid, self.identity, self.acquisition, order, dicom, source.nifti_header
        )

    def preview(self) -> tuple[Array, tuple[float, float]]:
        """The middle stored slice, head or front upwards, and its height and width in mm."""
        source = (self.volumes[0] if self.problem else self).usable_source()
        middle = source.grid.shape[0] // 2
        one = source.grid.part((middle, 0, 0), (1, *source.grid.shape[1:]))
        voxels, grid, back = stack_planes(source.planes(range(middle, middle + 1)), one)
        axis = back.inverse().moves[0][0]
        height_mm, width_mm = np.delete(np.multiply(grid.shape, grid.spacing_mm), axis)
        return voxels[::-1].squeeze(axis), (height_mm, width_mm)


@dataclass(frozen=True)
class Study:
    path: Path
    series: tuple[Series, ...]

    @property
    def volumes(self) -> list[Series]:
        return [volume for series in self.series for volume in series.volumes]

    @property
    def contour_files(self) -> list[File]:
        return [file for series in self.series for file in series.contour_files]

    @property
    def dose_files(self) -> list[File]:
        return [file for series in self.series for file in series.dose_files]

    def find(self, id: str | int) -> Series:
        """By id, or by SeriesInstanceUID."""
        wanted = str(id).strip().lower()
        for series in (*self.series, *self.volumes):
            if series.id == wanted:
                return series
        by_uid = [series for series in self.series if wanted == series.identity.series_uid != ""]
        if len(by_uid) == 1:
            return by_uid[0]
        titles = ", ".join(series.title for series in self.series)
        raise UQViewerError(f"There is no series {id} in {self.path}; choose one of {titles}.")


def assemble(volumes: Sequence[Series], id: str, path: str) -> Series:
    """One series from the volumes that it holds. `path` is what was opened to find it."""

    def named(series: Series, id: str) -> Series:
        identity = replace(series.identity, source=path, series_id=id)
        return replace(series, id=id, identity=identity)

    if len(volumes) == 1:
        return named(volumes[0], id)
    parts = tuple(named(volume, f"{id}.{n}") for n, volume in enumerate(volumes, start=1))
    if len(proper := [part for part in parts if not part.is_stray]) == 1:
        return replace(named(proper[0], id), parts=parts)
    planes = {part.plane for part in parts}
    return replace(
        named(parts[0], id),
        plane=planes.pop() if len(planes) == 1 else "mixed",
        source=f"Series {id} holds {len(parts)} volumes; choose one, {id}.1 to {parts[-1].id}.",
        parts=parts,
    )


def series_of_file(file: File, sources: Iterable[Source], contrast: str = "") -> list[Series]:
    """The volumes of a file that has no patient or sequence in its header.

    Nor does such a header tell a scan from a label map, so slices are read until one looks like
    an image, which for a scan is nearly always the first.
    """
    found = []
    for source in sources:
        kind = contrast
        if not (kind or any(map(_looks_like_image, source.planes(range(source.grid.shape[0]))))):
            kind = LABEL_MAP
        found.append(
            Series(
                Identity(description=file.name),
                Acquisition(contrast=kind),
                source.grid.plane,
                source,
                contour_files=(file,) if kind == LABEL_MAP else (),
            )
        )
    return found


def whole_numbers(values: Array) -> Array | None:
    """The values as labels, or None if they are not. NaN is the background of some programs."""
    if values.dtype.kind != "f":
        return values
    rounded = np.rint(values)
    with np.errstate(invalid="ignore"):
        off = np.abs(values - rounded)
    # Small fractions are no rounding error in an image that has nothing larger.
    tolerance = LABEL_TOLERANCE if (np.abs(rounded) >= 1).any() else LABEL_TOLERANCE**3
    if (off > tolerance).any() or np.isinf(values).any():
        return None
    rounded[np.isnan(rounded)] = 0
    return rounded


def _looks_like_image(plane: Array) -> bool:
    """Labels are whole numbers, and either few or in flat patches."""
    labels = whole_numbers(plane)
    if labels is None:
        return True
    drawn = labels[labels != 0]
    changes = np.count_nonzero(drawn[1:] != drawn[:-1])
    return bool(changes > len(drawn) / 4 and len(np.unique(drawn)) > 16)
