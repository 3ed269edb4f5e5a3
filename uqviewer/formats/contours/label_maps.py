"""Label maps in and out. Ours carry their structures' names and the verdict in a comment."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
from pydantic import ValidationError

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.file_names import (
    names_anatomy,
    names_one_structure,
    structure_in,
    structure_in_folder,
)
from uqviewer.formats.contours.label_tables import (
    DATASET_FILE,
    Label,
    dataset_table,
    mitk_table,
    nifti_table,
    slicer_segments,
)
from uqviewer.formats.contours.names import PLACEHOLDER
from uqviewer.formats.contours.placing import carried, shares_field, shares_voxels
from uqviewer.formats.contours.regions import (
    MAX_REGIONS,
    NOTHING,
    Contours,
    Patch,
    Region,
    Remarks,
    RoiLayer,
    flattened,
    hashed_frame,
    overlap,
)
from uqviewer.formats.files import File
from uqviewer.formats.itk import read_itk_header, read_itk_volumes
from uqviewer.formats.nifti import is_nifti, nifti_extensions, nifti_sources, write_planes
from uqviewer.formats.series import LABEL_MAP, whole_numbers
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import Box, bounding_box, box_grid
from uqviewer.imaging.counting import counted, printable
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Scan

COMMENT_START = b'{"uqviewer_labels":'
BACKGROUND_NAMES = ("background", "clear label", "unlabeled", "unlabelled", "exterior", "???")
#: With fewer values than this, a file is never taken for a scaled probability map.
FEWEST_LEVELS = 30
OTHER_GRID = "lie on another grid than the scan, and a label map names no patient"
OTHER_FRAME = "were drawn in another frame of reference, so on another session or patient"


class Legend(Document):
    #: The format's version.
    uqviewer_labels: Literal[1] = 1
    labels: tuple[Label, ...]
    verdict: str = ""
    reasons: tuple[str, ...] = ()
    model: str = ""
    provenance: str = ""
    #: Of the scan's frame of reference. A scanner may give every patient the same grid.
    frame_sha256: str = ""


class Volume(NamedTuple):
    """One volume of a label map, cut to what is drawn."""

    box: Box
    labels: Array
    values: set[int]


def read_label_map(file: File, by_file_name: bool = True) -> Contours:
    grid, volumes, legend = _nifti(file) if is_nifti(file.name) else _itk(file)
    warnings: tuple[str, ...] = ()
    file_name = structure_in(file.name) if by_file_name else ""
    folder = Path(file.path).absolute().parent
    # A data set's cases are numbered, as liver_3 is, and a lone organ's file is not.
    is_case = not names_anatomy(file_name) or any(map(str.isdigit, file.name))
    if by_file_name and is_case and not legend.labels and len(volumes) == 1:
        legend = _in_use(dataset_table(folder), volumes, file)
        if legend.labels:
            warnings = (f"The names of the values in {file.name} come from {DATASET_FILE}.",)
    if not legend.labels and any(map(_is_graded, volumes)):
        raise UQViewerError(
            f"{file.name} is not a label map: its values change from voxel to voxel, as in a "
            "scaled probability map, an interpolated mask or a scan; threshold it first."
        )
    described = {(label.volume, label.value): label for label in legend.labels if label.value}
    if not legend.labels and (background := _background_volume(volumes, grid)) is not None:
        del volumes[background]
        warnings = (f"Volume {background + 1} of {file.name} is the background, and is left out.",)
    drawn = {(index, value) for index, volume in enumerate(volumes) for value in volume.values}
    keys = sorted({*described, *drawn})
    distinct = len({value for _, value in keys}) == len(keys)
    # Volumes that each hold a mask of one value are told apart by their order.
    by_order = len(volumes) > 1 and not legend.labels and len({value for _, value in keys}) == 1
    # An empty first volume may stand for the background, which would shift all the numbers.
    numbers_hold = not legend.labels and (bool(volumes[0].values) if by_order else distinct)
    if len(keys) == 1:
        placeholder = PLACEHOLDER.fullmatch(getattr(described.get(keys[0]), "name", ""))
        if by_file_name and placeholder and not file_name:
            file_name = structure_in_folder(folder.name)
            if file_name:
                warnings += (f"{file.name} is named after its folder, {file_name}.",)
        named_by_file = bool(file_name and placeholder)
    else:
        named_by_file = not legend.labels and names_one_structure(file_name)

    regions = []
    for place, (index, value) in enumerate(keys, start=1):
        label = described.get((index, value)) or Label(value=value, name="")
        number = index + 1 if by_order else value if distinct else place
        name = printable(label.name).strip()
        if named_by_file:
            name = file_name if len(keys) == 1 else f"{file_name} {number}"
        elif not (name or numbers_hold):
            name = f"Label {number}"
        title = name or f"Label {number}"
        draw = partial(_draw, volumes[index], grid, value, title, legend.frame_sha256, warnings)
        is_background = name.casefold() in BACKGROUND_NAMES and _fills_half(
            volumes[index], value, grid
        )
        if not is_background:
            details = label.colour, label.kind, label.algorithm
            empty = (index, value) not in drawn
            measure = None if empty else partial(_measure, volumes[index], grid, value)
            regions.append(Region(number, name, *details, draw=draw, empty=empty, measure=measure))
    remarks = Remarks(legend.verdict, legend.reasons, legend.model, None, legend.provenance)
    return Contours(
        file.name,
        tuple(regions),
        remarks,
        named_by_file=named_by_file,
        frame_sha256=legend.frame_sha256,
    )


def write_label_map(path: Path, scan: Scan, layers: Sequence[RoiLayer], remarks: Remarks) -> None:
    """On the scan's grid. Structures that overlap get a volume each, so that none loses a voxel."""
    order = scan.to_file_order
    apart = overlap([patch for _, patch in layers])
    groups = [[layer] for layer in layers] if apart else [layers]

    def planes() -> Iterator[Array]:
        for group in groups:
            yield from order.apply(flattened(group, scan.grid.shape)[0])

    labels = tuple(
        Label(
            value=roi.number,
            volume=volume,
            name=roi.name,
            colour=roi.colour,
            kind=roi.kind,
            algorithm=roi.algorithm,
        )
        for volume, group in enumerate(groups)
        for roi, _ in group
    )
    legend = Legend(
        labels=labels,
        verdict=remarks.verdict,
        reasons=remarks.reasons,
        model=remarks.model,
        provenance=remarks.provenance,
        frame_sha256=hashed_frame(scan.frame_uid),
    )
    write_planes(
        path,
        planes(),
        order.apply_to_grid(scan.grid),
        np.uint8,
        ", ".join(filter(None, ["UQViewer, research use", remarks.verdict])),
        volumes=len(groups),
        like=scan.nifti_header,
        contrast=LABEL_MAP,
        comment=legend.model_dump_json().encode(),
    )


