"""What a model folder says about its network. Importing this does not import torch."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from uqviewer.documents import Document
from uqviewer.imaging.structures import Structures


class InputSettings(Document):
    """The images that the network expects, and the grid that it works on."""

    modality: str
    contrast: str
    pixel_mm: float = Field(ge=0.25)
    # Slices spaced within this range are used as they are; others are resampled to `slice_mm`.
    slice_range_mm: tuple[PositiveFloat, PositiveFloat]
    slice_mm: float = Field(ge=0.25)
    # One input channel per offset along the slice axis.
    context_mm: tuple[float, ...] = Field(min_length=1)
    shading_sigma_mm: PositiveFloat


class NetworkSettings(Document):
    architecture: Literal["resnet_sampled_decoder"]
    # Channels entering each decoder level, coarsest first. Five levels use all of ResNet-18.
    decoder_widths: tuple[PositiveInt, ...] = Field(min_length=2, max_length=5)
    # One rate per level.
    dropout: tuple[Annotated[float, Field(gt=0, lt=1)], ...]

    @model_validator(mode="after")
    def _one_rate_per_level(self) -> Self:
        if len(self.dropout) != len(self.decoder_widths):
            raise ValueError("dropout and decoder_widths differ in length")
        return self


class ModelDesign(Document):
    """Everything about a model that is decided before training."""

    name: str = Field(min_length=1)
    structures: Structures
    input: InputSettings
    network: NetworkSettings


class ModelSettings(ModelDesign):
    """The content of `model.json`."""

    format_version: Literal[1]
    weights_sha256: str = Field(pattern="^[0-9a-f]{64}$")
