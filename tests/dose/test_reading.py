import subprocess

import numpy as np
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation

from tests.support.data import needs
from tests.support.dose import write_rtdose
from uqviewer.errors import UQViewerError
from uqviewer.formats.dose import open_dose
from uqviewer.formats.goals import parse_goal
from uqviewer.settings import open_site

POINTS = np.random.default_rng(0).uniform(-20, 20, (50, 3))
TILTED = Rotation.from_euler("xyz", (20, -10, 35), degrees=True).apply(np.eye(3))


def ramp(x, y, z):
    return 40 + 0.1 * x + 0.2 * y - 0.3 * z


@pytest.mark.parametrize(
    "geometry",
    [
        {},
        {"first_offset": -40},
        {"origin": (-40, -40, 40), "offsets": range(0, -81, -4)},
        {"origin": (-40, -40, 40), "offsets": range(0, -81, -4), "first_offset": 40},
        {"origin": (40, -40, 40), "across": (-1, 0, 0)},
        {"origin": (40, 40, -40), "across": (-1, 0, 0), "down": (0, -1, 0)},
        {"origin": (40, -40, 40), "across": (0, 1, 0), "down": (0, 0, -1)},
        {"origin": -40 * TILTED.sum(axis=0), "across": TILTED[0], "down": TILTED[1]},
        {"offsets": [0, 10, 20, 25, 30, 33, 36, 39, 42, 50, 65, 80]},
    ],
    ids=[
        *("relative", "absolute", "descending", "absolute descending", "feet first", "prone"),
        *("sagittal", "tilted", "uneven"),
    ],
)
def test_every_orientation_and_offset_puts_the_dose_in_its_place(tmp_path, geometry):
    dose = open_dose(write_rtdose(tmp_path / "dose.dcm", ramp, **geometry))
    assert dose.at(POINTS) == pytest.approx(ramp(*POINTS.T), abs=1e-3)
    assert np.isnan(dose.at(np.array([[0, 0, 200.0]]))).all()
    assert (dose.unit, dose.whole_plan, dose.remarks) == ("Gy", True, ())


@needs("plastimatch")
@pytest.mark.parametrize("name", ["dose.nrrd", "dose.nii.gz"])
def test_plastimatchs_conversion_holds_the_same_dose(tmp_path, name):
    path = write_rtdose(tmp_path / "dose.dcm", ramp)
    command = ["plastimatch", "convert", "--input", path, "--output-dose-img", tmp_path / name]
    subprocess.run(command, check=True, capture_output=True)
    dose = open_dose(tmp_path / name)
    assert dose.at(POINTS) == pytest.approx(open_dose(path).at(POINTS), abs=1e-3)
    assert "taken as gray" in dose.remarks[0]


def test_a_volume_in_centigray_is_not_taken_as_gray(tmp_path):
    image = SimpleITK.GetImageFromArray(np.full((4, 4, 4), 3625, np.float32))
    SimpleITK.WriteImage(image, tmp_path / "dose.nrrd")
    assert open_dose(tmp_path / "dose.nrrd").unit == "relative"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"DoseGridScaling": None}, "Dose Grid Scaling"),
        ({"DoseType": "ERROR"}, "difference of doses"),
        ({"first_offset": 7}, "cannot be placed"),
        ({"first_offset": -40, "across": (-1, 0, 0)}, "cannot be placed"),
        ({"offsets": [0, 4, 2, 8]}, "out of order"),
        ({"GridFrameOffsetVector": [0, 4]}, "where each dose plane lies"),
        ({"offsets": [0]}, "no dose volume"),
        ({"PixelData": bytes(21 * 41 * 33 * 4)}, "zero or negative"),
        ({"PixelData": bytes(400)}, "truncated or damaged"),
        ({"Modality": "CT"}, "holds no dose"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_an_unusable_dose_is_refused_with_its_cause(tmp_path, values, cause):
    with pytest.raises(UQViewerError, match=cause):
        open_dose(write_rtdose(tmp_path / "dose.dcm", ramp, **values))


def test_a_folder_gives_the_plans_dose_and_not_a_beams(tmp_path):
    write_rtdose(tmp_path / "a.dcm", ramp, DoseSummationType="BEAM")
    assert "not of the whole plan" in open_dose(tmp_path).remarks[0]
    write_rtdose(tmp_path / "b.dcm", ramp)
    assert open_dose(tmp_path).name == "b.dcm"
    write_rtdose(tmp_path / "c.dcm", ramp)
    with pytest.raises(UQViewerError, match=r"b\.dcm, c\.dcm; name one"):
        open_dose(tmp_path)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("D95>=36.25Gy", "D95% >= 36.25 Gy"),
        (" d95 % ≥ 3625 cGy", "D95% >= 36.25 Gy"),
        ("D0,03cm³ ≤ 38,06\u00a0Gy", "D0.03ml <= 38.06 Gy"),
        ("V36Gy < 1 cc", "V36Gy < 1 ml"),
        ("V18.1 =< 50%", "V18.1Gy <= 50 %"),
        ("V3600cGy<2mL", "V36Gy < 2 ml"),
        ("Mean dose < 20 Gy", "Dmean < 20 Gy"),
        ("Dmax<40GY", "Dmax < 40 Gy"),
    ],
)
def test_goals_are_read_as_protocols_write_them(typed, meant):
    assert str(parse_goal(typed)) == meant
    assert parse_goal(meant) == parse_goal(typed)


@pytest.mark.parametrize(
    "typed",
    ["V95% > 98%", "D95 > 95%", "D95 > 36", "D95 = 36 Gy", "D95 > 3,625 cGy", "V36Gy < 101%", ""],
)
def test_a_goal_that_is_unclear_is_refused_where_the_settings_are_read(tmp_path, typed):
    (tmp_path / "site.toml").write_text(f'[goals]\nRectum = ["Dmax < 40 Gy", "{typed}"]')
    with pytest.raises(UQViewerError, match=rf'goals\.Rectum\.1 .*"{typed}"'):
        open_site(tmp_path / "site.toml")
