"""From a series to NIfTI, and from contours in one format to another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.exchange.importing import (
    Given,
    match_notes,
    matched_regions,
    picked_regions,
    region_named,
    regions_called,
    unclear,
    unmatched_notes,
)
from uqviewer.formats.contours.pass_through import original_is_on_images
from uqviewer.formats.contours.regions import (
    MAX_REGIONS,
    Contours,
    Region,
    Remarks,
    Roi,
    RoiLayer,
    flattened,
    notes_of,
    overlap,
    patches_of,
    united,
)
from uqviewer.formats.contours.sense import nothing_drawn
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
    volumes = series.volumes if series.problem else (series,)
    grids = [volume.usable_source().grid for volume in volumes]
    if not all(map(grids[0].matches, grids)):
        series.usable_source()
    first = volumes[0].load()
    order = first.to_file_order

    def planes() -> Iterator[Array]:
        for volume in volumes:
            yield from order.apply((first if volume is volumes[0] else volume.load()).voxels)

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
    given: Given,
    only: Sequence[str] = (),
    by_position: bool = False,
) -> tuple[list[RoiLayer], list[str]]:
    """Every region, or `only` these, and notes. The model's structures get its label values."""
    picked = picked_regions(contours, structures, site, given)
    regions = _selected(contours, structures, site, given, only) if only else contours.regions
    if not regions:
        raise nothing_drawn(contours.name)
    if len(regions) > MAX_REGIONS:
        raise UQViewerError(
            f"{contours.name} holds {len(regions):,} structures; convert up to {MAX_REGIONS}."
        )
    matches = matched_regions(contours, structures, site, given)
    kept = {label: [r for r in found if r in regions] for label, found in matches.items()}
    groups = {n: found for n, found in kept.items() if len(found) == 1 or (found and n in picked)}
    taken_as = {region: structures[n - 1].name for n, found in groups.items() for region in found}
    patches = dict(
        zip(regions, contours.patches(scan, regions, by_position, taken_as), strict=True)
    )
    notes = match_notes(contours, {n: groups[n] for n in groups.keys() - picked}, structures)
    if not groups:
        notes += unmatched_notes(contours, structures)

    layers = []
    for label, (first, *rest) in groups.items():
        roi = _roi(first, label, scan)
        if rest:
            roi = Roi(label, "")
        elif contours.named_by_file:
            roi = replace(roi, name="")
        patch = united([patches[region] for region in (first, *rest)])
        layers.append(RoiLayer(styled(roi, structures[label - 1], site), patch))
    # A label map's other values stay as they are, and other names follow the model's.
    others = [region for region in regions if region not in taken_as]
    stay = {
        r for r in others if not r.name and 0 < r.number <= MAX_REGIONS and r.number not in groups
    }
    used = {*groups, *(region.number for region in stay)}
    # Whoever asks for only other structures expects a mask of 1s.
    follow = (groups or not only) and len(structures) + len(regions) <= MAX_REGIONS
    start = len(structures) + 1 if follow else 1
    free = (number for number in count(start) if number not in used)
    for region in others:
        number = region.number if region in stay else next(free)
        roi = _roi(region, number, scan)
        if not (region.name or region in stay):
            roi = replace(roi, name=region.title)
        layers.append(RoiLayer(roi, patches[region]))
    return sorted(layers, key=lambda layer: layer.roi.number), notes + notes_of(patches.values())


def without_overlap(layers: Sequence[RoiLayer], scan: Scan) -> tuple[list[RoiLayer], list[str]]:
    """The smaller structure keeps a shared voxel. Also notes on what the others lost."""
    by_size = sorted(layers, key=lambda layer: layer.patch.boxed.count)
    labels, notes = flattened(by_size, scan.grid.shape)
    patches = patches_of(labels, (layer.roi.number for layer in layers))
    return [
        layer
        if patch.boxed == layer.patch.boxed
        else RoiLayer(replace(layer.roi, original=b""), patch)
        for layer, patch in zip(layers, patches, strict=True)
    ], notes


def save_layers(
    path: Path,
    kind: Format,
    scan: Scan,
    layers: Sequence[RoiLayer],
    remarks: Remarks,
    overwrite: bool = False,
) -> list[str]:
    """Returns notes for the user."""
    with staged(path.parent, overwrite) as scratch:
        notes = write_contours(scratch / path.name, kind, scan, layers, remarks)
    if kind is Format.NIFTI and overlap([layer.patch for layer in layers]):
        notes.append(
            "The structures overlap, so the file has one volume for each; "
            "--flatten or --only gives a 3D label map."
        )
    return notes


def _selected(
    contours: Contours,
    structures: Sequence[ModelStructure],
    site: Site,
    given: Given,
    only: Sequence[str],
) -> tuple[Region, ...]:
    """Each is a region's name or number, or any name of one of the model's structures."""
    names = [structure.name for structure in structures]
    picked = picked_regions(contours, structures, site, given)
    matches = matched_regions(contours, structures, site, given)
    regions = []
    for typed in only:
        name = site.structure_named(typed, names)
        label = names.index(name) + 1 if name else 0
        if picked.get(label):
            regions += picked[label]
        elif regions_called(contours, typed) or not matches.get(label):
            regions.append(region_named(contours, typed))
        elif len(matches[label]) > 1:
            raise unclear(contours, matches[label], names[label - 1])
        else:
            regions += matches[label]
    return tuple(dict.fromkeys(regions))


def _roi(region: Region, number: int, scan: Scan) -> Roi:
    """Contours that were drawn on other slices are converted onto the scan's."""
    stays = region.original and original_is_on_images(region, scan)
    details = region.colour, region.kind, region.algorithm, region.original if stays else b""
    return Roi(number, region.name, *details)
