"""The synthetic patient on two days. The true labels stand in for the model, so none is run."""

from types import SimpleNamespace

import pytest

from tests.support.fractions import structures_of, with_edit_and_marker
from uqviewer.adaptation.adaptation import adapt
from uqviewer.adaptation.prior import Prior
from uqviewer.synthetic.later_fraction import later_fraction


@pytest.fixture(scope="session")
def course(pelvis_and_labels):
    first, labels = pelvis_and_labels
    later = later_fraction(first, labels == 1, labels == 2, labels == 3, seed=7)
    drawn = structures_of([labels == label for label in (1, 2, 3)])
    approved, edit = with_edit_and_marker(drawn, first.grid)
    prior = Prior(first, first.grid, approved, drawn)
    drawn_today = structures_of([later.moved(labels == label) for label in (1, 2, 3)])
    return SimpleNamespace(
        prior=prior,
        today=later.scan,
        drawn=drawn_today,
        edit=edit,
        truth=lambda mask: later.moved(mask.whole(first.grid.shape)),
        adaptation=adapt(prior, later.scan, drawn_today),
    )
