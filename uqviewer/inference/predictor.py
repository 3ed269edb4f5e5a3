"""A loaded model, or ensemble, that turns Scans into Predictions."""

from collections.abc import Callable

from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Scan
from uqviewer.inference.ensemble import combine
from uqviewer.inference.network_runner import NetworkRunner
from uqviewer.inference.prediction import Prediction, Sampling
from uqviewer.networks.folder import Model


class Predictor:
    """Load once, then predict any number of scans.

    `device` is "auto", "cpu" or "cuda". With "auto", a GPU that fails hands over to the CPU, and
    `Prediction.device` says so. `exact` takes the plain path: float32, and every pass on every
    voxel of the region.
    """

    def __init__(self, model: Model, device: str = "auto", exact: bool = False) -> None:
        self.model = model
        self._members = [NetworkRunner(each, device, exact) for each in model.members or [model]]

    def predict(
        self,
        scan: Scan,
        sampling: Sampling = Sampling(),  # noqa: B008 (it is immutable)
        progress: Callable[[float], None] = lambda fraction: None,
        batch_size: int | None = None,
        provisional: Callable[[Labels], None] | None = None,
    ) -> Prediction:
        """`progress` hears the finished fraction, and may raise to stop the run.

        `provisional` is given early masks, from the first few passes.
        """
        predictions: list[Prediction] = []

        def overall(fraction: float) -> None:
            progress((len(predictions) + fraction) / len(self._members))

        for member in self._members:
            predictions.append(member.predict(scan, sampling, overall, batch_size, provisional))
            provisional = None
        return combine(predictions, self.model.settings) if self.model.members else predictions[0]
