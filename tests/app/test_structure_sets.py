"""Whole structure sets in the window: adding, deriving, importing, approving and exporting."""

import nibabel
import numpy as np
import pydicom
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from tests.support.checkers import plastimatch_masks
from tests.support.data import DICOM, needs
from tests.support.dicom import rectangle, write_series, write_structure_set
from tests.support.reviews import GRID
from tests.support.window import LEFT
from uqviewer.imaging.structures import Role, Source
from uqviewer.review.approval import login_name
from uqviewer.review.membership import add_structure
from uqviewer.settings import Site
from uqviewer.triage.verdict import Level
from uqviewer_app.window.dialogs.approval import ApprovalDialog
from uqviewer_app.window.dialogs.structure import StructureDialog
from uqviewer_app.window.exchange.importer import MatchSheet
from uqviewer_app.window.layers.contours import ContourLayer
from uqviewer_app.window.state import Run


def derive_ptv(user):
    user.press("1", "Ctrl+D")
    dialog = user.dialog(StructureDialog)
    dialog.name.insert("PTV")
    dialog.recipe.margin.setValue(5)
    dialog.recipe.sides["posterior"].setValue(3)
    user.click(dialog.verb)
    return user.session.structure


def note(user):
    return user.window.viewer.note.text()


def test_a_structure_is_added_drawn_changed_hidden_and_deleted(reviewer):
    session, review, listing = (
        reviewer.session,
        reviewer.session.review,
        reviewer.window.panel.structures.list,
    )
    reviewer.press("Ctrl+N")
    dialog = reviewer.dialog(StructureDialog)
    dialog.name.insert("ctv")
    reviewer.click(dialog.verb)
    assert "already" in dialog.problem.text()
    dialog.name.setText("GTV <b>")
    reviewer.click(dialog.verb)
    assert (session.structure.name, session.structure.role) == ("GTV <b>", Role.TARGET)
    target = review.mask(1)
    reviewer.press("B")
    reviewer.stroke((60, 50), (60, 60))
    drawn = session.structure.mask
    assert drawn & target == drawn != target
    assert review.mask(1) == target

    reviewer.press("F2")
    dialog = reviewer.dialog(StructureDialog)
    dialog.name.setText("Urethra")
    dialog.role.setCurrentText("Organ at risk")
    reviewer.click(dialog.swatches[4])
    reviewer.click(dialog.verb)
    assert (session.structure.name, session.structure.role) == ("Urethra", Role.ORGAN)
    assert reviewer.drawing(ContourLayer).outlines[-1].colour == "#9d8cff"

    QTest.mouseClick(listing.viewport(), LEFT, pos=listing.switches(3)[0].center())
    assert len(reviewer.drawing(ContourLayer).outlines) == 3
    assert reviewer.saved().hidden == {session.structure.id}
    reviewer.run("structure.delete")
    assert (listing.count(), session.structure.name) == (3, "CTV")
    reviewer.press("Ctrl+Z")
    assert reviewer.saved().named("Urethra").mask == drawn


def test_a_derived_structure_follows_a_stroke_and_takes_none_itself(reviewer):
    review, before = reviewer.session.review, derive_ptv(reviewer)
    assert before.recipe.text == "CTV, margin 5 mm (posterior 3)"
    reviewer.press("B")
    reviewer.stroke((60, 74), (60, 90))
    assert "follows its recipe" in note(reviewer)
    reviewer.press("1")
    reviewer.stroke((60, 74), (60, 90))
    row = review.mask(before.id).whole(review.grid.shape)[7, 60]
    assert np.flatnonzero(row).max() == pytest.approx(90 + 3 + 5, abs=1)


def test_the_demo_has_a_ptv_and_no_other_scan_gets_one_unasked(reviewer):
    assert len(reviewer.session.review.structures) == len(reviewer.session.structures)
    reviewer.run("file.open_demo")
    reviewer.wait(lambda: reviewer.session.scan.identity.synthetic)
    assert reviewer.session.review.named("PTV").source is Source.DERIVED


