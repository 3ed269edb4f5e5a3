import numpy as np
import pytest

from tests.support.predictions import make_prediction
from uqviewer.commissioning.band_counts import REACHES
from uqviewer.commissioning.band_measuring import count_band
from uqviewer.commissioning.calibration import band_notes, calibrated
from uqviewer.commissioning.conformal import band_coverage, calibration_of, controlling_risk
from uqviewer.networks.folder import open_model
from uqviewer.triage.band import band_of
from uqviewer.triage.profile import Calibration, open_profile

LEVELS = np.linspace(0, 20, 401)


def with_calibration(profile, **values):
    calibration = Calibration(**{"band_reach": 2, "volume_reach": 1, "patients": 59} | values)
    structures = {n: s.changed(calibration=calibration) for n, s in profile.structures.items()}
    return profile.changed(structures=structures)


@pytest.mark.parametrize(("patients", "least_risk"), [(12, 0.01), (59, 0.07)])
def test_new_patients_lose_no_more_than_a_tenth_on_average(patients, least_risk):
    rng, names, risks = np.random.default_rng(0), list(map(str, range(patients))), []
    for _ in range(200):
        # Each patient's errors have a scale of their own.
        losses = np.exp(-LEVELS / rng.lognormal(0, 0.5, (patients + 20, 1)))
        level = controlling_risk(losses[:patients], names, LEVELS)
        risks.append(losses[patients:, np.searchsorted(LEVELS, level)].mean())
    assert least_risk < np.mean(risks) <= 0.1


def test_with_a_loss_of_0_or_1_the_level_is_the_split_conformal_quantile():
    scores = np.arange(1, 30) / 2
    level = controlling_risk(1.0 * (scores[:, None] > LEVELS), list(map(str, scores)), LEVELS)
    assert level == pytest.approx(scores[27 - 1])


def test_scans_of_few_patients_give_no_promise():
    assert controlling_risk(np.zeros((80, len(LEVELS))), list("abcdefgh") * 10, LEVELS) is None


def test_the_counts_are_those_of_the_band_that_users_get():
    model = open_model("prostate-t2")
    radius = np.linalg.norm(np.moveaxis(np.indices((12, 50, 50)), 0, -1) * (3, 1, 1) - 20, axis=-1)
    probabilities = np.zeros((3, *radius.shape))
    probabilities[0] = 1 / (1 + np.exp(radius - 11))
    prediction, reference = make_prediction(model, probabilities), np.roll(radius < 12, 3, axis=2)
    reference[-1, -1, -1] = True
    counts = count_band(prediction, 1, reference, slice(0, 12))
    band = band_of(prediction, with_calibration(open_profile(model)), 1)
    inside, wrong = (band.outer - band.inner).whole(radius.shape), reference != prediction.labels
    at = list(REACHES).index(2)
    assert (counts.wrong, counts.size[at]) == (wrong.sum(), inside.sum())
    assert 0 < counts.wrong_inside[at] == (wrong & inside).sum() < counts.wrong


def test_a_calibrated_band_holds_its_cohorts_errors(evaluation, fitted):
    rows = band_coverage(evaluation, fitted).rows
    assert rows
    for row in rows:
        assert row["Wrong voxels in the band"].value >= 0.9
        assert row["Volumes in the range"].value == 1
    narrow = band_coverage(evaluation, with_calibration(fitted, band_reach=0, volume_reach=0)).rows
    assert narrow[0]["Volumes in the range"].value == 0
    assert narrow[0]["Wrong voxels in the band"].value == 0


def test_ten_patients_do_not_replace_a_band_from_many(evaluation, fitted):
    base = with_calibration(fitted)
    profile = calibrated(evaluation, base)
    assert profile.structures["CTV"].calibration == base.structures["CTV"].calibration
    assert profile.structures["CTV"].calibration != calibration_of(evaluation, "CTV")
    assert "stay as they were" in band_notes(evaluation, profile, base)[0]


def test_out_of_fold_predictions_set_the_limits_at_the_models_own_level(evaluation, fitted):
    """The model has three validation patients, and its folds have half its mutual information."""

    def halved(scan):
        evidence = scan.measured.evidence
        evidence = evidence.changed(undecided_mi=evidence.undecided_mi / 2)
        return scan.changed(measured=scan.measured.changed(evidence=evidence))

    folds = evaluation.changed(scans=list(map(halved, evaluation.usual)))
    trained_on = [scan.changed(role="familiar") for scan in evaluation.usual[3:]]
    own = evaluation.changed(scans=[*evaluation.usual[:3], *trained_on])
    assert calibrated(own, None, folds).caution_mi == fitted.caution_mi
    assert calibrated(own).caution_mi != fitted.caution_mi


def test_a_model_that_errs_more_than_its_folds_gets_a_wider_range(evaluation):
    scan = evaluation.usual[0]
    score = scan.measured.structures["CTV"]
    score = score.changed(
        metrics=score.metrics | {"reference_volume_ml": score.metrics["volume_ml"] * 1.6}
    )
    own = evaluation.changed(
        scans=[scan.changed(measured=scan.measured.changed(structures={"CTV": score}))]
    )
    plain, widened = calibration_of(evaluation, "CTV"), calibration_of(evaluation, "CTV", own)
    assert widened.volume_reach > plain.volume_reach
    assert widened.patients == plain.patients
