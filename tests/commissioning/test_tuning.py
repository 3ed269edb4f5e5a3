import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from uqviewer.commissioning.calibration import calibrated, what_is_set
from uqviewer.commissioning.decision import is_warned
from uqviewer.commissioning.intervals import mean_by_patient, share_by_patient, upper_limit
from uqviewer.commissioning.report.leousi import spearman
from uqviewer.commissioning.thresholds import mi_threshold, pixel_threshold, slice_threshold
from uqviewer.commissioning.tuning import Tradeoff, undecided_mi
from uqviewer.errors import UQViewerError
from uqviewer.triage.verdict import Level, weigh

ITEMS = st.lists(st.tuples(st.floats(0, 1), st.booleans(), st.sampled_from("abc")), min_size=1)


@given(ITEMS, st.integers(0, 1000))
def test_a_tradeoff_counts_what_the_threshold_would_flag(items, thousandths):
    scores, bad, patients = map(np.array, zip(*items, strict=True))
    scores, threshold = scores.round(5), thousandths / 1000
    outcome = Tradeoff.of_items(scores, bad, patients).at(threshold)
    flagged = scores > threshold
    assert outcome[2:] == (flagged[bad].sum(), bad.sum(), flagged[~bad].sum(), (~bad).sum())


def test_auroc_and_spearman_agree_with_scipy():
    rng = np.random.default_rng(0)
    bad = rng.random(300) < 0.3
    scores = (rng.random(300) * 0.7 + 0.3 * bad).round(2)
    area = Tradeoff.of_items(scores, bad, rng.choice(list("abcdef"), 300)).auroc()
    wins = stats.mannwhitneyu(scores[bad], scores[~bad]).statistic
    assert area.value == pytest.approx(wins / bad.sum() / (~bad).sum())
    assert area.low < area.value < area.high
    assert spearman(scores, bad * 1.0) == pytest.approx(stats.spearmanr(scores, bad).statistic)


def test_a_threshold_is_checked_on_patients_that_did_not_set_it():
    scores = np.array([0.9, 0.8, 0.9, 0.8, 0.3, 0.2])
    tradeoff = Tradeoff.of_items(scores, np.ones(6, bool), list("aabbcc"))
    choice = tradeoff.to_catch(1)
    assert tradeoff.at(choice.threshold).bad_flagged == 6
    assert (choice.threshold, choice.held_out.bad_flagged) == (0.199, 4)
    with pytest.raises(UQViewerError, match="add more cases"):
        Tradeoff.of_items(scores, np.ones(6, bool), ["a"] * 6).to_catch(0.9)


def test_a_shares_interval_holds_the_truth_when_patients_differ():
    rng, held = np.random.default_rng(0), []
    for _ in range(400):
        totals = rng.integers(2, 12, 9)
        share = share_by_patient(rng.binomial(totals, rng.beta(2.7, 0.3, 9)), totals)
        held.append(share.low <= 0.9 <= share.high)
    assert np.mean(held) >= 0.93
    assert share_by_patient(np.full(9, 50), np.full(9, 50)).low == pytest.approx(0.025 ** (1 / 9))


def test_a_patient_counts_once_however_many_scans_there_are():
    estimate = mean_by_patient([1, 1, 1, 2, 3, np.nan], list("aaabcd"))
    assert estimate == pytest.approx((2, *stats.t.interval(0.95, 2, 2, 3**-0.5)))


def test_a_limit_from_ten_scans_covers_new_ones_as_promised():
    draws = np.random.default_rng(0).lognormal(-2, 0.3, (2000, 11))
    covered = [row[-1] <= upper_limit(row[:-1], 0.95, 10) for row in draws]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)


def test_calibrated_limits_pass_their_cohort_and_warn_of_its_shifts(evaluation, fitted):
    assert not any(is_warned(scan, fitted) for scan in evaluation.usual)
    assert fitted.caution_mi > 1.14 * max(map(undecided_mi, evaluation.usual))
    for scan in evaluation.of("stress"):
        verdict = weigh(scan.measured.evidence, fitted)
        assert verdict.level is Level.OUT_OF_DISTRIBUTION
        words = "looks very unlike" if scan.shift.kind == "noise" else "towards the feet"
        assert words in " ".join(verdict.reasons)
    real, expected = np.mean(
        [
            (
                scan.metric("CTV", "dice"),
                fitted.structures["CTV"].expected_dice(
                    scan.measured.evidence.structures["CTV"].own_dice
                ),
            )
            for scan in evaluation.usual
        ],
        axis=0,
    )
    assert expected == pytest.approx(real, abs=0.002)


def test_few_patients_leave_the_verdicts_limits_alone(evaluation, profile):
    few = evaluation.changed(scans=evaluation.usual[:4])
    site = calibrated(few, profile)
    assert (site.caution_mi, site.known_features) == (profile.caution_mi, profile.known_features)
    assert site.structures["CTV"].slice_threshold != profile.structures["CTV"].slice_threshold
    assert "stay as they were" in what_is_set(few)
    assert calibrated(evaluation, profile).known_features != profile.known_features
    with pytest.raises(UQViewerError, match="labelled in 2 of these patients"):
        calibrated(evaluation.changed(scans=evaluation.usual[:2]), profile)


def test_a_scan_on_which_the_model_failed_does_not_become_usual(evaluation, fitted):
    failed = next(scan for scan in evaluation.of("stress") if scan.metric("CTV", "dice") < 0.5)
    mixed = evaluation.changed(scans=[*evaluation.usual, failed.changed(role="usual", shift=None)])
    assert calibrated(mixed).changed(set_on=fitted.set_on) == fitted


def test_each_threshold_sets_its_own_value_and_catches_what_was_asked(evaluation, fitted):
    thresholds = (
        slice_threshold(evaluation, "CTV"),
        pixel_threshold(evaluation, "van_lente_entropy"),
    )
    for threshold in (*thresholds, mi_threshold(evaluation)):
        for value in (-1, 0.123, 9):
            kept = threshold.read(threshold.set_to(fitted, value))
            assert kept == pytest.approx(np.clip(value, *threshold.limits), abs=threshold.step)
        tuned, words = threshold.catching(fitted, 0.01 if threshold is thresholds[1] else 0.9)
        assert "judged by a threshold that the others set" in words
        if threshold is not thresholds[1]:
            assert threshold.tradeoff.at(threshold.read(tuned)).caught.value >= 0.9