def test_thirty_structures_fit_a_small_laptop(reviewer):
    window = reviewer.window
    for number in range(27):
        reviewer.session.edit(lambda review, n=number: add_structure(review, f"{n} " + "Long" * 14))
    window.resize(1366, 700)
    reviewer.press(*["PgDown"] * 40)
    QApplication.processEvents()
    listing = window.panel.structures.list
    assert window.size().toTuple() == (1366, 700)
    assert listing.viewport().rect().contains(listing.switches(29)[1].center())
    assert listing.height() >= 7 * listing.sizeHintForRow(0)
    assert window.panel.findings.list.height() >= 2 * window.panel.findings.list.sizeHintForRow(0)
    reviewer.press("Ctrl+Shift+Return")
    assert reviewer.dialog(ApprovalDialog).height() < 640


def test_approval_locks_a_structure_until_it_is_withdrawn(reviewer, case):
    review = reviewer.session.review
    reviewer.approve("A. Reviewer", "Seen")
    assert {(a.reviewer, a.login) for a in review.approvals.values()} == {
        ("A. Reviewer", login_name())
    }
    reviewer.press("3", "B")
    reviewer.stroke((98, 56), (60, 56))
    assert "Rectum is approved" in note(reviewer)
    assert not review.history

    reviewer.press("Shift+L")
    assert "A. Reviewer approved Rectum" in reviewer.answer("Yes")
    reviewer.stroke((98, 56), (60, 56))
    assert "stopped at CTV" in note(reviewer)
    assert np.array_equal(review.labels == 1, case.prediction.labels == 1)
    assert set(reviewer.saved().approvals) == {1, 2}


def test_withdrawing_an_approval_frees_the_structure_from_those_derived_from_it(reviewer):
    review = reviewer.session.review
    ptv = derive_ptv(reviewer)
    reviewer.approve("Ann Lee", "Seen")
    reviewer.press("1", "Shift+L")
    assert "derived from it: PTV" in reviewer.answer("Yes")
    assert review.structures.keys() - review.protected.keys() == {1, ptv.id}


def test_a_point_is_drawn_and_found_and_an_empty_roi_is_no_required_structure(
    no_network, user, case, tmp_path
):
    Site(template={"Iso": {"required": True}, "Urethra": {"required": True}}).save()
    write_series(tmp_path / "study", case.scan.voxels, GRID)
    user.open(tmp_path / "study", until=Run.RUNNING)
    user.deliver(case.prediction)
    session, review, place = user.session, user.session.review, (3, 40, 70)
    rois = {1: ("Iso", [GRID.to_patient_mm([place])]), 2: ("Urethra", [])}
    dataset = pydicom.dcmread(
        write_structure_set(tmp_path / "rs.dcm", rois, session.scan.frame_uid)
    )
    dataset.ROIContourSequence[-1].ContourSequence[0].ContourGeometricType = "POINT"
    dataset.save_as(tmp_path / "rs.dcm")
    user.press("Ctrl+Shift+I")
    user.type_path(tmp_path / "rs.dcm")
    user.click(user.dialog(MatchSheet).verb)
    user.wait(lambda: review.history)

    point = review.named("Iso")
    session.show(structure_id=point.id)
    user.press("Home")
    assert session.view.place == place
    for view, centre in ((user.viewport, (70, 40)), (user.window.viewer.sagittal, (40, 3))):
        cross = user.drawing(ContourLayer, view).outlines[-1].path.boundingRect()
        assert cross.center().toTuple() == pytest.approx(centre, abs=0.05)
    session.go_to_slice(5)
    assert user.drawing(ContourLayer).outlines[-1].path.isEmpty()
    assert "1 point" in [each.volume for each in user.window.panel.structures.list.entries]
    session.record.approve([point.id], "Ann Lee", "Seen")
    assert "requires Urethra" in user.approve("Ann Lee", "Seen").problem.text()


