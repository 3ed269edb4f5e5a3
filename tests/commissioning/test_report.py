"""The report that decides: criteria, where the errors are, comparisons, and what it gives away."""

import json
import math
import shutil

import numpy as np
import pytest

from tests.support.data import DICOM, REPOSITORY, make_grid
from tests.support.predictions import make_prediction
from tests.support.reports import rows_of, run
from uqviewer import api
from uqviewer.commissioning.decision import decide
from uqviewer.commissioning.measuring import mean_entropy, measure
from uqviewer.commissioning.regional import bias_by_side, dice_by_third
from uqviewer.commissioning.report.comparison import Contender, paired_accuracy, paired_flags
from uqviewer.commissioning.report.errors import by_column
from uqviewer.commissioning.report.sections import SECTIONS, facts
from uqviewer.commissioning.summaries import Evaluation
from uqviewer.commissioning.tuning import Slices
from uqviewer.criteria import AcceptanceCriteria
from uqviewer.imaging.agreement import surface_dice, surface_metrics
from uqviewer.inference.prediction import Maps
from uqviewer.inference.predictor import Predictor
from uqviewer.networks.folder import open_model
from uqviewer.triage.profile import open_profile

pytestmark = pytest.mark.usefixtures("reader", "no_charts")


def outcomes(evaluation, profile, **acceptance):
    decision = decide(evaluation.changed(acceptance=acceptance), profile)
    return decision.accepted, [each.outcome for each in decision.criteria[1:]]


@pytest.mark.parametrize(("least", "status", "words"), [(0.5, 0, "Accepted"), (0.99, 3, "Not acc")])
def test_the_first_page_concludes_and_the_status_follows(cohort, tmp_path, least, status, words):
    site = tmp_path / "site.toml"
    site.write_text(
        f"[structures.CTV]\nname = 'Gland'\n[acceptance.structures.gland]\nmin_dice = {least}"
    )
    assert run("evaluate", cohort(2), "--out", tmp_path / "out", "--site", site) == status
    first_page = (tmp_path / "out" / "report.html").read_text("utf-8").partition("<nav>")[0]
    for expected in (words, "CTV Dice", "not tried on unusual scans", "Signature"):
        assert expected in first_page


def test_each_criterion_is_judged_on_its_own_figure(evaluation, profile):
    dice = [scan.metric("CTV", "dice") for scan in evaluation.usual]
    between = (min(dice) + np.mean(dice)) / 2
    limits = {"CTV": {"min_dice": between, "min_lowest_dice": between, "max_hd95_mm": 0.1}}
    assert outcomes(evaluation, profile, structures=limits) == (False, ["Pass", "Fail", "Fail"])
    limits = {"CTV": {"min_dice": np.mean(dice) - 1e-6}}
    assert outcomes(evaluation, profile, structures=limits, min_patients=10)[0] is True
    assert outcomes(evaluation, profile, structures=limits, judge_by="interval")[0] is False
    assert outcomes(evaluation, profile) == (None, [])


def test_what_was_not_measured_does_not_pass(evaluation, profile):
    usual = evaluation.changed(scans=evaluation.usual)
    limits = {"min_unusual_scans_warned_percent": 90, "structures": {"Femur": {"min_dice": 0}}}
    assert outcomes(usual, profile, **limits) == (False, ["Not measured"] * 2)


def test_scans_that_set_the_profile_cannot_accept_it(evaluation, fitted):
    assert outcomes(evaluation, fitted, min_patients=1) == (False, ["Pass"])


def test_training_scans_are_said_first(cohort, tmp_path, model, evaluation, fitted, capsys):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    fitted.write(folder / "profile.json")
    assert run("evaluate", cohort(2), "--model", folder, "--out", tmp_path / "out") == 0
    said, words = capsys.readouterr().out, "2 of these 2 scans were used to train"
    assert said.index(words) < said.index("Model:")
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert page.index(words) < page.index("<dl>")


def test_the_site_says_what_a_bad_slice_is(evaluation):
    strict = evaluation.changed(acceptance={"bad_slice": {"dice_under": 0.95}})
    slices = Slices.of(strict, "CTV")
    assert slices.bad().sum() == (slices.columns["dice"] < 0.95).sum()
    assert slices.bad().sum() > Slices.of(evaluation, "CTV").bad().sum()


