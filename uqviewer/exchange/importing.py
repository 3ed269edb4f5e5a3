"""Choosing which of a file's regions stand for a model's structures."""

from collections.abc import Mapping, Sequence

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reading import candidates
from uqviewer.formats.contours.regions import Contours, Region
from uqviewer.imaging.structures import ModelStructure
from uqviewer.settings import Site


def suggestions(
    contours: Contours, structures: Sequence[ModelStructure], site: Site
) -> dict[int, list[Region]]:
    """By label value, the regions whose names fit best. Several means that it is unclear."""
    names = [structure.name for structure in structures]
    found = candidates(contours, names, site.aliases(names))
    return {label: found[name] for label, name in enumerate(names, start=1)}


def matched_regions(
    contours: Contours, structures: Sequence[ModelStructure], site: Site, given: Mapping[str, str]
) -> dict[int, list[Region]]:
    """As `suggestions`, with the user's own choices, by structure name, in their place."""
    labels = {structure.name.casefold(): n for n, structure in enumerate(structures, start=1)}
    picked: dict[int, list[Region]] = {}
    for name, typed in given.items():
        if name.strip().casefold() not in labels:
            known = ", ".join(structure.name for structure in structures)
            raise UQViewerError(f"The model has no structure {name}; choose one of {known}.")
        picked[labels[name.strip().casefold()]] = [region_named(contours, typed)] if typed else []
    taken = {region for regions in picked.values() for region in regions}
    return {
        label: picked.get(label, [region for region in regions if region not in taken])
        for label, regions in suggestions(contours, structures, site).items()
    }


def choose_regions(
    contours: Contours, structures: Sequence[ModelStructure], site: Site, given: Mapping[str, str]
) -> dict[int, list[Region]]:
    """As `matched_regions`, refusing to guess."""
    chosen = matched_regions(contours, structures, site, given)
    for label, regions in chosen.items():
        if len(regions) > 1:
            raise UQViewerError(
                f"{_titles(regions)} in {contours.name} could each be the "
                f"{structures[label - 1].name}; name the one to use."
            )
    if not any(chosen.values()):
        raise UQViewerError(
            f"None of the model's structures is among those in {contours.name} "
            f"({_titles(contours.regions)}); name the ones to use."
        )
    return chosen


def region_named(contours: Contours, typed: str) -> Region:
    """By its name, in any letter case, or else by its number."""
    wanted = typed.strip().casefold()
    found = [region for region in contours.regions if region.title.casefold() == wanted]
    found = found or [region for region in contours.regions if str(region.number) == wanted]
    if len(found) != 1:
        raise UQViewerError(
            f"{contours.name} has no single structure {typed}; "
            f"give the name or number of one of {_titles(contours.regions)}."
        )
    return found[0]


def _titles(regions: Sequence[Region]) -> str:
    return ", ".join(f"{region.title} ({region.number})" for region in regions) or "none"