def _draw(
    volume: Volume,
    grid: Grid,
    value: int,
    name: str,
    frame_sha256: str,
    warnings: tuple[str, ...],
    scan: Scan,
) -> Patch:
    if value not in volume.values:
        return NOTHING
    patch, cut = carried(volume.labels == value, box_grid(grid, volume.box), scan.grid)
    notes = [f"{name}: cut {counted(cut, 'voxel')} outside the scan."] * bool(cut)
    doubt = OTHER_FRAME if len({frame_sha256, hashed_frame(scan.frame_uid)} - {""}) > 1 else ""
    if not shares_voxels(grid, scan.grid):
        notes.append("The label map has another grid than the scan, and is resampled onto it.")
        if not (doubt or shares_field(grid, scan.grid)):
            doubt = OTHER_GRID
    return patch._replace(notes=tuple(notes), doubt=doubt, warnings=warnings)


def _volumes(arrays: Iterable[Array], name: str) -> list[Volume]:
    volumes: list[Volume] = []
    for array in arrays:
        labels = whole_numbers(array)
        if labels is None:
            is_share = np.nanmin(array) >= 0 and np.nanmax(array) <= 1
            raise UQViewerError(
                f"{name} is not a label map: it holds fractions, as "
                + (
                    "a probability map does; threshold it first."
                    if is_share
                    else "a scan or an interpolated mask does; choose a file of whole numbers."
                )
            )
        box = bounding_box(labels if labels.dtype.kind == "u" else labels != 0)
        part = labels[box].copy()
        values = np.unique(part[part != 0])
        if len(values) + sum(len(volume.values) for volume in volumes) > MAX_REGIONS:
            raise UQViewerError(
                f"{name} is not a label map: it holds over {MAX_REGIONS} values, as a scan does; "
                "choose a file of contours."
            )
        volumes.append(Volume(box, part, set(map(int, values))))
    return volumes