def test_a_site_may_ask_for_a_second_signer(no_network, user, case):
    Site(review={"second_signer": True}).save()
    user.session.open(case.scan)
    user.deliver(case.prediction)
    user.approve("Ann Lee", "Seen")
    assert "awaits a second signer" in user.window.panel.structures.detail.text()
    assert user.window.panel.structures.title.text().endswith("SIGNED ONCE")
    assert not any(each.is_approved for each in user.window.panel.structures.list.entries)
    dialog = user.approve("lee, ann")
    texts = [label.text() for label in dialog.findChildren(QLabel)]
    assert {"Second signer", "Signed by Ann Lee: Seen"} <= set(texts)
    assert any("CTV has not been seen on" in text for text in texts)
    assert "somebody else" in dialog.problem.text()
    assert not user.session.record.is_approved
    dialog.reject()
    user.approve("Bo Ek")
    assert user.session.record.is_approved
    assert user.window.panel.structures.detail.text() == "Approved by Ann Lee and Bo Ek"


def test_an_export_says_that_it_is_unapproved_and_out_of_distribution(reviewer, tmp_path):
    session = reviewer.session
    session.use_profile(session.profile.changed(caution_mi=1e-5, out_of_distribution_mi=2e-5))
    assert session.assessment.verdict.level is Level.OUT_OF_DISTRIBUTION
    reviewer.press("Ctrl+S")
    reviewer.type_path(tmp_path / "a.nii.gz")
    assert "Exported UNAPPROVED and OUT OF DISTRIBUTION" in reviewer.answer("Ok")
    assert nibabel.load(tmp_path / "a.nii.gz").get_fdata().any()


@pytest.mark.real_data
@needs("plastimatch")
def test_the_main_job_and_plastimatch_reads_every_structure_back(user, tmp_path):
    user.open(DICOM / "prostatex_0000")
    session, review, scan = user.session, user.session.review, user.session.scan
    index, row, column = session.view.place
    tube = [
        rectangle(scan.grid, n, (row - 4, row + 4), (column - 4, column + 4))
        for n in range(index - 3, index + 4)
    ]
    header = pydicom.dcmread(next((DICOM / "prostatex_0000").glob("dicom/*/4.*/*")))
    planned = write_structure_set(
        tmp_path / "plan.dcm",
        {7: ("Urethra", tube)},
        header.FrameOfReferenceUID,
        PatientID=header.PatientID,
        PatientName=header.PatientName,
    )
    user.press("Ctrl+Shift+I")
    user.type_path(planned)
    user.click(user.dialog(MatchSheet).verb)
    user.wait(lambda: len(review.structures) > len(session.structures))
    assert review.named("Urethra").mask.count == 7 * 8 * 8

    ptv, drawn = derive_ptv(user), review.mask(1)
    user.press("1", "B")
    user.stroke((row, column), (row, drawn.box[2].stop + 6))
    user.press("E")
    user.stroke(
        (index, drawn.box[1].start - 4),
        (index, row - 10),
        view=user.window.viewer.sagittal,
    )
    assert review.mask(1) - drawn
    assert drawn - review.mask(1)
    assert review.mask(ptv.id) != ptv.mask

    user.approve("A. Reviewer", "The edits are meant")
    user.press("Ctrl+S")
    user.type_path(tmp_path / "rs.dcm")
    user.wait(lambda: not review.has_unexported_edits)
    exported = pydicom.dcmread(tmp_path / "rs.dcm")
    assert exported.ApprovalStatus == "APPROVED"
    names = [roi.ROIName for roi in exported.StructureSetROISequence]
    passed_on = exported.ROIContourSequence[names.index("Urethra")].ContourSequence
    original = pydicom.dcmread(planned).ROIContourSequence[0].ContourSequence
    assert [each.ContourData for each in passed_on] == [each.ContourData for each in original]

    read_back = plastimatch_masks(tmp_path / "rs.dcm", scan.grid, tmp_path / "back")
    assert sorted(read_back) == sorted(each.name for each in review.structures.values())
    for structure in review.structures.values():
        assert np.array_equal(read_back[structure.name], structure.mask.whole(scan.grid.shape))
