"""The documented Python interface. Only running the model imports torch."""

import os
import time
from collections.abc import Callable

from uqviewer.errors import UQViewerError
from uqviewer.formats.study import open_study
from uqviewer.imaging.scan import Scan
from uqviewer.inference.prediction import Sampling
from uqviewer.networks.folder import open_model
from uqviewer.review.brush import swept_voxels
from uqviewer.review.export import export_labels
from uqviewer.review.result import Result
from uqviewer.review.review import Review
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer.triage.assessment import assess
from uqviewer.triage.pixels import PixelFlag, pixel_flags
from uqviewer.triage.profile import open_profile
from uqviewer.triage.suitability import choose_series

__all__ = [
    "PixelFlag",
    "Review",
    "UQViewerError",
    "assess",
    "export_labels",
    "open_scan",
    "open_study",
    "pixel_flags",
    "segment",
    "swept_voxels",
    "synthetic_pelvis",
]

PathLike = str | os.PathLike[str]


def open_scan(
    path: PathLike, *, series: str | int | None = None, model: PathLike | None = None
) -> Scan:
    """Read the given series under `path`, or else the one that fits the model."""
    return choose_series(open_study(path), open_model(model).settings.input, series).load()


def segment(
    source: PathLike | Scan,
    *,
    series: str | int | None = None,
    model: PathLike | None = None,
    profile: PathLike | None = None,
    passes: int = Sampling.passes,
    seed: int = Sampling.seed,
    device: str = "auto",
    progress: Callable[[float], None] = lambda fraction: None,
) -> Result:
    """Contour a scan, map its uncertainty and assess it. Nothing is written."""
    started = time.perf_counter()
    # Whatever can be refused is refused before the slow import below.
    sampling = Sampling(passes, seed)
    opened = open_model(model)
    limits = open_profile(opened, profile)
    scan = source if isinstance(source, Scan) else open_scan(source, series=series, model=model)

    from uqviewer.inference.predictor import Predictor

    predictor = Predictor(opened, device)
    loaded = time.perf_counter()
    prediction = predictor.predict(scan, sampling, progress)
    entropy = prediction.maps.entropy_volume()
    information = prediction.maps.mutual_information_volume()
    seconds = (loaded - started, time.perf_counter() - loaded)
    return Result(scan, prediction, assess(prediction, limits), entropy, information, *seconds)
