"""Contouring a scan without a window."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING

from uqviewer.adaptation.prior import Prior
from uqviewer.documents import PathLike
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.context import require_dicom
from uqviewer.formats.study import open_study
from uqviewer.imaging.scan import Scan
from uqviewer.inference.prediction import Sampling
from uqviewer.selection.companions import find_companions, load_scan
from uqviewer.selection.suitability import choose_series
from uqviewer.settings import Site
from uqviewer.triage.assessment import assess
from uqviewer.workflows.configuration import Models, configure
from uqviewer.workflows.prior_files import model_structures_of, read_prior, with_model_structures
from uqviewer.workflows.result import Result

if TYPE_CHECKING:
    from uqviewer.inference.predictor import Predictor

#: Hears the finished fraction, and may raise to cancel.
Progress = Callable[[float], None]


class Segmenter:
    """A model that is loaded once, when it is first needed, for any number of scans."""

    def __init__(
        self,
        model: Models = None,
        profile: PathLike | None = None,
        passes: int = Sampling.passes,
        seed: int = Sampling.seed,
        device: str = "auto",
        site: Site | PathLike | None = None,
    ) -> None:
        self.sampling = Sampling(passes, seed)
        self.configuration = configure(model, profile, site)
        self.model, self.profile = self.configuration.model, self.configuration.profile
        self._device = device

    @cached_property
    def predictor(self) -> "Predictor":
        from uqviewer.inference.predictor import Predictor

        return Predictor(self.model, self._device)

    def segment(
        self,
        scan: Scan | Callable[[], Scan],
        progress: Progress = lambda fraction: None,
        prior: Prior | None = None,
    ) -> Result:
        """`scan` may be a function that reads one, which then runs while the model loads."""
        started = time.perf_counter()
        with ThreadPoolExecutor(1) as beside:
            reading = beside.submit(scan if callable(scan) else lambda: scan)
            if prior:
                beside.submit(import_module, "uqviewer.adaptation.adaptation")
            predictor = self.predictor
            loaded = reading.result()
        ready = time.perf_counter()
        prediction = predictor.predict(loaded, self.sampling, progress)
        entropy = prediction.maps.entropy_volume()
        information = prediction.maps.mutual_information_volume()
        seconds = (ready - started, time.perf_counter() - ready)
        assessment = assess(prediction, self.profile)
        site = self.configuration.site
        result = Result(
            loaded, prediction, assessment, entropy, information, *seconds, site, model=self.model
        )
        return self.with_prior(result, prior) if prior else result

    def with_prior(self, result: Result, prior: Prior) -> Result:
        """The same prediction, with contours that start from the prior unless it is refused."""
        # SimpleITK is slow to import, and a scan without a prior does not need it.
        from uqviewer.adaptation.adaptation import adapt

        started = time.perf_counter()
        prior = with_model_structures(prior, self.predictor, result.site)
        adaptation = adapt(prior, result.scan, model_structures_of(result.prediction, result.site))
        _ = adaptation.structures
        return replace(result, adaptation=adaptation, prior_seconds=time.perf_counter() - started)

    def read_prior(
        self,
        path: PathLike | None,
        contours: PathLike | None,
        series: str | int | None = None,
        names: Mapping[str, str] | None = None,
    ) -> tuple[Prior | None, list[str]]:
        """None if no part of a prior is given. The sentences say what was cut or left out."""
        if path is None and contours is None and series is None and not names:
            return None, []
        if path is None or contours is None:
            raise UQViewerError(
                "A prior is a scan with its contours; give both --prior and --prior-contours."
            )
        return read_prior(
            path, contours, self.model.settings, self.configuration.site, series, names
        )

    def reader(
        self,
        path: PathLike,
        series: str | int | None = None,
        companions: Sequence[str | int] = (),
        for_dicom: bool = False,
    ) -> Callable[[], Scan]:
        """Choose the series now, refusing what its headers rule out, and read it later."""
        study, wanted = open_study(path), self.model.settings.input
        chosen = choose_series(study, wanted, series)
        source = chosen.usable_source()
        find_companions(study, chosen, wanted, companions)
        if for_dicom:
            require_dicom(source.dicom() if source.dicom else None)
        return partial(load_scan, study, chosen, wanted, companions)
