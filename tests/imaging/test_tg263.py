import pytest

from uqviewer.imaging.tg263 import tg263_remark


@pytest.mark.parametrize(
    "name", ["SeminalVes", "Femur_Head_L", "Lungs-PTV", "Brain~", "PTV!_7000", "PTV_7.25Gyx5^new"]
)
def test_names_that_follow_the_rules_get_no_remark(name):
    assert tg263_remark(name) == ""


@pytest.mark.parametrize(
    ("name", "fault"),
    [("PTV_7.25Gyx5^new2", "17 characters"), ("Femur L", "a space"), ("Blåse", "character å")],
)
def test_the_broken_rule_is_named(name, fault):
    assert fault in tg263_remark(name)
