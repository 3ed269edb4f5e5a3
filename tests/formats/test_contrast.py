import numpy as np
import pytest
from pydicom import Dataset

from tests.support.data import make_grid
from tests.support.dicom import write_series
from uqviewer.formats.dicom.contrast import contrast_of
from uqviewer.formats.study import open_study

GRID = make_grid((3, 8, 8))


@pytest.mark.parametrize(
    ("attributes", "contrast"),
    [
        ({"ScanningSequence": ["SE", "IR"], "InversionTime": 160}, "inversion-recovery"),
        ({"ScanningSequence": "IR"}, "inversion-recovery"),
        ({"ScanningSequence": "SE", "InversionTime": 0}, "T2"),
        ({"ScanningSequence": ["SE", "IR"], "InversionTime": 0}, "T2"),
        ({"SpectrallySelectedSuppression": "FAT"}, "fat-suppressed"),
        ({"SpectrallySelectedSuppression": "WATER"}, "water-suppressed"),
        ({"SpectrallySelectedSuppression": "NONE"}, "T2"),
        ({"ImageType": ["DERIVED", "PRIMARY", "DIXON", "WATER"]}, "Dixon water"),
        ({"ImageType": ["DERIVED", "PRIMARY", "W", "W", "DERIVED"]}, "Dixon water"),
        ({"ImageType": ["DERIVED", "PRIMARY", "F", "F", "DERIVED"]}, "Dixon fat"),
        ({"ImageType": ["DERIVED", "PRIMARY", "DIXON", "OPP_PHASE"]}, "Dixon opposed-phase"),
        ({"ImageType": ["DERIVED", "PRIMARY", "DIXON", "IN_PHASE"]}, "T2"),
        ({"SeriesDescription": "t2_tse_dixon_tra_W"}, "Dixon water"),
        ({"SeriesDescription": "WATER: Ax T2 IDEAL"}, "Dixon water"),
        ({"SeriesDescription": "t2_tse_dixon_tra_in"}, "T2"),
        ({"SeriesDescription": "mDIXON IP T2 W"}, "T2"),
        ({"SeriesDescription": "T2 after water"}, "T2"),
        ({"ScanningSequence": "GR", "EchoTime": 1.45}, "gradient-echo"),
    ],
)
def test_a_long_echo_time_does_not_make_every_series_a_plain_t2(tmp_path, attributes, contrast):
    write_series(tmp_path, np.ones(GRID.shape), GRID, **attributes)
    (series,) = open_study(tmp_path).series
    assert series.acquisition.contrast == contrast


@pytest.mark.parametrize(("answer", "contrast"), [("YES", "inversion-recovery"), ("NO", "T2")])
def test_an_enhanced_image_has_its_inversion_among_the_functional_groups(answer, contrast):
    dataset, group, modifier = Dataset(), Dataset(), Dataset()
    modifier.InversionRecovery = answer
    group.MRModifierSequence = [modifier]
    dataset.SharedFunctionalGroupsSequence = [group]
    assert contrast_of(dataset, 100, 4000) == contrast
