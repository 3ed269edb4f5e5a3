"""What RTSTRUCT and SEG files share: the patient, the images that they refer to, the verdict."""

import re
from collections.abc import Iterable
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydicom import Dataset, FileMetaDataset
from pydicom.uid import UID, generate_uid

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.characters import choose_character_set
from uqviewer.formats.contours.regions import Remarks
from uqviewer.formats.dicom.values import text
from uqviewer.imaging.provenance import DicomSource, ImageReference

PRODUCT = "UQViewer"
NO_FRAME = "lie on other slices than the scan's, and no frame of reference ties the two together"
SERIES_NUMBER = 900
MADE_WITH = " Made with: "
LINKS = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
COPIED = (
    *("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "StudyDescription"),
    *("AccessionNumber", "ReferringPhysicianName"),
    *("FrameOfReferenceUID", "PositionReferenceIndicator"),
)
# A value that breaks its rule is written empty. Names and IDs are copied whatever they are.
RULES = {
    "PatientSex": "[MFO]",
    "PatientBirthDate": r"[12]\d{7}",
    "StudyDate": r"[12]\d{7}",
    "StudyTime": r"(\d\d){1,2}|\d{6}(\.\d{1,6})?",
    "StudyID": ".{,16}",
    "AccessionNumber": ".{,16}",
    "StudyDescription": ".{,64}",
}
VERDICT_WORDS = {
    "out_of_distribution": "OUT OF DISTRIBUTION",
    "caution": "CAUTION",
    "in_distribution": "In distribution",
}


def require_dicom(source: DicomSource | None) -> DicomSource:
    if not source:
        raise UQViewerError(
            "RTSTRUCT and SEG must refer to DICOM images, and this scan is not DICOM; "
            "export NIfTI, or open the DICOM series."
        )
    lacking = [keyword for keyword in LINKS if not source.attributes[keyword]]
    if not all(image.instance_uid and image.class_uid for image in source.images):
        lacking.append("SOPInstanceUID or SOPClassUID")
    if lacking:
        raise UQViewerError(
            f"The images have no {lacking[0]}, so no planning system could attach contours to "
            "them; export NIfTI, or open the scanner's original series."
        )
    return source


def item(**values: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def reference_to(image: ImageReference, with_frame: bool = True) -> Dataset:
    found = item(ReferencedSOPClassUID=image.class_uid, ReferencedSOPInstanceUID=image.instance_uid)
    if with_frame and image.frame_number:
        found.ReferencedFrameNumber = image.frame_number
    return found


def references_to_files(images: Iterable[ImageReference]) -> list[Dataset]:
    files = {image.instance_uid: image for image in images}
    return [reference_to(image, with_frame=False) for image in files.values()]


def shortened(words: str, limit: int) -> str:
    """Fit for a DICOM string, whose limit some systems count in bytes."""
    printable = "".join(c if c.isprintable() and c != "\\" else " " for c in words)
    return printable.encode()[:limit].decode(errors="ignore").strip()


def description(remarks: Remarks) -> str:
    verdict = [f"{VERDICT_WORDS[remarks.verdict]}."] if remarks.verdict in VERDICT_WORDS else []
    model = [f"Model: {remarks.model}."] if remarks.model else []
    made_with = MADE_WITH + shortened(remarks.provenance, 500) if remarks.provenance else ""
    words = " ".join([*verdict, "For research use.", *model, *remarks.reasons])
    return shortened(words, 1024 - len(made_with.encode())) + made_with


def remarks_in(dataset: Dataset, keyword: str) -> Remarks:
    """The reverse of `description`, so that a verdict survives conversion."""
    words, _, provenance = text(dataset, keyword).partition(MADE_WITH)
    said = re.fullmatch(r"(?:(.+?)\. )?For research use\.(?: Model: (.+?)\.(?= |$))? ?(.*)", words)
    if not (said and text(dataset, "Manufacturer") == PRODUCT):
        return Remarks()
    verdict = next((level for level, words in VERDICT_WORDS.items() if words == said[1]), "")
    return Remarks(verdict, (said[3],) if said[3] else (), said[2] or "", provenance=provenance)


def save(
    dataset: Dataset, path: Path, source: DicomSource, remarks: Remarks, syntax: UID
) -> list[str]:
    """As the one object of a new series in the images' study. Returns notes for the user."""
    warning = VERDICT_WORDS.get(remarks.verdict) if remarks.verdict != "in_distribution" else None
    dataset.update(new_series(", ".join(filter(None, [warning, f"{PRODUCT}, research use"]))))
    dataset.SOPInstanceUID, dataset.InstanceNumber = generate_uid(None), 1
    notes = join_study(dataset, source)
    write_file(dataset, path, syntax)
    return notes


def new_series(series_description: str, number: int = SERIES_NUMBER) -> Dataset:
    date, time = datetime.now().strftime("%Y%m%d %H%M%S").split()
    return item(
        SeriesInstanceUID=generate_uid(None),
        SeriesNumber=number,
        SeriesDescription=series_description,
        SeriesDate=date,
        SeriesTime=time,
        InstanceCreationDate=date,
        InstanceCreationTime=time,
        Manufacturer=PRODUCT,
        ManufacturerModelName=PRODUCT,
        SoftwareVersions=version("uqviewer"),
    )


def join_study(dataset: Dataset, source: DicomSource) -> list[str]:
    """Give it the images' patient, study, frame of reference and character set."""
    copied = {keyword: source.attributes.get(keyword, "") for keyword in COPIED}
    declared = source.attributes.get("SpecificCharacterSet", "")
    notes = choose_character_set(dataset, declared, "".join(copied.values()))
    for keyword, value in copied.items():
        setattr(
            dataset, keyword, value if re.fullmatch(RULES.get(keyword, "(?s).*"), value) else ""
        )
    return notes


def write_file(dataset: Dataset, path: Path, syntax: UID) -> None:
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
