"""Receiving, sending and their settings, in the real window and against dcmtk."""

import numpy as np
import pydicom
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from tests.support.data import make_grid
from tests.support.dicom import write_series
from tests.support.network import free_port, storescp, storescu
from uqviewer import api
from uqviewer.exchange.ledger import Ledger, State, list_arrivals
from uqviewer.settings import Site, open_site
from uqviewer_app.window.exchange.arrivals_sheet import ArrivalsSheet
from uqviewer_app.window.exchange.send_sheet import SendSheet
from uqviewer_app.window.exchange.site_sheet import SiteSheet

GRID = make_grid((12, 32, 32), (3, 1, 1), (18.5, 0, 0))
VOXELS = np.random.default_rng(0).integers(0, 999, GRID.shape)
RECEIVE = {"port": 0, "accept": ["SCANNER"], "quiet_seconds": 0.1}


def test_received_scans_are_contoured_unasked_and_never_displace_the_open_one(user, tmp_path):
    Site(receive=RECEIVE).save()
    reception, session = user.window.files.reception, user.session
    reception.toggle()
    port = reception.service.receiver.port
    storescu(port, "-R", *write_series(tmp_path / "first", VOXELS, GRID))
    user.wait(lambda: session.prediction or reception.faults)
    assert not reception.faults
    assert np.array_equal(session.scan.voxels, VOXELS)

    second = write_series(tmp_path / "second", VOXELS + 1, GRID, PatientID="P2", PatientName="R&D")
    storescu(port, "-R", *second)
    storescu(port, "-R", *second, caller="STRANGER")
    user.wait(lambda: reception.button.text().endswith("1 scan waiting  ·  1 problem"))
    assert session.scan.identity.patient_id == "P1"
    assert [each.state for each in list_arrivals()] == [State.CONTOURED] * 2
    entry = reception.button.menu().actions()[0]
    assert entry.text().startswith("Open R&&D, P2, pelvis")
    entry.trigger()
    user.wait(lambda: session.scan.identity.patient_id == "P2" and session.prediction)
    assert session.runner.seconds is None
    assert not reception.waiting
    reception.toggle()
    assert not reception.is_on


def test_a_series_that_was_cut_off_opens_only_after_a_warning(
    no_network, start_window, model, tmp_path, monkeypatch
):
    monkeypatch.setattr("uqviewer.workflows.arrival_results.StoredReviews.prepare", lambda _: None)
    Site(receive=RECEIVE | {"start_with_window": True}).save()
    user = start_window(model)
    reception = user.window.files.reception
    user.wait(lambda: reception.is_on)
    paths = write_series(tmp_path / "in", VOXELS, GRID)
    storescu(reception.service.receiver.port, "-R", "--abort", *paths[:9])
    user.wait(lambda: "1 held" in reception.button.text())
    reception.open_arrival(list_arrivals()[0].id)
    assert "cut off" in user.answer("Cancel")
    assert not user.session.scan

    reception.show_arrivals()
    sheet = user.dialog(ArrivalsSheet)
    user.wait(lambda: "cut off" in sheet.reason.text())
    assert (sheet.release.isEnabled(), sheet.retry.isEnabled()) == (True, False)
    user.click(sheet.cancel)
    user.answer("Yes")
    user.wait(sheet.retry.isEnabled)
    assert list_arrivals()[0].state is State.CANCELLED


def test_the_settings_are_tested_and_keep_what_they_do_not_show(no_network, user, tmp_path):
    plan = {"name": "Plan", "ae_title": "TPS", "host": "127.0.0.1", "port": free_port()}
    Site(receive={"idle_seconds": 77}, destinations=[plan | {"certificate_name": "tps"}]).save()
    user.window.files.reception.ask_for_settings()
    sheet = user.dialog(SiteSheet)
    open_site().changed(model=["prostate-t2"]).save()
    before, row = open_site(), sheet.destinations[0]
    user.click(row.test)
    user.wait(lambda: "Cannot reach Plan" in sheet.problem.text())
    with storescp(tmp_path / "tps") as port:
        row.fields[3].setText(str(port))
        user.click(row.test)
        user.wait(lambda: "answered" in sheet.problem.text())

    sheet.styles["Rectum"][0].setText("Rectum and anal canal")
    assert "21 characters" in sheet.name_remarks.text()
    sheet.styles["Rectum"][0].setText("Bladder")
    user.click(sheet.verb)
    assert "Bladder" in sheet.problem.text()
    sheet.styles["Rectum"][0].clear()
    sheet.tls.setChecked(True)
    user.click(sheet.verb)
    assert "TLS needs a certificate" in sheet.problem.text()
    sheet.tls.setChecked(False)
    user.click(sheet.verb)
    assert open_site() == before.changed(destinations=[before.destinations[0].changed(port=port)])


