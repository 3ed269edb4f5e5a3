"""The name under which contours are approved."""

import unicodedata

from uqviewer.errors import UQViewerError

#: Of a DICOM person's name. The standard counts characters, and some systems count bytes.
NAME_LIMIT = 64
# Unicode calls the Hangul fillers letters, but they show nothing.
BLANK_LETTERS = "\u115f\u1160\u3164\uffa0"
# These separate the parts of a DICOM name.
SEPARATORS = "\\=^"


def checked_reviewer(typed: str) -> str:
    """The name as it will be stored and exported. Refuses one that shows nothing or is too long."""
    name = visible_name(typed)
    if not any(map(str.isalnum, name)):
        raise UQViewerError("An approval needs the reviewer's name; type it first.")
    if len(name.encode()) > NAME_LIMIT:
        raise UQViewerError(
            f"The reviewer's name is too long for DICOM, which has room for {NAME_LIMIT} plain "
            f"letters, or about {NAME_LIMIT // 2} of another alphabet; shorten it, such as to "
            "initials and a surname."
        )
    return name


def visible_name(typed: str) -> str:
    """Without invisible characters, DICOM's separators and doubled spaces."""
    spaced = (" " if c.isspace() or c in SEPARATORS else c for c in typed)
    shown = "".join(c for c in spaced if c.isprintable() and c not in BLANK_LETTERS)
    return " ".join(unicodedata.normalize("NFC", shown).split())
