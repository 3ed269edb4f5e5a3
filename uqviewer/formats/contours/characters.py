"""Choosing a DICOM export's character set.

Planning systems match contours to a patient by the bytes of the name and ID, so those must be
encoded as in the images. Our own text gives way where the two conflict.
"""

import unicodedata

from anyascii import anyascii
from pydicom import Dataset
from pydicom.charset import python_encoding

# Older planning systems know only Latin-1.
LATIN_1, UTF_8 = "ISO_IR 100", "ISO_IR 192"
#: The longest value of each kind of text.
LIMITS = {"PN": 64, "LO": 64, "SH": 16, "ST": 1024, "LT": 10240}


def choose_character_set(dataset: Dataset, declared: str, copied: str) -> list[str]:
    """Set it, and respell the dataset's text to fit. Returns notes on what was respelt.

    `declared` is the images' character set, and `copied` the text that will be taken from them.
    """
    terms = declared.split("\\")
    if not (declared and set(terms) <= set(python_encoding)) or declared == "ISO_IR 6":
        terms = [LATIN_1]
    if not _fits(copied, terms):
        terms = [UTF_8]
    texts = [each for each in dataset.iterall() if each.VR in LIMITS and each.VM == 1]
    for each in texts:
        each.value = _respelt(str(each.value), terms, letters=False)
    foreign = [each for each in texts if not _fits(str(each.value), terms)]
    notes = []
    if foreign and copied.isascii():
        # ASCII has the same bytes in UTF-8, so no name need change.
        terms = [UTF_8]
    else:
        for each in foreign:
            typed = str(each.value)
            each.value = _respelt(typed, terms, letters=True)[: LIMITS[each.VR]]
            notes.append(
                f"{typed} is written as {each.value}, since the images' character set, which the "
                "patient's name must keep, lacks its letters."
            )
    dataset.SpecificCharacterSet = terms if len(terms) > 1 else terms[0]
    return list(dict.fromkeys(notes))


def _respelt(text: str, terms: list[str], letters: bool) -> str:
    """With plain quotes and dashes where the set lacks others, and Latin letters if `letters`."""
    if text.isascii():
        return text
    return "".join(
        c if _fits(c, terms) or (c.isalnum() and not letters) else anyascii(c).replace("\\", "/")
        for c in unicodedata.normalize("NFC", text)
    )


def _fits(text: str, terms: list[str]) -> bool:
    codecs = [python_encoding[term] for term in terms if term] or ["ascii"]
    return all(any(c.encode(codec, "ignore") for codec in codecs) for c in set(text))
