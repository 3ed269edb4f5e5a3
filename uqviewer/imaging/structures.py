"""The things that get contoured."""

from typing import Annotated

from pydantic import AfterValidator, Field

from uqviewer.documents import Document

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


def _distinct(structures: tuple[ModelStructure, ...]) -> tuple[ModelStructure, ...]:
    if len({structure.name for structure in structures}) < len(structures):
        raise ValueError("two structures share a name")
    return structures


ModelStructures = Annotated[
    tuple[ModelStructure, ...], Field(min_length=1, max_length=255), AfterValidator(_distinct)
]
