"""Constancy checks: against a recorded baseline, and of the GPU against the CPU."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from uqviewer.commissioning.baseline import (
    Baseline,
    Comparison,
    Header,
    ReferenceScan,
    Snapshot,
    compare,
)
from uqviewer.commissioning.profile_changes import flat_settings, profile_settings
from uqviewer.errors import CheckFailed, UQViewerError
from uqviewer.formats.output import require_room
from uqviewer.formats.study import open_study
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.counting import CountProgress
from uqviewer.imaging.scan import Acquisition, Scan
from uqviewer.inference.predictor import Predictor
from uqviewer.selection.companions import load_scan
from uqviewer.selection.suitability import choose_series
from uqviewer.settings import data_folder
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer.workflows.configuration import Configuration, configure
from uqviewer.workflows.last_check import note_check

SYNTHETIC = "Synthetic pelvis"
#: A longer value, such as a hash, is only said to have changed.
LONGEST_SHOWN = 40


@dataclass(frozen=True)
class CheckResult:
    #: By what was compared: the configuration, and then each scan.
    comparisons: dict[str, list[Comparison]]
    #: Sentences on what ran where.
    notes: Sequence[str] = ()

    @property
    def failures(self) -> list[str]:
        return [
            f"{subject}: {each.what}"
            for subject, own in self.comparisons.items()
            for each in own
            if not each.passed
        ]


def default_baseline() -> Path:
    return data_folder() / "baseline.npz"


def record_baseline(
    path: Path,
    configuration: Configuration,
    scans: Sequence[tuple[Path, str | None]] = (),
    device: str = "auto",
    overwrite: bool = False,
    progress: CountProgress = lambda done, total: None,
) -> None:
    """On these scans, each a path and perhaps a series, or else on the synthetic pelvis."""
    require_room(path.parent, [path.name], overwrite)
    predictor, references = Predictor(configuration.model, device), []
    arrays: dict[str, Array] = {}
    for index, (source, series) in enumerate(scans or [(None, None)]):
        scan = _read(source, series, configuration) if source else synthetic_pelvis()[0]
        snapshot = Snapshot.of(predictor.predict(scan), configuration.profile)
        arrays |= {f"{index}.{name}": volume for name, volume in snapshot.maps.items()}
        arrays[f"{index}.labels"] = snapshot.labels
        if not source:
            # A later release may draw its pelvis differently.
            arrays[f"{index}.voxels"] = scan.voxels
        reference = ReferenceScan(
            path=source and _from_baseline(source, path),
            series=scan.identity.series_id,
            sha256=_voxels_sha256(scan),
            outcome=snapshot.outcome,
        )
        references.append(reference)
        progress(index + 1, len(scans) or 1)
    header = Header(
        format_version=1,
        recorded=datetime.now(UTC),
        provenance=configuration.provenance,
        settings=_settings(configuration),
        scans=tuple(references),
    )
    Baseline(header, arrays).write(path, overwrite)
    _note(configuration, passed=True)


def check_baseline(
    path: Path,
    configuration: Configuration,
    device: str = "auto",
    progress: CountProgress = lambda done, total: None,
) -> CheckResult:
    baseline = Baseline.read(path)
    header = baseline.header
    comparisons = {"Model and profile": list(_compare_settings(header, configuration))}
    try:
        predictor = Predictor(configuration.model, device)
        for index, reference in enumerate(header.scans):
            if reference.path:
                scan = _read(path.parent / reference.path, reference.series, configuration)
            else:
                voxels = baseline.arrays[f"{index}.voxels"]
                scan = Scan(voxels, reference.outcome.grid, acquisition=Acquisition("MR", "T2"))
            same = _voxels_sha256(scan) == reference.sha256
            prediction = predictor.predict(scan)
            snapshot = Snapshot.of(prediction, configuration.profile)
            comparisons[f"Scan {index + 1}" if reference.path else SYNTHETIC] = [
                Comparison("Voxels as read", "the same" if same else "changed", "the same", same),
                *compare(baseline.snapshot(index), snapshot, configuration.profile),
            ]
            progress(index + 1, len(header.scans))
    except UQViewerError:
        # Such as damaged weights. The window must not go on showing an earlier pass.
        _note(configuration, passed=False)
        raise
    notes = [
        f"Recorded on {header.recorded.astimezone():%Y-%m-%d}: {header.provenance.text}.",
        f"Now: {configuration.provenance.text}, on {prediction.device}.",
    ]
    check = CheckResult(comparisons, notes)
    _note(configuration, passed=not check.failures)
    return check


def check_gpu(configuration: Configuration) -> CheckResult:
    """The GPU against the CPU, on the synthetic pelvis."""
    scan, snapshots, notes = synthetic_pelvis()[0], {}, []
    # The GPU comes first, so that a computer without one is told at once.
    for device in ("cuda", "cpu"):
        seconds = []
        try:
            predictor = Predictor(configuration.model, device)
            # The first run also starts the device.
            for _ in range(2):
                started = time.perf_counter()
                prediction = predictor.predict(scan)
                seconds.append(time.perf_counter() - started)
        except RuntimeError as error:
            raise CheckFailed(f"The run on the device {device} failed: {error}") from error
        snapshots[device] = Snapshot.of(prediction, configuration.profile)
        notes.append(
            f"{prediction.device}: {seconds[1]:.2f} s ({seconds[0]:.2f} s the first time)."
        )
    found = compare(snapshots["cpu"], snapshots["cuda"], configuration.profile)
    return CheckResult({f"{SYNTHETIC}, GPU against CPU": list(found)}, notes)


def _note(configuration: Configuration, passed: bool) -> None:
    """Trying another model says nothing about the commissioned one."""
    try:
        commissioned = configure().provenance
    except UQViewerError:
        # The window says itself that the settings are broken.
        return
    if configuration.provenance == commissioned:
        note_check(commissioned, passed)


def _read(path: Path, series: str | None, configuration: Configuration) -> Scan:
    study, wanted = open_study(path), configuration.model.settings.input
    return load_scan(study, choose_series(study, wanted, series), wanted)


def _from_baseline(scan: Path, baseline: Path) -> Path:
    """A scan in the baseline's folder may move with it, as to a new computer."""
    scan, folder = (Path(os.path.abspath(each)) for each in (scan, baseline.parent))  # noqa: PTH100
    return scan.relative_to(folder) if scan.is_relative_to(folder) else scan


def _voxels_sha256(scan: Scan) -> str:
    return hashlib.sha256(scan.voxels.tobytes()).hexdigest()


def _settings(configuration: Configuration) -> dict[str, str]:
    model = configuration.model.settings.model_dump(mode="json", exclude_defaults=True)
    profile = profile_settings(configuration.profile, exclude_defaults=True)
    found = dict(flat_settings(model, "model.")) | {f"profile.{k}": v for k, v in profile.items()}
    return {key: str(value) for key, value in found.items()}


def _compare_settings(header: Header, configuration: Configuration) -> Iterator[Comparison]:
    before, after = header.settings, _settings(configuration)
    changed = [key for key in after | before if before.get(key) != after.get(key)]
    for key in changed:
        old, new = (each.get(key, "the default") for each in (before, after))
        if max(len(old), len(new)) > LONGEST_SHOWN:
            old, new = "the same", "changed"
        yield Comparison(key, new, old, False)
    if not changed:
        yield Comparison("Weights, settings and thresholds", "the same", "the same", True)
