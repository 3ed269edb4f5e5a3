"""A course of the synthetic patient, in the window."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.data import as_nibabel
from tests.support.fractions import ball
from uqviewer.adaptation.regions import Placed
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.planes import SAGITTAL
from uqviewer.imaging.structures import Source
from uqviewer.review.membership import add_structure
from uqviewer.synthetic.course import synthetic_fraction
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer.triage.findings.finding import Kind
from uqviewer.workflows.second_images import SecondImage
from uqviewer_app.window.fractions.second_image import Mode, SecondImageLayer


@pytest.fixture(scope="module")
def second(predictor):
    scan, _ = synthetic_fraction(2)
    return scan, predictor.predict(scan)


def fractions_of(user):
    return user.window.features["add_fractions"]


def wait_for_prior(user):
    user.wait(lambda: fractions_of(user).priors.is_done)
    user.saved()


def open_fraction(user, scan, prediction):
    user.session.open(scan)
    if not user.session.prediction:
        user.deliver(prediction)
    wait_for_prior(user)
    return user.session.review


def centre_mm(review, name):
    return Placed(review.named(name).mask, review.grid).centre_mm


@pytest.fixture
def physician(no_network, user, pelvis, prediction):
    """He has approved the first fraction, with a lesion of his own."""
    review = open_fraction(user, pelvis, prediction)
    assert fractions_of(user).start_line.text().startswith("No prior")
    lesion = ball(review.grid, centre_mm(review, "CTV") + np.array([8, 5, 0]), 6)
    user.session.edit(lambda r: add_structure(r, "Lesion", mask=lesion.whole(r.grid.shape)))
    user.session.change(lambda record: record.approve(review.structures, "A Doctor", "fine"))
    user.saved()
    return user


def test_the_next_fraction_starts_from_the_approved_contours(physician, second):
    user, fractions = physician, fractions_of(physician)
    review = open_fraction(user, *second)
    assert "started from the prior (Fraction 1, 2000-01-03)" in fractions.start_line.text()
    assert review.named("CTV").source is review.named("Lesion").source is Source.CARRIED
    assert not review.named("Lesion").mask - review.named("CTV").mask
    assert not review.named("CTV").mask - review.named("PTV").mask
    assert not review.approvals

    before_mm, bladder = centre_mm(review, "CTV"), review.named("Bladder")
    user.session.edit(lambda r: r.erase(bladder.mask.flat_voxels(r.grid.shape)[::2], bladder.id))
    corrected = review.named("Bladder").mask
    assert Kind.VOLUME_JUMP in [each.kind for each in user.session.record.finding_queue.findings]
    user.press("Alt+Right", "Alt+Right")
    wait_for_prior(user)
    assert centre_mm(review, "CTV") - before_mm == pytest.approx([2, 0, 0], abs=0.2)
    assert review.named("Bladder").mask == corrected
    assert "left alone" in user.window.viewer.note.text()

    user.window.panel.tabs.setCurrentWidget(fractions.panel)
    choice = fractions.panel.methods["Bladder"]
    choice.activated.emit(choice.findData("afresh"))
    assert "would be replaced" in user.answer("Yes")
    wait_for_prior(user)
    assert review.named("Bladder").source is Source.MODEL
    use, masks = user.session.record.prior, dict(review.structures)
    assert (use.methods["Bladder"], use.nudge_mm) == ("afresh", (2, 0, 0))

    user.session.close_scan()
    review = open_fraction(user, *second)
    assert (user.session.record.prior, review.structures) == (use, masks)
    assert fractions.priors.is_adjustable

    # Each step from the earlier sitting takes its own match back with it.
    user.run("edit.undo")
    user.run("edit.undo")
    earlier = user.session.record.prior
    assert earlier.methods["Bladder"] == "deformable"
    assert earlier.nudge_mm[0] < 2
    moved_mm = np.subtract(use.to_today, earlier.to_today)[:3, 3]
    assert moved_mm == pytest.approx([2 - earlier.nudge_mm[0], 0, 0])
    wait_for_prior(user)
    assert fractions.priors.adaptation.nudge_mm == earlier.nudge_mm
    user.run("edit.redo")
    assert user.session.record.prior.to_today == use.to_today

    while review.can_undo:
        user.run("edit.undo")
    assert "taken back" in fractions.start_line.text()
    assert np.array_equal(review.labels, second[1].labels)
    wait_for_prior(user)
    user.run("prior.start")
    wait_for_prior(user)
    assert review.named("CTV").source is Source.CARRIED


def test_a_stranger_with_the_same_id_keeps_the_models_contours(physician, prediction, second):
    stranger, labels = synthetic_pelvis(seed=3)
    stranger = replace(stranger, identity=second[0].identity)
    review = open_fraction(physician, stranger, replace(prediction, labels=labels))
    line = fractions_of(physician).start_line
    assert "do not match" in line.text()
    physician.wait(lambda: line.height() >= line.heightForWidth(line.width()))
    assert np.array_equal(review.labels, labels)

    panel = fractions_of(physician).compare
    physician.wait(
        lambda: panel.fractions.aboutToShow.emit() or panel.fractions.actions()[0].isEnabled()
    )
    panel.fractions.actions()[0].trigger()
    physician.wait(lambda: physician.session.comparison)
    assert "do not match" in panel.title.text()
    assert not panel.adopt.isEnabled()


def test_an_earlier_fraction_is_compared_shown_and_plotted(physician, second):
    user, fractions = physician, fractions_of(physician)
    first_ml = user.session.review.volume_ml(2)
    review = open_fraction(user, *second)
    panel = fractions.compare
    user.wait(
        lambda: panel.fractions.aboutToShow.emit() or panel.fractions.actions()[0].isEnabled()
    )
    panel.fractions.actions()[0].trigger()
    user.wait(lambda: user.session.comparison)
    aligned_dice = float(panel.figures[0][1])
    assert aligned_dice > 0.88
    assert panel.figures[1][2] == f"{review.volume_ml(2) - first_ml:+.1f} ml"
    panel.aligned.click()
    assert float(panel.figures[0][1]) < aligned_dice

    plain = user.screen()
    user.press("J")
    user.wait(lambda: fractions.second.image)
    assert np.abs(user.screen() - plain).mean() > 1
    user.press("Shift+J")
    (tint,) = user.drawing(SecondImageLayer).tints
    assert 0.3 < np.mean(tint.indices == 0) < 0.7
    user.press("Shift+J")
    assert fractions.second.mode is Mode.BESIDE
    assert fractions.beside.isVisible()
    user.press("J")
    assert not fractions.beside.isVisible()

    user.wait(lambda: not fractions.course.job.busy)
    sections = [make(user.session.record) for make in user.window.record_sections]
    (course,) = (each for each in sections if each and each.heading == "The course")
    assert [cells[:3] for cells in course.table[1:]] == [
        ["1", "2000-01-03", "Yes"],
        ["2 (this)", "2000-01-05", "No"],
    ]
    assert f"{first_ml:.1f}" in course.table[1]
    assert not course.picture.isNull()


def test_a_sagittal_image_lies_beneath_the_contours_and_the_map(no_network, user, case):
    user.session.open(case.scan)
    user.deliver(case.prediction)
    (view,) = (each for each in user.window.viewer.views if each.axis == SAGITTAL)
    (slices, rows, columns), own = case.scan.grid.shape, case.scan.grid
    fine = Grid.from_affine(
        (3 * slices, rows, columns // 4), own.affine @ np.diag([1 / 3, 1, 4, 1])
    )
    layer = fractions_of(user).second
    layer.open(lambda: SecondImage("Sagittal", np.zeros(fine.shape, np.float32), fine, own))
    user.wait(lambda: layer.image)
    assert user.drawing(SecondImageLayer, view).pictures

    def coloured_pixels(key):
        user.press(key)
        return np.count_nonzero(np.ptp(user.screen(view)[..., :3], axis=-1) > 30)

    assert coloured_pixels("P") > coloured_pixels("C") > 100


def test_a_scan_without_an_id_says_why_it_has_no_prior(no_network, user, pelvis, prediction):
    nameless = replace(pelvis, identity=replace(pelvis.identity, patient_id=""))
    open_fraction(user, nameless, prediction)
    assert "no patient ID" in fractions_of(user).start_line.text()


def test_a_reference_pinned_from_files_comes_before_the_last_review(
    physician, pelvis_and_labels, second, tmp_path
):
    user, pinning = physician, fractions_of(physician).pinning
    first, labels = pelvis_and_labels
    planning = first.grid.part((90, -300, 200), first.grid.shape)
    as_nibabel(first.voxels, planning).to_filename(tmp_path / "planning.nii")
    as_nibabel(labels, planning).to_filename(tmp_path / "contours.nii")
    review = open_fraction(user, *second)
    user.run("prior.pin")
    assert "needs a target that is approved" in user.answer("Ok")

    pinning.pin_files(tmp_path / "planning.nii", tmp_path / "contours.nii")
    user.wait(lambda: pinning.pinned)
    wait_for_prior(user)
    assert "started from the pinned reference" in fractions_of(user).start_line.text()
    assert "Lesion" not in [each.name for each in review.structures.values()]
    user.run("prior.unpin")
    user.answer("Yes")
    user.wait(lambda: not user.session.record.prior.pinned)
    assert review.named("Lesion").mask
