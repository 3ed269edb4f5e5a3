"""Bringing a file's whole structure set into a review."""

from collections.abc import Mapping, Sequence

from uqviewer.errors import UQViewerError
from uqviewer.exchange.importing import (
    choose_regions,
    match_notes,
    matched_regions,
    unmatched_notes,
)
from uqviewer.formats.contours.context import shortened
from uqviewer.formats.contours.regions import Contours, Region, notes_of
from uqviewer.imaging.masks import union
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import (
    FIRST_OTHER_ID,
    MOST_STRUCTURES,
    ImportedRoi,
    ModelStructure,
    Role,
    Source,
    Structure,
    spare_colour,
)
from uqviewer.review.template import starting_set
from uqviewer.settings import Site


def structures_in(
    contours: Contours,
    scan: Scan,
    model_structures: Sequence[ModelStructure],
    site: Site,
    names: Mapping[str, str],
    by_position: bool = False,
) -> tuple[list[Structure], list[str]]:
    """As `imported_structures`, going by the regions' names and the user's `names`."""
    contours.require_same_patient(scan)
    chosen = matched_regions(contours, model_structures, site, names)
    if any(chosen.values()):
        chosen = choose_regions(contours, model_structures, site, names)
    return imported_structures(contours, scan, model_structures, chosen, site, by_position)


def imported_structures(
    contours: Contours,
    scan: Scan,
    model_structures: Sequence[ModelStructure],
    chosen: Mapping[int, Sequence[Region]],
    site: Site,
    by_position: bool = False,
) -> tuple[list[Structure], list[str]]:
    """Every region of the file, for `membership.adopt`, and notes for the user.

    `chosen` says which regions are which of the model's structures, by label value.
    """
    regions = contours.regions
    if len(regions) > MOST_STRUCTURES:
        raise UQViewerError(
            f"{contours.name} holds {len(regions):,} structures and the limit is "
            f"{MOST_STRUCTURES}; export fewer."
        )
    taken_as = {
        each: model_structures[label - 1].name for label in chosen for each in chosen[label]
    }
    patches = dict(
        zip(regions, contours.patches(scan, regions, by_position, taken_as), strict=True)
    )
    masks = {region: patch.boxed for region, patch in patches.items()}
    usual = {each.id: each for each in starting_set(tuple(model_structures), site)}
    template = {each.name: each for each in usual.values() if not each.is_of_model}
    groups = {id: list(group) for id, group in sorted(chosen.items()) if group}
    others = [each for each in regions if not any(each in group for group in groups.values())]
    groups |= {id: [region] for id, region in enumerate(others, start=FIRST_OTHER_ID)}

    found: list[Structure] = []
    for id, (first, *rest) in groups.items():
        mask = union(masks[each] for each in (first, *rest))
        if id < FIRST_OTHER_ID and not mask:
            # An empty ROI is a place holder, and must not wipe out the model's contour.
            continue
        name = shortened(first.title, 64)
        known = (
            usual[id]
            if id < FIRST_OTHER_ID
            else template.get(site.structure_named(name, [*template]) or "")
        )
        # Plans refer to ROIs by name, so one from a planning system keeps its own.
        if known and (not known.is_of_model or rest or not contours.identity):
            name = known.name
        colours = (each.colour for each in (*usual.values(), *found))
        found.append(
            Structure(
                id,
                name,
                first.colour or (known.colour if known else spare_colour(colours)),
                known.role if known else Role.guessed(name, first.kind),
                Source.IMPORTED,
                mask,
                first.kind,
                imported=ImportedRoi(mask.sha256, first.algorithm, b"" if rest else first.original),
            )
        )
    # A point has no voxels, and is passed on all the same.
    notes = notes_of(p for region, p in patches.items() if region in taken_as or not region.empty)
    if not taken_as:
        notes += unmatched_notes(contours, model_structures)
    return found, match_notes(contours, chosen, model_structures) + notes
