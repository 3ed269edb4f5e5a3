"""Which of a file's regions is which structure."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Protocol, TypeVar

#: By the structure's TG-263 name. Each is in lower case, without accents or separators.
SYNONYMS = {
    "CTV": ("ctv", "ctvp", "prostate", "prostata", "prostaat", "prost", "clinicaltargetvolume"),
    "PTV": ("ptv", "ptvp", "ptvprostate", "ptvprost", "prostateptv", "planningtargetvolume"),
    "GTV": (
        *("gtv", "gtvp", "gtvprostate", "dil", "dominantlesion", "dominantintraprostaticlesion"),
        *("grosstumorvolume", "grosstumourvolume"),
    ),
    "Bladder": (
        *("bladder", "urinarybladder", "blase", "harnblase", "blaas", "vessie", "vejiga"),
        "vescica",
    ),
    "Rectum": ("rectum", "rektum", "recto", "retto"),
    "SeminalVes": (
        *("seminalves", "seminalvesicle", "seminalvesicles", "semves", "sv", "svs", "vesicles"),
        *("glndseminalves", "samenblase", "samenblasen", "zaadblaasjes", "vesiculesseminales"),
        *("vesiculasseminales", "vescicoleseminali", "vesiculaeseminales"),
    ),
    "Urethra": ("urethra", "harnrohre", "uretra", "uretre"),
    "PenileBulb": ("penilebulb", "bulbofpenis", "bulbuspenis"),
    "Body": ("body", "external", "outline", "bodyoutline", "aussenkontur"),
}
# Any other word, such as "wall", "PRV", "+" or "mm", makes it another structure.
IDLE_WORDS = frozenset(("gy", "cgy", "mr", "mri", "t", "p", "o", "outer", "whole", "gland", "oar"))
# A margin, as in "CTV-5" or TG-263's "Rectum_03".
MARGIN = re.compile(r"_0\d$|-\s*\d([.,]\d+)?\s*$")
# "Blader" is near enough, and the rectus muscle is not.
SPELLING_LIKENESS = 0.85

# One letter tells these from each other, so a name that has one is never taken as misspelt.
EXACT_WORDS = re.compile(r"[cgpi]tv|^(l|r|lt|rt|left|right)$")
#: What a program calls a structure that nobody has named.
PLACEHOLDER = re.compile(r"(?i)((segment(ation)?|label|roi|mask|tissue)[\W_]*)?\d*")

Aliases = Mapping[str, Sequence[str]]


class Named(Protocol):
    @property
    def number(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def empty(self) -> bool: ...


Candidate = TypeVar("Candidate", bound=Named)


@lru_cache(maxsize=1024)
def standard_name(name: str) -> str:
    """The key of SYNONYMS that a name means, or ""."""
    return next(iter(structures_named(name, list(SYNONYMS))), "")


def structures_named(
    name: str, structures: Sequence[str], aliases: Aliases | None = None
) -> list[str]:
    """The structures that a name could mean. `aliases` has a site's own names for each."""
    return _exactly(name, structures, aliases) or [s for s in structures if _is_like(name, s)]


def match_regions(
    regions: Sequence[Candidate], structures: Sequence[str], aliases: Aliases | None = None
) -> dict[str, list[Candidate]]:
    """Each structure's best candidates. Unless there is exactly one, a person has to choose.

    Only if no region has a name is a value the structure at that place in `structures`, from 1.
    """
    ranked: dict[str, list[tuple[tuple[bool, bool], Candidate]]] = {name: [] for name in structures}
    numbered = not any(region.name for region in regions)
    for region in regions:
        loose = not _exactly(region.name, structures, aliases)
        by_number = structures[region.number - 1 : region.number] if region.number > 0 else ()
        for name in by_number if numbered else structures_named(region.name, structures, aliases):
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
    known = next((group for group in SYNONYMS.values() if own in group), (own,))
    core = "".join(word for word in _words(name) if not (word.isdigit() or word in IDLE_WORDS))
    if not (core and own) or MARGIN.search(name):
        return False
    if re.fullmatch(f"({'|'.join(map(re.escape, known))})+", core):
        return True
    # A short name differs from another by one letter, and an added letter may be "w" for wall.
    alike = [word for word in known if len(word) > 5]
    if any(word in core for word in alike) or any(map(EXACT_WORDS.search, _words(name))):
        return False
    return len(known) > 1 and bool(get_close_matches(core, alike, 1, SPELLING_LIKENESS))


def _words(name: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.findall(r"[^\W\d_]+|\d+|\+", plain.casefold())
