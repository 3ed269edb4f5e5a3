"""Telling the kind of MR contrast from a header."""

import re

from pydicom import Dataset

T2_MIN_ECHO_MS = 60
T1_MAX_REPETITION_MS = 900

# The scanner fills these in; the description is whatever someone typed.
CODED_KEYWORDS = (
    "ImageType",
    "ScanningSequence",
    "EchoPulseSequence",
    "ScanOptions",
    "AcquisitionContrast",
)
# First match wins.
KINDS = (
    ("localizer", {"LOCALIZER", "LOCALISER", "LOC", "SCOUT", "SURVEY"}),
    ("ADC", {"ADC"}),
    ("diffusion", {"DIFFUSION", "DIFF", "DWI", "TRACEW"}),
    ("echo-planar", {"EP", "EPI"}),
    ("parameter map", {"MAP", "MAPPING"}),
    ("fat-suppressed", {"FS", "FATSAT", "SPAIR", "SPIR", "STIR", "TIRM"}),
    ("inversion-recovery", {"FLAIR"}),
    ("gradient-echo", {"GR", "GRADIENT"}),
)
# A long echo time does not rule these out, and scanners often leave them uncoded.
TRUSTED_IN_DESCRIPTION = {"ADC", "DWI", "FS", "FATSAT", "SPAIR", "SPIR", "STIR", "TIRM", "FLAIR"}
SUPPRESSION = "(FS|FATSAT|SPAIR|SPIR|STIR)"
NEGATED = re.compile(
    rf"(?<![A-Z])(NO|NON|NOT|WITHOUT|W/?O|OHNE|SANS|SIN|ZONDER)[\W_]*{SUPPRESSION}"
    rf"|{SUPPRESSION}[\W_]*OFF(?![A-Z])"
)


def contrast_of(dataset: Dataset, echo_ms: float | None, repetition_ms: float | None) -> str:
    """ "T2", the name of another contrast, or "" where the header does not say."""
    coded = _words(" ".join(str(dataset.get(keyword) or "") for keyword in CODED_KEYWORDS))
    described = _words(str(dataset.get("SeriesDescription") or ""))
    if kind := _kind(coded | (described & TRUSTED_IN_DESCRIPTION if echo_ms else described)):
        return kind
    if echo_ms and echo_ms >= T2_MIN_ECHO_MS:
        return "T2"
    if echo_ms and repetition_ms:
        return "T1" if repetition_ms <= T1_MAX_REPETITION_MS else "proton-density"
    return next((name for name in ("T2", "T1") if name in coded | described), "")


def described_kind(description: str) -> str:
    """What the description alone suggests, such as "localizer". It needs other evidence."""
    return _kind(_words(description))


def _words(text: str) -> set[str]:
    text = NEGATED.sub(" ", re.sub(r"FAT[\W_]*(SAT|SUP)[A-Z]*", "FATSAT", text.upper()))
    return set(re.findall(r"T[12]|[A-Z]+", text))


def _kind(words: set[str]) -> str:
    return next((kind for kind, marks in KINDS if words & marks), "")
