"""A recipe: a model's design, and how to fit it."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from uqviewer.documents import Document
from uqviewer.networks.settings import ModelDesign


class Augmentation(Document):
    """The largest random change of each kind."""

    rotation_degrees: NonNegativeFloat
    scale: float = Field(ge=1)
    shift_mm: NonNegativeFloat
    elastic_mm: NonNegativeFloat
    gamma: float = Field(ge=1)
    shading: NonNegativeFloat
    noise: NonNegativeFloat


class Fitting(Document):
    steps: PositiveInt
    batch_size: int = Field(ge=2)
    crop_pixels: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    seed: int = Field(ge=0)
    # A Hugging Face repository, fetched when training starts. Without it weights start random.
    pretrained_encoder: str | None = None
    # {column: {value: weight}}: cases with that value in the case list are drawn more often.
    case_weights: dict[str, dict[str, PositiveFloat]] = Field(default_factory=dict)


class Recipe(Document):
    model: ModelDesign
    fitting: Fitting
    augmentation: Augmentation
    # Markdown for the model card: the data's origin, credit and limits.
    card_notes: str = ""
