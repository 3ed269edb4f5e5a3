"""Running a model over labelled scans, one at a time. A run that is stopped resumes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uqviewer.cases.case import UnusableLabels
from uqviewer.commissioning.cache import Cache, RunFailure, contour_bytes, digest
from uqviewer.commissioning.measuring import measure
from uqviewer.commissioning.summaries import Evaluation, Failure, Measurement, ScanSummary
from uqviewer.commissioning.trials import Trial
from uqviewer.criteria import AcceptanceCriteria
from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.scan import Acquisition, Scan
from uqviewer.inference.archive import from_bytes, to_bytes
from uqviewer.inference.prediction import Prediction
from uqviewer.networks.folder import RECIPE_FILE, Model, open_model
from uqviewer.software import software_sha256, software_version
from uqviewer.training.recipe import Recipe
from uqviewer.triage.profile import open_profile

if TYPE_CHECKING:
    from uqviewer.inference.predictor import Predictor

TOO_LARGE = "The computer ran out of memory on this scan; crop it."


@dataclass(frozen=True)
class RunProgress:
    done: int
    total: int
    #: Why a case has just been left out, if one has.
    left_out: str = ""

    def __str__(self) -> str:
        if self.left_out:
            return f"Left out: {self.left_out}"
        return f"Run {self.done} of {self.total} is done."


#: Hears a job's lines of text and its RunProgress, as `print` can. It may raise to stop the job.
Reporter = Callable[[Any], None]


class CohortRunner:
    """Predictions and measurements are kept in `cache` under a hash of all that they depend on."""

    def __init__(
        self,
        model: Model,
        device: str,
        cache: Path | None,
        report: Callable[[RunProgress], None],
        acceptance: AcceptanceCriteria | None = None,
    ) -> None:
        self.model, self._report, self._device = model, report, device
        self._cache, self._acceptance = Cache(cache), acceptance or AcceptanceCriteria()

    def with_model(self, model: Model) -> "CohortRunner":
        return CohortRunner(model, self._device, self._cache.folder, self._report, self._acceptance)

    def run(self, trials: Sequence[Trial], split: str) -> Evaluation:
        """A case that cannot be used is listed, and the run goes on."""
        by_case: dict[int, list[Trial]] = {}
        for trial in trials:
            by_case.setdefault(id(trial.case), []).append(trial)
        scans: list[ScanSummary] = []
        failures, done = [], 0
        for own in by_case.values():
            summaries = self._summaries_or_failure(own)
            for count, outcome in enumerate(summaries, start=done + 1):
                if isinstance(outcome, Failure):
                    failures.append(outcome)
                    # A case that is left out must be in no figure.
                    del scans[len(scans) - (count - done - 1) :]
                    self._report(RunProgress(done + len(own), len(trials), outcome.message))
                else:
                    scans.append(outcome)
                    self._report(RunProgress(count, len(trials)))
            done += len(own)
        evaluation = Evaluation(
            format_version=2,
            model=self.model.settings,
            software_version=software_version(),
            sampling=trials[0].sampling,
            split=split,
            acceptance=self._acceptance,
            scans=tuple(scans),
            failures=tuple(failures),
        )
        if not evaluation.labelled:
            cause = failures[0].message if failures else "Their labels are empty; check them."
            raise UQViewerError(f"None of the cases could be used. {cause}")
        return evaluation

    def _summaries_or_failure(self, trials: Sequence[Trial]) -> Iterator[ScanSummary | Failure]:
        case = trials[0].case
        try:
            yield from self._summarise(trials)
        except RunFailure:
            raise
        except (UQViewerError, MemoryError) as error:
            message, cause = str(error), "Its image cannot be read, or does not fit the model."
            if isinstance(error, UnusableLabels):
                cause = "Its labels cannot be read, or do not fit its image or the model."
            elif isinstance(error, MemoryError):
                message = cause = TOO_LARGE
            if not message.startswith(case.place):
                message = f"{case.place}: {message}"
            yield Failure(name=case.name, number=case.number, message=message, cause=cause)

    def _summarise(self, trials: Sequence[Trial]) -> Iterator[ScanSummary]:
        case = trials[0].case
        scan, labels = case.load(self.model.settings.structures, self.model.settings.input)
        if trials[0].role == "foreign":
            # A header would give the answer away, and a NIfTI file has none.
            scan = replace(scan, acquisition=Acquisition())
        fingerprint = fingerprint_of(scan)
        for trial in trials:
            measured, contours = self._measure(trial, scan, labels, fingerprint)
            yield ScanSummary(
                name=case.name,
                number=case.number,
                patient=case.patient,
                image=Path(scan.identity.source).resolve(),
                series=scan.identity.series_id,
                contours=contours,
                columns=dict(case.columns),
                given_split=case.split if case.split_given else "",
                from_review=case.stored is not None,
                made_the_model=fingerprint.startswith(self._made_from),
                role=trial.role,
                shift=trial.shift,
                measured=measured,
            )

    def _measure(
        self, trial: Trial, scan: Scan, labels: Labels, fingerprint: str
    ) -> tuple[Measurement, Path | None]:
        """With the file that holds the model's contours and the reference, if they are kept."""
        shift = None if trial.shift is None or trial.shift.changes_nothing else trial.shift
        inputs = (fingerprint, scan.acquisition, trial.sampling, shift, self.model.settings)
        key, full = digest(*inputs, self._device, software_sha256()), trial.role == "usual"
        name = digest(key, labels.tobytes(), trial.role, self._acceptance.extents)
        contours = None
        if self._cache.folder and trial.role in ("usual", "foreign"):
            contours = self._cache.folder / f"{name}.npz"
        with suppress(ValueError):
            return Measurement.model_validate_json(self._cache.read(f"{name}.json")), contours
        if shift:
            scan, labels = shift.apply(scan, labels)
        prediction = self._predict(trial, scan, f"{key}.prediction")
        measured = measure(prediction, labels, fingerprint, full, self._acceptance, scan)
        if contours:
            own = fingerprint_of(replace(scan, companions=()))
            self._cache.keep(contours.name, lambda: contour_bytes(prediction.labels, labels, own))
        self._cache.keep(f"{name}.json", lambda: measured.model_dump_json().encode())
        return measured, contours

    def _predict(self, trial: Trial, scan: Scan, name: str) -> Prediction:
        with suppress(UQViewerError):
            return from_bytes(self._cache.read(name))
        prediction = self._predictor.predict(scan, trial.sampling)
        # Each takes megabytes, so only those worth scoring against corrected labels are kept.
        if trial.role == "usual":
            self._cache.keep(name, lambda: to_bytes(prediction))
        return prediction

    @cached_property
    def _made_from(self) -> tuple[str, ...]:
        """A model's own profile lists its training and validation scans. Its base's count too."""
        found: list[str] = []
        models = list(self.model.members or [self.model])
        for model in models:
            # A model that is being built has no profile yet, and its base may be gone.
            with suppress(UQViewerError):
                found += open_profile(model).set_on
                base = Recipe.read(model.folder / RECIPE_FILE).fitting.start_from
                if base and (earlier := open_model(base)) not in models:
                    models.append(earlier)
        return tuple(found)

    @cached_property
    def _predictor(self) -> "Predictor":
        from uqviewer.inference.predictor import Predictor

        try:
            return Predictor(self.model, self._device)
        except UQViewerError as error:
            raise RunFailure(str(error)) from error


def fingerprint_of(scan: Scan) -> str:
    """Profiles store its first digits, so its definition must not change."""
    images = (scan, *scan.companions)
    return digest(*(part for each in images for part in (each.voxels.data, each.grid)))
