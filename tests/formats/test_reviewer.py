import pytest

from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.reviewer import checked_reviewer


@pytest.mark.parametrize("typed", ["", "  ", "\u200b", "\ufeff \u2060", "\u3164", "^=", "\u2800"])
def test_a_name_that_shows_nothing_is_refused(typed):
    with pytest.raises(UQViewerError, match="needs the reviewer's name"):
        checked_reviewer(typed)


@pytest.mark.parametrize("typed", ["x" * 65, "Щ" * 33])
def test_a_name_that_dicom_would_cut_is_refused(typed):
    with pytest.raises(UQViewerError, match="too long for DICOM"):
        checked_reviewer(typed)


def test_a_pasted_name_is_tidied():
    assert checked_reviewer(" Jo\u0308rg\u200b\u00a0 Lee\n") == "Jörg Lee"
    assert checked_reviewer("Щ" * 32) == "Щ" * 32