def test_a_reports_folder_names_no_patient_and_no_path(cohort, tmp_path):
    cases = cohort(3, names=["Jansen", "Okafor", "Lindqvist"])
    header, *lines = cases.read_text().splitlines()
    lines = [f"{line},Born 1950,North" for line in lines] + ["Novak,test,Novak.nii,Novak.dcm,,"]
    cases.write_text("\n".join([f"{header},notes,site", *lines]))
    out = tmp_path / "out"
    assert run("evaluate", cases, "--out", out, "--by", "Site", "--by", "Patient ID") == 0
    assert all(file.is_file() for file in out.iterdir())
    texts = "".join(file.read_text("utf-8") for file in out.iterdir())
    for secret in ("Jansen", "Okafor", "Lindqvist", "Novak", "Born", tmp_path.name, ".nii"):
        assert secret not in texts
    groups = {row["Value"] for row in rows_of(out / "accuracy_by_column.csv")}
    assert groups == {"North", "Patient 1", "Patient 2", "Patient 3"}
    assert run("evaluate", cases, "--out", out, "--overwrite", "--identified") == 0
    assert rows_of(out / "accuracy_by_scan.csv")[0]["Patient"] == "Jansen"
    assert run("evaluate", cases, "--out", out, "--overwrite", "--by", "scanner") == 1


def test_one_patient_however_typed_counts_once(cohort):
    report = api.evaluate(cohort(3, names=["P-01", "P01", "p1"]))
    assert facts(report.evaluation, report.profile)["Cohort"].startswith("3 scans of 1 patient ")


def test_changed_code_gives_fresh_figures(cohort, tmp_path, reader, monkeypatch):
    cases = cohort(1)
    for build, runs in (("a", 1), ("a", 1), ("b", 2)):
        monkeypatch.setattr("uqviewer.commissioning.cohort.software_sha256", build.upper)
        api.evaluate(cases, cache=tmp_path / "cache")
        assert reader.runs == runs


def test_a_numeric_column_is_cut_into_ranges(evaluation):
    scans = [s.changed(columns={"age": f"{60 + n},0"}) for n, s in enumerate(evaluation.usual)]
    rows = by_column(evaluation.changed(scans=scans, grouped_by=["age"])).rows
    found = [(row["Value"], row["Patients"]) for row in rows if row["Structure"] == "CTV"]
    assert found == [("60 to 63", 4), ("64 to 66", 3), ("67 to 69", 3)]


def test_a_comparison_is_paired_by_patient(evaluation, profile):
    def lowered(scan, by):
        score = scan.measured.structures["CTV"]
        score = score.changed(metrics=score.metrics | {"dice": score.metrics["dice"] - by})
        return scan.changed(measured=scan.measured.changed(structures={"CTV": score}))

    worse = [lowered(scan, 0.001 + n * 1e-5) for n, scan in enumerate(evaluation.usual)]
    dice, hd95, *_ = paired_accuracy(evaluation, evaluation.changed(scans=worse[:0:-1])).rows
    assert dice["Difference"].value == pytest.approx(0.00105)
    assert (dice["Patients"], dice["Better"], hd95["Better"]) == (9, "this", "not shown")
    everything, nothing = (profile.with_slice_threshold("CTV", each) for each in (0, 1))
    _, good, *_ = paired_flags(
        Contender(evaluation, everything), Contender(evaluation, nothing)
    ).rows
    assert (good["This"], good["Other"]) == ((~Slices.of(evaluation, "CTV").bad()).sum() / 10, 0)


def test_a_second_model_is_run_and_its_tables_go_with_the_next_report(cohort, tmp_path, reader):
    command = ("evaluate", cohort(2), "--out", tmp_path / "out", "--overwrite")
    folder = shutil.copytree(open_model("prostate-t2").folder, tmp_path / "other")
    open_model(folder).settings.changed(name="other").write(folder / "model.json")
    assert (run(*command, "--compare-model", folder), reader.runs) == (0, 4)
    assert rows_of(tmp_path / "out" / "paired_accuracy.csv")[0]["Difference"] == "0"
    assert run(*command) == 0
    assert not (tmp_path / "out" / "paired_accuracy.csv").exists()


def ball(shift_mm=(0, 0, 0), radius_mm=15):
    offsets = np.moveaxis(np.indices((24, 90, 50)), 0, -1) * (2, 0.5, 1) - (23, 22, 24)
    return np.linalg.norm(offsets - shift_mm, axis=-1) < radius_mm


@pytest.mark.parametrize(
    ("shift_mm", "towards", "away"),
    [
        ((2, 0, 0), "superior", "inferior"),
        ((0, 2, 0), "posterior", "anterior"),
        ((0, 0, -2), "right", "left"),
    ],
)
def test_a_shifted_ball_has_that_bias(shift_mm, towards, away):
    bias = bias_by_side(ball(shift_mm), ball(), (2, 0.5, 1))
    assert (bias.pop(f"bias_{towards}_mm"), bias.pop(f"bias_{away}_mm")) == (2, -2)
    # The other lines now cut the ball off its centre, where it is a little narrower.
    assert max(map(abs, bias.values())) < 0.5


