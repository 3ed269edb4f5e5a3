"""From a source's structures to a model's, by name."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from uqviewer.cases.drawing import Drawing
from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan

#: For a model's structure, the ways in which a source may have it: each is one or more of the
#: source's names, to be joined. The first that a case has is used, and one with no names is empty.
Names = Mapping[str, Sequence[Sequence[str]]]

SYNONYMS = {"prostate": "ctv", "ctvp": "ctv", "urinarybladder": "bladder"}
#: Where a label map names nothing, anatomy can still show that its numbers are in another order.
#: The first structure's centre lies further along an LPS axis than the second's.
ANATOMY = (
    ("bladder", "ctv", 2, "above"),
    ("rectum", "ctv", 1, "behind"),
    ("rectum", "bladder", 1, "behind"),
)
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


def labels_of(drawing: Drawing, structures: Sequence[str], names: Names, scan: Scan) -> Labels:
    """Where two structures overlap, the earlier one has the voxel."""
    rules = {name_key(structure): ways for structure, ways in names.items()}
    if unknown := [name for name in names if name_key(name) not in map(name_key, structures)]:
        raise UQViewerError(
            f"--names gives {unknown[0]}, which the model does not have; "
            f"choose from {', '.join(structures)}."
        )
    by_order = not (drawing.named or any(way for ways in rules.values() for way in ways))
    if by_order:
        # What the source is said to lack takes no number.
        drawn = [name for name in structures if name_key(name) not in rules]
        rules |= {name_key(name): [[str(n)]] for n, name in enumerate(drawn, start=1)}
        if beyond := [value for value in drawing.masks if int(value) > len(drawn)]:
            raise UQViewerError(
                f"Its labels have no names, and the value {beyond[0]} where 0 to {len(drawn)} "
                f"are expected; say what the values are, as in --names {structures[0]}={beyond[0]}."
            )
    labels = np.zeros(scan.grid.shape, np.uint8)
    for value, structure in enumerate(structures, start=1):
        for part in _parts(structure, rules.get(name_key(structure)), drawing):
            labels[drawing.masks[part]() & (labels == 0)] = value
    if by_order:
        _refuse_disorder(labels, structures, scan)
    return labels


def _parts(structure: str, ways: Sequence[Sequence[str]] | None, drawing: Drawing) -> list[str]:
    for way in ways or [[structure]]:
        if not drawing.named and all(map(str.isdecimal, way)):
            # A label map cannot tell a structure that is out of view from one that is not drawn.
            return [str(int(part)) for part in way if str(int(part)) in drawing.masks]
        # "CTV+5" may be one name rather than two.
        for parts in (["+".join(way)], way) if len(way) > 1 else (way,):
            found = [_find(part, drawing.masks, synonyms=not ways) for part in parts]
            if None not in found:
                return list(filter(None, found))
    sought = " or ".join(map("+".join, ways)) if ways else structure
    held = ", ".join(list(drawing.masks)[:NAMES_LISTED]) or "nothing"
    raise UQViewerError(
        f"It has no structure called {sought} (it has {held}); say which one it is with "
        f"--names {structure}=NAME, or that it is not drawn with --names {structure}=."
    )


def _find(name: str, held: Collection[str], synonyms: bool) -> str | None:
    for key in (str, name_key, _meaning) if synonyms else (str, name_key):
        found = [each for each in held if key(each) == key(name)]
        if len(found) > 1:
            raise UQViewerError(
                f"Both {found[0]} and {found[1]} could be {name}; choose one with --names."
            )
        if found:
            return found[0]
    return None


def _meaning(name: str) -> str:
    return SYNONYMS.get(name_key(name), name_key(name))


def _refuse_disorder(labels: Labels, structures: Sequence[str], scan: Scan) -> None:
    values = {_meaning(name): value for value, name in enumerate(structures, start=1)}
    drawn = np.argwhere(labels)
    owners = labels[tuple(drawn.T)]
    centres_mm = {
        name: scan.grid.to_patient_mm(drawn[owners == value].mean(axis=0))
        for name, value in values.items()
        if value in owners
    }
    for one, other, axis, side in ANATOMY:
        if {one, other} <= set(centres_mm) and centres_mm[one][axis] < centres_mm[other][axis]:
            first, second = (f"{values[n]} ({structures[values[n] - 1]})" for n in (one, other))
            raise UQViewerError(
                f"Its labels have no names, and {first} does not lie {side} {second}, so they "
                f"are in another order; say what each value is, as in --names {structures[0]}=2."
            )
