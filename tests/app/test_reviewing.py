"""Looking at a result and correcting it, in the real window."""

import re
import subprocess

import nibabel
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QLabel
from scipy import ndimage

from tests.support.data import as_nibabel, lps_of, make_grid, needs
from tests.support.dicom import write_series
from tests.support.reviews import DOUBTFUL_SLICE, FRONT_EDGE, GRID, made_up_case
from tests.support.window import LEFT
from uqviewer.imaging.scan import Identity
from uqviewer.review.approval import login_name
from uqviewer.review.finding_queue import Status
from uqviewer.review.membership import add_structure
from uqviewer.triage.findings.finding import Kind
from uqviewer_app.window.state import Run
from uqviewer_app.window.workspace import RecordSection

SHIFT = Qt.KeyboardModifier.ShiftModifier
MIDDLE, RIGHT = Qt.MouseButton.MiddleButton, Qt.MouseButton.RightButton


def record_text(user, path):
    user.press("Ctrl+P")
    user.type_path(path)
    user.wait(path.exists)
    text = subprocess.run(["pdftotext", "-layout", path, "-"], capture_output=True, check=True)
    return " ".join(text.stdout.decode().split())


@needs("pdftotext")
def test_a_long_record_has_every_heading_and_no_page_that_is_nearly_blank(reviewer, tmp_path):
    for number in range(22):
        add_structure(reviewer.session.review, f"Extra{number}")
    pages = re.split(r"Page \d+ of \d+", record_text(reviewer, tmp_path / "record.pdf"))
    assert re.search("Not approved .*Images .*Findings", pages[1])
    assert "Extra21, SHA-256" in pages[-2]


def test_a_whole_review_of_a_tilted_scan_exports_each_voxel_in_place(
    no_network, user, case, tmp_path
):
    voxels = case.scan.voxels.copy()
    voxels[5, 30, 86] = 999
    write_series(tmp_path / "study", voxels, GRID)
    user.open(tmp_path / "study", until=Run.RUNNING)
    user.deliver(case.prediction)
    session, navigator = user.session, user.window.navigator

    finding = user.visit(Kind.EDGE)
    assert session.view.slice_index == DOUBTFUL_SLICE
    user.press(*["A"] * len(navigator.choices), "Return")
    assert navigator.current.key == finding.key
    assert navigator.status is Status.CORRECTED
    grown = session.review.labels != case.prediction.labels
    assert grown[DOUBTFUL_SLICE, 34:42].sum() > 50
    user.sweep()

    # The bright voxel is found by eye, after zooming and panning, and painted.
    user.press("R", "C", *["Down"] * GRID.shape[0], *["Up"] * 5, "B", "1", *["["] * 6)
    session.show(levels=(400, 999))
    middle = user.viewport.rect().center()
    user.drag(middle, middle - QPoint(0, 150), button=RIGHT)
    user.drag(middle, middle + QPoint(-120, 130), button=MIDDLE)
    user.press("H")
    y, x = ndimage.center_of_mass(user.screen()[40:-60, 40:-40].min(axis=2) > 100)
    user.drag(QPoint(round(x) + 40, round(y) + 40))
    assert Kind.ISLAND in [each.kind for each, status in navigator.queue if status is Status.OPEN]

    user.approve("A. Reviewer", "The island is a seed")
    assert len(session.review.approvals) == 3
    user.press("Ctrl+S")
    user.type_path(tmp_path / "masks.nii.gz")
    user.wait(lambda: not session.review.has_unexported_edits)
    exported = nibabel.load(tmp_path / "masks.nii.gz")
    expected = np.argwhere(grown | (case.prediction.labels == 1) | (voxels == 999))
    found = lps_of(exported, exported.get_fdata() == 1)
    apart = np.linalg.norm(found - GRID.to_patient_mm((5, 30, 86)), axis=1)
    assert (apart < 0.001).sum() == (apart < 10).sum() == 1
    assert sorted(np.rint(GRID.to_indices(found)).tolist()) == expected.tolist()


