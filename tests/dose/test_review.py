"""Ranges and deciding edges, on the made-up case in a dose that rises towards the back."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.dose import with_band
from tests.support.reviews import DOUBTFUL_SLICE, GRID, imported, made_up_case, record_of
from uqviewer import api
from uqviewer.dose.evaluation import Outcome
from uqviewer.dose.made_up import conformal_dose
from uqviewer.dose.voxels import DoseOnScan
from uqviewer.formats.goals import Metric
from uqviewer.imaging.dose import Dose
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.structures import Source
from uqviewer.review.edits import Action
from uqviewer.review.membership import adopt
from uqviewer.workflows.dose_review import DoseReview
from uqviewer.workflows.result import Result

# One gray for each row: the target spans 42 to 78, and the rectum 87 to 109.
DOSE = Dose(np.indices(GRID.shape, np.float32)[1], GRID, "ramp")


@pytest.fixture(scope="module")
def case(model):
    return made_up_case(model)


@pytest.fixture(scope="module")
def calibrated(profile):
    return with_band(profile, 2)


def reviewed(case, profile, **settings):
    site = api.Site(**settings)
    review = DoseReview(record_of(case, profile, site=site), DOSE, site)
    review.update()
    return review


@pytest.mark.parametrize(
    ("name", "figure", "side"),
    [
        ("Rectum", Metric("V", 104, "ml"), "posterior"),
        ("Rectum", Metric("V", 104, "%"), "posterior"),
        ("Rectum", Metric("D", 0.5, "ml"), "posterior"),
        ("CTV", Metric("D", 98), "anterior"),
    ],
)
def test_the_deciding_edge_is_where_the_dose_crosses_the_goal(case, calibrated, name, figure, side):
    value = reviewed(case, calibrated).report.structures[name].dvh.value(figure)
    review = reviewed(case, calibrated, goals={name: f"{figure} < {value + 0.01} {figure.unit}"})
    (result,) = review.report.goals
    assert result.outcome is Outcome.DEPENDS
    assert result.value_range[0] < result.value < result.value_range[1]
    assert review.deciding_edge(result).matter.startswith(f"the {side} edge")


def test_the_deciding_edge_of_a_carried_contour_still_names_its_goal(case, calibrated):
    review = reviewed(case, calibrated, goals={"Rectum": "V104Gy < 1.7 cc"})
    edge, queue = review.deciding_edge(review.update().goals[0]), review.record.finding_queue
    carried = imported(np.roll(case.prediction.labels, 2, axis=1))
    adopt(review.record.review, [replace(s, source=Source.CARRIED) for s in carried], Action.CARRY)
    queue.stretches = [edge]
    assert edge.matter in [each.matter for each in queue.findings]


def test_findings_are_ranked_by_the_goals_and_not_by_distance(case, calibrated):
    review = reviewed(case, calibrated, goals={"Rectum": "V104Gy < 1.7 cc"})
    doubts = [each for each in review.record.finding_queue.findings if each.kind.is_doubt]
    assert (doubts[0].label, min(doubts, key=review.rank).label) == (1, 3)


def test_a_derived_structure_has_the_doubt_of_its_source(case, calibrated):
    derived = {"PTV": {"from": "CTV", "margin_mm": 5}}
    review = reviewed(case, calibrated, derived=derived, goals={"PTV": "Dmin > 36 Gy"})
    (result,) = review.report.goals
    source = review.report.structures["CTV"].value_range(Metric("min"))
    assert result.value_range == pytest.approx(np.subtract(source, 5), abs=0.5)
    edge = review.deciding_edge(result)
    assert (edge.label, edge.slice_index) == (1, DOUBTFUL_SLICE)
    assert edge.matter.startswith("the anterior edge")


def test_without_a_calibration_there_is_no_range_and_the_report_says_so(case, profile):
    report = reviewed(case, with_band(profile, None), goals={"CTV": "Dmin > 40 Gy"}).report
    assert (report.goals[0].outcome, report.goals[0].value_range) == (Outcome.MET, None)
    assert "CTV has no calibrated band, so its goals have no range." in report.notes


def test_a_result_and_its_saved_labels_give_the_windows_figures(case, calibrated, tmp_path):
    review = reviewed(case, calibrated, goals={"CTV": "D95% > 46 Gy"})
    assessment, site = review.record.assessment, review.record.site
    result = Result(case.scan, case.prediction, assessment, None, None, 0, 0, site)
    ours = review.report.summary()
    of_result = api.dvh(result, DOSE).summary()
    assert (of_result["structures"], of_result["goals"]) == (ours["structures"], ours["goals"])
    api.export_labels(tmp_path / "labels.nii.gz", case.scan, case.prediction.labels)
    of_file = api.dvh(tmp_path / "labels.nii.gz", DOSE, site=site)
    assert of_file.goals[0].value == pytest.approx(review.report.goals[0].value, abs=0.01)


def test_the_made_up_dose_covers_its_target_and_a_cut_off_structure_is_said_to_be(case, profile):
    target = record_of(case, profile).target
    on_scan = DoseOnScan(conformal_dose(target, GRID), GRID)
    figures = on_scan.evaluate("CTV", target)
    assert (figures.dvh.value(Metric("D", 95)), figures.notes) == (pytest.approx(40, abs=0.6), ())
    whole = BoxedMask.of(np.ones(GRID.shape, bool))
    assert "reaches the edge of the scan" in on_scan.evaluate("Body", whole).notes[0]