@pytest.fixture
def drawn(no_network, user, tmp_path, monkeypatch):
    """A user who has drawn on a scan without waiting for the model."""
    monkeypatch.setattr("uqviewer.exchange.courier.RETRY_SECONDS", (0.05, 0.2))
    write_series(tmp_path / "study", VOXELS, GRID)
    user.open(tmp_path / "study", until=None)
    user.session.cancel_run()
    paint(user, 5000)
    return user


def paint(user, first_voxel):
    user.session.edit(lambda review: review.paint(np.arange(first_voxel, first_voxel + 10), 3))
    user.session.edit(lambda review: review.finish_edit())


def send_to_nobody(user):
    port = free_port()
    Site(destinations=[{"ae_title": "TPS", "host": "127.0.0.1", "port": port}]).save()
    user.run("file.send")
    sheet = user.dialog(SendSheet)
    user.click(sheet.verb)
    user.wait(lambda: "Not sent yet. Cannot reach TPS" in sheet.outcome.text())
    return sheet, port


def test_a_destination_is_added_and_its_answer_is_shown(drawn, tmp_path):
    drawn.run("file.send")
    sheet = drawn.dialog(SendSheet)
    assert not sheet.verb.isEnabled()
    assert {label.textFormat() for label in sheet.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
    with storescp(tmp_path / "tps") as port:
        drawn.click(sheet.edit)
        settings = drawn.dialog(SiteSheet)
        settings.styles["Rectum"][0].setText("Anorectum")
        fields = settings.destinations[0].fields
        for field, text in zip(fields, ("Plan", "TPS", "127.0.0.1", "x"), strict=True):
            field.setText(text)
        drawn.click(settings.verb)
        assert "port is not valid" in settings.problem.text()
        fields[3].setText(str(port))
        drawn.click(settings.verb)
        drawn.click(sheet.verb)
        drawn.wait(lambda: sheet.outcome.text().startswith("Sent UNAPPROVED. Plan"))
    assert "18.5° from transverse" in sheet.outcome.text()
    (received,) = (tmp_path / "tps").iterdir()
    labels, _ = api.read_labels(received, drawn.session.scan, site=open_site())
    assert np.array_equal(labels, drawn.session.review.labels)
    assert "Anorectum" in [roi.ROIName for roi in pydicom.dcmread(received).StructureSetROISequence]


def test_the_next_window_sends_what_the_last_could_not(drawn, start_window, model, tmp_path):
    sheet, port = send_to_nobody(drawn)
    sheet.reject()
    drawn.wait(lambda: "1 not sent yet" in drawn.window.files.reception.button.text())
    drawn.saved()
    drawn.window.files.close()
    with storescp(tmp_path / "tps", port=port):
        user = start_window(model)
        user.wait(lambda: user.session.store.entries()[0].delivery)
    assert len(list((tmp_path / "tps").iterdir())) == 1


@pytest.mark.parametrize("how", ["button", "edit"])
def test_a_waiting_send_stops_when_asked_or_when_the_contours_change(drawn, how):
    sheet, _ = send_to_nobody(drawn)
    if how == "button":
        drawn.click(sheet.stop)
        drawn.wait(lambda: "was cancelled" in sheet.outcome.text())
    else:
        sheet.reject()
        paint(drawn, 6000)
        assert "The review has changed" in drawn.answer("Ok")
    with Ledger().reading() as ledger:
        assert [each.state for each in ledger.dispatches()] == [State.CANCELLED]
