"""The last step of `uqviewer train`: adapting the refinement network to the new model's errors."""

from collections.abc import Callable, Sequence
from pathlib import Path

from uqviewer.cases.case import Case
from uqviewer.inference.prediction import Sampling
from uqviewer.inference.predictor import Predictor
from uqviewer.networks.folder import REFINER_FILE, Model, refiner_path
from uqviewer.networks.refiner import RefinerNetwork
from uqviewer.training.refiner import LEARNING_RATE, ErrorExample, error_examples, fit_refiner

# It gets this share of the model's own steps.
STEPS_SHARE, MOST_STEPS = 0.25, 1500
# Only the mean probability is needed, and a few passes give it.
SAMPLING = Sampling(passes=8)


def train_refiner(
    groups: Sequence[tuple[Model, Sequence[Case]]],
    model_steps: int,
    folder: Path,
    device: str,
    report: Callable[[str], None],
) -> None:
    """Each group's model predicts its cases. The network starts from the shipped one."""
    steps = min(round(STEPS_SHARE * model_steps), MOST_STEPS)
    examples: list[ErrorExample] = []
    for model, cases in groups:
        predictor = Predictor(model, device)
        for case in cases:
            scan, labels = case.load(model.settings.structures, model.settings.input)
            examples += error_examples(scan, labels, predictor.predict(scan, SAMPLING).maps)
    if examples and steps:
        network = RefinerNetwork.load(refiner_path(None))
        fit_refiner(network, examples, steps, report, LEARNING_RATE / 3)
        network.save(folder / REFINER_FILE)