def _measure(volume: Volume, grid: Grid, value: int) -> tuple[float, Array]:
    inside = volume.labels == value
    counts = [inside.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    centre = np.array([np.average(np.arange(len(each)), weights=each) for each in counts])
    return counts[0].sum() * grid.voxel_ml, box_grid(grid, volume.box).to_patient_mm(centre)


def _is_graded(volume: Volume) -> bool:
    """Whether most values are thin shells or specks. A structure's voxels lie beside each other."""
    if len(volume.values) < FEWEST_LEVELS:
        return False
    labels = volume.labels
    values, counts = np.unique(labels, return_counts=True)
    paired = labels[..., 1:][labels[..., 1:] == labels[..., :-1]]
    pairs = np.bincount(np.searchsorted(values, paired), minlength=len(values))
    return bool(np.median(counts) > 10 and np.median(pairs / counts) < 1 / 3)


def _fills_half(volume: Volume, value: int, grid: Grid) -> bool:
    return bool(2 * np.count_nonzero(volume.labels == value) > np.prod(grid.shape))


def _background_volume(volumes: Sequence[Volume], grid: Grid) -> int | None:
    """Networks write one volume for each class, and one for all that is none of them."""
    sizes = [int(np.count_nonzero(volume.labels)) for volume in volumes]
    index = int(np.argmax(sizes))
    if len(volumes) < 2 or not _fills_half(
        volumes[index], max(volumes[index].values, default=1), grid
    ):
        return None
    drawn = np.zeros(grid.shape, bool)
    drawn[volumes[index].box] = volumes[index].labels
    others = (volume for n, volume in enumerate(volumes) if n != index)
    # A body contour is as large, but has the others inside it.
    shared = sum(np.count_nonzero(drawn[other.box] & (other.labels != 0)) for other in others)
    return index if 2 * shared <= sum(sizes) - sizes[index] else None


def _nifti(file: File) -> tuple[Grid, list[Volume], Legend]:
    sources, extensions = nifti_sources(file), nifti_extensions(file)
    grid = sources[0].grid
    arrays = (np.stack(list(source.planes(range(grid.shape[0])))) for source in sources)
    volumes = _volumes(arrays, file.name)
    ours = [content for content in extensions if content.startswith(COMMENT_START)]
    if not ours:
        return grid, volumes, _in_use(nifti_table(extensions, len(volumes)), volumes, file)
    try:
        legend = Legend.model_validate_json(ours[0].rstrip(b"\0"))
    except ValidationError as error:
        raise UQViewerError(
            f"The structure names in {file.name} are damaged or from a newer release; "
            "export it again, or update UQViewer."
        ) from error
    if not all(0 <= label.volume < len(volumes) for label in legend.labels):
        raise UQViewerError(
            f"{file.name} names more volumes than it holds, so another program has changed it and "
            "kept the old names; save it without the header's comment."
        )
    return grid, volumes, legend


def _itk(file: File) -> tuple[Grid, list[Volume], Legend]:
    grid, _, fields = read_itk_header(file)
    volumes = _volumes(read_itk_volumes(file), file.name)
    try:
        segments = slicer_segments(fields, [volume.values for volume in volumes], file.name)
    except ValueError as error:
        raise _unreadable_table(file) from error
    if segments:
        return grid, volumes, Legend(labels=tuple(segments))
    return grid, volumes, _in_use(mitk_table(fields), volumes, file)


def _in_use(table: Iterator[Label], volumes: Sequence[Volume], file: File) -> Legend:
    """Such a table lists every class that its program knows, and most are not in the file."""
    try:
        names = {(label.volume, label.value): label for label in table}
    except (ValueError, KeyError, TypeError, AttributeError, ParseError) as error:
        raise _unreadable_table(file) from error
    return Legend(
        labels=tuple(
            names.get((index, value)) or Label(value=value, volume=index, name="")
            for index, volume in enumerate(volumes)
            for value in volume.values
            if names
        )
    )


def _unreadable_table(file: File) -> UQViewerError:
    return UQViewerError(
        f"The table of names in the header of {file.name} cannot be read, so its values could be "
        "any structures; export it again."
    )
