"""Training curves, as a picture and as numbers."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from uqviewer.imaging.structures import ModelStructure

PICTURE_FILE, NUMBERS_FILE = "curves.png", "curves.json"


class Point(NamedTuple):
    step: int
    loss: float
    #: Of each structure, over all validation voxels, from one pass without dropout.
    validation_dice: list[float]


def write_curves(
    curve: Sequence[Point], structures: Sequence[ModelStructure], folder: Path
) -> None:
    numbers = json.dumps([point._asdict() for point in curve])
    (folder / NUMBERS_FILE).write_text(numbers + "\n", encoding="utf-8")
    steps, losses, dice = zip(*curve, strict=True)
    figure = Figure((9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.semilogy(steps, losses, ".-")
    left.set(xlabel="Step", title="Training loss")
    lines = right.plot(steps, dice, ".-")
    right.set(xlabel="Step", title="Validation Dice", ylim=(None, 1))
    for text in right.legend(lines, [structure.name for structure in structures]).get_texts():
        text.set_parse_math(False)
    figure.savefig(folder / PICTURE_FILE)
