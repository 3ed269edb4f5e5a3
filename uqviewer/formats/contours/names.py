"""Which of a file's regions is which structure."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from uqviewer.formats.contours.regions import Region

SYNONYMS = (
    ("ctv", "ctvp", "prostate", "prostata", "prostaat", "prost"),
    ("bladder", "urinarybladder", "blase", "harnblase", "blaas", "vessie", "vejiga", "vescica"),
    ("rectum", "rektum", "recto", "retto"),
)
# Any other word, such as "wall", "PRV", "+" or "mm", makes it another structure.
IDLE_WORDS = frozenset(("gy", "cgy", "mr", "mri", "t", "p", "o", "outer", "whole", "gland", "oar"))
# A margin, as in "CTV-5" or TG-263's "Rectum_03".
MARGIN = re.compile(r"_0\d$|-\s*\d([.,]\d+)?\s*$")
# "Blader" is near enough, and the rectus muscle is not.
SPELLING_LIKENESS = 0.85

Aliases = Mapping[str, Sequence[str]]


def structures_named(
    name: str, structures: Sequence[str], aliases: Aliases | None = None
) -> list[str]:
    """The structures that a name could mean. `aliases` has a site's own names for each."""
    return _exactly(name, structures, aliases) or [s for s in structures if _is_like(name, s)]


def match_regions(
    regions: Sequence[Region], structures: Sequence[str], aliases: Aliases | None = None
) -> dict[str, list[Region]]:
    """Each structure's best candidates. Unless there is exactly one, a person has to choose.

    A label value without a name is the structure at that place in `structures`, counted from 1.
    """
    ranked: dict[str, list[tuple[tuple[bool, bool], Region]]] = {name: [] for name in structures}
    for region in regions:
        loose = not _exactly(region.name, structures, aliases)
        by_number = structures[region.number - 1 : region.number] if region.number > 0 else ()
        for name in (
            structures_named(region.name, structures, aliases) if region.name else by_number
        ):
            ranked[name].append(((region.empty, loose), region))
    return {
        name: [region for rank, region in found if rank == min(other for other, _ in found)]
        for name, found in ranked.items()
    }


def _exactly(name: str, structures: Sequence[str], aliases: Aliases | None) -> list[str]:
    def spellings(structure: str) -> list[str]:
        return ["".join(_words(each)) for each in (structure, *(aliases or {}).get(structure, ()))]

    return [structure for structure in structures if "".join(_words(name)) in spellings(structure)]


def _is_like(name: str, structure: str) -> bool:
    own = "".join(_words(structure))
    known = next((group for group in SYNONYMS if own in group), (own,))
    core = "".join(word for word in _words(name) if not (word.isdigit() or word in IDLE_WORDS))
    if not (core and own) or MARGIN.search(name):
        return False
    if re.fullmatch(f"({'|'.join(map(re.escape, known))})+", core):
        return True
    # A short name differs from another by one letter, and an added letter may be "w" for wall.
    alike = [word for word in known if len(word) > 5 and not core.startswith(word)]
    return len(known) > 1 and bool(get_close_matches(core, alike, 1, SPELLING_LIKENESS))


def _words(name: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.findall(r"[^\W\d_]+|\d+|\+", plain.casefold())
