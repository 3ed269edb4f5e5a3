"""A recipe: a model's design, and how to fit it."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from uqviewer.documents import Document
from uqviewer.networks.settings import ModelDesign

FOLD_RANGE = (2, 20)
Chance = Annotated[float, Field(ge=0, le=1)]


class RadiotherapyChances(Document):
    """The share of training examples into which each thing is drawn."""

    hip_implant: Chance = 0
    marker_seeds: Chance = 0
    rectal_gas: Chance = 0
    spacer: Chance = 0
    full_bladder: Chance = 0
    dim_corners: Chance = 0
    # What the model's structures call these organs.
    bladder: str = "Bladder"
    rectum: str = "Rectum"


class Augmentation(Document):
    """The largest random change of each kind."""

    flip: bool = True
    rotation_degrees: NonNegativeFloat = 0
    scale: float = Field(1, ge=1)
    shift_mm: NonNegativeFloat = 0
    elastic_mm: NonNegativeFloat = 0
    # The share of each side that a tight field of view cuts off.
    tight_field: float = Field(0, ge=0, le=0.4)
    # 1 is the usual amount of blur, sharpening, gain and shift between tissues.
    contrast: NonNegativeFloat = 0
    gamma: float = Field(1, ge=1)
    shading: NonNegativeFloat = 0
    noise: NonNegativeFloat = 0
    coil: NonNegativeFloat = 0
    ghosting: float = Field(0, ge=0, le=0.5)
    # The share of a neighbouring slice that is blended in, as in a thicker or shifted slice.
    thickness: float = Field(0, ge=0, le=0.5)
    radiotherapy: RadiotherapyChances | None = None


class Fitting(Document):
    steps: PositiveInt
    batch_size: int = Field(ge=2)
    crop_pixels: PositiveInt
    # For a 3D network.
    crop_slices: PositiveInt = 1
    loss: Literal["dice_cross_entropy", "cross_entropy", "heteroscedastic"] = "dice_cross_entropy"
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    seed: int = Field(ge=0)
    # A Hugging Face repository, fetched when training starts. Without it weights start random.
    pretrained_encoder: str | None = None
    # A shipped model's name or a model folder, whose weights are fine-tuned.
    start_from: str | None = None
    # {column: {value: weight}}: cases with that value in the case list are drawn more often.
    case_weights: dict[str, dict[str, PositiveFloat]] = Field(default_factory=dict)


class CrossValidation(Document):
    """Further networks, each trained without some patients, whose predictions set the limits."""

    folds: int = Field(ge=FOLD_RANGE[0], le=FOLD_RANGE[1])
    # Each of these replaces the value under `fitting`, for the folds alone.
    steps: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    # In place of `start_from`, for a base model that was itself trained on these patients.
    pretrained_encoder: str | None = None


class Recipe(Document):
    model: ModelDesign
    fitting: Fitting
    augmentation: Augmentation
    cross_validation: CrossValidation | None = None
    # Markdown for the model card: the data's origin, credit and limits.
    card_notes: str = ""

    @model_validator(mode="after")
    def _loss_fits_network(self) -> Self:
        if self.fitting.loss == "heteroscedastic" and not self.model.network.variance_channel:
            raise ValueError("the heteroscedastic loss needs variance_channel = true")
        return self

    def of_folds(self) -> Self:
        """The recipe for each fold's network."""
        own = self.cross_validation.model_dump(exclude_none=True) if self.cross_validation else {}
        own.pop("folds", None)
        if "pretrained_encoder" in own:
            own["start_from"] = None
        # A variance channel that is fitted last alters no contour, so the folds need none.
        network = self.model.network.changed(
            variance_channel=self.fitting.loss == "heteroscedastic"
        )
        return self.changed(
            model=self.model.changed(network=network),
            fitting=self.fitting.changed(**own),
            cross_validation=None,
        )
