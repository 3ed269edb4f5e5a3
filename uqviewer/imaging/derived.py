"""Structures that are worked out from others, such as a PTV."""

from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.margins import LARGEST_MARGIN_MM, Margin, Millimetres, with_margin
from uqviewer.imaging.masks import BoxedMask, union

#: One name, or a list of them.
Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Derivation(Document):
    """The recipe of a derived structure. Its steps are taken in the order of these fields."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    #: It starts as the union of these.
    sources: Names = Field(alias="from", min_length=1)
    margin_mm: Margin = Margin()
    #: Only a shell this thick is kept: round the outside, or inside if it is negative.
    ring_mm: Millimetres = 0
    #: Only the part that lies within `within_mm` of each of these is kept.
    within: Names = ()
    within_mm: float = Field(default=0, ge=0, le=LARGEST_MARGIN_MM)
    #: These are taken away.
    minus: Names = ()

    @model_validator(mode="before")
    @classmethod
    def _from_in_any_case(cls, content: Any) -> Any:
        if not isinstance(content, dict) or "from" in content:
            return content
        return {"from" if k.strip().lower() == "from" else k: v for k, v in content.items()}

    @model_validator(mode="after")
    def _distance_has_a_structure(self) -> Self:
        if self.within_mm and not self.within:
            raise ValueError("within_mm needs `within`, the structure that it is measured from")
        return self

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.sources, *self.within, *self.minus)

    @property
    def text(self) -> str:
        """Such as "CTV, margin 5 mm (posterior 3)"."""
        side = "inside" if self.ring_mm < 0 else "outside"
        near = f"within {self.within_mm:g} mm of" if self.within_mm else "inside"
        parts = [
            " + ".join(self.sources),
            self.margin_mm.text and f"margin {self.margin_mm.text}",
            self.ring_mm and f"a ring of {abs(self.ring_mm):g} mm {side}",
            self.within and f"{near} {' and '.join(self.within)}",
            self.minus and f"without {' and '.join(self.minus)}",
        ]
        return ", ".join(str(part) for part in parts if part)

    def with_names(self, rename: Callable[[str], str]) -> "Derivation":
        """The recipe alone, with each structure's name passed through `rename`."""
        steps = {key: getattr(self, key) for key in Derivation.model_fields}
        names = {key: tuple(map(rename, steps[key])) for key in ("sources", "within", "minus")}
        return Derivation.model_validate(steps | names)

    def mask(self, masks: Mapping[str, BoxedMask], grid: Grid) -> BoxedMask:
        mask = with_margin(union(masks[name] for name in self.sources), grid, self.margin_mm)
        if self.ring_mm:
            other = with_margin(mask, grid, Margin(all=self.ring_mm))
            mask = other - mask if self.ring_mm > 0 else mask - other
        for name in self.within:
            mask &= with_margin(masks[name], grid, Margin(all=self.within_mm))
        for name in self.minus:
            mask -= masks[name]
        return mask


def derivation_order(recipes: Mapping[str, Derivation]) -> list[str]:
    """The derived structures' names, each after those that it is derived from."""
    sorter = TopologicalSorter({name: recipe.inputs for name, recipe in recipes.items()})
    try:
        return [name for name in sorter.static_order() if name in recipes]
    except CycleError as error:
        circle = " from ".join(reversed(error.args[1]))
        raise UQViewerError(
            f"A structure cannot be derived from itself ({circle}); change one of the recipes."
        ) from error
