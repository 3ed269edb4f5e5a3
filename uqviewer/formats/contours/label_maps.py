"""Label maps in and out. Ours carry their structures' names and the verdict in a comment."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, ValidationError

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.placing import carried, shares_field, shares_voxels
from uqviewer.formats.contours.regions import (
    ALGORITHMS,
    MAX_REGIONS,
    NOTHING,
    Contours,
    Layer,
    Patch,
    Region,
    Remarks,
    flattened,
    overlap,
)
from uqviewer.formats.files import File
from uqviewer.formats.itk import read_itk_header, read_itk_volumes
from uqviewer.formats.nifti import is_nifti, nifti_comments, nifti_sources, write_planes
from uqviewer.formats.series import LABEL_MAP
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.boxes import Box, bounding_box, box_grid
from uqviewer.imaging.counting import counted
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Scan

COMMENT_START = b'{"uqviewer_labels":'
OTHER_GRID = "lie on another grid than the scan, and a label map names no patient"
OTHER_FRAME = "were drawn in another frame of reference, so on another session or patient"


class Label(Document):
    value: int
    #: Which volume of a 4D file holds it, counted from 0.
    volume: int = 0
    name: str
    colour: str = Field(default="", pattern="^(#[0-9a-fA-F]{6})?$")
    kind: str = ""
    algorithm: str = Field(default="", pattern=f"^({'|'.join(ALGORITHMS)})?$")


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


def read_label_map(file: File) -> Contours:
    grid, volumes, legend = _nifti(file) if is_nifti(file.name) else _itk(file)
    described = {(label.volume, label.value): label for label in legend.labels}
    drawn: dict[tuple[int, int], Callable[[Scan], Patch]] = {}
    for index, volume in enumerate(volumes):
        box = bounding_box(volume if volume.dtype.kind == "u" else volume != 0)
        part = volume[box].copy()
        values = np.unique(part[part != 0])
        if len(drawn) + len(values) > MAX_REGIONS or not (values % 1 == 0).all():
            raise UQViewerError(
                f"{file.name} is not a label map of up to {MAX_REGIONS} whole numbers; "
                "choose a file of contours."
            )
        for value in map(int, values):
            name = getattr(described.get((index, value)), "name", f"Label {value}")
            drawn[index, value] = partial(_draw, part, box, grid, value, name, legend.frame_sha256)

    regions: list[Region] = []
    # Volumes that each hold a mask of 1s are told apart by their order.
    distinct = len({value for _, value in drawn}) == len(drawn)
    for index, value in sorted({*described, *drawn}):
        label = described.get((index, value)) or Label(value=value, name="")
        number = value if distinct else len(regions) + 1
        draw = drawn.get((index, value), lambda scan: NOTHING)
        details = label.colour, label.kind, label.algorithm
        regions.append(
            Region(number, label.name, *details, draw=draw, empty=(index, value) not in drawn)
        )
    return Contours(
        file.name,
        tuple(regions),
        Remarks(legend.verdict, legend.reasons, legend.model, None, legend.provenance),
    )


def write_label_map(path: Path, scan: Scan, layers: Sequence[Layer], remarks: Remarks) -> None:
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
        frame_sha256=_frame_sha256(scan),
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


def _frame_sha256(scan: Scan) -> str:
    """A UID can hold a date and a scanner's number, which a label map should not give away."""
    return scan.frame_uid and hashlib.sha256(scan.frame_uid.encode()).hexdigest()


def _draw(
    values: Array, box: Box, grid: Grid, value: int, name: str, frame_sha256: str, scan: Scan
) -> Patch:
    patch, cut = carried(values == value, box_grid(grid, box), scan.grid)
    notes = [f"{name}: cut {counted(cut, 'voxel')} outside the scan."] * bool(cut)
    doubt = OTHER_FRAME if len({frame_sha256, _frame_sha256(scan)} - {""}) > 1 else ""
    if not shares_voxels(grid, scan.grid):
        notes.append("The label map has another grid than the scan, and is resampled onto it.")
        if not (doubt or shares_field(grid, scan.grid)):
            doubt = OTHER_GRID
    return patch._replace(notes=tuple(notes), doubt=doubt)


def _nifti(file: File) -> tuple[Grid, Iterator[Array], Legend]:
    sources = nifti_sources(file)
    grid = sources[0].grid
    volumes = (np.stack(list(source.planes(range(grid.shape[0])))) for source in sources)
    ours = [comment for comment in nifti_comments(file) if comment.startswith(COMMENT_START)]
    try:
        legend = Legend.model_validate_json(ours[0].rstrip(b"\0")) if ours else Legend(labels=())
    except ValidationError as error:
        raise UQViewerError(
            f"The structure names in {file.name} are damaged or from a newer release; "
            "export it again, or update UQViewer."
        ) from error
    return grid, volumes, legend


def _itk(file: File) -> tuple[Grid, Iterator[Array], Legend]:
    grid, _, fields = read_itk_header(file)
    return grid, iter(read_itk_volumes(file)), Legend(labels=tuple(_slicer_segments(fields)))


def _slicer_segments(fields: Mapping[str, str]) -> Iterator[Label]:
    """3D Slicer names the segments of a .seg.nrrd in its header."""
    for key, name in fields.items():
        if match := re.fullmatch(r"(Segment(\d+)_)Name", key):
            value = fields.get(f"{match[1]}LabelValue", "1")
            layer = fields.get(f"{match[1]}Layer", match[2])
            if value.isdecimal() and layer.isdecimal():
                yield Label(value=int(value), volume=int(layer), name=name)
