"""The things that get contoured."""

from typing import Annotated

from pydantic import AfterValidator, Field

from uqviewer.documents import Document


class Structure(Document):
    """Its label value is its place in a model's list of structures, counted from 1."""

    name: str = Field(min_length=1)
    colour: str = Field(pattern="^#[0-9a-fA-F]{6}$")


def _distinct(structures: tuple[Structure, ...]) -> tuple[Structure, ...]:
    if len({structure.name for structure in structures}) < len(structures):
        raise ValueError("two structures share a name")
    return structures


Structures = Annotated[
    tuple[Structure, ...], Field(min_length=1, max_length=255), AfterValidator(_distinct)
]
