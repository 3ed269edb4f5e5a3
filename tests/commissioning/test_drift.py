from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from uqviewer.commissioning.drift import control_charts
from uqviewer.commissioning.report.drift import drift_section
from uqviewer.exchange.ledger import Arrival
from uqviewer.imaging.scan import Identity
from uqviewer.review.record import ReviewRecord
from uqviewer.review.store.store import Store
from uqviewer_app.cli import main


@pytest.fixture(scope="module")
def reviews(model, profile, pelvis):
    """Makes approved reviews, a day apart, from a column of values for each field."""
    record = ReviewRecord(pelvis, model.settings.structures, profile)
    record.approve(record.review.structures, "Reviewer", "A test")
    summary = record.summary().changed(
        model_sha256=model.settings.weights_sha256, synthetic=False, patient_name="Secret^Name"
    )

    def make(**columns):
        start = datetime(2026, 1, 1, tzinfo=UTC)
        return [
            summary.changed(started=start + timedelta(n), **dict(zip(columns, row, strict=True)))
            for n, row in enumerate(zip(*columns.values(), strict=True))
        ]

    return make


def charts_of(made):
    return control_charts(made[::-1], made[0].model_sha256)


def test_a_jump_and_a_slow_shift_are_signals_and_steady_work_is_not(reviews):
    steady = np.tile([0.07, 0.08, 0.09, 0.08], 8)
    seconds = np.r_[steady[:20] * 3000, [250] * 12]
    mi, changed, _, minutes = charts_of(
        reviews(undecided_mi=[*steady[:-1], 0.2], review_seconds=seconds)
    )
    assert mi.signals == [""] * 31 + ["above the limit"]
    assert mi.lines[1] == pytest.approx(0.08, abs=0.001)
    assert minutes.signals == [""] * 28 + ["9 in a row above the centre"] * 4
    assert not any(changed.signals)


def test_only_finished_reviews_of_real_scans_with_these_weights_count(reviews):
    made = reviews(undecided_mi=[0.08] * 5)
    opened = {name: each.changed(approval=None) for name, each in made[0].structures.items()}
    made[1:4] = [
        made[1].changed(model_sha256="0" * 64),
        made[2].changed(synthetic=True),
        made[3].changed(structures=opened),
    ]
    assert [(len(c.values), c.lines) for c in charts_of(made)] == [(3, ()), *[(2, ())] * 3]


def test_the_drift_report_names_no_patient(reviews, tmp_path, monkeypatch, capsys):
    assert main(["drift", "--out", str(tmp_path)]) == 0
    assert "Too few for limits" in capsys.readouterr().out
    made = reviews(undecided_mi=[0.08, 0.09] * 10 + [0.3])
    monkeypatch.setattr(Store, "summaries", lambda store: made)
    assert main(["drift", "--out", str(tmp_path), "--overwrite"]) == 0
    assert "the latest is above the limit" in capsys.readouterr().out
    assert (tmp_path / "drift.html").read_text("utf-8").count("<img") == 4
    assert not any("Secret" in file.read_text("utf-8") for file in tmp_path.iterdir())


def test_arrivals_are_counted_and_their_warnings_charted(tmp_path):
    common = {"identity": Identity("Secret"), "folder": tmp_path, "last_received": 1e9}
    outcomes = [("sent", "in_distribution"), ("held", ""), ("contoured", "caution")]
    arrivals = [
        Arrival(id=str(n), state=state, verdict=verdict, first_received=1e9 + n, **common)
        for n, (state, verdict) in enumerate(outcomes)
    ]
    *_, table, chart = drift_section([], "0" * 64, arrivals).items
    (month,) = table.rows
    assert [month[key] for key in ("Month", "Sent", "Held", "Warned")] == ["2001-09", 1, 1, 1]
    assert chart.series[0].y.tolist() == [0, 0.5]
