"""A quick look at the raw bytes of a few elements, to see how a file differs from the last.

pydicom takes several times longer over a header than listing may, and the files of a series
differ in only a handful of values. Nothing is interpreted here, and any surprise gives up.
"""

from struct import Struct

from pydicom.datadict import tag_for_keyword
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian, ImplicitVRLittleEndian
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

from uqviewer.formats.dicom.values import PREAMBLE_BYTES, UNDEFINED_LENGTH

# Tags are compared as their four bytes read as one little-endian number: element, then group.
_EXPLICIT, _IMPLICIT = Struct("<IHH").unpack_from, Struct("<II").unpack_from
_LONG_LENGTH = Struct("<I").unpack_from
_LONG_VRS = frozenset(int.from_bytes(vr.encode(), "little") for vr in EXPLICIT_VR_LENGTH_32)
_SEQUENCE_VR = int.from_bytes(b"SQ", "little")
_ITEM, _SEQUENCE_END = 0xE000FFFE, 0xE0DDFFFE
_LAST_GROUP = 0x0028


def raw_tag(keyword: str) -> int:
    group, element = divmod(tag_for_keyword(keyword) or 0, 0x10000)
    return element << 16 | group


_SYNTAX = raw_tag("TransferSyntaxUID")


def read_fast_header(data: bytes, wanted: frozenset[int]) -> dict[int, bytes] | None:
    """The wanted top-level values up to group 0028, and the transfer syntax."""
    if data[128:PREAMBLE_BYTES] != b"DICM":
        return None
    found: dict[int, bytes] = {}
    try:
        at = _skim_explicit(data, PREAMBLE_BYTES, frozenset([_SYNTAX]), found, 0x0002)
        syntax = found[_SYNTAX].rstrip(b"\0 ").decode()
        if syntax in (ExplicitVRBigEndian, DeflatedExplicitVRLittleEndian):
            return None
        if syntax == ImplicitVRLittleEndian:
            _skim_implicit(data, at, wanted, found)
        else:
            _skim_explicit(data, at, wanted, found, _LAST_GROUP)
    except Exception:
        return None
    return found


def _skim_explicit(
    data: bytes, at: int, wanted: frozenset[int], found: dict[int, bytes], last_group: int
) -> int:
    while True:
        tag, vr, length = _EXPLICIT(data, at)
        if tag & 0xFFFF > last_group:
            return at
        at += 8
        if vr in _LONG_VRS:
            (length,) = _LONG_LENGTH(data, at)
            at += 4
            if length == UNDEFINED_LENGTH:
                at = _after_sequence(data, at, explicit=vr == _SEQUENCE_VR)
                continue
        if tag in wanted:
            found[tag] = data[at : at + length]
        at += length


def _skim_implicit(data: bytes, at: int, wanted: frozenset[int], found: dict[int, bytes]) -> None:
    while True:
        tag, length = _IMPLICIT(data, at)
        if tag & 0xFFFF > _LAST_GROUP:
            return
        at += 8
        if length == UNDEFINED_LENGTH:
            at = _after_sequence(data, at, explicit=False)
            continue
        if tag in wanted:
            found[tag] = data[at : at + length]
        at += length


def _after_sequence(data: bytes, at: int, explicit: bool) -> int:
    """Skip a sequence of undefined length, whose items and elements may be so too."""
    while True:
        tag, length = _IMPLICIT(data, at)
        at += 8
        if tag == _SEQUENCE_END:
            return at
        nested_explicit = False
        if explicit and tag & 0xFFFF != 0xFFFE:
            length, vr = divmod(length, 0x10000)
            nested_explicit = vr == _SEQUENCE_VR
            if vr in _LONG_VRS:
                (length,) = _LONG_LENGTH(data, at)
                at += 4
        if length != UNDEFINED_LENGTH:
            at += length
        elif tag != _ITEM:
            at = _after_sequence(data, at, nested_explicit)
