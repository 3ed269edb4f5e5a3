"""What a model folder says about its network. Importing this does not import torch."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from uqviewer.documents import Document
from uqviewer.imaging.structures import ModelStructures

Rate = Annotated[float, Field(gt=0, lt=1)]
Width = Annotated[PositiveInt, Field(le=2048)]


class InputSettings(Document):
    """The images that the network expects, and the grid that it works on."""

    modality: str
    contrast: str
    # Further contrasts, which are resampled onto the first.
    companions: tuple[str, ...] = ()
    pixel_mm: float = Field(ge=0.25)
    # Slices spaced within this range are used as they are; others are resampled to `slice_mm`.
    slice_range_mm: tuple[PositiveFloat, PositiveFloat]
    slice_mm: float = Field(ge=0.25)
    # One input channel per contrast and offset along the slice axis.
    context_mm: tuple[float, ...] = Field((0,), min_length=1)
    # Relative to the neighbourhood, or from the 5th to the 95th percentile.
    normalisation: Literal["shading", "percentiles"] = "shading"
    shading_sigma_mm: PositiveFloat = 30
    # In a scan larger than this (slices, rows, columns), the anatomy is searched for first.
    field_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (150, 230, 230)

    @property
    def channels(self) -> int:
        return (1 + len(self.companions)) * len(self.context_mm)


class _NetworkSettings(Document):
    # One more output channel, which learns the aleatoric variance of the logits.
    variance_channel: bool = False


class ResNetSettings(_NetworkSettings):
    architecture: Literal["resnet_sampled_decoder"]
    # Channels entering each decoder level, coarsest first. Five levels use all of ResNet-18.
    decoder_widths: tuple[Width, ...] = Field(min_length=2, max_length=5)
    # One rate per level.
    dropout: tuple[Rate, ...]
    # The decoder ends at half the input's resolution. With this, a last layer adds the detail of
    # each of a cell's four pixels to the interpolated output.
    fine_output: bool = False

    @model_validator(mode="after")
    def _one_rate_per_level(self) -> Self:
        if len(self.dropout) != len(self.decoder_widths):
            raise ValueError("dropout and decoder_widths differ in length")
        return self

    def describe(self) -> str:
        return (
            f"The first {len(self.decoder_widths) - 1} stages of ResNet-18 run once. A light "
            f"decoder is sampled, with spatial dropout of {', '.join(map(str, self.dropout))} "
            "from its coarsest level to its finest."
        )


class ConcreteUNetSettings(_NetworkSettings):
    architecture: Literal["concrete_unet"]
    widths: tuple[Width, ...] = Field(min_length=2, max_length=6)
    # How soft the dropout masks are in training; sampling always uses hard ones. Gal's code for
    # spatial concrete dropout has 2/3. The shipped van-lente was trained with 0.1.
    temperature: PositiveFloat = 0.1

    def describe(self) -> str:
        return (
            f"A 2D U-Net of {len(self.widths)} levels, with {self.widths[0]} to {self.widths[-1]} "
            "channels, leaky ReLU, and spatial concrete dropout with a learned rate after every "
            "convolution."
        )


class VNetSettings(_NetworkSettings):
    architecture: Literal["vnet"]
    dropout: Rate

    def describe(self) -> str:
        return f"MONAI's 3D V-Net, with spatial dropout of {self.dropout}."


class ModelDesign(Document):
    """Everything about a model that is decided before training."""

    name: str = Field(min_length=1)
    structures: ModelStructures
    input: InputSettings
    network: ResNetSettings | ConcreteUNetSettings | VNetSettings = Field(
        discriminator="architecture"
    )
    # Whether each structure's mask keeps only its largest connected part.
    keep_largest: bool = False

    @model_validator(mode="after")
    def _input_fits_network(self) -> Self:
        if isinstance(self.network, VNetSettings) and 16 % self.input.channels:
            raise ValueError("a V-Net reads 1, 2, 4, 8 or 16 channels")
        return self

    @model_validator(mode="after")
    def _target_is_required(self) -> Self:
        if self.structures[0].optional:
            raise ValueError("the first structure is the target, and cannot be optional")
        return self


class ModelSettings(ModelDesign):
    """The content of `model.json`."""

    format_version: Literal[1]
    weights_sha256: str = Field(pattern="^[0-9a-f]{64}$")
