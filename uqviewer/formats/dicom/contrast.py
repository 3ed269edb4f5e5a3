"""Telling the kind of MR contrast from a header."""

import re

from pydicom import Dataset

T2_MIN_ECHO_MS = 60
T1_MAX_REPETITION_MS = 900

# First match wins. The words come from the image type, sequence, scan options and description.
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


def contrast_of(dataset: Dataset, echo_ms: float | None, repetition_ms: float | None) -> str:
    """ "T2", the name of another contrast, or "" where the header does not say."""
    keywords = (
        "ImageType",
        "ScanningSequence",
        "EchoPulseSequence",
        "ScanOptions",
        "AcquisitionContrast",
        "SeriesDescription",
    )
    text = " ".join(str(dataset.get(keyword) or "") for keyword in keywords).upper()
    text = re.sub(r"\bFAT[\W_]*SAT", "FATSAT", text)
    text = re.sub(r"(?<![A-Z])(NO|NON|WITHOUT)[\W_]*(FS|FATSAT)", "", text)
    words = set(re.findall(r"T[12]|[A-Z]+", text))
    for kind, marks in KINDS:
        if words & marks:
            return kind
    if echo_ms and echo_ms >= T2_MIN_ECHO_MS:
        return "T2"
    if echo_ms and repetition_ms:
        return "T1" if repetition_ms <= T1_MAX_REPETITION_MS else "proton-density"
    return next((name for name in ("T2", "T1") if name in words), "")
