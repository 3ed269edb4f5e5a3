"""From a source's structures to a model's, by name."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from uqviewer.cases.drawing import Drawing
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.anatomy import disorder
from uqviewer.formats.contours.file_names import names_anatomy, structure_in
from uqviewer.formats.contours.names import Aliases, match_regions
from uqviewer.formats.contours.reading import candidates
from uqviewer.formats.contours.regions import NOTHING, PlaceInDoubt, Region
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan
from uqviewer.settings import Site

#: For a model's structure, the ways in which a source may have it: each is one or more of the
#: source's names, to be joined. The first that a case has is used, and one with no names is empty.
Names = Mapping[str, Sequence[Sequence[str]]]

NAMES_LISTED = 30


def parse_names(rules: Iterable[str]) -> Names:
    """From rules such as "CTV=PZ+TZ", "Rectum=Rectum_O,Anorectum" and "Bladder="."""
    names: dict[str, list[list[str]]] = {}
    for rule in rules:
        structure, equals, right = map(str.strip, rule.partition("="))
        if not structure:
            raise UQViewerError(f"The rule {rule!r} names no structure; write it as CTV=Prostate.")
        for way in right.split(",") if equals else [structure]:
            parts = [part.strip() for part in way.split("+") if part.strip()]
            names.setdefault(structure, []).append(parts)
    return names


def name_key(name: str) -> str:
    """Less case and separators. A margin, as in CTV+5 or CTV-5, makes another structure."""
    return re.sub(r"[\s_]|-(?!\d)", "", name.casefold())


def in_our_names(names: Names, structures: Sequence[str], site: Site) -> Names:
    """A rule may call a structure by the site's name for it."""
    return {site.structure_named(typed, structures) or typed: ways for typed, ways in names.items()}


def labels_of(
    drawing: Drawing,
    structures: Sequence[str],
    names: Names,
    scan: Scan,
    site: Site,
    optional: Collection[str] = (),
) -> Labels:
    """Where two structures overlap, the earlier one has the voxel.

    An `optional` structure that the source lacks is not labelled. Any other is an error.
    """
    names = in_our_names(names, structures, site)
    aliases = site.aliases(list(structures))
    rules = {name_key(structure): ways for structure, ways in names.items()}
    ours = set(map(name_key, structures))
    if unknown := [name for name in names if any(names[name]) and name_key(name) not in ours]:
        raise UQViewerError(
            f"--names gives {unknown[0]}, which the model does not have; "
            f"choose from {', '.join(structures)}."
        )
    by_order = not (drawing.named or any(way for ways in rules.values() for way in ways))
    if by_order:
        # What the source is said to lack takes no number.
        chosen = _in_order(drawing, [name for name in structures if name_key(name) not in rules])
    else:
        chosen = {
            name: _regions(name, rules.get(name_key(name)), drawing, aliases, name in optional)
            for name in structures
        }
    by_value = {value: chosen.get(name, []) for value, name in enumerate(structures, start=1)}
    labels = _drawn(drawing, by_value, scan, structures)
    if by_order and (misplaced := disorder(chosen)):
        raise UQViewerError(
            f"Its labels have no names, and {misplaced}, so they are in another order; say what "
            "each value is with --names NAME=VALUE."
        )
    return labels


def _drawn(
    drawing: Drawing, chosen: Mapping[int, Sequence[Region]], scan: Scan, structures: Sequence[str]
) -> Labels:
    contours = drawing.contours
    taken_as = {r: structures[value - 1] for value, regions in chosen.items() for r in regions}
    astray = UQViewerError(
        f"The labels in {contours.name} are not on the grid of the image; export them on its grid."
    )
    try:
        patches = contours.patches(
            scan, (r for regions in chosen.values() for r in regions), False, taken_as
        )
    except PlaceInDoubt as error:
        raise astray from error
    # A label map names no patient, so one that needs cutting or resampling may be another's.
    if contours.identity is None and any(patch.notes for patch in patches):
        raise astray
    values = (value for value, regions in chosen.items() for _ in regions)
    labels = np.zeros(scan.grid.shape, np.uint8)
    for value, patch in reversed(list(zip(values, patches, strict=True))):
        labels[patch.box][patch.mask] = value
    return labels


def _in_order(drawing: Drawing, structures: Sequence[str]) -> dict[str, list[Region]]:
    chosen = candidates(drawing.contours, structures) if structures else {}
    for region in drawing.contours.regions:
        if not any(region in regions for regions in chosen.values()):
            own = structure_in(drawing.contours.name)
            cause = (
                f"Its file is named after {own}, which is none of the structures wanted"
                if len(drawing.contours.regions) == 1 and names_anatomy(own)
                else f"Its labels have no names, and the value {region.number} where 0 to "
                f"{len(structures)} are expected"
            )
            raise UQViewerError(f"{cause}; say what each is with --names NAME=VALUE.")
    return chosen


def _regions(
    structure: str,
    ways: Sequence[Sequence[str]] | None,
    drawing: Drawing,
    aliases: Aliases,
    optional: bool,
) -> list[Region]:
    parts = drawing.parts
    for way in ways or [[structure]]:
        if not drawing.named and all(map(str.isdecimal, way)):
            # A label map cannot tell a structure that is out of view from one that is not drawn.
            return [region for value in way for region in parts.get(str(int(value)), [])]
        # "CTV+5" may be one name rather than two.
        for names in (["+".join(way)], way) if len(way) > 1 else (way,):
            found = [_find(name, list(parts), None if ways else aliases) for name in names]
            if None not in found:
                return [region for name in found if name for region in parts[name]]
    if optional and not ways:
        return []
    sought = " or ".join(map("+".join, ways)) if ways else structure
    held = ", ".join(list(parts)[:NAMES_LISTED]) or "nothing"
    raise UQViewerError(
        f"It has no structure called {sought} (it has {held}); say which one it is with "
        f"--names {structure}=NAME, or that it is not drawn with --names {structure}=."
    )


def _find(name: str, held: Sequence[str], aliases: Aliases | None) -> str | None:
    """With `aliases`, `name` is a model's structure, and any name for it will do."""
    found = [name] if name in held else [each for each in held if name_key(each) == name_key(name)]
    if aliases is not None and not found:
        regions = [Region(0, each, draw=lambda scan: NOTHING) for each in held]
        found = [region.name for region in match_regions(regions, list(aliases), aliases)[name]]
    if len(found) > 1:
        raise UQViewerError(
            f"Both {found[0]} and {found[1]} could be {name}; choose with --names {name}=NAME."
        )
    return found[0] if found else None
