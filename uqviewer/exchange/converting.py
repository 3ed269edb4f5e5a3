"""From a series to NIfTI, and from contours in one format to another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.exchange.importing import matched_regions
from uqviewer.formats.contours.regions import (
    MAX_REGIONS,
    Contours,
    Layer,
    Region,
    Roi,
    flattened,
    notes_of,
    overlap,
    patches_of,
)
from uqviewer.formats.contours.writing import write_contours
from uqviewer.formats.kinds import Format
from uqviewer.formats.nifti import write_planes
from uqviewer.formats.output import staged
from uqviewer.formats.series import Series, Study
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructure
from uqviewer.networks.settings import InputSettings
from uqviewer.review.export import styled
from uqviewer.selection.suitability import choose_series
from uqviewer.settings import Site


def series_to_nifti(series: Series, path: Path, overwrite: bool = False) -> None:
    """A series of several volumes on one grid becomes a 4D file."""
    grids = [volume.usable_source().grid for volume in series.volumes]
    if not all(map(grids[0].matches, grids)):
        series.usable_source()
    first = series.volumes[0].load()
    order = first.to_file_order

    def planes() -> Iterator[Array]:
        for volume in series.volumes:
            yield from order.apply((first if volume is series.volumes[0] else volume.load()).voxels)

    with staged(path.parent, overwrite) as scratch:
        write_planes(
            scratch / path.name,
            planes(),
            order.apply_to_grid(first.grid),
            np.float32,
            volumes=len(grids),
            like=first.nifti_header,
        )


def image_for(contours: Contours, study: Study, wanted: InputSettings, id: str | None) -> Series:
    """The series with this id, or the one that the contours name, or the one that fits."""
    named = [v for v in study.volumes if v.identity.series_uid in contours.series_uids - {""}]
    return named[0] if id is None and len(named) == 1 else choose_series(study, wanted, id)


def layers_of(
    contours: Contours,
    scan: Scan,
    structures: Sequence[ModelStructure],
    site: Site,
    given: Mapping[str, str],
    only: Sequence[Region] = (),
    by_position: bool = False,
) -> list[Layer]:
    """Every region, or `only` these. The model's structures get its label values."""
    regions = tuple(only) or contours.regions
    if not 0 < len(regions) <= MAX_REGIONS:
        raise UQViewerError(
            f"{contours.name} holds {len(regions):,} structures; convert 1 to {MAX_REGIONS}."
        )
    matches = matched_regions(replace(contours, regions=regions), structures, site, given)
    labels = {found[0]: label for label, found in matches.items() if len(found) == 1}
    # A label map's other values stay as they are, and other names follow the model's.
    kept = {r: r.number for r in regions if not r.name and 0 < r.number <= MAX_REGIONS}
    numbers = {r: n for r, n in kept.items() if n not in labels.values()} | labels
    first = len(structures) + 1 if labels and len(structures) + len(regions) <= MAX_REGIONS else 1
    free = (number for number in count(first) if number not in numbers.values())
    layers = []
    for region, patch in zip(regions, contours.patches(scan, regions, by_position), strict=True):
        number = numbers.get(region) or next(free)
        roi = Roi(number, region.name, region.colour, region.kind, region.algorithm)
        if region in labels:
            roi = styled(roi, structures[number - 1], site)
        layers.append(Layer(roi, patch))
    return sorted(layers, key=lambda layer: layer.roi.number)


def save_layers(
    path: Path,
    kind: Format,
    scan: Scan,
    layers: Sequence[Layer],
    contours: Contours,
    flatten: bool = False,
    overwrite: bool = False,
) -> list[str]:
    """Returns notes for the user. With `flatten`, the smaller structure keeps a shared voxel."""
    notes = notes_of(layer.patch for layer in layers)
    if flatten:
        by_size = sorted(layers, key=lambda layer: np.count_nonzero(layer.patch.mask))
        labels, lost = flattened(by_size, scan.grid.shape)
        patches = patches_of(labels, (layer.roi.number for layer in layers))
        layers = [Layer(layer.roi, patch) for layer, patch in zip(layers, patches, strict=True)]
        notes += lost
    elif kind is Format.NIFTI and overlap([layer.patch for layer in layers]):
        notes.append(
            "The structures overlap, so the file has one volume for each; "
            "--flatten or --only gives a 3D label map."
        )
    with staged(path.parent, overwrite) as scratch:
        write_contours(scratch / path.name, kind, scan, layers, contours.remarks)
    return notes
