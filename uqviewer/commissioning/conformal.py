"""Calibrating each structure's band and volume range by conformal risk control.

If patients are exchangeable, a new patient's expected loss is then at most 1 - COVERAGE
(Angelopoulos, Bates, Fisch, Lei and Schuster, "Conformal Risk Control").
"""

import math
from collections.abc import Sequence

import numpy as np

from uqviewer.commissioning.band_counts import REACHES, BandCounts
from uqviewer.commissioning.intervals import mean_by_patient, share_by_patient, sum_by_patient
from uqviewer.commissioning.report.table import Cell, Table
from uqviewer.commissioning.summaries import Evaluation, ScanSummary, patients_of
from uqviewer.imaging.arrays import Array
from uqviewer.triage.band import COVERAGE, volume_spread
from uqviewer.triage.profile import Calibration, Profile

VOLUME_REACHES = np.round(np.arange(1001) * 0.005, 3)
NOTE = (
    "Means over patients. Wrong voxels are those on which the contour and the reference differ. "
    "An even band has the same size on each scan, and one width all round. A band's size is a "
    "share of the reference's volume."
)


def controlling_risk(
    losses: Array, patients: Sequence[str], levels: Array, cohort_size: int | None = None
) -> float | None:
    """The lowest level that keeps the risk under the bound, or None if none does.

    `losses` is (scan, level), from 0 to 1, and falls as the level rises. Each patient counts once,
    and the next patient is taken to have the worst loss. With `cohort_size`, these patients may
    lose as much on average as a cohort of that size may.
    """
    by_patient = sum_by_patient(losses, patients) / sum_by_patient(np.ones(losses.shape), patients)
    count = cohort_size or len(by_patient)
    risks = (count * by_patient.mean(axis=0) + 1) / (count + 1)
    enough = np.flatnonzero(risks <= 1 - COVERAGE + 1e-9)
    return float(levels[enough[0]]) if len(enough) else None


def calibration_of(
    evaluation: Evaluation, name: str, own: Evaluation | None = None
) -> Calibration | None:
    """None if there are too few patients, or if no band holds enough of the model's errors.

    Where `evaluation` is out of fold, `own` holds the model's own runs. The model may be surer
    than its folds were, so each reach is widened until it does as well on those runs too.
    """
    patients = calibration_patients(evaluation, name)
    band, volume = _reaches(evaluation, name, patients)
    if band is None or volume is None:
        return None
    own_band, own_volume = _reaches(own or evaluation, name, patients)
    return Calibration(
        band_reach=max(band, own_band or 0),
        volume_reach=max(volume, own_volume or 0),
        patients=patients,
    )


def _reaches(
    evaluation: Evaluation, name: str, cohort_size: int
) -> tuple[float | None, float | None]:
    """Of the band and of the volume range."""
    if not (counted := _counted(evaluation, name)):
        return None, None
    patients = patients_of([scan for scan, _ in counted])
    missed = np.array([1 - _held(counts.wrong_inside, counts) for _, counts in counted])
    outside = np.array([_volume_error(scan, name) > VOLUME_REACHES for scan, _ in counted], float)
    return (
        controlling_risk(missed, patients, REACHES, cohort_size),
        controlling_risk(outside, patients, VOLUME_REACHES, cohort_size),
    )


def calibration_patients(evaluation: Evaluation, name: str) -> int:
    return len(set(patients_of([scan for scan, _ in _counted(evaluation, name)])))


def band_coverage(evaluation: Evaluation, profile: Profile) -> Table:
    """It has a row for each labelled structure that the profile calibrates."""
    rows = [
        _coverage_row(name, counted, calibration)
        for name in evaluation.labelled
        if (calibration := profile.structures[name].calibration)
        and (counted := _counted(evaluation, name))
    ]
    return Table("band", f"The band and the volume range, set for {COVERAGE:.0%}", rows, NOTE)


def _coverage_row(
    name: str, counted: Sequence[tuple[ScanSummary, BandCounts]], calibration: Calibration
) -> dict[str, Cell]:
    scans, reach = [scan for scan, _ in counted], calibration.band_reach
    patients, measured = patients_of(scans), []
    for scan, counts in counted:
        held, even = (
            np.interp(reach, REACHES, _held(inside, counts))
            for inside in (counts.wrong_inside, counts.wrong_inside_even)
        )
        size = np.interp(reach, REACHES, counts.size) / counts.reference
        span = math.exp(2 * calibration.volume_reach * _spread(scan, name))
        measured.append([held, even, held - even, size, span])
    held, even, lead, size, span = np.transpose(measured).tolist()
    inside = [[_volume_error(scan, name) <= calibration.volume_reach, 1] for scan in scans]
    return {
        "Structure": name,
        "Wrong voxels in the band": mean_by_patient(held, patients, (0, 1)),
        "In an even band": mean_by_patient(even, patients).value,
        "Lead over it": mean_by_patient(lead, patients),
        "Band's size": mean_by_patient(size, patients).value,
        "Volumes in the range": share_by_patient(*sum_by_patient(np.array(inside), patients).T),
        "Range's top over bottom": mean_by_patient(span, patients).value,
    }


def _counted(evaluation: Evaluation, name: str) -> list[tuple[ScanSummary, BandCounts]]:
    return [(scan, detail.band) for scan, detail in evaluation.details(name) if detail.band]


def _held(inside: Sequence[int], counts: BandCounts) -> Array:
    return np.asarray(np.divide(inside, counts.wrong) if counts.wrong else np.ones(len(inside)))


def _spread(scan: ScanSummary, name: str) -> float:
    return volume_spread(scan.measured.evidence.structures[name].own_dice)


def _volume_error(scan: ScanSummary, name: str) -> float:
    """The reach at which the range takes in the reference's volume."""
    drawn_ml, true_ml = (scan.metric(name, key) for key in ("volume_ml", "reference_volume_ml"))
    return abs(math.log(true_ml / drawn_ml)) / _spread(scan, name) if drawn_ml else math.inf
