"""The thresholds that turn a Prediction into flags and a verdict."""

import os
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.networks.folder import PROFILE_FILE, Model
from uqviewer.networks.settings import ModelSettings

PixelMeasure = Literal["binary_entropy", "van_lente_entropy"]


class PixelThresholds(Document):
    """In nats. A pixel above the threshold of the measure in use is uncertain."""

    # Flags probabilities between 0.2 and 0.8.
    binary_entropy: float = Field(default=0.5, ge=0, le=0.694)
    # The paper's value, which flags probabilities between 0.17 and 0.61.
    van_lente_entropy: float = Field(default=0.30, ge=0, le=0.368)


class StructureLimits(Document):
    #: A slice whose expected Dice loss is above this is flagged.
    slice_threshold: float = Field(ge=0, le=1)
    #: Under this expected Dice for the whole structure, the scan gets a caution.
    min_expected_dice: float = Field(ge=0, le=1)
    min_volume_ml: PositiveFloat
    max_volume_ml: PositiveFloat


class Profile(Document):
    format_version: Literal[1]
    name: str
    model_sha256: str
    pixel_measure: PixelMeasure = "binary_entropy"
    pixel_thresholds: PixelThresholds = PixelThresholds()
    #: Limits on mean mutual information over the undecided voxels, in nats.
    caution_mi: PositiveFloat
    out_of_distribution_mi: PositiveFloat
    structures: dict[str, StructureLimits]

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.caution_mi > self.out_of_distribution_mi:
            raise ValueError("caution_mi is above out_of_distribution_mi")
        return self

    @property
    def pixel_threshold(self) -> float:
        return float(getattr(self.pixel_thresholds, self.pixel_measure))

    def with_pixel_measure(self, measure: PixelMeasure) -> Self:
        return self.changed(pixel_measure=measure)

    def with_pixel_threshold(self, nats: float) -> Self:
        """Sets the threshold of the measure in use."""
        return self.changed(
            pixel_thresholds=self.pixel_thresholds.changed(**{self.pixel_measure: nats})
        )

    def with_slice_threshold(self, structure: str, dice_loss: float) -> Self:
        limits = self.structures[structure].changed(slice_threshold=dice_loss)
        return self.changed(structures={**self.structures, structure: limits})

    def require_model(self, model: ModelSettings) -> None:
        """Limits describe one set of weights, and mean nothing with another."""
        if self.model_sha256 != model.weights_sha256:
            raise UQViewerError(
                f"The profile {self.name!r} was made for other weights than those of the model "
                f"{model.name!r}; use that model's own profile."
            )
        names = [structure.name for structure in model.structures]
        if set(names) != set(self.structures):
            raise UQViewerError(
                f"The profile {self.name!r} does not list the model's structures; "
                f"give it exactly {', '.join(names)}."
            )


def open_profile(model: Model, path: str | os.PathLike[str] | None = None) -> Profile:
    """The profile at `path`, or the model's own."""
    profile = Profile.read(model.folder / PROFILE_FILE if path is None else Path(path))
    profile.require_model(model.settings)
    return profile
