"""Telling the kind of MR contrast from a header."""

import re

from pydicom import Dataset

from uqviewer.errors import UQViewerError

T2_MIN_ECHO_MS = 60
T1_MAX_REPETITION_MS = 900

# The scanner fills these in; the description is whatever someone typed.
WORDED_KEYWORDS = (
    "ImageType",
    "ScanningSequence",
    "EchoPulseSequence",
    "ScanOptions",
    "AcquisitionContrast",
)
#: Every element that `contrast_of` reads, apart from the description.
CODED_KEYWORDS = (
    *WORDED_KEYWORDS,
    *("InversionTime", "InversionRecovery", "SpectrallySelectedSuppression"),
)
# First match wins.
KINDS = (
    ("localizer", {"LOCALIZER", "LOCALISER", "LOC", "SCOUT", "SURVEY"}),
    ("ADC", {"ADC"}),
    ("diffusion", {"DIFFUSION", "DIFF", "DWI", "TRACEW"}),
    ("echo-planar", {"EP", "EPI"}),
    ("parameter map", {"MAP", "MAPPING"}),
    ("fat-suppressed", {"FS", "SFS", "FATSAT", "SPAIR", "SPIR", "STIR", "TIRM"}),
    ("inversion-recovery", {"FLAIR"}),
    ("gradient-echo", {"GR", "GRADIENT"}),
)
# A long echo time does not rule these out, and scanners often leave them uncoded.
TRUSTED_IN_DESCRIPTION = {"ADC", "DWI", "FS", "FATSAT", "SPAIR", "SPIR", "STIR", "TIRM", "FLAIR"}
# Of a Dixon scan's four images, only the in-phase one looks like a plain scan.
DIXON_IMAGES = (
    ("Dixon water", {"W", "WATER"}),
    ("Dixon fat", {"F", "FAT"}),
    ("Dixon opposed-phase", {"OP", "OPP", "OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE", "OUTPHASE"}),
)
DIXON_SEQUENCE = re.compile("DIXON|IDEAL|FLEX")
SUPPRESSED = {"FAT": "fat", "FAT_AND_WATER": "fat", "WATER": "water"}
#: All that a header can be found to say.
CONTRASTS = (
    *("T2", "T1", "proton-density", "water-suppressed"),
    *(kind for kind, _ in (*KINDS, *DIXON_IMAGES)),
)
# What people call a balanced gradient echo, such as MRIdian's.
BALANCED = {"balanced", "truefisp", "trufi", "bssfp", "fiesta", "bffe"}
SUPPRESSION = "(FS|FATSAT|SPAIR|SPIR|STIR)"
NEGATED = re.compile(
    rf"(?<![A-Z])(NO|NON|NOT|WITHOUT|W/?O|OHNE|SANS|SIN|ZONDER)[\W_]*{SUPPRESSION}"
    rf"|{SUPPRESSION}[\W_]*OFF(?![A-Z])"
)


def contrast_of(dataset: Dataset, echo_ms: float | None, repetition_ms: float | None) -> str:
    """ "T2", the name of another contrast, or "" where the header does not say."""
    coded = _words(" ".join(str(dataset.get(keyword) or "") for keyword in WORDED_KEYWORDS))
    described = _words(str(dataset.get("SeriesDescription") or ""))
    if kind := _kind(coded | (described & TRUSTED_IN_DESCRIPTION if echo_ms else described)):
        return kind
    if kind := _suppression(dataset) or _dixon_image(dataset):
        return kind
    if _is_inverted(dataset, coded):
        return "inversion-recovery"
    if echo_ms and echo_ms >= T2_MIN_ECHO_MS:
        return "T2"
    if echo_ms and repetition_ms:
        return "T1" if repetition_ms <= T1_MAX_REPETITION_MS else "proton-density"
    return next((name for name in ("T2", "T1") if name in coded | described), "")


def known_contrast(typed: str) -> str:
    """One of CONTRASTS, from its name as someone typed it."""

    def key(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    names = dict.fromkeys(BALANCED, "gradient-echo") | {key(name): name for name in CONTRASTS}
    if key(typed) not in names:
        raise UQViewerError(f"There is no contrast {typed}; choose one of {', '.join(CONTRASTS)}.")
    return names[key(typed)]


def described_kind(description: str) -> str:
    """What the description alone suggests, such as "localizer". It needs other evidence."""
    return _kind(_words(description))


def _suppression(dataset: Dataset) -> str:
    tissue = SUPPRESSED.get(str(dataset.get("SpectrallySelectedSuppression") or "").upper())
    return f"{tissue}-suppressed" if tissue else ""


def _dixon_image(dataset: Dataset) -> str:
    marks = set(re.findall(r"\w+", str(dataset.get("ImageType") or "").upper()))
    description = str(dataset.get("SeriesDescription") or "").upper()
    if DIXON_SEQUENCE.search(description):
        # Scanners put the image's name first or last. In the middle, a W may mean "weighted".
        words = re.findall("[A-Z0-9]+", re.sub(r"(T[12]|PD)[\W_]*W\b", r"\1", description))
        marks |= {words[0], words[-1]}
    return next((kind for kind, names in DIXON_IMAGES if marks & names), "")


def _is_inverted(dataset: Dataset, coded: set[str]) -> bool:
    """An enhanced image says so among the functional groups. A time of 0 means no inversion."""
    groups = [
        *dataset.get("SharedFunctionalGroupsSequence", ()),
        *dataset.get("PerFrameFunctionalGroupsSequence", ())[:1],
    ]
    items = [dataset, *(item for group in groups for item in group.get("MRModifierSequence", ()))]
    if any(item.get("InversionRecovery") == "YES" for item in items):
        return True
    return "IR" in coded and dataset.get("InversionTime") != 0


def _words(text: str) -> set[str]:
    text = NEGATED.sub(" ", re.sub(r"FAT[\W_]*(SAT|SUP)[A-Z]*", "FATSAT", text.upper()))
    return set(re.findall(r"T[12]|[A-Z]+", text))


def _kind(words: set[str]) -> str:
    return next((kind for kind, marks in KINDS if words & marks), "")