def test_a_missed_apex_shows_in_the_lower_third_and_a_cut_side_has_no_bias():
    drawn = ball()
    drawn[:7] = False
    dice = dice_by_third(drawn, ball())
    assert dice["dice_lower"] < dice["dice_middle"] == dice["dice_upper"] == 1
    assert math.isnan(bias_by_side(drawn[:15], ball()[:15], (2, 0.5, 1))["bias_superior_mm"])


@pytest.mark.parametrize(
    ("criteria", "dice", "scored"),
    [
        ({}, 2 * 8 / 20, (0, 12)),
        ({"extent": "reference"}, 1, (2, 10)),
        ({"extent": "near target", "near_target_mm": 9}, 2 * 7 / 15, (1, 9)),
    ],
)
def test_an_organ_is_scored_within_its_extent(model, criteria, dice, scored):
    probabilities = np.zeros((len(model.settings.structures), 12, 20, 20))
    probabilities[0, 4:6, 2:8, 2:8] = probabilities[2, :, 10:15, 5:10] = 1
    prediction = make_prediction(model, probabilities)
    labels = prediction.labels.copy()
    labels[:2] = labels[10:] = 0
    acceptance = AcceptanceCriteria(structures={"Rectum": criteria})
    score = measure(prediction, labels, "", True, acceptance).structures["Rectum"]
    assert (score.metrics["dice"], score.detail.scored_slices) == (pytest.approx(dice), scored)
    assert np.isfinite(score.detail.slices["dice"]).sum() == scored[1] - scored[0]
    assert np.sum(score.detail.pixels["binary_entropy"]) == 400 * (scored[1] - scored[0])


def test_mean_entropy_is_over_the_whole_image():
    grid, halves = make_grid((4, 20, 20), (3, 1, 1)), np.full((2, 4, 10, 10), 0.5, np.float32)
    maps = Maps(grid, grid.part((0, 5, 5), (4, 10, 10)), halves, halves.copy(), halves[1:])
    assert mean_entropy(maps) == pytest.approx(math.log(2) / 4)


@pytest.mark.real_data
def test_mean_entropy_of_a_real_scan_on_another_grid_than_the_networks():
    scan = api.open_scan(DICOM / "prostatex_0000" / "dicom", series=4, model="prostate-t2")
    maps = Predictor(open_model("prostate-t2"), "cpu").predict(scan).maps
    assert mean_entropy(maps) == pytest.approx(0.0172, abs=3e-4)


def test_a_shift_of_just_the_tolerance_is_within_it_whatever_the_headers_rounding():
    assert surface_dice(ball((0, 2, 0)), ball(), (2, 0.50000006, 1), 2) == 1
    assert surface_dice(ball((0, 2.5, 0)), ball(), (2, 0.5, 1), 2) < 1


@pytest.mark.real_data
def test_the_record_and_the_report_agree_on_a_shift_of_2_mm_on_a_real_grid():
    grid = api.open_scan(DICOM / "prostatex_0000" / "dicom", series=4).grid
    for axis in (1, 2):
        shifted = np.roll(ball(), round(2 / grid.spacing_mm[axis]), axis)
        assert surface_dice(shifted, ball(), grid.spacing_mm) == 1
        assert surface_metrics(shifted, ball(), grid.spacing_mm)["surface_dice"] == 1


def test_an_evaluation_of_format_1_opens_and_is_reported():
    path = REPOSITORY / "tests" / "samples" / "evaluation-v1.json"
    evaluation, profile = Evaluation.read(path), open_profile(open_model("prostate-t2"))
    (stored,) = json.loads(path.read_text())["scans"]
    sections = {title: make(evaluation, profile) for title, make in SECTIONS.items()}
    dice = sections["Accuracy"].tables[0].rows[0]["CTV"].value
    assert dice == stored["measured"]["structures"]["CTV"]["metrics"]["dice"]


def test_calibrate_sets_each_target_and_prints_old_beside_new(cohort, tmp_path, profile, capsys):
    options = ("--catch", "50", "--catch", "ctv=100", "--catch-pixels", "20")
    assert run("calibrate", cohort(3, "validation"), "--out", tmp_path / "p.json", *options) == 0
    said, new = (
        capsys.readouterr().out,
        open_profile(open_model("prostate-t2"), tmp_path / "p.json"),
    )
    old_ctv, new_ctv = (each.structures["CTV"].slice_threshold for each in (profile, new))
    assert f"| structures.CTV.slice_threshold | {old_ctv:g} | {new_ctv:g} |" in said
    assert "CTV: To catch 100%" in said
    assert "Pixels: To catch 20%" in said
    assert new.pixel_measure == profile.pixel_measure
    assert new.pixel_threshold != profile.pixel_threshold
    with pytest.raises(api.UQViewerError, match="no structure Blader"):
        api.calibrate(tmp_path / "cases.csv", "Ours", catch={"Blader": 90})
