"""The things that get contoured."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, Field

from uqviewer.documents import Document
from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.masks import EMPTY, BoxedMask

#: The standard's RT ROI Interpreted Types.
ROI_TYPES = (
    *("EXTERNAL", "PTV", "CTV", "GTV", "TREATED_VOLUME", "IRRAD_VOLUME", "BOLUS", "AVOIDANCE"),
    *("ORGAN", "MARKER", "REGISTRATION", "ISOCENTER", "CONTRAST_AGENT", "CAVITY", "SUPPORT"),
    *("BRACHY_CHANNEL", "BRACHY_ACCESSORY", "BRACHY_SRC_APP", "BRACHY_CHNL_SHLD", "FIXATION"),
    *("DOSE_REGION", "CONTROL"),
)


class ModelStructure(Document):
    """Its label value is its place in a model's list of structures, counted from 1."""

    name: str = Field(min_length=1)
    colour: str = Field(pattern="^#[0-9a-fA-F]{6}$")
    #: It may be absent, or cut off by the scan, without a warning.
    optional: bool = False
    #: It has a left and a right part, which need not touch.
    paired: bool = False


def _distinct(structures: tuple[ModelStructure, ...]) -> tuple[ModelStructure, ...]:
    if len({structure.name for structure in structures}) < len(structures):
        raise ValueError("two structures share a name")
    return structures


ModelStructures = Annotated[
    tuple[ModelStructure, ...], Field(min_length=1, max_length=255), AfterValidator(_distinct)
]


#: A model's structures have their label value as id. All others count from here.
FIRST_OTHER_ID = 256
#: A label map numbers no more.
MOST_STRUCTURES = 255
#: These stay apart from each other, and show on a grey image.
SPARE_COLOURS = (
    *("#2fc79b", "#f0e442", "#cc79a7", "#e69f00", "#9d8cff", "#4dd9e8"),
    *("#a6d854", "#ff9ecb", "#c9a27e", "#7f9cff", "#d65cff", "#b8c2cc"),
)


class Role(StrEnum):
    TARGET = "target"
    ORGAN = "organ"
    OTHER = "other"

    @classmethod
    def guessed(cls, name: str, roi_type: str = "") -> "Role":
        """From the ROI type if there is one, and otherwise from the name."""
        if roi_type in ("PTV", "CTV", "GTV") or (not roi_type and target_type(name)):
            return cls.TARGET
        return cls.ORGAN if roi_type in ("", "ORGAN") else cls.OTHER


class Source(StrEnum):
    """Where a structure came from. The values are stored."""

    MODEL = "model"
    DRAWN = "drawn"
    IMPORTED = "imported"
    CARRIED = "carried"
    DERIVED = "derived"


@dataclass(frozen=True)
class ImportedRoi:
    """What the file said of an imported structure."""

    #: Of the mask as it was imported. While the mask still has it, `original` is exported.
    mask_sha256: str
    #: AUTOMATIC, SEMIAUTOMATIC, MANUAL, or "" if the file does not say.
    algorithm: str = ""
    #: An RTSTRUCT's own items, with their coordinates. Empty for other formats.
    original: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class Structure:
    """One member of a structure set. Structures may overlap."""

    #: It stays the same through every edit and change of name.
    id: int
    name: str
    colour: str
    role: Role
    source: Source
    mask: BoxedMask = field(default=EMPTY, repr=False)
    #: One of ROI_TYPES, or "" to go by the role and the name.
    roi_type: str = ""
    #: Set if, and only if, the source is DERIVED.
    recipe: Derivation | None = None
    imported: ImportedRoi | None = None
    #: The site's template asks for it, so it cannot be deleted, or approved while it is empty.
    required: bool = False

    @property
    def is_of_model(self) -> bool:
        """Whether the model has a label for it, wherever the present contour came from."""
        return self.id < FIRST_OTHER_ID

    @property
    def is_as_imported(self) -> bool:
        return bool(self.imported and self.imported.mask_sha256 == self.mask.sha256)


def target_type(name: str) -> str:
    """CTV, GTV or PTV if the name starts so, and otherwise ""."""
    found = re.match("[CGP]TV", name.upper())
    return found[0] if found else ""


def structure_name(typed: str) -> str:
    """A name that DICOM can hold. Raises ValueError."""
    name = typed.strip()
    if len(name.encode()) > 64 or "\\" in name or not name.isprintable():
        raise ValueError("a name has up to 64 characters, and no backslash")
    return name


def spare_colour(taken: Iterable[str]) -> str:
    used = [colour.lower() for colour in taken]
    return min(SPARE_COLOURS, key=used.count)
