from typing import Literal

import pytest

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError


class Limit(Document):
    lowest_dice: float


class Settings(Document):
    format_version: Literal[1] = 1
    limits: dict[str, Limit]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '\ufeff{"Limits": {"CTV": {"Lowest Dice": 0.5}}}\r\n'),
        ("a.TOML", "format_version = '1'\r\n[LIMITS.CTV]\r\nlowest-dice = 0.5"),
    ],
)
def test_keys_are_read_as_people_type_them_and_names_are_left_alone(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert Settings.read(tmp_path / name) == Settings(limits={"CTV": Limit(lowest_dice=0.5)})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"limits": {}, "limits": {}}', "limits is given twice"),
        ("a.json", '{"limits": {}, "LIMITS": {}}', "limits is given twice"),
        ("a.json", '{"limits": {"A": {"lowest_dice": 0,5}}}', "such as 0,5 with a point"),
        ("a.json", '{"limits": {"A": {"lowest_dice": "0,5"}}}', "such as 0,5 with a point"),
        ("a.toml", "[limits.A]\nlowest_dice = 0,5", "such as 0,5 with a point"),
        ("a.json", '{"limtis": {}}', r"at limtis \(no such setting\)"),
        ("a.json", '{"new": 1, "format_version": 2}', "format version 2, .* update UQViewer"),
        ("a.json", "[" * 100_000, "cannot be parsed"),
    ],
    ids=range(8),
)
def test_faults_are_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UQViewerError, match=message):
        Settings.read(tmp_path / name)
