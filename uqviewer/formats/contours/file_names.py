"""What a label map's file name says about the structure in it."""

import re

from uqviewer.formats.contours.names import SYNONYMS, standard_name

ENDING = re.compile(r"(?i)(\.seg)?\.(nii(\.gz)?|nrrd|nhdr|mha|mhd)$")
#: Words that say what kind of file it is, or whose, and nothing about the structure.
FILLER = re.compile(
    r"(masks?|labels?|labelmap|lbl|seg(ment(ation|ed)?)?s?|rois?|contours?|struct(ure)?s?|rtstruct"
    r"|gt|ground|truth|ref(erence)?|pred(iction|icted)?|manual|auto|annotations?|binary|bin|out(put)?"
    r"|result|final|corrected|edited|new|old|copy|resampled|untitled|image|img|volume|scan|case"
    r"|patient|pat|pt|p|sub(ject)?|ses|study|series|fraction|fx|reader|rater|observer|expert"
    r"|train|test|val|t|tw|w|tse|tra|ax(ial)?|mri?|desc|dseg|v|[a-z])",
    re.IGNORECASE,
)
#: The starts of words for structures. Such a word is never taken for part of a case's name.
ANATOMY = re.compile(
    r"[cgpi]tv|prv|ring|wall|boost|lesion|tumou?r|node|lymph|fem[ou]r|hip|bone|sacrum|rib$|verteb"
    r"|ureth|ureter|bowel|colon|sigmoid|anus|anal$|penile|bulb|nvb|semin|vesic|spacer|fiducial"
    r"|marker|spleen|liver|kidney|lung|heart|aorta|iliac|muscle|zone|[pt]z$|cg$",
    re.IGNORECASE,
)
# A word and the numbers that follow it, as in "case_07" or "CTV+5".
PART = re.compile(r"([^\W\d_]+)((?:[-+_. ]*\d+)*)")


def structure_in(file_name: str) -> str:
    """The name less its ending, its case and words such as "mask". It is "" if nothing is left.

    "mask_Femur_L.nii" gives "Femur_L", "case_07_bladder.nii" "bladder", and "P12_seg.nii" nothing.
    """
    stem = re.sub(r"(?<=[a-z])(?=Mask|Seg|Label)", "_", ENDING.sub("", file_name))
    # Data sets number their cases so, and the w of a contrast is no wall.
    stem = re.sub(
        r"(?i)^prostate[-_ ]?\d+[-_ ]+(?=rect|blad|sem|sv)|(?<=t[12])w(?![a-z])", "", stem
    )
    parts = list(PART.finditer(stem))
    known = [_is_anatomy(part[1]) for part in parts]

    def names_a_case(part: re.Match[str]) -> bool:
        digits = sum(map(str.isdigit, part[2]))
        return digits > any(known) and not _is_anatomy(part[1])

    def is_filler(part: re.Match[str]) -> bool:
        # A lone letter beside a structure may be its side, or "w" for its wall.
        is_qualifier = any(known) and len(part[1]) == 1 and not part[2]
        return bool(FILLER.fullmatch(part[1])) and not is_qualifier

    while parts and (is_filler(parts[0]) or names_a_case(parts[0])):
        del parts[0]
    while parts and is_filler(parts[-1]):
        del parts[-1]
    name = stem[parts[0].start() : parts[-1].end()] if parts else ""
    # Data sets number their cases so, and the number would read as a margin.
    return re.sub(r"(?i)^(prostate)[-_ \d]+$", r"\1", name)


def structure_in_folder(folder_name: str) -> str:
    """The name, if it is a structure's and nothing more, as that of bladder/mask.nii is."""
    organ = standard_name(folder_name)
    # Folders called Prostate or External hold anything.
    is_organ = organ not in ("CTV", "Body") if organ else ANATOMY.fullmatch(folder_name)
    return folder_name if is_organ and not re.search(r"\d", folder_name) else ""


def names_anatomy(name: str) -> bool:
    """Whether it has a word that is surely a structure's, and no patient's or study's."""
    return any(_is_anatomy(part[1]) for part in PART.finditer(name))


def names_one_structure(name: str) -> bool:
    """Whether a file of several values under this name holds the parts of one thing.

    Data sets call their cases prostate_07, and some files list all that they hold.
    """
    named = [standard_name(part[1]) for part in PART.finditer(name)]
    return names_anatomy(name) and named != ["CTV"] and len(set(named) - {""}) < 3


def _is_anatomy(word: str) -> bool:
    return bool(ANATOMY.match(word)) or any(word.casefold() in group for group in SYNONYMS.values())
