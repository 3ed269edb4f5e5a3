import pytest

from tests.support.data import make_grid
from uqviewer.imaging.scan import Acquisition
from uqviewer.selection.suitability import mismatches


@pytest.mark.parametrize("pixel_mm", [1.25, 3])
def test_thick_sagittal_slices_fit_no_model_and_thin_ones_do(model, pixel_mm):
    def found(spacing_mm):
        wanted = model.settings.input.changed(pixel_mm=pixel_mm)
        return mismatches(Acquisition(), make_grid((200, 200, 30), spacing_mm), wanted)

    assert found((0.6, 0.6, 3.6)) == ["The slices are sagittal and 3.6 mm apart, not transverse."]
    assert found((0.6, 0.6, 1.5)) == []
