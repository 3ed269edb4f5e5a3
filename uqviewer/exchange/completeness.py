"""Whether a series that has stopped arriving is whole.

DICOM has no message for the end of a series, so this weighs how its connections ended and what its
headers say. Gaps between slices are found later, when the series is read.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from uqviewer.exchange.ledger import Arrival
from uqviewer.imaging.counting import counted

UNRELEASED = "Its sender fell silent without closing the connection, so it may lack slices."


class Completeness(NamedTuple):
    #: Why it must not be contoured, or "".
    shortfall: str = ""
    #: Why it may be contoured but not forwarded, or "".
    doubt: str = ""


def completeness(
    arrival: Arrival, names: Sequence[str], confirmed: Mapping[str, int | None]
) -> Completeness:
    """`names` are its files, and `confirmed` those whose connection ended normally."""
    count, expected = len(names), arrival.expected_images
    unconfirmed = sum(name not in confirmed for name in names)
    if not unconfirmed and count == arrival.accepted_files:
        return Completeness()
    if count < expected:
        return Completeness(f"It has {count} images and should have {expected}; send it again.")
    if count == expected:
        return Completeness()
    if unconfirmed:
        return Completeness(
            f"It was cut off while it was being sent, and has {counted(count, 'image')}; "
            "send the whole series again."
        )
    if arrival.lost_connection_at:
        return Completeness(
            doubt="A connection that may have carried part of it was lost; send it again."
        )
    numbers = sorted(number for name in names if (number := confirmed[name]) is not None)
    # A scanner that numbers on from another volume starts higher than this.
    if numbers and 1 < numbers[0] <= count and numbers[-1] - numbers[0] + 1 == count:
        return Completeness(
            doubt=f"Its images are numbered from {numbers[0]}, so it may lack the first; "
            "send the whole series again."
        )
    return Completeness(doubt=UNRELEASED if arrival.unreleased_images else "")
