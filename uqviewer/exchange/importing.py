"""Choosing which of a file's regions stand for a model's structures."""

import re
from collections.abc import Mapping, Sequence

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.anatomy import disorder
from uqviewer.formats.contours.reading import candidates
from uqviewer.formats.contours.regions import Contours, Region
from uqviewer.formats.contours.sense import nothing_drawn
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import ModelStructure
from uqviewer.settings import Site

#: The user's choices: for a structure, the names or numbers of the regions that make it up.
Given = Mapping[str, str | Sequence[str]]
#: By label value.
Chosen = Mapping[int, Sequence[Region]]


def suggestions(
    contours: Contours, structures: Sequence[ModelStructure], site: Site
) -> dict[int, list[Region]]:
    """By label value, the regions whose names fit best. Several means that it is unclear."""
    return matched_regions(contours, structures, site, {})


def matched_regions(
    contours: Contours, structures: Sequence[ModelStructure], site: Site, given: Given
) -> dict[int, list[Region]]:
    """As `suggestions`, with the user's own choices in their place. Those may join several."""
    picked = picked_regions(contours, structures, site, given)
    taken = {region for regions in picked.values() for region in regions}
    names = [structure.name for structure in structures]
    found = candidates(contours, names, site.aliases(names))
    matches = {
        label: picked.get(label, [region for region in found[name] if region not in taken])
        for label, name in enumerate(names, start=1)
    }
    if _numbered_otherwise(contours, dict(zip(names, matches.values(), strict=True))):
        return {label: picked.get(label, []) for label in matches}
    return matches


def choose_regions(
    contours: Contours, structures: Sequence[ModelStructure], site: Site, given: Given
) -> dict[int, list[Region]]:
    """As `matched_regions`, refusing to guess."""
    if not contours.regions:
        raise nothing_drawn(contours.name)
    chosen = matched_regions(contours, structures, site, given)
    picked = picked_regions(contours, structures, site, given)
    for label, regions in chosen.items():
        if len(regions) > 1 and label not in picked:
            raise unclear(contours, regions, structures[label - 1].name)
    if not any(chosen.values()):
        raise UQViewerError(
            f"None of the model's structures is among those in {contours.name} "
            f"({_titles(contours.regions)}); name the ones to use."
            + "".join(f" {note}" for note in unmatched_notes(contours, structures))
        )
    return chosen


def picked_regions(
    contours: Contours, structures: Sequence[ModelStructure], site: Site, given: Given
) -> dict[int, list[Region]]:
    """The user's choices, by label value. A structure may go by one of the site's names."""
    names = [structure.name for structure in structures]
    picked: dict[int, list[Region]] = {}
    for typed_name, typed in given.items():
        if not (name := site.structure_named(typed_name, names)):
            raise UQViewerError(
                f"The model has no structure {typed_name}; choose one of {', '.join(names)}."
            )
        label, parts = names.index(name) + 1, [typed] if isinstance(typed, str) else typed
        regions = [region for part in parts for region in _regions_named(contours, part)]
        picked[label] = list(dict.fromkeys([*picked.get(label, ()), *regions]))
    taken = [region for regions in picked.values() for region in regions]
    if twice := [region for region in taken if taken.count(region) > 1]:
        raise UQViewerError(f"{twice[0].title} is given for two structures; choose one.")
    return picked


def match_notes(
    contours: Contours, chosen: Chosen, structures: Sequence[ModelStructure]
) -> list[str]:
    """Says so if numbers alone decided. Leave out of `chosen` what the user chose."""
    pairs = [
        f"{region.number} as {structures[label - 1].name}"
        for label, regions in sorted(chosen.items())
        for region in regions
        if not region.name
    ]
    sentence = f"{contours.name} names no structure, so its values are taken by number"
    return [f"{sentence}: {', '.join(pairs)}."] if pairs else []


def unmatched_notes(contours: Contours, structures: Sequence[ModelStructure]) -> list[str]:
    """Says why, if a file's numbers are not taken for the model's."""
    names = [structure.name for structure in structures]
    cause = _numbered_otherwise(contours, candidates(contours, names))
    sentence = f"{contours.name} names no structure, and its values are not the model's: {cause}."
    return [sentence] if cause else []


def imported_labels(
    contours: Contours,
    scan: Scan,
    structures: Sequence[ModelStructure],
    site: Site,
    given: Given,
    by_position: bool = False,
) -> tuple[Labels, list[str]]:
    """A label map of the model's structures, and notes for the user."""
    contours.require_same_patient(scan)
    chosen = choose_regions(contours, structures, site, given)
    picked = picked_regions(contours, structures, site, given)
    labels, notes = contours.labels(scan, chosen, by_position, [each.name for each in structures])
    suggested = {label: regions for label, regions in chosen.items() if label not in picked}
    return labels, match_notes(contours, suggested, structures) + notes


def region_named(contours: Contours, typed: str) -> Region:
    """By its name, in any letter case, or else by its number."""
    if len(found := regions_called(contours, typed)) != 1:
        raise UQViewerError(
            f"{contours.name} has no single structure {typed}; "
            f"give the name or number of one of {_titles(contours.regions)}."
        )
    return found[0]


def regions_called(contours: Contours, typed: str) -> list[Region]:
    wanted = typed.strip().casefold()
    found = [region for region in contours.regions if region.title.casefold() == wanted]
    return found or [region for region in contours.regions if str(region.number) == wanted]


def unclear(contours: Contours, regions: Sequence[Region], structure: str) -> UQViewerError:
    return UQViewerError(
        f"{_titles(regions)} in {contours.name} could each be the {structure}; name the one to use."
    )


def _regions_named(contours: Contours, typed: str) -> list[Region]:
    """ "PZ+TZ" and "1,2" name two, unless one region has that whole name."""
    parts = [part for part in re.split("[+,]", typed) if part.strip()]
    # "CTV+5" is a margin that the file lacks, and not the CTV with ROI number 5.
    is_margin = len({part.strip().isdecimal() for part in parts}) > 1
    whole = is_margin or regions_called(contours, typed)
    return [region_named(contours, part) for part in ([typed] if whole else parts)]


def _numbered_otherwise(contours: Contours, matches: Mapping[str, Sequence[Region]]) -> str:
    """What shows that nameless values follow another program's list, or "" if nothing does."""
    if len(contours.regions) < 2 or any(region.name for region in contours.regions):
        return ""
    numbers, ours = {region.number for region in contours.regions}, set(range(1, len(matches) + 1))
    beyond = numbers - ours
    if beyond and (len(beyond) > len(ours) or not ours <= numbers):
        return f"the model has no value {max(beyond)}"
    used = {region.number for regions in matches.values() for region in regions}
    for label, (name, regions) in enumerate(matches.items(), start=1):
        if label in numbers - used and any(region.number in ours for region in regions):
            return f"{label} is not the {name}"
    return disorder(matches, whole_only=True)


def _titles(regions: Sequence[Region]) -> str:
    return ", ".join(f"{region.title} ({region.number})" for region in regions) or "none"
