"""A site's acceptance criteria: what a model must show on the site's own scans."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from uqviewer.documents import Document


def _percentage(typed: object) -> object:
    """A value such as 0.9 may be meant as 90%, which would make the criterion pass anything."""
    if isinstance(typed, str):
        typed = float(typed.strip().removesuffix("%"))
    if isinstance(typed, int | float) and 0 < typed <= 1:
        raise ValueError("write it as a percentage over 1, such as 90")
    return typed


def _keyword(typed: object) -> object:
    return "_".join(typed.lower().replace("-", " ").split()) if isinstance(typed, str) else typed


Share = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[float, BeforeValidator(_percentage), Field(ge=0, le=100)]
Size = Annotated[float, Field(ge=0)]
#: Which slices of a structure are scored. Clinics often draw an organ only near the target.
Extent = Annotated[Literal["whole", "reference", "near_target"], BeforeValidator(_keyword)]


class BadSlice(Document):
    """A slice is bad if it breaks either limit that is given."""

    dice_under: Annotated[float, Field(gt=0, le=1)] | None = None
    off_by_over_mm: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.dice_under is None and self.off_by_over_mm is None:
            raise ValueError("give dice_under, off_by_over_mm or both")
        return self

    @property
    def title(self) -> str:
        limits = [
            self.dice_under and f"Dice under {self.dice_under:g}",
            self.off_by_over_mm and f"off by over {self.off_by_over_mm:g} mm",
        ]
        return " or ".join(each for each in limits if isinstance(each, str))


class StructureCriteria(Document):
    extent: Extent = "whole"
    #: How far above and below the target a `near_target` extent reaches.
    near_target_mm: Size = 10
    min_dice: Share | None = None
    #: For the worst scan. The other limits on accuracy are for the mean over patients.
    min_lowest_dice: Share | None = None
    min_surface_dice: Share | None = None
    max_hd95_mm: Size | None = None
    max_mean_distance_mm: Size | None = None
    max_volume_error_percent: Percent | None = None
    min_bad_slices_flagged_percent: Percent | None = None
    max_good_slices_flagged_percent: Percent | None = None


class AcceptanceCriteria(Document):
    """A criterion that is left out is not judged."""

    #: With "interval", the worse end of a figure's 95% interval has to meet the limit.
    judge_by: Annotated[Literal["estimate", "interval"], BeforeValidator(_keyword)] = "estimate"
    bad_slice: BadSlice | None = None
    min_patients: PositiveInt | None = None
    max_cases_left_out: NonNegativeInt | None = None
    max_usual_scans_warned_percent: Percent | None = None
    min_unusual_scans_warned_percent: Percent | None = None
    structures: dict[str, StructureCriteria] = Field(default_factory=dict)

    @property
    def extents(self) -> dict[str, str]:
        """In words, for each structure that is not scored whole."""
        return {
            name: "on the slices that the reference has"
            if criteria.extent == "reference"
            else f"up to {criteria.near_target_mm:g} mm above and below the target"
            for name, criteria in self.structures.items()
            if criteria.extent != "whole"
        }

    def of(self, structure: str) -> StructureCriteria:
        return self.structures.get(structure) or StructureCriteria()
