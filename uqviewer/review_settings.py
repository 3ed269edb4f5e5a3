"""The part of a site's settings that says what a review holds and who signs it."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from uqviewer.documents import Document
from uqviewer.imaging.derived import Derivation
from uqviewer.imaging.structures import Role, structure_name


def _given_name(typed: str) -> str:
    if not (name := structure_name(typed)):
        raise ValueError("a structure needs a name")
    return name


StructureName = Annotated[str, AfterValidator(_given_name)]
TypedRole = Annotated[Role, BeforeValidator(lambda typed: str(typed).strip().lower())]


class Appearance(Document):
    """What is left out keeps its default."""

    colour: str = Field(default="", pattern="^(#[0-9a-fA-F]{6})?$")
    role: TypedRole | None = None


class TemplateEntry(Appearance):
    #: A required structure cannot be deleted, or approved while it is empty.
    required: bool = False


class DerivedEntry(Derivation, Appearance):
    pass


class ReviewRules(Document):
    #: Doubts further than this from the target do not hold up approval.
    ring_mm: float = Field(default=25, ge=0, le=1000)
    #: Whether an approval needs the names of two people.
    second_signer: bool = False
    #: Where finished reviews are filed. By default, that is `finished` in the data folder.
    folder: Path | None = None
