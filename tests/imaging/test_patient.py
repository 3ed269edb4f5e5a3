"""One definition of a patient, and of a scan."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.data import make_grid
from uqviewer.imaging.patient import Patient
from uqviewer.imaging.scan import Identity, Scan


def test_ids_as_people_type_them_are_one_patient():
    assert len({Patient(typed) for typed in ("P-01", "P01", "p1", " p_001 ", "Ｐ１")}) == 1  # noqa: RUF001
    assert len({Patient(typed).key for typed in ("P1", "P10", "P1-1", "P11", "Q1", "#", "")}) == 7


@pytest.mark.parametrize(
    ("other", "equal", "known", "possible"),
    [
        (Patient("p1", "MULLER^JAN"), True, True, True),
        (Patient("P01", "Jan Müller"), False, True, True),
        (Patient("P01", "Müller, Jan Peter"), False, True, True),
        (Patient("P01"), False, True, True),
        (Patient("", "Müller Jan"), False, False, True),
        (Patient(), False, False, True),
        (Patient("P01", "Müller Kees"), False, False, False),
        (Patient("P02", "Müller Jan"), False, False, False),
    ],
)
def test_how_sure_a_match_is(other, equal, known, possible):
    patient = Patient("P-01", "Müller Jan")
    for one, two in ((patient, other), (other, patient)):
        assert (one == two, one.is_known_to_be(two), one.may_be(two)) == (equal, known, possible)


def test_a_scan_is_its_voxels_place_and_patient():
    grid, identity = make_grid((2, 3, 4), (3, 1, 1)), Identity("Made Up", "P-01", series_uid="1.2")
    voxels = np.arange(24).reshape(grid.shape)
    ref = Scan.from_array(voxels, grid, identity).ref
    forwarded = replace(identity, patient_id="p1", series_uid="1.3", source="elsewhere")
    assert Scan.from_array(voxels, grid, forwarded).ref == ref
    for other in (
        Scan.from_array(voxels + (voxels == 5), grid, identity),
        Scan.from_array(voxels, grid.part((0, 0, 1), grid.shape), identity),
        Scan.from_array(voxels, grid, replace(identity, patient_id="P-02")),
    ):
        assert other.ref != ref
    assert "Made" not in repr((ref, ref.patient, identity))
