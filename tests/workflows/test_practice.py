import numpy as np

from uqviewer import api
from uqviewer.cases.sources import read_cases
from uqviewer.synthetic.pelvis import synthetic_pelvis
from uqviewer_app.cli import main


def test_the_practice_cases_and_series_read_back_as_they_were_drawn(tmp_path, model, monkeypatch):
    monkeypatch.setattr("uqviewer.workflows.practice.PATIENTS_PER_SPLIT", 1)
    monkeypatch.setattr("uqviewer.workflows.practice.FOREIGN_SHIFTS", ())
    assert main(["practice", str(tmp_path)]) == 0
    first, second = read_cases(tmp_path)
    assert (first.split, second.split) == ("validation", "test")
    _, labels = first.load(model.settings.structures, model.settings.input)
    assert np.array_equal(labels, synthetic_pelvis(1)[1])
    series, drawn = api.open_scan(tmp_path / "new-patient"), synthetic_pelvis(3)[0]
    assert np.array_equal(series.voxels, drawn.voxels)
    assert series.grid.matches(drawn.grid)
    assert main(["practice", str(tmp_path)]) == 1
