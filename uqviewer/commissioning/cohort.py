"""Running a model over labelled scans, one at a time. A run that is stopped resumes."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer.commissioning.summaries import Evaluation, Failure, Measurement, ScanSummary
from uqviewer.commissioning.trials import Trial
from uqviewer.errors import UQViewerError
from uqviewer.formats.output import require_room, staged
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Acquisition, Scan
from uqviewer.inference.archive import from_bytes, to_bytes
from uqviewer.inference.prediction import Prediction
from uqviewer.networks.folder import Model

if TYPE_CHECKING:
    from uqviewer.inference.predictor import Predictor

Report = Callable[[str], None]
TOO_LARGE = "The computer ran out of memory on this scan; crop it."


class RunFailure(UQViewerError):
    """A fault of the model, the device or the disk, for which no case is to blame."""


class CohortRunner:
    """Predictions and measurements are kept in `cache` under a hash of all that they depend on."""

    def __init__(self, model: Model, device: str, cache: Path | None, report: Report) -> None:
        self.model, self._report, self._device, self._cache = model, report, device, cache
        if cache:
            require_room(cache, (), overwrite=True)

    def run(self, trials: Sequence[Trial], split: str) -> Evaluation:
        """A case that cannot be used is listed, and the run goes on."""
        by_case: dict[int, list[Trial]] = {}
        for trial in trials:
            by_case.setdefault(id(trial.case), []).append(trial)
        scans: list[ScanSummary] = []
        failures, done = [], 0
        for own in by_case.values():
            try:
                for count, summary in enumerate(self._summarise(own), start=done + 1):
                    scans.append(summary)
                    self._report(f"Run {count} of {len(trials)} is done.")
            except RunFailure:
                raise
            except (UQViewerError, MemoryError) as error:
                message = str(error) if isinstance(error, UQViewerError) else TOO_LARGE
                if not message.startswith(own[0].case.place):
                    message = f"{own[0].case.place}: {message}"
                failures.append(Failure(name=own[0].case.name, message=message))
                self._report(f"Left out: {message}")
            done += len(own)
        evaluation = Evaluation(
            format_version=1,
            model=self.model.settings,
            sampling=trials[0].sampling,
            split=split,
            scans=tuple(scans),
            failures=tuple(failures),
        )
        if not evaluation.labelled:
            cause = failures[0].message if failures else "Their labels are empty; check them."
            raise UQViewerError(f"None of the cases could be used. {cause}")
        return evaluation

    def _summarise(self, trials: Sequence[Trial]) -> Iterator[ScanSummary]:
        case = trials[0].case
        scan, labels = case.load(self.model.settings.structures, self.model.settings.input)
        if trials[0].role == "foreign":
            # A header would give the answer away, and a NIfTI file has none.
            scan = replace(scan, acquisition=Acquisition())
        images = (scan, *scan.companions)
        fingerprint = _digest(*(part for each in images for part in (each.voxels.data, each.grid)))
        for trial in trials:
            yield ScanSummary(
                name=case.name,
                patient=case.patient,
                image=Path(scan.identity.source).resolve(),
                series=scan.identity.series_id,
                role=trial.role,
                shift=trial.shift,
                measured=self._measure(trial, scan, labels, fingerprint),
            )

    def _measure(self, trial: Trial, scan: Scan, labels: Labels, fingerprint: str) -> Measurement:
        shift = None if trial.shift is None or trial.shift.changes_nothing else trial.shift
        inputs = (fingerprint, scan.acquisition, trial.sampling, shift, self.model.settings)
        key, full = _digest(*inputs, version("uqviewer")), trial.role == "usual"
        name = f"{_digest(key, labels.tobytes(), full)}.json"
        with suppress(ValueError):
            return Measurement.model_validate_json(self._kept(name))
        # MONAI takes seconds to import, and a cohort that is cached does not need it.
        from uqviewer.commissioning.measuring import measure

        if shift:
            scan, labels = shift.apply(scan, labels)
        prediction = self._predict(trial, scan, f"{key}.prediction")
        measured = measure(prediction, labels, fingerprint, full)
        self._keep(name, lambda: measured.model_dump_json().encode())
        return measured

    def _predict(self, trial: Trial, scan: Scan, name: str) -> Prediction:
        with suppress(UQViewerError):
            return from_bytes(self._kept(name))
        prediction = self._predictor.predict(scan, trial.sampling)
        # Each takes megabytes, so only those worth scoring against corrected labels are kept.
        if trial.role == "usual":
            self._keep(name, lambda: to_bytes(prediction))
        return prediction

    def _kept(self, name: str) -> bytes:
        with suppress(OSError):
            return (self._cache / name).read_bytes() if self._cache else b""
        return b""

    def _keep(self, name: str, content: Callable[[], bytes]) -> None:
        if self._cache:
            try:
                with staged(self._cache, overwrite=True) as scratch:
                    (scratch / name).write_bytes(content())
            except UQViewerError as error:
                raise RunFailure(str(error)) from error

    @cached_property
    def _predictor(self) -> "Predictor":
        from uqviewer.inference.predictor import Predictor

        try:
            return Predictor(self.model, self._device)
        except UQViewerError as error:
            raise RunFailure(str(error)) from error


def _digest(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, memoryview | bytes) else repr(part).encode())
    return digest.hexdigest()[:32]
