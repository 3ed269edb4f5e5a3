"""One action approves, exports, files the record and sends."""

import sys

import nibabel
import numpy as np
import pydicom
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from scipy.spatial.transform import Rotation

from tests.support.dicom import write_series
from tests.support.network import storescp
from tests.support.reviews import GRID
from uqviewer import api
from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Ledger
from uqviewer.imaging.grid import Grid
from uqviewer.settings import Site, data_folder
from uqviewer.workflows.exporting import ReviewExport
from uqviewer.workflows.finishing import file_and_send
from uqviewer_app.window.dialogs.finish import FinishDialog
from uqviewer_app.window.state import Run


def finish(user, name):
    user.press("Ctrl+Return")
    dialog = user.dialog(FinishDialog)
    dialog.form.name.insert(name)
    dialog.form.reason.insert("Seen")
    QTest.keyClick(dialog.form.name, Qt.Key.Key_Return)
    return dialog


def open_dicom(user, case, folder):
    write_series(folder, case.scan.voxels, GRID)
    user.open(folder, until=Run.RUNNING)
    user.deliver(case.prediction)


def test_one_action_approves_files_and_sends(no_network, user, case, tmp_path):
    with storescp(tmp_path / "tps") as port:
        planning = {"name": "Plan", "ae_title": "TPS", "host": "127.0.0.1", "port": port}
        Site(destinations=[planning], review={"folder": tmp_path / "records"}).save()
        open_dicom(user, case, tmp_path / "study")
        user.press("B")
        user.stroke((60, 70), (60, 80))
        dialog = finish(user, "A. Reviewer")
        user.wait(lambda: "has stored the contours" in dialog.delivery.text())
    (received,), (folder,) = (tmp_path / "tps").iterdir(), (tmp_path / "records").iterdir()
    sent, filed = pydicom.dcmread(received), pydicom.dcmread(folder / "rtstruct.dcm")
    assert (sent.SOPInstanceUID, sent.ApprovalStatus) == (filed.SOPInstanceUID, "APPROVED")
    assert np.array_equal(api.read_labels(received, user.session.scan)[0], user.saved().labels)
    assert (folder / "record.pdf").read_bytes().startswith(b"%PDF")
    assert user.saved().state().is_approved
    user.click(dialog.verb)
    user.wait(lambda: not user.session.scan)


def test_a_destination_that_takes_no_tilt_gets_the_transverse_export(
    no_network, user, case, tmp_path
):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("x", 10, degrees=True).as_matrix()
    tilted = Grid.from_affine(GRID.shape, turn @ GRID.affine)
    write_series(tmp_path / "study", case.scan.voxels, tilted)
    with storescp(tmp_path / "tps") as port:
        planning = {"ae_title": "TPS", "host": "127.0.0.1", "port": port, "transverse": True}
        Site(destinations=[planning]).save()
        user.open(tmp_path / "study", until=Run.RUNNING)
        user.deliver(case.prediction)
        dialog = finish(user, "A. Reviewer")
        assert dialog.resampling.isVisible()
        user.wait(lambda: "has stored the contours" in dialog.delivery.text())
    received = [pydicom.dcmread(path) for path in (tmp_path / "tps").iterdir()]
    images = [each for each in received if each.Modality == "MR"]
    (sent,) = (each for each in received if each.Modality == "RTSTRUCT")
    contours = [c for roi in sent.ROIContourSequence for c in roi.ContourSequence]
    assert all(np.ptp(each.ContourData[2::3]) == 0 for each in contours)
    referred = {each.ContourImageSequence[0].ReferencedSOPInstanceUID for each in contours}
    assert referred <= {each.SOPInstanceUID for each in images}
    filed = pydicom.dcmread(dialog.filed.folder / "rtstruct.dcm")
    assert (filed.ApprovalStatus, sent.ApprovalStatus) == ("APPROVED", "UNAPPROVED")
    assert "leave unapproved" in dialog.problem.text()


def test_a_scan_that_is_not_dicom_is_filed_as_nifti_in_a_private_folder(reviewer, case):
    Site(destinations=[{"ae_title": "TPS", "host": "127.0.0.1", "port": 1}]).save()
    dialog = finish(reviewer, "A. Reviewer")
    reviewer.wait(lambda: dialog.filed)
    assert dialog.filed.dispatch is None
    assert dialog.filed.folder.parent == data_folder() / "finished"
    assert sys.platform == "win32" or not dialog.filed.folder.parent.stat().st_mode & 0o077
    labels = nibabel.load(dialog.filed.folder / "labels.nii.gz").get_fdata().T
    assert np.array_equal(labels, case.prediction.labels)


def test_nothing_leaves_before_the_second_signer_or_unasked(no_network, user, case, tmp_path):
    planning = {"ae_title": "TPS", "host": "127.0.0.1", "port": 1}
    Site(destinations=[planning], review={"second_signer": True}).save()
    open_dicom(user, case, tmp_path / "study")
    finish(user, "Ann Lee")
    assert "second person" in user.window.viewer.note.text()
    assert not (data_folder() / "finished").exists()
    with pytest.raises(UQViewerError, match="not approved"):
        file_and_send(
            ReviewExport.of(user.session.record, user.session.model.settings), b"", Site()
        )

    user.press("Ctrl+Return")
    dialog = user.dialog(FinishDialog)
    dialog.destination.setCurrentText("Do not send")
    dialog.form.name.insert("Bo Ek")
    user.click(dialog.verb)
    user.wait(lambda: dialog.filed)
    with Ledger().reading() as ledger:
        assert not ledger.dispatches_for(user.session.scan.identity)


def test_nobody_signs_when_there_is_nowhere_to_file(reviewer, tmp_path):
    (tmp_path / "records").write_text("a file, not a folder")
    Site(review={"folder": tmp_path / "records"}).save()
    dialog = finish(reviewer, "A. Reviewer")
    assert "is not a folder" in dialog.problem.text()
    assert not reviewer.session.review.approvals
