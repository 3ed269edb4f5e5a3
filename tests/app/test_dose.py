"""A dose in the window. It rises towards the back, across the made-up case's doubtful edge."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from tests.support.dicom import write_series
from tests.support.dose import with_band, write_rtdose
from tests.support.network import storescu
from tests.support.reviews import DOUBTFUL_SLICE, FRONT_EDGE, GRID, ORGANS, imported
from tests.support.window import LEFT
from uqviewer import api
from uqviewer.adaptation.prior_use import PriorUse
from uqviewer.dose.evaluation import Outcome
from uqviewer.review.edits import Action
from uqviewer.review.membership import adopt
from uqviewer.settings import Site
from uqviewer_app.window.dose.layer import DoseLayer
from uqviewer_app.window.dose.panel import ROW_HEIGHT

pytestmark = pytest.mark.usefixtures("no_network")
CENTRE = GRID.to_patient_mm(ORGANS[0][0])
# The target's front edge gets 22 Gy, and only its doubtful stretch could reach below 21 Gy.
GOALS = {"CTV": ["Dmin > 21 Gy", "Dmean > 30 Gy"], "Rectum": ["Dmax < 50 Gy"]}


def backwards(*position):
    return 40 + (np.stack(position, -1) - CENTRE) @ GRID.directions[1]


@pytest.fixture
def profile(profile):
    return with_band(profile, 2)


@pytest.fixture
def study(tmp_path, case):
    """The scan's folder, and a function that writes this patient's RTDOSE."""
    Site(goals=GOALS).save()
    write_series(tmp_path / "study", case.scan.voxels, GRID)
    attributes = api.open_scan(tmp_path / "study").dicom.attributes
    own = {key: attributes[key] for key in ("PatientName", "PatientID", "FrameOfReferenceUID")}

    def write(path, **values):
        return write_rtdose(path, backwards, origin=CENTRE - 40, **(own | values))

    return tmp_path / "study", write


def opened(user, folder, case):
    user.open(folder, until=None)
    maps = replace(case.prediction.maps, grid=user.session.scan.grid)
    user.deliver(replace(case.prediction, maps=maps))
    return user.window.features["add_dose"]


@pytest.fixture
def feature(user, study, case):
    study[1](study[0] / "dose.dcm")
    feature = opened(user, study[0], case)
    user.wait(lambda: feature.panel.goals.results and feature.panel.goals.results[0].value)
    return feature


def outcomes(feature):
    return [result.outcome for result in feature.panel.goals.results]


def test_a_dose_beside_the_scan_is_drawn_in_its_place_in_every_plane(user, feature):
    (layer,) = (each for each in user.window.viewer.layers if isinstance(each, DoseLayer))
    assert layer.describe((7, 50, 56)) == "Dose 30.00 Gy"
    assert layer.describe((7, 127, 0)) == "Outside the dose grid"
    levels = feature.doses.review.report.isodose_levels
    path = user.drawing(DoseLayer).outlines[levels.index(50)].path
    assert path.pointAtPercent(0.5).y() == pytest.approx(70, abs=0.01)
    assert path.boundingRect().height() < 1
    user.press("Shift+D")
    for view in user.window.viewer.views:
        (tint,) = user.drawing(DoseLayer, view).tints
        pixel = np.subtract(view.plane.pair(user.session.view.place), tint.corner)
        shown = tint.indices[*pixel] / 255 * feature.doses.review.dose.highest
        assert shown == pytest.approx(40 + user.session.view.row - 60, abs=0.3)


def test_a_click_goes_to_the_deciding_edge_and_accepting_it_decides_the_goal(user, feature):
    assert outcomes(feature) == [Outcome.DEPENDS, Outcome.MET, Outcome.FAILED]
    assert feature.goals_line.text() == "Dose goals: 1 failed, 1 in doubt, 1 met"
    doubts = [f for f in user.session.record.finding_queue.findings if f.kind.is_doubt]
    assert (doubts[0].label, doubts[0].slice_index) == (1, DOUBTFUL_SLICE)
    user.window.panel.tabs.setCurrentWidget(feature.panel)
    QTest.mouseClick(feature.panel.goals, LEFT, pos=QPoint(40, ROW_HEIGHT // 2))
    edge = user.window.navigator.current
    assert edge.text == "CTV, slice 9: the anterior edge matters most to CTV Dmin > 21 Gy"
    assert user.session.view.slice_index == DOUBTFUL_SLICE
    for _ in range(4):
        user.look()
        user.press("Return")
        feature.doses.update()
        if outcomes(feature)[0] is Outcome.MET:
            break
        user.press("D")
    assert outcomes(feature)[0] is Outcome.MET
    user.press("Ctrl+Z")
    user.wait(lambda: outcomes(feature)[0] is Outcome.DEPENDS)


def test_a_stroke_that_breaks_a_goal_shows_in_the_panel_and_the_record(user, feature):
    user.session.go_to_slice(DOUBTFUL_SLICE - 2)
    user.press("B")
    user.stroke(FRONT_EDGE, (FRONT_EDGE[0] - 4, FRONT_EDGE[1]))
    user.wait(lambda: outcomes(feature)[0] is Outcome.FAILED)
    assert feature.panel.goals.results[0].value == pytest.approx(15, abs=1)
    record = user.session.record
    sections = [section for make in user.window.record_sections if (section := make(record))]
    (section,) = (each for each in sections if each.heading == "Dose")
    assert "CTV Dmin > 21 Gy: failed." in section.warnings
    assert not section.picture.isNull()


def test_another_patients_dose_is_refused_and_the_open_one_stays(user, feature, study, tmp_path):
    before = feature.doses.review
    user.window.files.open_path(study[1](tmp_path / "other.dcm", PatientID="X-9"))
    assert "another patient's" in user.answer("Ok")
    assert feature.doses.review is before
    user.run("file.open_demo")
    user.wait(lambda: user.session.scan.identity.synthetic)
    assert feature.doses.review is None
    assert not user.drawing(DoseLayer).outlines


def test_a_dose_that_is_received_is_laid_on_the_open_scan(user, study, case, tmp_path, monkeypatch):
    monkeypatch.setattr("uqviewer.workflows.arrival_results.StoredReviews.prepare", lambda _: None)
    Site(receive={"port": 0, "accept": ["PLANNING"], "quiet_seconds": 0.1}).save()
    feature, reception = opened(user, study[0], case), user.window.files.reception
    reception.toggle()
    dose = study[1](tmp_path / "sent.dcm", SeriesDescription="Adapted")
    storescu(reception.service.receiver.port, "-R", dose, caller="PLANNING")
    user.wait(lambda: feature.doses.review)
    assert feature.doses.review.dose.title == "Adapted"


def test_between_two_plans_the_user_chooses(user, study, case):
    for name in ("Reference", "Adapted"):
        study[1](study[0] / f"{name}.dcm", SeriesDescription=name)
    feature = opened(user, study[0], case)
    user.wait(lambda: feature.panel.choice.count() == 2)
    assert not feature.doses.review
    assert not feature.doses.reading.busy
    feature.panel.choice.activated.emit(feature.panel.choice.findText("Adapted"))
    user.wait(lambda: feature.doses.review)
    assert feature.panel.choice.currentText() == feature.doses.review.dose.title == "Adapted"


def test_a_dropped_dose_returns_with_the_review_unless_it_has_changed(user, study, case, tmp_path):
    doses = opened(user, study[0], case).doses
    user.window.files.open_path(study[1](tmp_path / "dropped.dcm"))
    user.wait(lambda: doses.review)

    def reopen():
        user.saved()
        user.session.close_scan()
        assert not doses.review
        user.open(study[0], until=None)
        user.wait(lambda: user.session.record and not doses.reading.busy)

    reopen()
    assert doses.review.dose.name == "dropped.dcm"
    study[1](tmp_path / "dropped.dcm", ImagePositionPatient=list((CENTRE - 35).round(2)))
    reopen()
    assert not doses.review
    assert "has gone or changed" in user.window.viewer.note.text()

    doses.open(tmp_path / "dropped.dcm")
    user.wait(lambda: doses.review)
    user.run("dose.close")
    reopen()
    assert not doses.review


def test_a_reference_dose_moves_with_the_priors_match(user, study, case):
    study[1](study[0] / "dose.dcm", FrameOfReferenceUID="1.2.3")
    feature = opened(user, study[0], case)

    carried = np.roll(case.prediction.labels, 1, axis=1)

    def match(back_mm):
        to_today = np.eye(4)
        to_today[:3, 3] = back_mm * GRID.directions[1]
        prior = PriorUse(used=True, frame_uid="1.2.3", to_today=to_today.tolist())
        user.session.change(lambda record: setattr(record, "prior", prior))

    def gray():
        return feature.doses.review and round(feature.doses.review.dose.at(CENTRE[None])[0], 2)

    user.session.edit(lambda review: adopt(review, imported(carried), Action.CARRY))
    for back_mm in (3, 5):
        match(back_mm)
        user.wait(lambda back_mm=back_mm: gray() == 40 - back_mm)
    assert "not recalculated" in user.drawing(DoseLayer).caption
    user.press("Ctrl+Z")
    user.wait(lambda: not feature.doses.review)


def test_the_demo_has_a_dose_that_is_marked_as_made_up(user, pelvis, prediction):
    user.session.open(pelvis)
    user.deliver(prediction)
    feature = user.window.features["add_dose"]
    user.wait(lambda: feature.doses.review)
    assert not user.drawing(DoseLayer).outlines
    user.window.panel.tabs.setCurrentWidget(feature.panel)
    assert user.drawing(DoseLayer).caption == "Made-up dose"
    assert "made up" in feature.panel.remarks.text()
    assert feature.goals_line.text().startswith("Made-up dose goals")
