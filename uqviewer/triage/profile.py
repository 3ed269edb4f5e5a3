"""The thresholds that turn a Prediction into flags and a verdict."""

import operator
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.formats.output import require_room, staged
from uqviewer.networks.folder import PROFILE_FILE, Model
from uqviewer.networks.settings import ModelSettings
from uqviewer.triage.apparent_size import SizeEstimator
from uqviewer.triage.familiarity import KnownFeatures
from uqviewer.triage.image_features import IMAGE_TRAITS, STRUCTURE_TRAITS, Range, Trait

FINGERPRINT_DIGITS = 10
# Patients are asked to fill the bladder to 200 to 500 ml for treatment, and some overshoot. Limits
# that were set on diagnostic scans, with their emptier bladders, must not call that unusual.
FULL_BLADDER_ML = 700.0

PixelMeasure = Literal["binary_entropy", "blended_entropy", "van_lente_entropy"]
Value = TypeVar("Value")


class PixelThresholds(Document):
    """In nats. A pixel above the threshold of the measure in use is uncertain."""

    # Flags probabilities between 0.2 and 0.8.
    binary_entropy: float = Field(default=0.5, ge=0, le=0.694)
    # The same, after blending the probabilities with those of the neighbouring slices.
    blended_entropy: float = Field(default=0.5, ge=0, le=0.694)
    # The paper's value, which flags probabilities between 0.17 and 0.61.
    van_lente_entropy: float = Field(default=0.30, ge=0, le=0.368)


def _plain(typed: object) -> object:
    return typed.strip().lower().replace(" ", "_") if isinstance(typed, str) else typed


def _checked(traits: Mapping[str, Trait], ranges: dict[str, Range]) -> dict[str, Range]:
    """A misspelt trait would switch its check off unseen."""
    ranges = _respelt(ranges, traits)
    for name, (low, high) in ranges.items():
        if name not in traits:
            raise ValueError(f"{name} is not one of {', '.join(traits)}")
        if low >= high:
            raise ValueError(f"the range of {name} must run from low to high")
    return ranges


def _respelt(typed: Mapping[str, Value], names: Collection[str]) -> dict[str, Value]:
    """Keys take the letter case of `names`, unless that would merge two of them."""
    ours = {name.casefold(): name for name in names}
    found = {
        key if key in names else ours.get(key.strip().casefold(), key): value
        for key, value in typed.items()
    }
    return found if len(found) == len(typed) else dict(typed)


class Calibration(Document):
    """What makes a structure's band and volume range hold 90% on new patients."""

    #: The band holds the voxels whose score is within this of zero.
    band_reach: NonNegativeFloat
    #: The logarithm of the volume may be off by this many times its spread.
    volume_reach: NonNegativeFloat
    #: How many patients set the two.
    patients: PositiveInt


class StructureLimits(Document):
    #: A slice whose expected Dice loss is above this is flagged.
    slice_threshold: float = Field(ge=0, le=1)
    #: How many times the loss that the model expects of the whole structure, it really loses.
    dice_loss_factor: PositiveFloat
    #: Under this expected Dice for the whole structure, the scan gets a caution.
    min_expected_dice: float = Field(ge=0, le=1)
    min_volume_ml: PositiveFloat
    max_volume_ml: PositiveFloat
    traits: Annotated[dict[str, Range], AfterValidator(partial(_checked, STRUCTURE_TRAITS))]
    #: A usual scan may lack it or cut it off, so only too large a volume draws a caution.
    optional: bool = Field(default=False, exclude_if=operator.not_)
    calibration: Calibration | None = Field(default=None, exclude_if=operator.not_)

    @model_validator(mode="after")
    def _volumes_in_order(self) -> Self:
        if self.min_volume_ml >= self.max_volume_ml:
            raise ValueError("min_volume_ml is not under max_volume_ml")
        return self

    def expected_dice(self, own_dice: float) -> float:
        return max(0.0, 1 - self.dice_loss_factor * (1 - own_dice)) if own_dice else 0.0


class Profile(Document):
    #: Version 2 added `size_estimator`, and each structure's `optional` and `calibration`.
    format_version: Literal[1, 2]
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    revision: PositiveInt = 1
    model_sha256: Annotated[str, BeforeValidator(_plain)]
    pixel_measure: Annotated[PixelMeasure, BeforeValidator(_plain)] = "binary_entropy"
    pixel_thresholds: PixelThresholds = PixelThresholds()
    #: Limits on mean mutual information over the undecided voxels, in nats.
    caution_mi: PositiveFloat
    out_of_distribution_mi: PositiveFloat
    #: Limits on the distance from `known_features`.
    caution_distance: PositiveFloat
    out_of_distribution_distance: PositiveFloat
    structures: dict[str, StructureLimits]
    image_traits: Annotated[dict[str, Range], AfterValidator(partial(_checked, IMAGE_TRAITS))]
    #: Short hashes of the scans that set the limits, so that a report on the same scans says so.
    set_on: tuple[Annotated[str, Field(min_length=FINGERPRINT_DIGITS)], ...] = ()
    known_features: KnownFeatures
    size_estimator: SizeEstimator | None = Field(default=None, exclude_if=operator.not_)

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        for score in ("mi", "distance"):
            caution, out = f"caution_{score}", f"out_of_distribution_{score}"
            if getattr(self, caution) > getattr(self, out):
                raise ValueError(f"{caution} is above {out}")
        return self

    @property
    def title(self) -> str:
        return f"{self.name}, revision {self.revision}"

    def named(self, name: str, after: "Profile | None" = None) -> Self:
        """The next revision of `after` if it has this name, and otherwise the first."""
        name = name.strip()
        if not (name and name.isprintable()):
            raise UQViewerError("A profile needs a name on one line; give it one.")
        revision = after.revision + 1 if after and after.name == name else 1
        return self.changed(name=name, revision=revision)

    def usual_volumes_ml(self, structure: str) -> tuple[float, float]:
        """The smallest and largest volumes that draw no warning."""
        limits = self.structures[structure]
        full_ml = FULL_BLADDER_ML if structure.casefold() == "bladder" else 0
        return 0 if limits.optional else limits.min_volume_ml, max(limits.max_volume_ml, full_ml)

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

    def with_caution_mi(self, nats: float) -> Self:
        return self.changed(
            caution_mi=nats, out_of_distribution_mi=max(nats, self.out_of_distribution_mi)
        )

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
    """The profile at `path`, or the model's own. An ensemble's is that of its first member."""
    profile = Profile.read(model.folder / PROFILE_FILE if path is None else Path(path))
    names = [structure.name for structure in model.settings.structures]
    profile = profile.changed(structures=_respelt(profile.structures, names))
    if path is None and model.members:
        profile.require_model(model.members[0].settings)
        profile = profile.changed(model_sha256=model.settings.weights_sha256)
    profile.require_model(model.settings)
    return profile


def require_profile_room(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() != ".json":
        raise UQViewerError(f"A profile is a JSON file, and {path} is not; end its name in .json.")
    require_room(path.parent, [path.name], overwrite)


def save_profile(profile: Profile, path: Path, overwrite: bool = False) -> Profile:
    """Returns it as saved: over a profile of the same name, its revision is a later one."""
    require_profile_room(path, overwrite)
    with suppress(UQViewerError):
        following = profile.named(profile.name, after=Profile.read(path))
        profile = max(profile, following, key=lambda each: each.revision)
    with staged(path.parent, overwrite) as scratch:
        profile.write(scratch / path.name)
    return profile
