"""The length and character rules for structure names in the report of AAPM Task Group 263."""

import re

MAX_CHARACTERS = 16
# The punctuation marks parts, custom qualifiers, combined structures and doses.
OTHER_CHARACTER = re.compile(r"[^A-Za-z0-9_~^+\-!=./]")


def tg263_remark(name: str) -> str:
    """A sentence on the rules that the name breaks, or "". Planning systems may cut such names."""
    faults = []
    if len(name) > MAX_CHARACTERS:
        faults.append(f"{len(name)} characters (the limit is {MAX_CHARACTERS})")
    for character in dict.fromkeys(OTHER_CHARACTER.findall(name)):
        faults.append("a space" if character == " " else f"the character {character}")
    if not faults:
        return ""
    return f"The name {name} does not follow TG-263: it has {' and '.join(faults)}."