def test_the_brush_paints_the_voxel_that_is_seen_whatever_its_shape(no_network, user, tmp_path):
    grid = make_grid((5, 40, 30), (3, 1.2, 2.0), (18.5, 4, -6))
    voxels = np.zeros(grid.shape, np.float32)
    voxels[2, 14, 18] = 1
    stored = as_nibabel(voxels, grid).as_reoriented([[2, -1], [0, 1], [1, -1]])
    nibabel.save(stored, tmp_path / "dot.nii")
    user.open(tmp_path / "dot.nii", until=Run.RUNNING)
    user.click(user.window.banner.button)
    user.press("2", "B", *["["] * 6)

    def dot():
        y, x = ndimage.center_of_mass(user.screen()[40:-40, 40:-40].min(axis=2) > 100)
        return QPoint(round(x) + 40, round(y) + 40)

    # It is anterior and on the patient's left, so it shows above and right of the middle.
    middle = user.viewport.rect().center()
    across, down = (dot() - middle).toTuple()
    assert across / down == pytest.approx((3.5 * 2.0) / (-5.5 * 1.2), rel=0.05)
    # Clicks just inside opposite corners of the pixel both land in it.
    centre, half_row = dot(), 0.5 * abs(down) / 5.5
    for sign in (1, -1):
        user.drag(centre + QPoint(int(half_row * 1.3), int(half_row * 0.75)) * sign)
    user.press("Ctrl+S")
    user.type_path(tmp_path / "masks.nii.gz")
    user.wait(lambda: not user.session.review.has_unexported_edits)
    assert np.array_equal(nibabel.load(tmp_path / "masks.nii.gz").dataobj, 2 * stored.get_fdata())


def test_a_drag_is_one_undo_step_and_the_prediction_stays(reviewer):
    session = reviewer.session
    predicted, index = session.prediction.labels.copy(), session.view.slice_index
    reviewer.stroke((60, 56), (70, 66))
    assert not session.review.can_undo

    reviewer.press("E")
    volume = reviewer.window.panel.structures.list.entries[0].volume
    reviewer.stroke((60, 30), (60, 56), (60, 85))
    erased = session.review.labels.copy()
    assert ndimage.label(erased[index] == 1)[1] == 2
    assert reviewer.window.panel.structures.list.entries[0].volume != volume
    reviewer.press("Up", "Ctrl+Z")
    assert np.array_equal(session.review.labels, predicted)
    assert session.view.slice_index == index
    reviewer.press("Ctrl+Y")
    assert np.array_equal(session.review.labels, erased)
    assert np.array_equal(session.prediction.labels, predicted)


@pytest.mark.parametrize("tool", ["B", "L"])
def test_a_stroke_never_carries_on_to_another_slice(reviewer, case, tool):
    reviewer.press(tool)
    QTest.mousePress(reviewer.viewport, LEFT, pos=reviewer.at(60, 56))
    QTest.mouseMove(reviewer.viewport, reviewer.at(60, 90))
    reviewer.wheel(120)
    QTest.mouseMove(reviewer.viewport, reviewer.at(80, 90))
    QTest.mouseRelease(reviewer.viewport, LEFT, pos=reviewer.at(80, 90))
    changed = (reviewer.session.review.labels != case.prediction.labels).any(axis=(1, 2))
    assert np.flatnonzero(changed).tolist() == ([7] if tool == "B" else [])


def test_every_shape_tool_by_its_key(reviewer, case):
    review, start = reviewer.session.review, case.prediction.labels
    square = (49.5, 79.5), (49.5, 89.5), (59.5, 89.5), (59.5, 79.5)
    reviewer.press("L")
    reviewer.stroke(*square)
    assert np.array_equal(np.argwhere(review.labels != start)[[0, -1]], [(7, 50, 80), (7, 59, 89)])
    assert (review.labels != start).sum() == 100
    reviewer.press("Up", "Up", "Up", "L")
    reviewer.stroke(*square)
    reviewer.press("I")
    assert np.array_equal(review.labels[8:10], start[8:10])
    reviewer.press("Down", "Del", "Down", "Del", "I", "Up", "Up")
    assert (review.labels[7:11, 55, 85] == 1).all()
    reviewer.press("X")
    reviewer.stroke(*square)
    assert np.array_equal(review.labels[10], start[10])
    reviewer.press("K")
    assert not review.labels[:, 55, 85].any()
    reviewer.press("Del")
    assert 1 not in review.labels[10]
    reviewer.press("Ctrl+Down", "B")
    assert np.array_equal(review.labels[10], start[10])
    reviewer.stroke((60, 70), (60, 80))
    reviewer.press("Q")
    assert [edit.action for edit in review.history][-2:] == ["brush", "smooth"]
    reviewer.press(*["Ctrl+Z"] * len(review.done))
    assert np.array_equal(review.labels, start)
    reviewer.press("K")
    assert reviewer.window.viewer.note.text() == "This structure has no separate part."


def test_a_locked_structure_resists_every_tool(reviewer, case):
    review = reviewer.session.review
    listing = reviewer.window.panel.structures.list
    QTest.mouseClick(listing.viewport(), LEFT, pos=listing.switches(0)[1].center())
    for tool in "BELX":
        reviewer.press(tool)
        reviewer.stroke((50, 50), (50, 90), (70, 70))
    reviewer.wheel(120, reviewer.at(*FRONT_EDGE), SHIFT)
    reviewer.press("Del", "Q", "Shift+Q", "Ctrl+Up")
    assert not review.can_undo
    assert "locked" in reviewer.window.viewer.note.text()
    reviewer.press("3", "B")
    reviewer.stroke((98, 56), (60, 56))
    assert review.can_undo
    assert np.array_equal(review.labels == 1, case.prediction.labels == 1)


def test_the_wheel_moves_an_edge_as_one_saved_undo_step(reviewer):
    session, review = reviewer.session, reviewer.session.review
    reviewer.visit(Kind.EDGE)
    volumes = [review.volume_ml(1)]
    for angle in (120, 120, 120, -120):
        reviewer.wheel(angle, reviewer.at(*FRONT_EDGE), SHIFT)
        volumes.append(review.volume_ml(1))
    assert volumes[0] < volumes[1] < volumes[2] == volumes[4] < volumes[3]
    assert session.view.slice_index == DOUBTFUL_SLICE
    reviewer.wait(lambda: not session.gesture)
    assert len(review.done) == 1
    assert np.array_equal(reviewer.saved().labels, review.labels)


@needs("pdftotext")
def test_the_record_says_what_was_done_and_names_stay_text(no_network, user, model, tmp_path):
    markup = "<b>Zoë</b> {{ 7*7 }} <img src=x> &amp;"
    case = made_up_case(model, Identity(markup, "../=1+1", "2024-01-31 09:15", "<h1>T2"))
    user.session.open(case.scan)
    user.deliver(case.prediction)
    user.visit(Kind.EDGE)
    user.press("A", "Return")
    user.visit(Kind.END_SLICE)
    user.press("Return", "1")
    user.window.panel.tabs.setCurrentWidget(user.window.panel.thresholds)
    section = RecordSection("<u>More", {"<i>": "a"}, [["<th>"], ["b&c"]], warnings=["<br>"])
    user.window.record_sections.append(lambda _: section)
    user.window.panel.thresholds.slices.slider.setValue(321)
    user.press("Ctrl+Shift+Return")
    labels = user.dialog(QDialog).findChildren(QLabel) + user.window.findChildren(QLabel)
    assert {label.textFormat() for label in labels if "<" in label.text()} == {
        Qt.TextFormat.PlainText
    }
    user.dialog(QDialog).reject()
    user.approve("<i>Dr</i> Å", "<script>")
    assert user.window.patient.who.text() == markup

    text, record = record_text(user, tmp_path / "record.pdf"), user.session.record
    for expected in (
        markup,
        "../=1+1",
        "<h1>T2",
        "Approved by <i>Dr</i> Å",
        "Reason: <script>",
        model.settings.weights_sha256,
        "Corrected",
        "<u>More <br> <i> a <th> b&c",
        f"(login {login_name()})" if login_name() else "",
        record.review.mask(1).sha256,
        "Accepted",
        "CTV slices: 0.321",
        f"{record.surface_dice(1):.3f} {record.edit_size(1).added_path_length_mm:.0f}",
        *record.assessment.verdict.reasons[:1],
        "Time spent",
        "not a medical device",
    ):
        assert expected in text
    assert record.surface_dice(1) < 1
    pictures = subprocess.check_output(["pdfimages", "-list", tmp_path / "record.pdf"], text=True)
    assert pictures.count(" image ") == len(record.key_slices(6)) + 2 > 4

    user.press("Ctrl+P")
    user.type_path("/proc/record.pdf")
    assert "Cannot write" in user.answer("Ok")
